#include "heapwright/export.h"
#include "cli/cli.h"

/* To the library 0 means the default, and on the command line no bound. */
static size_t bound(const cli_invocation *invocation, const char *name) {
    double number = cli_number(invocation, name, -1);
    return number < 0 ? 0 : number > 0 ? (size_t)number : HW_NO_LIMIT;
}

static hw_export_query query_of(const cli_invocation *invocation) {
    return (hw_export_query){.path = cli_text(invocation, "output"),
                             .format = cli_text(invocation, "format"),
                             .with_values = cli_setting_of(invocation, "with-values"),
                             .what = invocation->operands[1],
                             .depth = bound(invocation, "depth"),
                             .limit = bound(invocation, "limit")};
}

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    hw_export_query query = query_of(invocation);
    return hw_export(target, &query, (hw_exported **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) {
    return hw_print_exported(answer, output);
}

static int run(const cli_invocation *given) {
    hw_export_query query = query_of(given);
    hw_options options = {0};
    hw_error *error = hw_check_export(&query, &options);
    if (error)
        return cli_fail(error);
    cli_invocation invocation = *given;
    if (cli_is_standard_output(query.path))
        invocation.output = cli_output_to(given, stderr);
    return cli_answer(&invocation, options, ask, print);
}

static const cli_option OPTIONS[] = {
    {"output", CLI_TEXT, "FILE", "where to write; - is standard output", 'o'},
    {"format", CLI_TEXT, "F", "html, pprof, heapsnapshot or dot (default: by FILE's ending)", 0},
    {"with-values", CLI_FLAG, NULL, "add previews of objects; values may be secrets", 0},
    {"depth", CLI_COUNT, "N", "draw objects up to N pointers from WHAT; 0 is no bound (default 3)", 0},
    {0},
};

const cli_command cli_export = {
    .name = "export",
    .operands = "TARGET [WHAT]",
    .least_operands = 1,
    .most_operands = 2,
    .summary = "Write an HTML report, or a file for pprof, Chrome or Graphviz.",
    .examples = "export 4242 -o report.html\nexport 4242 -o heap.pprof\nexport core -o shop.heapsnapshot\n"
                "export 4242 Main.Config --format dot -o - | dot -Tsvg > config.svg",
    .options = OPTIONS,
    .run = run,
};
