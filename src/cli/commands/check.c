#include "cli/cli.h"

#include "heapwright/check.h"

#include <string.h>

enum { LONGEST_WHAT = 512 };

static struct {
    hw_limit at[CLI_MAX_OPTIONS];
    char names[CLI_MAX_OPTIONS][LONGEST_WHAT];
    size_t count;
    bool failed;
} limits;

/* An operator's name may hold "=" too. */
static bool add_count(const char *text) {
    const char *sign = strrchr(text, '=');
    double most;
    if (!sign || sign == text || sign - text >= LONGEST_WHAT ||
        !cli_parse_quantity(CLI_COUNT, sign + 1, &most)) {
        cli_complain("--max-count takes WHAT=N, such as Main.Session=1000, not '%s'", text);
        return false;
    }
    const char *what = memcpy(limits.names[limits.count], text, (size_t)(sign - text));
    limits.at[limits.count++] = (hw_limit){HW_MAX_COUNT, what, (uint64_t)most};
    return true;
}

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    return hw_ask_check(target, limits.at, limits.count, cli_limit(invocation), (hw_check **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) {
    hw_error *error = hw_print_check(answer, output);
    limits.failed = !error && !((const hw_check *)answer)->passed;
    return error;
}

static int run(const cli_invocation *invocation) {
    bool finds_leaks = cli_setting_of(invocation, "no-findings");
    if (cli_setting_of(invocation, "max-live"))
        limits.at[limits.count++] =
            (hw_limit){HW_MAX_LIVE, NULL, (uint64_t)cli_number(invocation, "max-live", 0)};
    for (size_t i = 0; i < invocation->setting_count; i++)
        if (!strcmp(invocation->settings[i].option->name, "max-count") &&
            !add_count(invocation->settings[i].text))
            return CLI_USAGE;
    if (finds_leaks)
        limits.at[limits.count++] = (hw_limit){HW_MAX_FINDINGS, NULL, 0};
    if (!limits.count) {
        cli_complain("nothing to check; give --max-live, --max-count or --no-findings");
        return CLI_USAGE;
    }
    hw_options options = {.with_values = finds_leaks, .with_stacks = true, .with_ledger = finds_leaks};
    int status = cli_answer(invocation, options, ask, print);
    return limits.failed ? CLI_CHECK_FAILED : status;
}

static const cli_option OPTIONS[] = {
    {"max-live", CLI_SIZE, "SIZE", "fail if more than this is alive", 0},
    {"max-count", CLI_TEXT, "WHAT=N", "fail if more than N live objects match; may be repeated", 0},
    {"no-findings", CLI_FLAG, NULL, "fail if `leaks` finds anything", 0},
    {0},
};

const cli_command cli_check = {
    .name = "check",
    .operands = "TARGET",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Limits for CI: exits with 1 and the evidence if one is broken.",
    .examples = "check 4242 --max-live 500MB --no-findings\ncheck my-server --max-count Main.Session=0",
    .options = OPTIONS,
    .default_limit = 12,
    .run = run,
};
