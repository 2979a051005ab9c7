#include "heapwright/show.h"
#include "cli/cli.h"

#include <unistd.h>

enum { DEPTH = 8, RAW_DEPTH = 1, WIDTH = 20, RAW_WIDTH = 64, PARTS = 200, COLUMNS = 100 };

static const cli_option OPTIONS[] = {
    {"depth", CLI_COUNT, "N", "go N levels deep; 0 is no bound (default 8, or 1 with --raw)", 0},
    {"width", CLI_COUNT, "N", "show N elements of each collection; 0 is no bound (default 20)", 0},
    {"raw", CLI_FLAG, NULL, "show every field of each object, and its header", 0},
    {"bytes", CLI_FLAG, NULL, "write the contents of a byte array or packed string to stdout", 0},
    {"all", CLI_FLAG, NULL, "let a name match garbage too, where the runtime can list it", 0},
    {0},
};

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    bool is_raw = cli_setting_of(invocation, "raw");
    bool has_bounds = cli_setting_of(invocation, "depth") || cli_setting_of(invocation, "width");
    const hw_output *output = &invocation->output;
    hw_show_query query = {
        .what = invocation->operands[1],
        .mode = is_raw                                ? HW_SHOW_RAW
                : cli_setting_of(invocation, "bytes") ? HW_SHOW_BYTES
                                                      : HW_SHOW_VALUES,
        .limit = cli_limit(invocation),
        .depth = (size_t)cli_number(invocation, "depth", is_raw ? RAW_DEPTH : DEPTH),
        .width = (size_t)cli_number(invocation, "width", is_raw ? RAW_WIDTH : WIDTH),
        .parts = has_bounds ? 0 : PARTS,
        .columns = output->json      ? 0
                   : output->columns ? output->columns
                                     : COLUMNS,
    };
    return hw_ask_show(target, &query, (hw_show **)answer);
}

static hw_error *print(const void *answer, const hw_output *output) { return hw_print_show(answer, output); }

static int run(const cli_invocation *invocation) {
    bool wants_bytes = cli_setting_of(invocation, "bytes");
    if (wants_bytes && (cli_setting_of(invocation, "raw") || invocation->output.json)) {
        cli_complain("--bytes goes with neither --raw nor --json");
        return CLI_USAGE;
    }
    if (wants_bytes && isatty(STDOUT_FILENO)) {
        cli_complain(
            "--bytes would send the target's bytes to a terminal; redirect them to a file or a pipe");
        return CLI_USAGE;
    }
    return cli_answer(invocation, (hw_options){.with_values = true, .all = cli_setting_of(invocation, "all")},
                      ask, print);
}

const cli_command cli_show = {
    .name = "show",
    .operands = "TARGET WHAT",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "A value, with sharing, cycles and thunks visible.",
    .examples = "show 4242 Main.Config\nshow 4242 Map --width 100 --depth 2\nshow core 0x4200104a18 --raw\n"
                "show core 0x4200300010 --bytes > contents",
    .options = OPTIONS,
    .default_limit = 3,
    .run = run,
};
