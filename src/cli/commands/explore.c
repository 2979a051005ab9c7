#include "cli/cli.h"
#include "server/server.h"

#include <unistd.h>

typedef struct announcement {
    const char *url;
    bool as_json;
} announcement;

static bool announce(const void *context) {
    const announcement *self = context;
    cli_clear_progress();
    printf(self->as_json ? "{\"schema\":1,\"url\":\"%s\"}\n" : "%s\n", self->url);
    if (fflush(stdout) || ferror(stdout))
        return false;
    if (isatty(STDERR_FILENO))
        fputs("Open that in a browser. Whoever has it can read the heap; Ctrl-C ends it.\n", stderr);
    return true;
}

static int serve(const cli_invocation *invocation, server *listener, hw_target *target,
                 const hw_portrait *baseline) {
    hw_page_options options = {.with_values = true,
                               .baseline = baseline,
                               .limit = cli_limit(invocation),
                               .meanwhile = server_take_turn,
                               .meanwhile_context = listener};
    hw_explorer *explorer = NULL;
    hw_error *error = hw_explorer_open(target, &options, &explorer);
    if (error)
        return cli_fail(error);
    bool has_served = server_run(listener, explorer, announce,
                                 &(announcement){server_url(listener), invocation->output.json});
    if (!has_served)
        cli_complain("cannot %s: %m", ferror(stdout) ? "write the address" : "serve");
    hw_explorer_close(explorer);
    return has_served ? cli_status_of(target) : CLI_UNREADABLE;
}

static int run(const cli_invocation *invocation) {
    double port = cli_number(invocation, "port", 0);
    if (port > UINT16_MAX) {
        cli_complain("--port takes a number up to 65535");
        return CLI_USAGE;
    }
    const char *baseline_name = cli_text(invocation, "baseline");
    if (baseline_name && cli_setting_of(invocation, "root")) {
        cli_complain("--root does not go with --baseline: an address holds for one moment only");
        return CLI_USAGE;
    }
    /* First, so that no process is paused for a port that is taken. */
    server *listener = server_open((uint16_t)port);
    if (!listener) {
        cli_complain("cannot listen on port %.0f of 127.0.0.1: %m", port);
        return CLI_USAGE;
    }
    hw_portrait *baseline = NULL;
    hw_target *target = NULL;
    hw_error *error = baseline_name ? cli_portray(invocation, baseline_name, &baseline) : NULL;
    hw_options options = {.with_values = true, .with_stacks = true, .with_ledger = true};
    if (!error)
        error = cli_open(invocation, invocation->operands[0], options, &target);
    int status = error ? cli_fail(error) : serve(invocation, listener, target, baseline);
    hw_close(target);
    hw_free(baseline);
    server_close(listener);
    return status;
}

static const cli_option OPTIONS[] = {
    {"baseline", CLI_TEXT, "OLD", "compare with an earlier snapshot or core", 0},
    {"port", CLI_COUNT, "N", "listen on this port of 127.0.0.1 (default: any that is free)", 0},
    {0},
};

const cli_command cli_explore = {
    .name = "explore",
    .operands = "TARGET",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Capture once, and explore the heap in a browser.",
    .examples = "explore 4242\nexplore tuesday.snapshot --baseline monday.snapshot\nexplore core --port 8642",
    .options = OPTIONS,
    .default_limit = 25,
    .run = run,
};
