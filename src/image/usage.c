#include "image/usage.h"

#include "base/file.h"
#include "image/access.h"

#include <errno.h>

hw_error *hw_read_usages(int pid, hw_usages *usages) {
    /* In /proc/PID/task/TID/stat, counting from the state. */
    enum { USER_TIME = 11 };
    char text[512];
    HW_SCOPED_DIRECTORY DIR *threads = hw_open_threads(pid);
    usages->count = 0;
    if (!threads)
        return hw_only_shortage(hw_explain_refusal(pid, pid, errno));
    for (struct dirent *entry; (entry = readdir(threads));) {
        int thread = (int)strtol(entry->d_name, NULL, 10);
        char *at = thread && hw_read_text(text, sizeof text, "/proc/%d/task/%d/stat", pid, thread)
                       ? strrchr(text, ')')
                       : NULL;
        if (!at || strlen(at) < 3 || at[2] == 'Z' || at[2] == 'X')
            continue;
        bool is_running = at[2] == 'R';
        for (int field = 0; at && field <= USER_TIME; field++)
            at = strchr(at + 1, ' ');
        uint64_t ticks = at ? strtoull(at, &at, 10) : 0;
        ticks += at ? strtoull(at, NULL, 10) : 0;
        HW_TRY(
            HW_APPEND(usages, (hw_usage){thread, is_running, (double)ticks / (double)sysconf(_SC_CLK_TCK)}));
    }
    return NULL;
}

int hw_inner_thread_id(int pid, int thread) {
    char status[4096];
    hw_read_status(status, sizeof status, pid, thread);
    char *end;
    for (const char *at = hw_field(status, "NSpid:"); at && *at && *at != '\n'; at = end) {
        thread = (int)strtol(at, &end, 10);
        if (end == at)
            break;
    }
    return thread;
}
