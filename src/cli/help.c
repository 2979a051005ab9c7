#include "cli/cli.h"

#include <string.h>

const char cli_about_target[] =
    "TARGET is a pid, the name of one running program, a core, a snapshot (- for standard input),\n"
    "or ghc-debug's stub (unix:PATH, tcp:HOST:PORT).\n";
const char cli_about_what[] =
    "WHAT is a constructor (Order, Main.Order, 'Data.Map.*'), a kind (THUNK), an address,\n"
    "a source span (Shop.hs:27), or a thread (thread:17, thread:LABEL).\n";

static bool opens_a_target(const cli_command *command) { return strcmp(command->operands, "FILE") != 0; }

static bool applies(const cli_option *option, const cli_command *command) {
    if (!strcmp(option->name, "generate"))
        return command == &cli_overview;
    if (!strcmp(option->name, "root") && command->spans_time)
        return false;
    if (!strcmp(option->name, "limit"))
        return strcmp(command->name, "snapshot") != 0;
    return opens_a_target(command) || !strcmp(option->name, "json") || !strcmp(option->name, "help");
}

cli_option_list cli_options_of(const cli_command *command) {
    cli_option_list list = {0};
    size_t count = 0;
    for (const cli_option *option = command->options; option && option->name; option++)
        list.items[count++] = option;
    for (const cli_option *option = cli_common_options; option->name; option++)
        if (applies(option, command))
            list.items[count++] = option;
    return list;
}

void cli_print_examples(FILE *stream, const cli_command *command, const char *prefix,
                        int (*put)(int, FILE *)) {
    for (const char *at = command->examples; *at; at += *at == '\n') {
        fprintf(stream, "%sheapwright ", prefix);
        while (*at && *at != '\n')
            put(*at++, stream);
        fputc('\n', stream);
    }
}

static void print_wrapped(FILE *stream, const char *text, int margin) {
    enum { COLUMNS = 100 };
    size_t room = (size_t)(COLUMNS - margin);
    for (const char *gap; strlen(text) > room && (gap = memrchr(text, ' ', room + 1)); text = gap + 1)
        fprintf(stream, "%.*s\n%*s", (int)(gap - text), text, margin, "");
    fprintf(stream, "%s\n", text);
}

static void print_options(FILE *stream, const cli_command *command) {
    cli_option_list list = cli_options_of(command);
    for (const cli_option **each = list.items; *each; each++) {
        const cli_option *option = *each;
        char form[64], letter[] = {'-', option->letter, ',', ' ', '\0'};
        snprintf(form, sizeof form, "%s--%s %s", option->letter ? letter : "", option->name,
                 option->placeholder ? option->placeholder : "");
        print_wrapped(stream, option->help, fprintf(stream, "  %-22s", form));
    }
}

static void print_commands(FILE *stream) {
    enum { FORM_COLUMNS = 26 };
    fputs("\nCommands\n", stream);
    for (const cli_command *const *command = cli_commands; *command; command++) {
        if (*command == &cli_overview)
            continue;
        char form[64];
        snprintf(form, sizeof form, "%s %s", (*command)->name, (*command)->operands);
        bool fits = strlen(form) < FORM_COLUMNS;
        if (!fits)
            fprintf(stream, "  %s\n", form);
        fprintf(stream, "  %-*s%s\n", FORM_COLUMNS, fits ? form : "", (*command)->summary);
    }
}

void cli_print_help(FILE *stream, const cli_command *command) {
    const char *space = *command->name ? " " : "";
    /* What follows "--" belongs to the command that is run. */
    fprintf(stream, "Usage: heapwright %s%s[OPTIONS] %s\n%s\n", command->name, space, command->operands,
            command->summary);
    if (!*command->name)
        print_commands(stream);
    if (strstr(command->operands, "TARGET"))
        fprintf(stream, "\n%s", cli_about_target);
    if (!*command->name || strstr(command->operands, "WHAT"))
        fputs(cli_about_what, stream);
    fputs("\nOptions\n", stream);
    print_options(stream, command);
    fputs("\nExamples\n", stream);
    cli_print_examples(stream, command, "  ", fputc);
}
