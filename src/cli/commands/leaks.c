#include "cli/cli.h"

#include "heapwright/leaks.h"

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    return hw_ask_leaks(target, cli_limit(invocation), (hw_leaks **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) { return hw_print_leaks(answer, output); }

static int run(const cli_invocation *invocation) {
    return cli_answer(invocation, (hw_options){.with_values = true, .with_stacks = true, .with_ledger = true},
                      ask, print);
}

const cli_command cli_leaks = {
    .name = "leaks",
    .operands = "TARGET",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Named causes, each with evidence and a remedy.",
    .examples = "leaks 4242\nleaks my-server --json",
    .default_limit = 10,
    .run = run,
};
