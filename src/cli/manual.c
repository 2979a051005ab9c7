/* The manual page, in roff, from the table of commands. */
#include "cli/cli.h"

/* Left alone, roff would turn hyphens and quotes into characters that a shell does not know. */
static int put_escaped(int character, FILE *stream) {
    const char *escape = character == '-'    ? "\\-"
                         : character == '\'' ? "\\(aq"
                         : character == '\\' ? "\\e"
                                             : NULL;
    return escape ? fputs(escape, stream) : fputc(character, stream);
}

static void print_text(FILE *stream, const char *before, const char *text, const char *after) {
    fputs(before, stream);
    for (; *text; text++)
        put_escaped(*text, stream);
    fputs(after, stream);
}

static void print_options(FILE *stream, const cli_option *option) {
    for (; option && option->name; option++) {
        fputs(".TP\n", stream);
        if (option->letter)
            fprintf(stream, "\\fB\\-%c\\fR, ", option->letter);
        print_text(stream, "\\fB\\-\\-", option->name, "\\fR");
        if (option->placeholder)
            print_text(stream, " \\fI", option->placeholder, "\\fR");
        print_text(stream, "\n\\&", option->help, "\n");
    }
}

static void print_command(FILE *stream, const cli_command *command) {
    fprintf(stream, ".SS heapwright %s", command->name);
    print_text(stream, " ", command->operands, "\n");
    print_text(stream, "\\&", command->summary, "\n");
    print_options(stream, command->options);
    fputs(".PP\n.RS 4\n.EX\n", stream);
    cli_print_examples(stream, command, "", put_escaped);
    fputs(".EE\n.RE\n", stream);
}

static const char OPENING[] =
    ".nh\n.ad l\n.SH NAME\n"
    "heapwright \\- what fills a program's memory, what holds it, and what its threads do\n"
    ".SH SYNOPSIS\n"
    "\\fBheapwright\\fR [\\fICOMMAND\\fR] [\\fIOPTIONS\\fR] \\fITARGET\\fR\n"
    ".SH DESCRIPTION\n"
    "heapwright reads a running or crashed program with a garbage collector from outside.\n"
    "Nothing is written to a process, and it is paused only while its memory is copied.\n"
    "That takes the right to trace it: the same user where Yama allows that, or else CAP_SYS_PTRACE.\n";

static const char CLOSING[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nDone.\n"
    ".TP\n1\nA check failed.\n"
    ".TP\n2\nThe command line is wrong.\n"
    ".TP\n3\nThe target cannot be read.\n"
    ".TP\n4\nA result was printed, but part of the target was missing.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B TMPDIR\nA folder on a disk, for what does not fit in memory (default /var/tmp).\n"
    ".TP\n.B DEBUGINFOD_URLS\nServers to ask for an executable's debug file.\n"
    ".TP\n.B NO_COLOR\nIf set, no colour is used.\n"
    ".SH SEE ALSO\n"
    "The pages in share/doc/heapwright, under the prefix where heapwright is installed.\n";

void cli_print_manual(FILE *stream) {
    fprintf(stream, ".TH HEAPWRIGHT 1 \"\" \"heapwright %s\"\n%s", hw_version(), OPENING);
    print_text(stream, ".PP\n", cli_about_target, "");
    print_text(stream, ".PP\n", cli_about_what, ".SH COMMANDS\n");
    print_command(stream, &cli_overview);
    for (const cli_command *const *command = cli_commands; *command; command++)
        if (*command != &cli_overview)
            print_command(stream, *command);
    fputs(".SH COMMON OPTIONS\n", stream);
    print_options(stream, cli_common_options);
    fputs(CLOSING, stream);
}
