#include "cli/cli.h"

#include "heapwright/snapshot.h"

static hw_save_query query_of(const cli_invocation *invocation) {
    return (hw_save_query){.path = cli_text(invocation, "output"),
                           .compress = cli_setting_of(invocation, "compress"),
                           .redact = cli_setting_of(invocation, "redact")};
}

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    hw_save_query query = query_of(invocation);
    return hw_save(target, &query, (hw_saved **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) { return hw_print_saved(answer, output); }

static int run(const cli_invocation *given) {
    cli_invocation invocation = *given;
    hw_save_query query = query_of(&invocation);
    hw_error *error = hw_check_save(&query);
    if (error)
        return cli_fail(error);
    if (cli_is_standard_output(query.path))
        invocation.output = cli_output_to(given, stderr);
    return cli_answer(
        &invocation, (hw_options){.with_values = true, .with_stacks = true, .with_ledger = true}, ask, print);
}

static const cli_option OPTIONS[] = {
    {"output", CLI_TEXT, "FILE", "where to write; FILE.zst is compressed, and - is standard output", 'o'},
    {"compress", CLI_FLAG, NULL, "compress with zstd, whatever the name", 0},
    {"redact", CLI_FLAG, NULL, "leave out all values; keep structure and names", 0},
    {0},
};

const cli_command cli_snapshot = {
    .name = "snapshot",
    .operands = "TARGET -o FILE",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Save a self-contained copy, to examine later or elsewhere.",
    .examples = "snapshot 4242 -o shop.heap.zst\nsnapshot core -o shop.heap --exe ./shop\nsnapshot 4242 "
                "--redact -o report.heap.zst",
    .options = OPTIONS,
    .run = run,
};
