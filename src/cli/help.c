#include "cli/cli.h"

#include <string.h>

static bool opens_a_target(const cli_command *command) { return strcmp(command->operands, "FILE") != 0; }

static bool applies(const cli_option *option, const cli_command *command) {
    if (!strcmp(option->name, "limit"))
        return strcmp(command->name, "snapshot") != 0;
    return opens_a_target(command) || !strcmp(option->name, "json") || !strcmp(option->name, "help");
}

static void print_options(FILE *stream, const cli_option *option, const cli_command *filter) {
    for (; option && option->name; option++) {
        if (filter && !applies(option, filter))
            continue;
        char form[64], letter[] = {'-', option->letter, ',', ' ', '\0'};
        snprintf(form, sizeof form, "%s--%s %s", option->letter ? letter : "", option->name,
                 option->placeholder ? option->placeholder : "");
        fprintf(stream, "  %-22s%s\n", form, option->help);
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
    fprintf(stream, "Usage: heapwright %s%s%s [OPTIONS]\n%s\n", command->name, space, command->operands,
            command->summary);
    if (!*command->name)
        print_commands(stream);
    if (strstr(command->operands, "TARGET"))
        fputs("\nTARGET is a pid, the name of one running program, a core, a snapshot (- for standard "
              "input),\nor ghc-debug's stub (unix:PATH, tcp:HOST:PORT).\n",
              stream);
    if (!*command->name || strstr(command->operands, "WHAT"))
        fputs("WHAT is a constructor (Order, Main.Order, 'Data.Map.*'), a kind (THUNK), an address, or "
              "thread:ID.\n",
              stream);
    fputs("\nOptions\n", stream);
    print_options(stream, command->options, NULL);
    print_options(stream, cli_common_options, command);
    fputs("\nExamples\n", stream);
    for (const char *line = command->examples; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        fprintf(stream, "  heapwright %.*s\n", length, line);
        line += length;
    }
}
