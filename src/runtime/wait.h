/* What threads wait for and what they hold, from which deadlocks follow. */
#ifndef HW_RUNTIME_WAIT_H
#define HW_RUNTIME_WAIT_H

#include "runtime/stack.h"

/* Ids alone may repeat, once they have wrapped round. */
typedef struct hw_thread_key {
    uint64_t id, address;
} hw_thread_key;

typedef struct hw_wait {
    const char *kind, *title; /* constant: "mvar" and "MVar" */
    uint64_t object;          /* an address in the heap, or 0 */
    uint64_t number;          /* for what goes by one, such as a file descriptor */
    bool is_numbered;
    hw_thread_key holder; /* the only thread that can end the wait, if the object says; else zeros */
    bool is_lock;         /* the holder is whichever thread lists the object among its `locks` */
} hw_wait;
typedef HW_ARRAY(hw_wait) hw_waits;

/* A thread that keeps all others from running. */
typedef struct hw_hog {
    hw_thread_key thread;
    const char *kind, *summary, *remedy; /* constant */
    bool is_confirmed;
} hw_hog;
typedef HW_ARRAY(hw_hog) hw_hogs;

/* Each appends. */
typedef struct hw_wait_ops {
    /* Any one of these ends the wait. Of those that cannot have a holder, only about `most` are wanted. */
    hw_error *(*waits)(hw_runtime *runtime, const hw_thread *thread, size_t most, hw_waits *waits);
    /* What the thread has taken and will give back. */
    hw_error *(*locks)(hw_runtime *runtime, const hw_thread *thread, hw_u64s *locks);
    hw_error *(*hogs)(hw_runtime *runtime, hw_hogs *hogs);
} hw_wait_ops;

#endif
