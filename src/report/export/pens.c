#include "report/export/pens.h"

#include "base/cleanup.h"

/* More would only wait for the stream. */
enum { MAX_PENS = 8 };

typedef struct hw_pens {
    hw_pen at[MAX_PENS];
    FILE *stream;
    hw_pen_task *task;
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t moved;
    size_t turn; /* the task that may write */
    bool has_failed;
} hw_pens;

void hw_pen_flush(hw_pen *pen) {
    hw_pens *pens = pen->pens;
    pthread_mutex_lock(&pens->lock);
    while (pens->turn != pen->task)
        pthread_cond_wait(&pens->moved, &pens->lock);
    pthread_mutex_unlock(&pens->lock);
    fwrite(pen->buffer, 1, (size_t)(pen->end - pen->buffer), pens->stream);
    if (ferror(pens->stream))
        __atomic_store_n(&pens->has_failed, true, __ATOMIC_RELAXED);
    pen->end = pen->buffer;
}

/* Tasks are handed out in order, and each passes the turn on even if it fails, so none waits for ever. */
static hw_error *run_task(void *context, size_t index, unsigned worker) {
    hw_pens *pens = context;
    hw_pen *pen = &pens->at[worker];
    pen->task = index;
    hw_error *error =
        __atomic_load_n(&pens->has_failed, __ATOMIC_RELAXED) ? NULL : pens->task(pens->context, pen);
    hw_pen_flush(pen);
    pthread_mutex_lock(&pens->lock);
    pens->turn++;
    pthread_cond_broadcast(&pens->moved);
    pthread_mutex_unlock(&pens->lock);
    return error;
}

hw_error *hw_write_in_order(FILE *stream, unsigned jobs, size_t count, hw_pen_task *task, void *context) {
    jobs = (unsigned)hw_min(jobs, MAX_PENS);
    HW_SCOPED_MEMORY char *buffers = malloc((size_t)jobs * HW_PEN_BYTES);
    if (!buffers)
        return HW_NO_MEMORY;
    hw_pens pens = {.stream = stream,
                    .task = task,
                    .context = context,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .moved = PTHREAD_COND_INITIALIZER};
    for (unsigned worker = 0; worker < jobs; worker++) {
        char *buffer = buffers + (size_t)worker * HW_PEN_BYTES;
        pens.at[worker] = (hw_pen){.end = buffer, .buffer = buffer, .worker = worker, .pens = &pens};
    }
    return hw_parallel(jobs, count, run_task, &pens);
}
