#include "cli/cli.h"

#include "heapwright/growth.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile sig_atomic_t interrupted;

static void interrupt(int number) { interrupted = number; }

static bool go_on(void *context, const char *step) {
    (void)context;
    (void)step;
    return !interrupted;
}

static bool parse_threshold(const char *text, hw_watch_query *query) {
    char *end;
    double number = strtod(text, &end);
    if (!strcmp(end + strspn(end, " "), "%") && number > 0 && number <= 100)
        query->snapshot_share = number / 100;
    else if (cli_parse_quantity(CLI_SIZE, text, &number))
        query->snapshot_bytes = number < 1 ? 1 : (uint64_t)number;
    else
        cli_complain("--snapshot-at takes a size or a percentage, such as 2G or 80%%, not '%s'", text);
    return query->snapshot_share > 0 || query->snapshot_bytes;
}

/* A terminal gets a table that is redrawn, and anything else a line for each sample. */
static hw_error *show_sample(const cli_invocation *invocation, const hw_trends *trends, hw_trends_form form) {
    const hw_output *output = &invocation->output;
    if (output->json && form != HW_TRENDS_CONCLUSION)
        return NULL;
    bool redraws = output->columns && !output->json;
    if (redraws || (form == HW_TRENDS_CONCLUSION && !output->json))
        fputs(redraws ? "\033[H\033[J" : "\n", output->stream);
    return hw_print_trends(trends, redraws || form != HW_TRENDS_TABLE ? form : HW_TRENDS_LINE,
                           cli_limit(invocation), output);
}

/* A heap profile, which is valid after every sample. An older file gives way to the first. */
typedef struct recording {
    cli_report report;
    FILE *grown; /* the file, once it has its name */
} recording;

static hw_error *append_sample(FILE *file, const hw_trends *trends) {
    struct stat before;
    bool is_measured = !fstat(fileno(file), &before);
    hw_error *error = hw_print_profile_sample(trends, file);
    __fpurge(file);
    if (error && is_measured)
        (void)!ftruncate(fileno(file), before.st_size);
    return error;
}

static hw_error *record(recording *self, const hw_trends *trends) {
    if (self->grown)
        return append_sample(self->grown, trends);
    FILE *stream = self->report.stream;
    hw_error *error = stream ? hw_print_profile_sample(trends, stream) : NULL;
    struct stat file;
    if (error || !self->report.file || fstat(fileno(stream), &file) || !S_ISREG(file.st_mode))
        return error;
    /* With no descriptor to spare, the file appears at the end instead. */
    int fd = fcntl(fileno(stream), F_DUPFD_CLOEXEC, 0);
    if (fd >= 0 && !(self->grown = fdopen(fd, "a")))
        close(fd);
    return self->grown ? cli_end_report(&self->report, NULL) : NULL;
}

/* What has been seen is reported, however the watch ends. */
static int follow(const cli_invocation *invocation, hw_watcher *watcher, recording *profile) {
    hw_trends *last = NULL, *next;
    hw_error *error = NULL;
    bool complete = true;
    while (!error && !(error = hw_watch_next(watcher, &next)) && next) {
        hw_free(last);
        last = next;
        complete &= last->about.complete;
        error = record(profile, last);
        error = error ? error : show_sample(invocation, last, HW_TRENDS_TABLE);
    }
    if (last)
        error = cli_end_report(&profile->report, error);
    hw_error *unprinted = last ? show_sample(invocation, last, HW_TRENDS_CONCLUSION) : NULL;
    hw_free(last);
    hw_error_free(error ? unprinted : NULL);
    error = error ? error : unprinted;
    return error ? cli_fail(error) : complete ? CLI_DONE : CLI_INCOMPLETE;
}

static int run(const cli_invocation *invocation) {
    hw_watch_query query = {.interval = cli_number(invocation, "interval", 1),
                            .duration = cli_number(invocation, "duration", 0),
                            .samples = (uint64_t)cli_number(invocation, "samples", 0),
                            .snapshot_path = cli_text(invocation, "snapshot-file")};
    const char *threshold = cli_text(invocation, "snapshot-at"), *path = cli_text(invocation, "output");
    if (threshold && !parse_threshold(threshold, &query))
        return CLI_USAGE;
    if (query.snapshot_path && !threshold) {
        cli_complain("--snapshot-file needs --snapshot-at");
        return CLI_USAGE;
    }
    hw_options options = {.progress = go_on};
    cli_add_common_options(invocation, &options);
    /* A second Ctrl-C does not wait for the report. */
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    hw_watcher *watcher;
    hw_error *error = hw_watch(invocation->operands[0], &options, &query, &watcher);
    if (error)
        return cli_fail(error);
    /* The profile has standard output to itself. */
    cli_invocation shown = *invocation;
    if (path && cli_is_standard_output(path))
        shown.output = cli_output_to(invocation, stderr);
    recording profile = {0};
    int status =
        cli_begin_report(path, NULL, &profile.report) ? follow(&shown, watcher, &profile) : CLI_USAGE;
    hw_drop_file(profile.report.file);
    if (profile.grown && fclose(profile.grown) && status != CLI_UNREADABLE) {
        cli_complain("cannot write %s: %m", path);
        status = CLI_UNREADABLE;
    }
    hw_watch_close(watcher);
    return status;
}

static const cli_option OPTIONS[] = {
    {"interval", CLI_TIME, "TIME", "between samples, at least (default 1s)", 'i'},
    {"duration", CLI_TIME, "TIME", "stop after this long (default: at Ctrl-C, or when it exits)", 0},
    {"samples", CLI_COUNT, "N", "stop after N samples", 'n'},
    {"output", CLI_TEXT, "FILE", "write a heap profile for hp2ps", 'o'},
    {"snapshot-at", CLI_TEXT, "SIZE", "save a snapshot at this resident size, or at N% of the cgroup's limit",
     0},
    {"snapshot-file", CLI_TEXT, "FILE", "where (default PROGRAM-PID.snapshot)", 0},
    {0},
};

const cli_command cli_watch = {
    .name = "watch",
    .operands = "PID",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "What grows over time, and what holds it.",
    .examples = "watch 4242\nwatch my-server --duration 10m -o server.hp\nwatch 4242 --snapshot-at 80%",
    .options = OPTIONS,
    .default_limit = 12,
    .spans_time = true,
    .run = run,
};
