#include "heapwright/profile.h"

#include "cli/cli.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static hw_error *write_json(const hw_profile *profile, FILE *stream) {
    return hw_print_profile(profile, &(hw_output){.stream = stream, .json = true});
}

typedef struct format {
    const char *name, *files;
    hw_error *(*write)(const hw_profile *profile, FILE *stream);
} format;

static const format FORMATS[] = {
    {"pprof", "*.@(pprof|prof|pb.gz)", hw_write_pprof},
    {"folded", "*.@(folded|collapsed|txt)", hw_write_folded},
    {"html", "*.htm?(l)", hw_write_flame_graph},
    {"json", "*.json", write_json},
};

static const format *find_format(const char *name, const char *path) {
    for (const format *each = FORMATS; each < FORMATS + sizeof FORMATS / sizeof *FORMATS; each++)
        if (name ? !strcmp(name, each->name) : !fnmatch(each->files, path, FNM_EXTMATCH | FNM_CASEFOLD))
            return each;
    if (name)
        cli_complain("--format takes pprof, folded, html or json, not '%s'", name);
    else
        cli_complain("give --format, or a file that ends in .pprof, .folded, .html or .json");
    return NULL;
}

static volatile sig_atomic_t is_interrupted;

static void interrupt(int number) { is_interrupted = number; }

/* A command gets these itself, and its end is the profile's. A second one ends us. */
static void stop_on_signals(void) {
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static hw_profile_query query_of(const cli_invocation *invocation) {
    double depth = cli_number(invocation, "depth", 0);
    return (hw_profile_query){.name = invocation->operands[0],
                              .command = invocation->command_line,
                              .rate = cli_number(invocation, "rate", 0),
                              .duration = cli_number(invocation, "duration", 0),
                              .depth = depth < UINT_MAX ? (unsigned)depth : UINT_MAX,
                              .wall = cli_setting_of(invocation, "wall"),
                              .by_thread = cli_setting_of(invocation, "by-thread"),
                              .limit = cli_limit(invocation),
                              .stop = &is_interrupted};
}

static int take(const cli_invocation *invocation, const format *chosen, cli_report *report) {
    hw_profile_query query = query_of(invocation);
    hw_options options = {0};
    cli_add_common_options(invocation, &options);
    bool says_so = !query.command && query.duration == 0 && isatty(STDERR_FILENO);
    if (!query.command)
        stop_on_signals();
    if (says_so)
        fputs("sampling; Ctrl-C ends it…", stderr);
    int wait_status;
    hw_profile *profile = NULL;
    hw_error *error = hw_take_profile(&query, &options, &wait_status, &profile);
    if (says_so)
        fputs("\r\033[K", stderr);
    bool has_table = !chosen || report->stream != stdout;
    if (!error && chosen)
        error = chosen->write(profile, report->stream);
    error = cli_end_report(report, error);
    if (!error && has_table)
        error = hw_print_profile(profile, &invocation->output);
    hw_free(profile);
    int status = error ? cli_fail(error) : CLI_DONE;
    return wait_status > 0 ? cli_end_as(wait_status) : status;
}

static int run(const cli_invocation *invocation) {
    const char *path = cli_text(invocation, "output"), *name = cli_text(invocation, "format");
    if (!cli_number(invocation, "rate", 1) || !cli_number(invocation, "depth", 1) ||
        !cli_number(invocation, "duration", 1)) {
        cli_complain("--rate, --depth and --duration must be more than 0");
        return CLI_USAGE;
    }
    const format *chosen = path || name ? find_format(name, path) : NULL;
    if ((path || name) && !chosen)
        return CLI_USAGE;
    if ((!path || cli_is_standard_output(path)) && chosen && chosen->write == hw_write_pprof &&
        isatty(STDOUT_FILENO)) {
        cli_complain("pprof is binary; give -o FILE");
        return CLI_USAGE;
    }
    cli_report report;
    return cli_begin_report(path, stdout, &report) ? take(invocation, chosen, &report) : CLI_USAGE;
}

static const cli_option OPTIONS[] = {
    {"duration", CLI_TIME, "TIME", "sample for this long (default: until Ctrl-C, or the program ends)", 'd'},
    {"rate", CLI_COUNT, "N", "take N samples a second (default 100)", 0},
    {"depth", CLI_COUNT, "N", "copy the innermost N frames of each stack (default 64)", 0},
    {"wall", CLI_FLAG, NULL, "sample waiting threads too", 0},
    {"by-thread", CLI_FLAG, NULL, "put each stack under its thread's label", 0},
    {"output", CLI_TEXT, "FILE", "write the stacks here too, in the format that its name implies", 'o'},
    {"format", CLI_TEXT, "F", "pprof, folded, html (a flame graph) or json", 0},
    {0},
};

const cli_command cli_profile = {
    .name = "profile",
    .operands = "PID | -- COMMAND",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Where time goes, by sampling stacks.",
    .examples = "profile 4242 --duration 10s\nprofile 4242 --wall -o waits.pprof\nprofile -o flame.html -- "
                "cabal run my-program",
    .options = OPTIONS,
    .default_limit = 20,
    .runs_command = true,
    .spans_time = true,
    .run = run,
};
