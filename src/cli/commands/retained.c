#include "cli/cli.h"

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    hw_retained_query query = {.what = invocation->operands[1],
                               .limit = cli_limit(invocation),
                               .with_values = cli_setting_of(invocation, "with-values")};
    return hw_ask_retained(target, &query, (hw_retained **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) {
    return hw_print_retained(answer, output);
}

static int run(const cli_invocation *invocation) {
    return cli_answer(invocation, (hw_options){.with_values = cli_setting_of(invocation, "with-values")}, ask,
                      print);
}

static const cli_option OPTIONS[] = {
    {"with-values", CLI_FLAG, NULL, "add a preview of each row; values may be secrets", 0},
    {0},
};

const cli_command cli_retained = {
    .name = "retained",
    .operands = "TARGET [WHAT]",
    .least_operands = 1,
    .most_operands = 2,
    .summary = "What would be freed if this went away.",
    .examples = "retained 4242\nretained 4242 Main.Cache --limit 100\nretained 4242 thread:17",
    .options = OPTIONS,
    .default_limit = 30,
    .run = run,
};
