#include "image/hold.h"

#include "base/clock.h"
#include "base/file.h"
#include "image/access.h"
#include "image/process.h"
#include "image/sleeper.h"

#include <elf.h>
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

/* A sleeper that spoils this many holds, or this much pause, is interrupted after all. */
enum { PATIENCE = 6 };
#define PATIENCE_SECONDS 0.3
#define WATCH_INTERVAL 0.002
#define SPIN_SECONDS 25e-6
#define STUCK_SECONDS 0.02
#define EXIT_SECONDS 1.0
#define REAP_INTERVAL 0.01

typedef struct tracee {
    int id;
    int signal; /* that it was about to take */
    bool settled;
    bool is_stuck; /* in the kernel; it will stop before it runs any code of its own */
} tracee;

struct hw_hold {
    hw_image *image;
    hw_hold_history *history;
    double max_pause, began, deadline;
    pthread_t tracer;
    int tracer_id;
    bool left_attached; /* some thread will be let go only by the tracer's end */
    sigset_t callers_signals;
    sem_t held, done;
    atomic_bool broken, holding;
    hw_error *error;
    hw_map seen;
    HW_ARRAY(tracee) tracees;
    HW_ARRAY(hw_sleeper) sleepers;

    /* For a glimpse. */
    int only;
    hw_look *look;
    void *context;
};

static hw_error *out_of_time(const hw_hold *hold) {
    return hw_fail(HW_ERROR_TARGET,
                   "process %d could not be copied within --max-pause (%g s), and runs on; allow more",
                   hold->image->pid, hold->max_pause);
}

static bool may_interrupt(const hw_hold *hold, int thread) {
    const hw_hold_history *history = hold->history;
    bool impatient = history->spoiled >= PATIENCE || history->wasted > hold->max_pause / 4 ||
                     (history->spoiled >= 2 && history->wasted > PATIENCE_SECONDS);
    return history->spoiled >= 2 * PATIENCE ||
           (impatient && hw_map_get(&history->wakers, (uint64_t)thread, NULL));
}

static bool has_exited(int pid, int thread) {
    char status[512];
    hw_read_status(status, sizeof status, pid, thread);
    return hw_status_has_exited(status);
}

static hw_error *take_thread(hw_hold *hold, int thread) {
    int pid = hold->image->pid;
    hw_sleeper sleeper;
    if (!may_interrupt(hold, thread) && hw_is_fragile(pid, thread, &sleeper)) {
        HW_TRY(HW_APPEND(&hold->image->threads, sleeper.thread));
        return HW_APPEND(&hold->sleepers, sleeper);
    }
    if (!HW_RESERVE(&hold->tracees, 1))
        return HW_NO_MEMORY;
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL)) {
        int cause = errno;
        return cause == ESRCH || has_exited(pid, thread) ? NULL : hw_explain_refusal(pid, thread, cause);
    }
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    hold->tracees.at[hold->tracees.count++] = (tracee){.id = thread};
    return NULL;
}

static hw_error *take_new_threads(hw_hold *hold, bool *any) {
    HW_SCOPED_DIRECTORY DIR *threads = hw_open_threads(hold->image->pid);
    if (!threads)
        return hw_explain_refusal(hold->image->pid, hold->image->pid, errno);
    /* By now the pid may be a stranger's, who must not be stopped. */
    HW_TRY(hw_process_check(hold->image->process));
    *any = false;
    for (struct dirent *entry; (entry = readdir(threads));) {
        uint64_t thread = strtoull(entry->d_name, NULL, 10);
        if (!thread || hw_map_get(&hold->seen, thread, NULL))
            continue;
        if (hw_now() > hold->deadline)
            return out_of_time(hold);
        HW_TRY(hw_map_put(&hold->seen, thread, 0));
        HW_TRY(take_thread(hold, (int)thread));
        *any = true;
    }
    return NULL;
}

static hw_error *await_stop(hw_hold *hold, tracee *thread) {
    siginfo_t stop = {0};
    /* Yielding instead of sleeping would give a busy machine's other work a whole turn, with the target
     * stopped. */
    for (double began = hw_now();;) {
        if (waitid(P_PID, (id_t)thread->id, &stop, WSTOPPED | WEXITED | __WALL | WNOHANG | WNOWAIT) ||
            stop.si_pid)
            break;
        double now = hw_now();
        hw_os_thread asleep;
        if (now > hold->deadline)
            return out_of_time(hold);
        if (now > hold->began + STUCK_SECONDS &&
            hw_is_uninterruptible(hold->image->pid, thread->id, &asleep)) {
            thread->is_stuck = true;
            return HW_APPEND(&hold->image->threads, asleep);
        }
        if (now > began + WATCH_INTERVAL) {
            /* A leader's exit is not reported while others live. */
            if (has_exited(hold->image->pid, thread->id))
                break;
            /* After an exec, the leader's id is that of a thread that was never asked to stop. */
            HW_TRY(hw_process_check(hold->image->process));
        }
        if (now > began + SPIN_SECONDS)
            hw_sleep(SPIN_SECONDS);
    }
    thread->settled = true;
    if (stop.si_code == CLD_TRAPPED && !(stop.si_status >> 8))
        thread->signal = stop.si_status;

    uint64_t words[HW_KERNEL_REGISTER_WORDS];
    if (ptrace(PTRACE_GETREGSET, thread->id, (void *)NT_PRSTATUS, &(struct iovec){words, sizeof words}))
        return NULL; /* it has exited */
    hw_os_thread stopped = {.id = thread->id};
    hw_thread_from_kernel(&HW_HOST_CPU, &stopped, words);
    return HW_APPEND(&hold->image->threads, stopped);
}

/* By default a short sleep may last 50 microseconds longer. */
static void sleep_precisely(void) { prctl(PR_SET_TIMERSLACK, 1UL); }

static hw_error *stop_all(hw_hold *hold) {
    sleep_precisely();
    hold->image->threads.count = 0;
    for (bool any = true; any;) {
        HW_TRY(take_new_threads(hold, &any));
        HW_EACH(thread, &hold->tracees) {
            if (!thread->settled && !thread->is_stuck)
                HW_TRY(await_stop(hold, thread));
        }
    }
    hw_confirm_system_calls(hold->image);
    return hold->image->threads.count ? NULL : hw_explain_refusal(hold->image->pid, hold->image->pid, ESRCH);
}

static hw_error *check_sleepers(hw_hold *hold) {
    HW_EACH(sleeper, &hold->sleepers) {
        if (hw_now() > hold->deadline)
            break;
        if (!hw_is_still_asleep(hold->image->pid, sleeper)) {
            hold->broken = true;
            HW_TRY(hw_map_put(&hold->history->wakers, (uint64_t)sleeper->thread.id, 0));
        }
    }
    return hw_now() > hold->deadline ? out_of_time(hold) : NULL;
}

/* Looks at the sleepers all along, so that a spoiled copy is given up early. */
static hw_error *watch(hw_hold *hold) {
    for (bool done = false; !done && !hold->broken;) {
        double until = hw_now() + WATCH_INTERVAL * (double)hold->sleepers.count;
        struct timespec wake =
            hw_timespec(hold->sleepers.count && until < hold->deadline ? until : hold->deadline);
        done = !sem_clockwait(&hold->done, CLOCK_MONOTONIC, &wake);
        HW_TRY(check_sleepers(hold));
    }
    return NULL;
}

/* One that has not stopped cannot be detached, and is let go when the tracer ends. */
static void let_go(hw_hold *hold) {
    hold->tracer_id = gettid();
    HW_EACH(thread, &hold->tracees) {
        if (!thread->settled || ptrace(PTRACE_DETACH, thread->id, NULL, (void *)(intptr_t)thread->signal))
            hold->left_attached = true;
    }
}

/* A join returns before the kernel has released what the thread traced, and the next hold would be refused.
 */
static void await_tracer(hw_hold *hold) {
    pthread_join(hold->tracer, NULL);
    for (double until = hw_now() + EXIT_SECONDS;
         hold->left_attached && !tgkill(getpid(), hold->tracer_id, 0) && hw_now() < until;)
        hw_sleep(SPIN_SECONDS);
}

static void *trace(void *argument) {
    hw_hold *hold = argument;
    hold->began = hw_now();
    /* Waking up and letting go take time too. */
    hold->deadline = hold->began + 0.9 * hold->max_pause - hold->history->paused;
    hold->error = stop_all(hold);
    hold->holding = !hold->error;
    sem_post(&hold->held);
    if (hold->holding)
        hold->error = watch(hold);
    bool spoiled = hold->broken;
    hold->broken = spoiled || hold->error;

    let_go(hold);
    double paused = hw_now() - hold->began;
    hold->history->paused += paused;
    hold->history->wasted += spoiled ? paused : 0;
    hold->history->spoiled += spoiled;
    return NULL;
}

static void dispose(hw_hold *hold) {
    pthread_sigmask(SIG_SETMASK, &hold->callers_signals, NULL);
    sem_destroy(&hold->held);
    sem_destroy(&hold->done);
    hw_map_clear(&hold->seen);
    free(hold->tracees.at);
    free(hold->sleepers.at);
    free(hold);
}

/* Takes `hold`, and disposes of it on failure. */
static hw_error *start_tracer(hw_hold *hold, void *(*run)(void *)) {
    sem_init(&hold->held, 0, 0);
    sem_init(&hold->done, 0, 0);

    /* A stopped tracer would leave its target frozen. */
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTSTP);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stops, &hold->callers_signals);

    if (hw_start_thread(&hold->tracer, run, hold))
        return NULL;
    dispose(hold);
    return hw_fail(HW_ERROR_RESOURCES,
                   "cannot start a thread: not enough free memory, or too many processes");
}

/* An exec kills the other threads, and waits until their tracer has reaped them. PTRACE_SEIZE waits for the
 * exec, and no deadline ends that. So the reaping falls to another thread than the tracer. */
static void reap_dead_threads(int pid) {
    HW_SCOPED_DIRECTORY DIR *threads = hw_open_threads(pid);
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        id_t thread = (id_t)strtoul(entry->d_name, NULL, 10);
        siginfo_t news = {0};
        /* A tracee's stop is reported unasked, and must stay unconsumed. So must the process's own end. */
        if (thread && thread != (id_t)pid &&
            !waitid(P_PID, thread, &news, WEXITED | __WALL | WNOHANG | WNOWAIT) &&
            (news.si_code == CLD_EXITED || news.si_code == CLD_KILLED))
            waitid(P_PID, thread, &news, WEXITED | __WALL | WNOHANG);
    }
}

hw_error *hw_hold_begin(hw_image *image, double max_pause, hw_hold_history *history, hw_hold **out) {
    hw_hold *hold = calloc(1, sizeof *hold);
    if (!hold)
        return HW_NO_MEMORY;
    *hold = (hw_hold){.image = image, .history = history, .max_pause = max_pause};
    HW_TRY(start_tracer(hold, trace));
    for (struct timespec wake;
         wake = hw_timespec(hw_now() + REAP_INTERVAL), sem_clockwait(&hold->held, CLOCK_MONOTONIC, &wake);)
        reap_dead_threads(image->pid);
    *out = hold;
    bool intact;
    return hold->holding ? NULL : hw_hold_end(hold, &intact);
}

bool hw_hold_is_broken(const hw_hold *hold) { return hold->broken; }

hw_error *hw_hold_end(hw_hold *hold, bool *intact) {
    sem_post(&hold->done);
    await_tracer(hold);
    hw_error *error = hold->error;
    *intact = !hold->broken;
    dispose(hold);
    return error;
}

static void *glimpse(void *argument) {
    hw_hold *hold = argument;
    hw_image *image = hold->image;
    image->threads.count = 0;
    sleep_precisely();
    hold->error = take_thread(hold, hold->only);
    if (hold->error || !hold->tracees.count)
        return NULL;
    hold->began = hw_now();
    hold->deadline = hold->began + hold->max_pause;
    hold->error = hw_only_shortage(await_stop(hold, hold->tracees.at));
    hw_confirm_system_calls(image);
    if (image->threads.count)
        hold->error = hold->look(hold->context, image->threads.at);
    let_go(hold);
    hold->history->paused += hw_now() - hold->began;
    return NULL;
}

hw_error *hw_glimpse(hw_image *image, int thread, double patience, hw_hold_history *history, hw_look *look,
                     void *context) {
    hw_hold *hold = calloc(1, sizeof *hold);
    if (!hold)
        return HW_NO_MEMORY;
    *hold = (hw_hold){.image = image,
                      .history = history,
                      .max_pause = patience,
                      .only = thread,
                      .look = look,
                      .context = context};
    HW_TRY(start_tracer(hold, glimpse));
    bool intact;
    hw_error *error = hw_hold_end(hold, &intact);
    image->threads.count = 0;
    return error;
}
