#include "cli/cli.h"

#include "heapwright/growth.h"

hw_error *cli_portray(const cli_invocation *invocation, const char *name, hw_portrait **portrait) {
    hw_target *target = NULL;
    hw_error *error = cli_open(invocation, name, (hw_options){.with_stacks = true}, &target);
    if (!error)
        error = hw_ask_portrait(target, portrait);
    cli_clear_progress();
    hw_close(target);
    return error;
}

/* One at a time, so that the two heaps need not fit in memory together. */
static int run(const cli_invocation *invocation) {
    hw_portrait *before = NULL, *after = NULL;
    hw_diff *diff = NULL;
    hw_error *error = cli_portray(invocation, invocation->operands[0], &before);
    if (!error)
        error = cli_portray(invocation, invocation->operands[1], &after);
    if (!error)
        error = hw_compare_portraits(before, after, cli_limit(invocation), &diff);
    if (!error)
        error = hw_print_diff(diff, &invocation->output);
    int status = error                                           ? cli_fail(error)
                 : diff->about.complete && diff->before.complete ? CLI_DONE
                                                                 : CLI_INCOMPLETE;
    hw_free(diff);
    hw_free(after);
    hw_free(before);
    return status;
}

const cli_command cli_diff = {
    .name = "diff",
    .operands = "OLD NEW",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Growth between two moments, by holder and by constructor.",
    .examples = "diff monday.snapshot tuesday.snapshot\ndiff before.snapshot 4242",
    .default_limit = 15,
    .spans_time = true,
    .run = run,
};
