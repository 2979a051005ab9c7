#include "image/access.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ptrace.h>
#include <sys/stat.h>

enum { STATUS_SIZE = 4096 };

static hw_error *already_traced(int pid, const char *status) {
    int tracer = (int)hw_field_number(status, "TracerPid:");
    if (!tracer)
        return NULL;
    char name[64];
    hw_read_text(name, sizeof name, "/proc/%d/comm", tracer);
    return hw_fail(HW_ERROR_TARGET, "process %d is already traced by process %d (%.*s); detach that first",
                   pid, tracer, (int)strcspn(name, "\n"), name);
}

/* The oldest, which is the likeliest to last; 0 if there is none. */
static int find_living_thread(int pid, char status[STATUS_SIZE]) {
    HW_SCOPED_DIRECTORY DIR *threads = hw_open_threads(pid);
    for (struct dirent *entry; threads && (entry = readdir(threads));) {
        int thread = (int)strtol(entry->d_name, NULL, 10);
        hw_read_status(status, STATUS_SIZE, pid, thread);
        if (!hw_status_has_exited(status))
            return thread;
    }
    return 0;
}

/* /proc numbers processes as the pid namespace that mounted it does, and ptrace as ours does. */
static bool is_proc_ours(void) {
    char status[STATUS_SIZE];
    if (!hw_read_status(status, sizeof status, getpid(), gettid()))
        return errno != ENOENT;
    const char *ids = hw_field(status, "NSpid:");
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid() &&
           (!ids || ids[strspn(ids, "0123456789")] == '\n');
}

hw_error *hw_check_traceable(int *pid, int *stand_in) {
    if (!is_proc_ours())
        return hw_fail(HW_ERROR_TARGET,
                       "cannot read process %d: /proc is missing, or is that of another pid "
                       "namespace; run heapwright under `unshare --mount-proc`",
                       *pid);
    char status[STATUS_SIZE];
    if (!hw_read_status(status, sizeof status, *pid, *pid))
        return errno == ENOENT || errno == ESRCH
                   ? hw_fail(HW_ERROR_TARGET, "no such process: %d", *pid)
                   : hw_fail(HW_ERROR_TARGET, "cannot read process %d: %m", *pid);
    *pid = (int)hw_field_number(status, "Tgid:");
    *stand_in = 0;
    hw_read_status(status, sizeof status, *pid, *pid);
    if (hw_status_has_exited(status) && !(*stand_in = find_living_thread(*pid, status)))
        return hw_explain_refusal(*pid, *pid, ESRCH);
    if (*pid == getpid())
        return hw_fail(HW_ERROR_TARGET, "process %d is this one, and no process can pause itself", *pid);
    return already_traced(*pid, status);
}

static uint64_t capabilities(const char *status, const char *set) {
    const char *field = hw_field(status, set);
    return field ? strtoull(field, NULL, 16) : 0;
}

/* The real, effective and saved ids must all be ours. */
static bool ids_are(const char *status, const char *label, unsigned long ours, unsigned long *other) {
    char *field = (char *)hw_field(status, label);
    for (int i = 0; field && i < 3; i++)
        if ((*other = strtoul(field, &field, 10)) != ours)
            return false;
    return true;
}

static hw_error *denied(int pid, const char *reason) {
    return hw_fail(HW_ERROR_TARGET, "no permission to read process %d: %s", pid, reason);
}

static hw_error *needs_capability(int pid, const char *status, const char *our_status) {
    unsigned long id;
    if (!ids_are(status, "Uid:", getuid(), &id))
        return hw_fail(
            HW_ERROR_TARGET,
            "no permission to read process %d: it belongs to another user (uid %lu); run heapwright as "
            "that user, or with sudo or the capability CAP_SYS_PTRACE",
            pid, id);
    if (!ids_are(status, "Gid:", getgid(), &id))
        return denied(pid, "it runs under another user group; run heapwright in that group, or with sudo");
    if (capabilities(status, "CapPrm:") & ~capabilities(our_status, "CapPrm:"))
        return denied(pid, "it holds a capability that heapwright lacks; use sudo, or grant CAP_SYS_PTRACE");

    char path[64];
    struct stat memory;
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    if (!stat(path, &memory) && memory.st_uid != getuid())
        return denied(pid, "it is marked not dumpable; use sudo, or grant the capability CAP_SYS_PTRACE");
    return NULL;
}

static hw_error *yama_forbids(int pid, bool privileged) {
    char text[16];
    hw_read_text(text, sizeof text, "/proc/sys/kernel/yama/ptrace_scope");
    if (text[0] == '3')
        return denied(
            pid, "Yama forbids all tracing until reboot (kernel.yama.ptrace_scope is 3); read a core file");
    if (!privileged && (text[0] == '1' || text[0] == '2'))
        return denied(pid, "Yama restricts tracing; use sudo, or `sysctl kernel.yama.ptrace_scope=0`");
    return NULL;
}

hw_error *hw_explain_refusal(int pid, int thread, int cause) {
    if (cause == ENOMEM)
        return HW_NO_MEMORY;
    if (cause == EMFILE || cause == ENFILE)
        return hw_fail(HW_ERROR_RESOURCES,
                       "cannot read process %d: too many files are open; raise `ulimit -n`", pid);
    char status[STATUS_SIZE], our_status[STATUS_SIZE];
    hw_read_status(status, sizeof status, pid, thread);
    if (cause == ESRCH || cause == ENOENT || hw_status_has_exited(status))
        return hw_fail(HW_ERROR_TARGET, "process %d has exited", pid);
    if (cause != EPERM && cause != EACCES && cause != ENOSYS)
        return hw_fail(HW_ERROR_TARGET, "cannot read process %d: %s", pid, strerror(cause));
    HW_TRY(already_traced(pid, status));

    hw_read_status(our_status, sizeof our_status, getpid(), gettid());
    bool privileged = capabilities(our_status, "CapEff:") >> CAP_SYS_PTRACE & 1;
    if (!privileged)
        HW_TRY(needs_capability(pid, status, our_status));
    /* There is no process 0, so only a filter can give another answer than ESRCH. */
    if (ptrace(PTRACE_SEIZE, 0, NULL, NULL) && errno != ESRCH)
        return denied(
            pid, "a seccomp filter blocks ptrace; in a container, add the capability SYS_PTRACE or allow "
                 "ptrace in its seccomp profile");
    HW_TRY(yama_forbids(pid, privileged));
    return denied(pid, "a security module (AppArmor, SELinux) or a user namespace forbids it; run heapwright "
                       "unconfined, as root on the host");
}
