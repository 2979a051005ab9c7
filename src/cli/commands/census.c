#include "cli/cli.h"

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    hw_census_query query = {.by = cli_text(invocation, "by"),
                             .limit = cli_limit(invocation),
                             .accounting = invocation->output.json};
    return hw_ask_census(target, &query, (hw_census **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) {
    return hw_print_census(answer, output);
}

static int run(const cli_invocation *invocation) {
    return cli_answer(invocation, (hw_options){0}, ask, print);
}

static const cli_option OPTIONS[] = {
    {"by", CLI_TEXT, "KEY", "group by constructor (default), kind, closure-type, module or package", 0},
    {0},
};

const cli_command cli_census = {
    .name = "census",
    .operands = "TARGET",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "What is alive, by constructor.",
    .examples = "census 4242\ncensus 4242 --by kind --json",
    .options = OPTIONS,
    .default_limit = 30,
    .run = run,
};
