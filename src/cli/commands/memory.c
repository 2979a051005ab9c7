#include "cli/cli.h"

#include "heapwright/memory.h"

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    (void)invocation;
    return hw_ask_memory(target, (hw_memory **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) {
    return hw_print_memory(answer, output);
}

static int run(const cli_invocation *invocation) {
    return cli_answer(invocation, (hw_options){.with_ledger = true}, ask, print);
}

const cli_command cli_memory = {
    .name = "memory",
    .operands = "TARGET",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "A ledger that adds up to the resident set.",
    .examples = "memory 4242\nmemory my-server --json",
    .run = run,
};
