#include "image/find.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <limits.h>
#include <string.h>

/* The command line keeps a name whole; the kernel's short name survives a rewritten command line. */
static bool runs_program(int pid, const char *name) {
    char text[PATH_MAX];
    if (!hw_read_text(text, sizeof text, "/proc/%d/cmdline", pid) || !text[0])
        return false;
    if (!strcmp(basename(text), name))
        return true;
    hw_read_text(text, sizeof text, "/proc/%d/comm", pid);
    text[strcspn(text, "\n")] = '\0';
    return !strcmp(text, name);
}

static hw_error *find_by_program(const char *name, int *pid) {
    HW_SCOPED_DIRECTORY DIR *all = opendir("/proc");
    if (!all)
        return hw_fail(HW_ERROR_TARGET, "cannot list processes in /proc: %m");
    char list[128] = "";
    size_t found = 0;
    for (struct dirent *entry; (entry = readdir(all));) {
        int candidate = (int)strtol(entry->d_name, NULL, 10);
        if (candidate <= 0 || candidate == getpid() || !runs_program(candidate, name))
            continue;
        *pid = candidate;
        if (++found <= 8)
            snprintf(list + strlen(list), sizeof list - strlen(list), " %d", candidate);
    }
    if (!found)
        return hw_fail(HW_ERROR_TARGET, "no such process or file: %s", name);
    if (found > 1)
        return hw_fail(HW_ERROR_USAGE, "%zu processes are named %s; give one pid:%s", found, name, list);
    return NULL;
}

bool hw_is_pid(const char *name) {
    char *end;
    return (strtol(name, &end, 10) || end != name) && !end[strspn(end, " \t\r\n")];
}

hw_error *hw_find_process(const char *name, int *pid) {
    if (!hw_is_pid(name))
        return find_by_program(name, pid);
    long number = strtol(name, NULL, 10);
    *pid = (int)number;
    return number > 0 && number <= INT_MAX ? NULL : hw_fail(HW_ERROR_TARGET, "no such process: %s", name);
}
