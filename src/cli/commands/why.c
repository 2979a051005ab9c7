#include "cli/cli.h"

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    hw_why_query query = {.what = invocation->operands[1],
                          .limit = cli_limit(invocation),
                          .with_values = cli_setting_of(invocation, "with-values")};
    return hw_ask_why(target, &query, (hw_why **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) { return hw_print_why(answer, output); }

static int run(const cli_invocation *invocation) {
    return cli_answer(invocation, (hw_options){.with_values = cli_setting_of(invocation, "with-values")}, ask,
                      print);
}

static const cli_option OPTIONS[] = {
    {"with-values", CLI_FLAG, NULL, "add a preview of each step; values may be secrets", 0},
    {0},
};

const cli_command cli_why = {
    .name = "why",
    .operands = "TARGET WHAT",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "The shortest paths from the roots, merged over all matches.",
    .examples = "why 4242 Order\nwhy 4242 THUNK --limit 10",
    .options = OPTIONS,
    .default_limit = 5,
    .run = run,
};
