/* What every question about a target goes through. */
#include "cli/cli.h"

#include "heapwright/page.h"

#include <ctype.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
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
    cli_clear_progress();
    /* A worker takes no signals, so a write of its own to a closed pipe has only failed. */
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (error->kind == HW_ERROR_RESOURCES && poll(&output, 1, 0) > 0 && output.revents & POLLERR)
        raise(SIGPIPE);
    int status = error->kind == HW_ERROR_USAGE ? CLI_USAGE : CLI_UNREADABLE;
    cli_complain("%s", error->message);
    hw_error_free(error);
    return status;
}

static double progress_began;
static const char *progress_shown;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static bool show_progress(void *context, const char *step) {
    (void)context;
    if (step != progress_shown && now() - progress_began > PATIENCE_SECONDS) {
        fprintf(stderr, "\r\033[K%s…", step);
        progress_shown = step;
    }
    return true;
}

void cli_clear_progress(void) {
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = NULL;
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

hw_error *cli_open(const cli_invocation *invocation, const char *name, hw_options options,
                   hw_target **target) {
    uint64_t roots[CLI_MAX_OPTIONS];
    cli_add_common_options(invocation, &options);
    options.roots = roots;
    for (size_t i = 0; i < invocation->setting_count; i++)
        if (!strcmp(invocation->settings[i].option->name, "root"))
            cli_parse_address(invocation->settings[i].text, &roots[options.root_count++]);
    const char *terminal = getenv("TERM");
    options.progress =
        isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb")) ? show_progress : NULL;
    progress_began = progress_began > 0 ? progress_began : now();
    return hw_open(name, &options, target);
}

int cli_status_of(hw_target *target) {
    hw_about *about = NULL;
    hw_error *error = hw_ask_about(target, &about);
    int status = error ? cli_fail(error) : about->complete ? CLI_DONE : CLI_INCOMPLETE;
    hw_free(about);
    return status;
}

int cli_answer(const cli_invocation *invocation, hw_options options, cli_ask *ask, cli_print *print) {
    hw_target *target = NULL;
    void *answer = NULL;
    hw_error *error = cli_open(invocation, invocation->operands[0], options, &target);
    if (!error)
        error = ask(target, invocation, &answer);
    cli_clear_progress();
    /* First, so that a slow reader does not keep the copy in memory. */
    hw_close(target);
    if (!error)
        error = print(answer, &invocation->output);
    int status = error ? cli_fail(error) : ((const hw_about *)answer)->complete ? CLI_DONE : CLI_INCOMPLETE;
    hw_free(answer);
    return status;
}
