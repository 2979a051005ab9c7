#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static hw_output output_for(const cli_invocation *invocation) {
    hw_output output = {.stream = stdout, .json = cli_setting_of(invocation, "json")};
    if (!isatty(STDOUT_FILENO))
        return output;
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    output.colour = !(no_colour && *no_colour) && !(terminal && !strcmp(terminal, "dumb"));
    struct winsize window;
    if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &window))
        output.columns = window.ws_col;
    return output;
}

int main(int count, char **arguments) {
    cli_invocation invocation;
    if (count < 2) {
        cli_print_help(stderr, &cli_overview);
        return CLI_USAGE;
    }
    if (!cli_parse(count, arguments, &invocation))
        return CLI_USAGE;
    if (cli_setting_of(&invocation, "help")) {
        cli_print_help(stdout, invocation.command);
        return CLI_DONE;
    }
    if (cli_setting_of(&invocation, "version")) {
        printf("heapwright %s\n", hw_version());
        return CLI_DONE;
    }
    invocation.output = output_for(&invocation);
    return invocation.command->run(&invocation);
}
