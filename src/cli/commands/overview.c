#include "cli/cli.h"

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    return hw_ask_overview(target, cli_limit(invocation), (hw_overview **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) {
    return hw_print_overview(answer, output);
}

static int run(const cli_invocation *invocation) {
    return cli_answer(invocation, (hw_options){.with_stacks = true, .with_ledger = true}, ask, print);
}

const cli_command cli_overview = {
    .name = "",
    .operands = "TARGET",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Says what fills a running program's memory and what holds it, on one screen.",
    .examples = "4242\nmy-server\nwhy my-server Main.Order",
    .default_limit = HW_ONE_SCREEN,
    .run = run,
};
