#include "cli/cli.h"

/* The build defines CLI_COMMANDS from the files in commands/. */
#define DECLARE(name) extern const cli_command cli_##name;
#define ADDRESS(name) &cli_##name,
CLI_COMMANDS(DECLARE)

const cli_command *const cli_commands[] = {CLI_COMMANDS(ADDRESS) NULL};

const cli_option cli_common_options[] = {
    {"json", CLI_FLAG, NULL, "print one JSON object", 0},
    {"limit", CLI_COUNT, "N", "show at most N rows; 0 shows all", 0},
    {"exe", CLI_TEXT, "FILE", "the executable, if it is not where the target says", 0},
    {"sysroot", CLI_TEXT, "DIR", "look for the executable and libraries under DIR", 0},
    {"symbols", CLI_TEXT, "FILE", "take names from FILE (lines of START SIZE NAME)", 0},
    {"root", CLI_TEXT, "ADDRESS", "trace from here, not from the program's roots; repeatable", 0},
    {"jobs", CLI_COUNT, "N", "use N threads (default: one for each CPU)", 'j'},
    {"max-pause", CLI_TIME, "TIME", "never pause a process for longer (default 10s)", 0},
    {"max-wait", CLI_TIME, "TIME", "wait this long for a collection to end (default 30s)", 0},
    {"max-memory", CLI_SIZE, "SIZE", "past this, work on disk (default: half of what is free)", 0},
    {"help", CLI_FLAG, NULL, "show this help", 'h'},
    {"version", CLI_FLAG, NULL, "show the version", 0},
    {"generate", CLI_TEXT, "KIND", "print one of: man (the manual), bash or zsh (completions), or notices",
     0},
    {0},
};
