#include "heapwright/threads.h"

#include "cli/cli.h"

/* A program that reads JSON has more patience than a screen has room. */
enum {
    TEXT_LINES = 40,
    TEXT_MEMBERS = 5,
    JSON_LINES = 1000,
    JSON_MEMBERS = 100,
    CLIQUE_LINES_WITH_LOCALS = 4
};

static uint64_t count_of(const cli_invocation *invocation, const char *name, uint64_t otherwise) {
    return (uint64_t)cli_number(invocation, name, (double)otherwise);
}

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    bool is_json = invocation->output.json, locals = cli_setting_of(invocation, "locals");
    size_t limit = cli_limit(invocation), lines = is_json ? JSON_LINES : TEXT_LINES;
    size_t members = is_json ? JSON_MEMBERS : TEXT_MEMBERS;
    hw_threads_query query = {
        .what = invocation->operands[1],
        .limit = limit,
        .members = count_of(invocation, "members", limit ? members : 0),
        .stack = {.choice_points = cli_setting_of(invocation, "choice-points"),
                  .locals = locals,
                  .detailed = cli_setting_of(invocation, "detailed"),
                  .unfold = cli_setting_of(invocation, "unfold"),
                  .no_cliques = cli_setting_of(invocation, "no-cliques"),
                  .max_frames = count_of(invocation, "frames", 0),
                  .max_lines = count_of(invocation, "lines",
                                        limit && !cli_setting_of(invocation, "frames") ? lines : 0),
                  .clique_lines = count_of(invocation, "clique-lines", locals ? CLIQUE_LINES_WITH_LOCALS : 0),
                  .ancestor = count_of(invocation, "ancestor", 0),
                  .event = count_of(invocation, "event", 0),
                  .call = count_of(invocation, "call", 0),
                  .clique_entry = cli_setting_of(invocation, "clique-entry")}};
    return hw_ask_threads(target, &query, (hw_threads **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) {
    return hw_print_threads(answer, output);
}

static int run(const cli_invocation *invocation) {
    if (cli_number(invocation, "event", 1) < 1 || cli_number(invocation, "call", 1) < 1) {
        cli_complain("events and calls are numbered from 1");
        return CLI_USAGE;
    }
    return cli_answer(invocation,
                      (hw_options){.with_stacks = true, .with_values = cli_setting_of(invocation, "locals")},
                      ask, print);
}

static const cli_option OPTIONS[] = {
    {"locals", CLI_FLAG, NULL, "show the values that each line's first frame holds", 0},
    {"detailed", CLI_FLAG, NULL, "a line for each frame, with addresses, or event and call numbers", 0},
    {"choice-points", CLI_FLAG, NULL, "show what backtracking would resume, not the calls", 0},
    {"unfold", CLI_FLAG, NULL, "fold neither frames nor threads", 0},
    {"no-cliques", CLI_FLAG, NULL, "fold runs of one procedure, but not mutual recursion", 0},
    {"members", CLI_COUNT, "N", "list N threads of each group; 0 lists all", 0},
    {"frames", CLI_COUNT, "N", "show at most N frames of each stack", 0},
    {"lines", CLI_COUNT, "N", "show at most N lines of each stack; 0 shows all", 0},
    {"clique-lines", CLI_COUNT, "N", "show the first N lines within each clique", 0},
    {"ancestor", CLI_COUNT, "N", "start at level N", 0},
    {"event", CLI_COUNT, "N", "start at the call made at or before event N", 0},
    {"call", CLI_COUNT, "N", "start at the call numbered N, or the last before it", 0},
    {"clique-entry", CLI_FLAG, NULL, "start where the recursion at the start was entered", 0},
    {0},
};

const cli_command cli_threads = {
    .name = "threads",
    .operands = "TARGET [THREAD|PROCEDURE]",
    .least_operands = 1,
    .most_operands = 2,
    .summary = "Threads grouped by state and stack, what each waits for, and deadlocks.",
    .examples =
        "threads 4242\nthreads 4242 thread:17 --locals\nthreads 4242 'Shop.*' --ancestor 2 --clique-entry",
    .options = OPTIONS,
    .default_limit = 20,
    .run = run,
};
