/* Forks while no thread runs Haskell, so that the child finds every root in memory.
 *
 * Of the runtime's functions, only forkProcess stops all capabilities in every release. Its child goes on to
 * kill the other threads, so the work is done before that, in a fork handler that does not return. */
#include "Rts.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

typedef struct errand {
    void (*work)(void *);
    void *context;
    sigset_t mask;
    int failure;
} errand;

/* The handlers cannot be removed, and do nothing in anyone else's fork. */
static _Thread_local errand *current;
static int registration;

/* No sooner, since the runtime may start a worker on the way here, which would inherit the mask. */
static void before_fork(void) {
    sigset_t all;
    sigfillset(&all);
    if (current)
        pthread_sigmask(SIG_SETMASK, &all, &current->mask);
}

static void in_parent(void) {
    if (!current)
        return;
    current->failure = errno;
    pthread_sigmask(SIG_SETMASK, &current->mask, NULL);
}

static void in_child(void) {
    if (current)
        current->work(current->context);
}

static void register_handlers(void) { registration = pthread_atfork(before_fork, in_parent, in_child); }

/* An hw_fork_fn, for a safe foreign call. */
int heapwright_fork(void (*work)(void *), void *context) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handlers);
    errand mine = {.work = work, .context = context, .failure = registration};
    current = &mine;
    int child = registration ? -1 : forkProcess(NULL);
    current = NULL;
    errno = mine.failure;
    return child;
}
