#include "cli/cli.h"
#include "server/server.h"

#include <unistd.h>

/* What `ask` needs beside the command line. */
typedef struct visit {
    cli_invocation invocation;
    server *server;
    hw_portrait *baseline;
    bool *has_served;
} visit;

static void announce(const void *context) {
    const visit *self = context;
    bool is_watched = isatty(STDERR_FILENO);
    if (is_watched)
        fputs("\r\033[K", stderr);
    if (self->invocation.output.json)
        printf("{\"schema\":1,\"url\":\"%s\"}\n", server_url(self->server));
    else
        puts(server_url(self->server));
    fflush(stdout);
    if (is_watched)
        fputs("Open that in a browser. Whoever has it can read the heap; Ctrl-C ends it.\n", stderr);
}

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    const visit *self = (const visit *)invocation;
    hw_page_options options = {
        .with_values = true, .baseline = self->baseline, .limit = cli_limit(invocation)};
    hw_explorer *explorer = NULL;
    hw_error *error = hw_explorer_open(target, &options, &explorer);
    if (!error && !server_run(self->server, explorer, announce, self)) {
        cli_complain("cannot serve: %m");
        *self->has_served = false;
    }
    hw_explorer_close(explorer);
    return error ? error : hw_ask_about(target, (hw_about **)answer);
}

static hw_error *print_nothing(const void *answer, const hw_output *output) {
    (void)answer, (void)output;
    return NULL;
}

static int run(const cli_invocation *invocation) {
    double port = cli_number(invocation, "port", 0);
    if (port > UINT16_MAX) {
        cli_complain("--port takes a number up to 65535");
        return CLI_USAGE;
    }
    /* First, so that no process is paused for a port that is taken. */
    bool has_served = true;
    visit self = {*invocation, server_open((uint16_t)port), NULL, &has_served};
    if (!self.server) {
        cli_complain("cannot listen on port %.0f of 127.0.0.1: %m", port);
        return CLI_USAGE;
    }
    const char *baseline = cli_text(invocation, "baseline");
    hw_error *error = baseline ? cli_portray(invocation, baseline, &self.baseline) : NULL;
    hw_options options = {.with_values = true, .with_stacks = true, .with_ledger = true};
    int status = error ? cli_fail(error) : cli_answer(&self.invocation, options, ask, print_nothing);
    hw_free(self.baseline);
    server_close(self.server);
    return has_served ? status : CLI_UNREADABLE;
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
