#include "cli/cli.h"

#include "heapwright/growth.h"

/* Standard output is the program's. */
static int run(const cli_invocation *invocation) {
    if (!invocation->command_line) {
        cli_complain("usage: heapwright run [OPTIONS] -- COMMAND");
        return CLI_USAGE;
    }
    const char *path = cli_text(invocation, "output");
    FILE *file = path ? cli_create(path) : NULL;
    if (path && !file)
        return CLI_USAGE;
    hw_options options = {0};
    cli_add_common_options(invocation, &options);
    int wait_status;
    hw_overview *peak;
    hw_error *error = hw_run(invocation->command_line, &options, cli_limit(invocation), &wait_status, &peak);
    hw_output output = cli_output_to(invocation, file ? file : stderr);
    if (!error && peak)
        error = hw_print_overview(peak, &output);
    else if (!error)
        cli_complain("no report: %s ended before any program with a supported runtime was seen",
                     invocation->command_line[0]);
    int status = error ? cli_fail(error) : CLI_DONE;
    hw_free(peak);
    if (file)
        fclose(file);
    return wait_status == -1 ? status : cli_end_as(wait_status);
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
    .run = run,
};
