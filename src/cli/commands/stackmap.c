#include "heapwright/stackmap.h"
#include "cli/cli.h"

enum { SUMMARY_ROWS = 30 };

static int run(const cli_invocation *invocation) {
    /* A dump runs to many megabytes, and the default buffer means a system call for every page. */
    static char buffer[1 << 16];
    setvbuf(invocation->output.stream, buffer, _IOFBF, sizeof buffer);

    hw_stackmap_view view = {.summary = cli_setting_of(invocation, "summary")};
    view.limit = (size_t)cli_number(invocation, "limit", view.summary ? SUMMARY_ROWS : 0);
    hw_stackmap *map = NULL;
    hw_error *error = hw_stackmap_open(invocation->operands[0], cli_text(invocation, "cpu"), &map);
    if (!error)
        error = hw_print_stackmap(map, &view, &invocation->output);
    hw_stackmap_close(map);
    return error ? cli_fail(error) : CLI_DONE;
}

static const cli_option OPTIONS[] = {
    {"summary", CLI_FLAG, NULL, "give the bytes that each function's records take, largest first", 0},
    {"cpu", CLI_TEXT, "CPU", "name a raw section's registers: x86-64, aarch64 or riscv", 0},
    {0},
};

const cli_command cli_stackmap = {
    .name = "stackmap",
    .operands = "FILE",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "The LLVM stack maps in an ELF file or a raw section.",
    .examples = "stackmap program\nstackmap libjit.so --summary\nstackmap section.bin --cpu aarch64 --json",
    .options = OPTIONS,
    .run = run,
};
