/* What every question about a target goes through. */
#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* An answer that comes sooner needs no progress. */
#define PATIENCE_SECONDS 0.3

void cli_complain(const char *format, ...) {
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *at = message; *at; at++)
        *at = iscntrl((unsigned char)*at) ? '?' : *at;
    fprintf(stderr, "heapwright: %s\n", message);
}

int cli_fail(hw_error *error) {
    int status = error->kind == HW_ERROR_USAGE ? CLI_USAGE : CLI_UNREADABLE;
    cli_complain("%s", error->message);
    hw_error_free(error);
    return status;
}

bool cli_is_standard_output(const char *path) {
    struct stat file, output;
    return !strcmp(path, "-") || (!stat(path, &file) && !fstat(STDOUT_FILENO, &output) &&
                                  file.st_dev == output.st_dev && file.st_ino == output.st_ino);
}

typedef struct progress {
    double began;
    const char *shown;
} progress;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static bool show_progress(void *context, const char *step) {
    progress *state = context;
    if (step != state->shown && now() - state->began > PATIENCE_SECONDS) {
        fprintf(stderr, "\r\033[K%s…", step);
        state->shown = step;
    }
    return true;
}

static bool parse_roots(const cli_invocation *invocation, uint64_t roots[CLI_MAX_OPTIONS], size_t *count) {
    for (size_t i = 0; i < invocation->setting_count; i++) {
        const cli_setting *setting = &invocation->settings[i];
        if (strcmp(setting->option->name, "root") != 0)
            continue;
        char *end;
        errno = 0;
        roots[(*count)++] = strtoull(setting->text, &end, 16);
        if (*end || errno || !isxdigit((unsigned char)*setting->text)) {
            cli_complain("--root takes an address, such as 0x4200104000, not '%s'", setting->text);
            return false;
        }
    }
    return true;
}

void cli_add_common_options(const cli_invocation *invocation, hw_options *options) {
    options->executable = cli_text(invocation, "exe");
    options->sysroot = cli_text(invocation, "sysroot");
    options->symbols = cli_text(invocation, "symbols");
    options->jobs =
        (unsigned)(cli_number(invocation, "jobs", 0) < 1024 ? cli_number(invocation, "jobs", 0) : 1024);
    /* To the library 0 means the default, so a typed 0 becomes the least that can be said. */
    double max_pause = cli_number(invocation, "max-pause", -1),
           max_wait = cli_number(invocation, "max-wait", -1);
    double max_memory = cli_number(invocation, "max-memory", -1);
    options->max_pause = max_pause < 0 ? 0 : max_pause > 0 ? max_pause : 1e-9;
    options->max_wait = max_wait < 0 ? 0 : max_wait > 0 ? max_wait : -1;
    options->max_memory = max_memory < 0 ? 0 : max_memory >= 1 ? (uint64_t)max_memory : 1;
}

int cli_answer(const cli_invocation *invocation, hw_options options, cli_ask *ask, cli_print *print) {
    progress state = {now(), NULL};
    uint64_t roots[CLI_MAX_OPTIONS];
    cli_add_common_options(invocation, &options);
    options.roots = roots;
    if (!parse_roots(invocation, roots, &options.root_count))
        return CLI_USAGE;
    options.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
    options.progress_context = &state;

    hw_target *target = NULL;
    void *answer = NULL;
    hw_error *error = hw_open(invocation->operands[0], &options, &target);
    if (!error)
        error = ask(target, invocation, &answer);
    if (state.shown)
        fputs("\r\033[K", stderr);
    /* First, so that a slow reader does not keep the copy in memory. */
    hw_close(target);
    if (!error)
        error = print(answer, &invocation->output);
    int status = error ? cli_fail(error) : ((const hw_about *)answer)->complete ? CLI_DONE : CLI_INCOMPLETE;
    hw_free(answer);
    return status;
}
