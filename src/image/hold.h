/* Holding a process still.
 *
 * A thread of our own is the tracer and does nothing else, so it lets go at the deadline whatever the
 * caller is doing. Whenever that thread ends, by SIGKILL too, the kernel lets the target run on: we set
 * no options, change no state, and leave each stop unconsumed so that a pending signal is not lost. */
#ifndef HW_IMAGE_HOLD_H
#define HW_IMAGE_HOLD_H

#include "base/map.h"
#include "image/image.h"

/* Carried from one hold of a process to the next. */
typedef struct hw_hold_history {
    double paused; /* seconds, in all */
    double wasted; /* the part that was lost because a sleeper woke */
    unsigned spoiled;
    hw_map wakers;
} hw_hold_history;

typedef struct hw_hold hw_hold;

/* Stops the process and replaces the image's threads. Between this and hw_hold_end, Ctrl-Z is put off,
 * and the caller must write no output. */
hw_error *hw_hold_begin(hw_image *image, double max_pause, hw_hold_history *history, hw_hold **hold);

/* True once the process is no longer held still. Any thread may ask. */
bool hw_hold_is_broken(const hw_hold *hold);

/* Lets go. `intact` says that no thread ran meanwhile. Running out of time is an error. */
hw_error *hw_hold_end(hw_hold *hold, bool *intact);

/* Called on another thread, while the caller waits. It must be quick, and write no output. */
typedef hw_error *hw_look(void *context, const hw_os_thread *thread);

/* Stops one thread for as long as `look` takes. It is not called if the thread has ended, has gone to sleep
 * where it would notice a stop, or does not stop within `patience` seconds. */
hw_error *hw_glimpse(hw_image *image, int thread, double patience, hw_hold_history *history, hw_look *look,
                     void *context);

#endif
