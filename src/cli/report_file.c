/* Where -o sends a report. */
#include "cli/cli.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_open_as(const char *path, int fd) {
    struct stat named, opened;
    return !stat(path, &named) && !fstat(fd, &opened) && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino;
}

bool cli_is_standard_output(const char *path) {
    return !strcmp(path, "-") || is_open_as(path, STDOUT_FILENO);
}

bool cli_begin_report(const char *path, FILE *otherwise, cli_report *report) {
    /* Replacing the file behind /dev/stderr would lose what else has been written there. */
    *report = (cli_report){.stream = !path                             ? otherwise
                                     : cli_is_standard_output(path)    ? stdout
                                     : is_open_as(path, STDERR_FILENO) ? stderr
                                                                       : NULL};
    hw_error *error = path && !report->stream ? hw_begin_file(path, &report->file, &report->stream) : NULL;
    if (error)
        cli_fail(error);
    return !error;
}

hw_error *cli_end_report(cli_report *report, hw_error *error) {
    hw_file *file = report->file;
    *report = (cli_report){0};
    if (!error)
        return hw_keep_file(file);
    hw_drop_file(file);
    return error;
}
