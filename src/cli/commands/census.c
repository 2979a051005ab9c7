#include "cli/cli.h"

static hw_census_query query_of(const cli_invocation *invocation) {
    return (hw_census_query){.by = cli_text(invocation, "by"),
                             .under = cli_text(invocation, "under"),
                             .limit = cli_limit(invocation),
                             .accounting = invocation->output.json && !cli_setting_of(invocation, "all")};
}

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    hw_census_query query = query_of(invocation);
    return hw_ask_census(target, &query, (hw_census **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) {
    return hw_print_census(answer, output);
}

static int run(const cli_invocation *invocation) {
    hw_census_query query = query_of(invocation);
    hw_error *error = hw_check_census(&query);
    if (error)
        return cli_fail(error);
    return cli_answer(invocation, (hw_options){.all = cli_setting_of(invocation, "all")}, ask, print);
}

static const cli_option OPTIONS[] = {
    {"by", CLI_TEXT, "KEY",
     "constructor, kind, closure-type, module, package, source, cost-centre, era or size", 0},
    {"under", CLI_TEXT, "WHAT", "count only what this retains", 0},
    {"all", CLI_FLAG, NULL, "count garbage too, where the runtime allows it", 0},
    {0},
};

const cli_command cli_census = {
    .name = "census",
    .operands = "TARGET",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "What is alive, by constructor.",
    .examples = "census 4242\ncensus 4242 --by module,constructor\ncensus 4242 --under Main.Cache --json",
    .options = OPTIONS,
    .default_limit = 30,
    .run = run,
};
