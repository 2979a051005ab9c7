/* A child of the program has its memory at one instant, but of its threads only the one that forked. */
#include "analysis/self/self.h"

#include "image/loader.h"
#include "image/pages.h"
#include "image/self.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

struct hw_saving {
    int child, fd;
};

/* Small enough for a pipe to take whole. */
typedef struct outcome {
    bool failed;
    hw_error_kind kind;
    char message[1024];
} outcome;

typedef struct caller {
    const hw_save_query *query;
    int pid, thread;
    int fd; /* for the outcome */
    ucontext_t context;
} caller;

static hw_error *capture(hw_self *self, const caller *parent) {
    hw_image *image = &self->target->image;
    hw_runtime *runtime = self->target->runtime;
    HW_TRY(hw_inside_claim_heap(runtime));
    HW_TRY(hw_self_add_thread(image, parent->thread, &parent->context));
    hw_plan plan = {0};
    hw_error *error = runtime->ops->plan(runtime, &plan);
    HW_SCOPED_ARRAY hw_ranges windows = plan.windows;
    image->captured = plan.ranges;
    HW_TRY(error);
    HW_TRY(hw_keep_library_list(image, NULL, &image->captured));
    HW_TRY(hw_self_freeze(image, &windows));
    hw_process_describe(&self->process, image);
    HW_TRY(hw_process_residency(&self->process, image));
    image->process = NULL;
    image->pid = parent->pid;
    return runtime->ops->open(runtime);
}

static hw_error *save(const caller *parent) {
    HW_SCOPED_SELF hw_self self = {0};
    HW_TRY(hw_self_recognise(&self));
    HW_TRY(capture(&self, parent));
    hw_target *target = self.target;
    if (hw_inside_running_threads(target->runtime) > 1)
        target->image.caveat = "Other threads were running when the program saved itself. What only their "
                               "registers and newest frames hold is missing.";
    hw_saved *saved = NULL;
    hw_error *error = hw_save(target, parent->query, &saved);
    hw_free(saved);
    return error;
}

static _Noreturn void be_the_child(void *context) {
    caller *parent = context;
    getcontext(&parent->context);
    hw_error *error = save(parent);
    outcome result = {.failed = error};
    if (error) {
        result.kind = error->kind;
        snprintf(result.message, sizeof result.message, "%s", error->message);
    }
    _exit(write(parent->fd, &result, sizeof result) != sizeof result);
}

/* The program's signal handlers must not run in the child. */
static int fork_at_once(void (*work)(void *), void *context) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int child = fork();
    if (!child)
        work(context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return child;
}

hw_error *hw_self_save(const hw_save_query *query, hw_saving **out) {
    return hw_self_save_by(fork_at_once, query, out);
}

hw_error *hw_self_save_by(hw_fork_fn *fork_stopped, const hw_save_query *query, hw_saving **out) {
    if (query->redact)
        return hw_fail(HW_ERROR_USAGE, "a program cannot redact itself; redact the snapshot that it saves");
    HW_TRY(hw_check_save(query));
    HW_SCOPED_MEMORY hw_saving *saving = malloc(sizeof *saving);
    if (!saving)
        return HW_NO_MEMORY;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return hw_fail(HW_ERROR_RESOURCES, "cannot start to save: %m");
    caller parent = {.query = query, .pid = getpid(), .thread = gettid(), .fd = ends[1]};
    *saving = (hw_saving){fork_stopped(be_the_child, &parent), ends[0]};
    hw_error *error = saving->child < 0 ? hw_fail(HW_ERROR_RESOURCES, "cannot fork to save: %m") : NULL;
    close(ends[1]);
    if (error)
        close(ends[0]);
    else
        *out = HW_TAKE(saving);
    return error;
}

hw_error *hw_self_save_wait(hw_saving *saving) {
    outcome result;
    ssize_t length = TEMP_FAILURE_RETRY(read(saving->fd, &result, sizeof result));
    /* This fails if the program reaps its children itself. */
    TEMP_FAILURE_RETRY(waitpid(saving->child, NULL, 0));
    close(saving->fd);
    free(saving);
    if (length != sizeof result)
        return hw_fail(HW_ERROR_RESOURCES, "the process that was writing the snapshot was killed");
    return result.failed ? hw_fail(result.kind, "%s", result.message) : NULL;
}
