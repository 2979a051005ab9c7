#include "cli/cli.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

hw_output cli_output_to(const cli_invocation *invocation, FILE *stream) {
    hw_output output = {.stream = stream, .json = cli_setting_of(invocation, "json")};
    if (!isatty(fileno(stream)))
        return output;
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    output.colour = !(no_colour && *no_colour) && !(terminal && !strcmp(terminal, "dumb"));
    struct winsize window;
    if (!ioctl(fileno(stream), TIOCGWINSZ, &window))
        output.columns = window.ws_col;
    return output;
}

int cli_end_as(int wait_status) {
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    fflush(NULL);
    /* A core of ours would take the place of the command's. */
    prctl(PR_SET_DUMPABLE, 0UL);
    signal(WTERMSIG(wait_status), SIG_DFL);
    raise(WTERMSIG(wait_status));
    return 128 + WTERMSIG(wait_status);
}

static int finish_printing(void) {
    if (!fflush(stdout) && !ferror(stdout))
        return CLI_DONE;
    cli_complain("cannot write to standard output: %m");
    return CLI_UNREADABLE;
}

static int generate(const char *kind) {
    if (!strcmp(kind, "man")) {
        cli_print_manual(stdout);
    } else if (!strcmp(kind, "bash")) {
        cli_print_bash_completion(stdout);
    } else if (!strcmp(kind, "zsh")) {
        cli_print_zsh_completion(stdout);
    } else if (!strcmp(kind, "notices")) {
        fputs(cli_notices, stdout);
    } else {
        cli_complain("--generate takes man, bash, zsh or notices, not '%s'", kind);
        return CLI_USAGE;
    }
    return finish_printing();
}

/* Or else the next file to be opened would get our output. Using these fails, as it did before. */
static void occupy_closed_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

static void do_nothing(int number) { (void)number; }

/* Past `ulimit -f` a write then fails, where we would dump core. A command that we run would inherit SIG_IGN.
 */
static void survive_file_size_limit(void) {
    struct sigaction before;
    if (!sigaction(SIGXFSZ, NULL, &before) && before.sa_handler == SIG_DFL)
        signal(SIGXFSZ, do_nothing);
}

int main(int count, char **arguments) {
    cli_invocation invocation;
    occupy_closed_streams();
    survive_file_size_limit();
    if (count < 2) {
        cli_print_help(stderr, &cli_overview);
        return CLI_USAGE;
    }
    if (!cli_parse(count, arguments, &invocation))
        return CLI_USAGE;
    if (cli_setting_of(&invocation, "help")) {
        cli_print_help(stdout, invocation.command);
        return finish_printing();
    }
    if (cli_setting_of(&invocation, "version")) {
        printf("heapwright %s\n", hw_version());
        return finish_printing();
    }
    if (cli_setting_of(&invocation, "generate"))
        return generate(cli_text(&invocation, "generate"));
    invocation.output = cli_output_to(&invocation, stdout);
    return invocation.command->run(&invocation);
}
