#include "base/file.h"

#include "base/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

int hw_open_regular(const char *path) {
    struct stat file;
    if (stat(path, &file))
        return -1;
    if (S_ISREG(file.st_mode))
        return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    errno = S_ISDIR(file.st_mode) ? EISDIR : ENOEXEC;
    return -1;
}

bool hw_read_text(char *text, size_t size, const char *path_format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);

    HW_SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    return length >= 0;
}

bool hw_read_status(char *text, size_t size, int pid, int thread) {
    static const char GROUPS[] = "\nGroups:";
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", pid, thread);
    HW_SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    *text = '\0';
    for (size_t length = 0; fd >= 0; length = strlen(text)) {
        size_t room = size - 1 - length;
        ssize_t added = read(fd, text + length, room);
        if (added <= 0)
            return !added;
        text[length + (size_t)added] = '\0';
        char *list = strstr(text, GROUPS);
        if (list) {
            list += strlen(GROUPS);
            const char *rest = strchrnul(list, '\n');
            memmove(list, rest, strlen(rest) + 1);
        }
        if ((size_t)added < room)
            return true;
    }
    return false;
}

DIR *hw_open_threads(int pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return opendir(path);
}

const char *hw_field(const char *text, const char *label) {
    size_t length = strlen(label);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!strncmp(line, label, length))
            return line + length + strspn(line + length, " \t");
    }
    return NULL;
}

uint64_t hw_field_number(const char *text, const char *label) {
    const char *field = hw_field(text, label);
    return field ? strtoull(field, NULL, 10) : 0;
}

char hw_status_state(const char *status) {
    const char *state = hw_field(status, "State:");
    return *(state ? state : "");
}

bool hw_status_has_exited(const char *status) {
    char state = hw_status_state(status);
    return !state || state == 'Z' || state == 'X';
}
