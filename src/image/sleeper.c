#include "image/sleeper.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

/* The fields of /proc/PID/task/TID/syscall. */
enum { CALL_NUMBER, CALL_FIRST_ARGUMENT, CALL_SP = 7, CALL_PC, CALL_FIELDS };

static bool read_call(int pid, int thread, uint64_t call[CALL_FIELDS]) {
    char text[256];
    if (!hw_read_text(text, sizeof text, "/proc/%d/task/%d/syscall", pid, thread) || !text[0] ||
        !strchr("-0123456789", text[0]))
        return false;
    char *field = text;
    /* A thread that sleeps outside any call, as in a page fault, has -1 and no arguments. */
    for (int i = 0; i < CALL_FIELDS; i++)
        call[i] = text[0] == '-' && i > CALL_NUMBER && i < CALL_SP ? 0 : strtoull(field, &field, 0);
    return true;
}

static bool read_switches(int pid, int thread, uint64_t *switches) {
    char status[8192];
    hw_read_status(status, sizeof status, pid, thread);
    char state = hw_status_state(status);
    *switches = hw_field_number(status, "voluntary_ctxt_switches:") +
                hw_field_number(status, "nonvoluntary_ctxt_switches:");
    return (state == 'S' || state == 'D') && *switches;
}

/* A stop ends a read that has part of its MIN bytes, and starts TIME again: see termios(3). Opening a device
 * can have effects, so this borrows the process's own descriptor. */
static bool is_plain_terminal(int pid, int fd, const char *path) {
    HW_SCOPED_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
    HW_SCOPED_FD int borrowed = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    if (borrowed < 0) /* before Linux 5.6, or in a sandbox */
        return !strncmp(path, "/dev/pts/", strlen("/dev/pts/"));
    struct termios modes;
    return !tcgetattr(borrowed, &modes) && (modes.c_lflag & ICANON || modes.c_cc[VMIN] == 1);
}

/* A socket may have a timeout, and a device does as its driver likes. */
static bool read_restarts_unseen(int pid, int thread, int fd) {
    char path[64], link[16] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", pid, thread, fd);
    if (readlink(path, link, sizeof link - 1) < 0 || !strncmp(link, "socket:", strlen("socket:")))
        return false;
    return strncmp(link, "/dev/", strlen("/dev/")) != 0 || is_plain_terminal(pid, fd, link);
}

/* See "Interruption of system calls and library functions by stop signals" in signal(7). */
static bool restarts_unseen(int pid, int thread, const uint64_t call[CALL_FIELDS]) {
    switch (call[CALL_NUMBER]) {
    case UINT64_MAX:
    case SYS_futex:
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_rt_sigsuspend:
#ifdef SYS_poll /* AArch64 has only their successors */
    case SYS_poll:
    case SYS_select:
    case SYS_pause:
#endif
        return true;
    case SYS_read:
        return read_restarts_unseen(pid, thread, (int)call[CALL_FIRST_ARGUMENT]);
    default:
        return false;
    }
}

static hw_os_thread thread_in(int id, const uint64_t call[CALL_FIELDS]) {
    hw_os_thread thread = {.id = id, .system_call = (int)call[CALL_NUMBER], .left_asleep = true};
    hw_register_set(&thread.registers, HW_RSP, call[CALL_SP]);
    hw_register_set(&thread.registers, HW_PC, call[CALL_PC]);
    return thread;
}

bool hw_is_uninterruptible(int pid, int thread, hw_os_thread *asleep) {
    char status[512];
    uint64_t call[CALL_FIELDS];
    hw_read_status(status, sizeof status, pid, thread);
    if (hw_status_state(status) != 'D' || !read_call(pid, thread, call))
        return false;
    *asleep = thread_in(thread, call);
    return true;
}

bool hw_is_fragile(int pid, int thread, hw_sleeper *sleeper) {
    uint64_t call[CALL_FIELDS];
    if (!read_call(pid, thread, call) || restarts_unseen(pid, thread, call))
        return false;
    /* The count vouches only for what is read after it. */
    bool asleep = read_switches(pid, thread, &sleeper->switches);
    if (!asleep || !read_call(pid, thread, call))
        return false;
    sleeper->thread = thread_in(thread, call);
    return true;
}

bool hw_is_still_asleep(int pid, const hw_sleeper *sleeper) {
    uint64_t call[CALL_FIELDS], switches;
    return read_call(pid, sleeper->thread.id, call) && read_switches(pid, sleeper->thread.id, &switches) &&
           switches == sleeper->switches;
}
