#include "cli/cli.h"

#include "heapwright/growth.h"

/* Standard output is the program's. */
static int run(const cli_invocation *invocation) {
    if (!invocation->command_line) {
        cli_complain("usage: heapwright run [OPTIONS] -- COMMAND");
        return CLI_USAGE;
    }
    cli_report report;
    if (!cli_begin_report(cli_text(invocation, "output"), stderr, &report))
        return CLI_USAGE;
    hw_options options = {0};
    cli_add_common_options(invocation, &options);
    int wait_status;
    hw_overview *peak = NULL;
    hw_error *error = hw_run(invocation->command_line, &options, cli_limit(invocation), &wait_status, &peak);
    if (!error && !peak) {
        hw_drop_file(report.file);
        cli_complain("no report: %s ended before any program with a supported runtime was seen",
                     invocation->command_line[0]);
        return cli_end_as(wait_status);
    }
    hw_output output = cli_output_to(invocation, report.stream);
    error = cli_end_report(&report, error ? error : hw_print_overview(peak, &output));
    hw_free(peak);
    /* A program that cannot be read has still run well, but a report that is lost must not go unnoticed. */
    bool is_lost = error && error->kind == HW_ERROR_RESOURCES;
    int status = error ? cli_fail(error) : CLI_DONE;
    return wait_status == -1 || (is_lost && !wait_status) ? status : cli_end_as(wait_status);
}

static const cli_option OPTIONS[] = {
    {"output", CLI_TEXT, "FILE", "write the report here (default: standard error)", 'o'},
    {0},
};

const cli_command cli_run = {
    .name = "run",
    .operands = "-- COMMAND",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Runs a program, and reports on it near its peak.",
    .examples = "run -- ./my-program input.txt\nrun --json -o peak.json -- cabal run my-program",
    .options = OPTIONS,
    .default_limit = HW_ONE_SCREEN,
    .runs_command = true,
    .spans_time = true,
    .run = run,
};
