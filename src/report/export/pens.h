/* Lets several threads write one stream. Each task fills a buffer of its own, and the buffers go out in the
 * order of the tasks. */
#ifndef HW_REPORT_EXPORT_PENS_H
#define HW_REPORT_EXPORT_PENS_H

#include "base/bytes.h"
#include "base/work.h"

enum { HW_PEN_BYTES = 4 << 20, HW_LONGEST_RECORD = 128 };

typedef struct hw_pen {
    _Alignas(64) char *end; /* of what has been written */
    char *buffer;
    size_t task;
    unsigned worker;
    struct hw_pens *pens;
} hw_pen;

typedef hw_error *hw_pen_task(void *context, hw_pen *pen);

/* Stops early, with no error of its own, once the stream has failed. */
hw_error *hw_write_in_order(FILE *stream, unsigned jobs, size_t count, hw_pen_task *task, void *context);

/* Waits for the earlier tasks to end. */
void hw_pen_flush(hw_pen *pen);

/* Where one record may be written. Set `end` after it. */
HW_INLINE char *hw_pen_room(hw_pen *pen) {
    if (HW_UNLIKELY(pen->end > pen->buffer + HW_PEN_BYTES - HW_LONGEST_RECORD))
        hw_pen_flush(pen);
    return pen->end;
}

#endif
