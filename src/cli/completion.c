/* Completions for bash and zsh, from the table of commands. */
#include "cli/cli.h"

#include <string.h>

typedef void print_fn(FILE *stream, const cli_command *command);

static void for_named_commands(FILE *stream, print_fn *print) {
    for (const cli_command *const *command = cli_commands; *command; command++)
        if (*command != &cli_overview)
            print(stream, *command);
}

static const char *pattern_of(const cli_command *command) { return *command->name ? command->name : "*"; }

static bool takes_a_path(const cli_option *option) {
    const char *kind = option->placeholder;
    return kind && (!strcmp(kind, "FILE") || !strcmp(kind, "DIR") || !strcmp(kind, "OLD"));
}

typedef struct choices {
    char words[256]; /* each after a space */
} choices;

/* The values that an option's help lists, as in "any text: a, b (remark) or c". Other help gives none. */
static choices choices_of(const cli_option *option) {
    char plain[sizeof(choices) - 1], *end = plain, *rest;
    bool in_remark = false;
    for (const char *at = option->help; *at && end < plain + sizeof plain - 1; at++) {
        in_remark |= *at == '(';
        if (!in_remark && *at == ':')
            end = plain;
        else if (!in_remark)
            *end++ = *at;
        in_remark &= *at != ')';
    }
    *end = '\0';
    choices found = {0};
    end = found.words;
    bool is_due = true, is_list = false;
    for (char *word = strtok_r(plain, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        int length = (int)strcspn(word, ",");
        bool is_last_gap = !strcmp(word, "or"), is_value = length && !is_last_gap;
        if (is_value && !is_due)
            return (choices){0};
        if (is_value)
            end += sprintf(end, " %.*s", length, word);
        is_due = !is_value || word[length];
        is_list |= is_last_gap;
    }
    return is_list && option->value == CLI_TEXT ? found : (choices){0};
}

static void print_name(FILE *stream, const cli_command *command) { fprintf(stream, " %s", command->name); }

static void print_bash_case(FILE *stream, const cli_command *command) {
    cli_option_list list = cli_options_of(command);
    fprintf(stream, "    %s)\n        options='", pattern_of(command));
    for (const cli_option **option = list.items; *option; option++)
        fprintf(stream, " --%s", (*option)->name);
    fputs("'\n        free='", stream);
    for (const cli_option **option = list.items; *option; option++) {
        if ((*option)->value == CLI_FLAG || takes_a_path(*option))
            continue;
        fprintf(stream, " --%s", (*option)->name);
        if ((*option)->letter)
            fprintf(stream, " -%c", (*option)->letter);
    }
    fputs("'\n", stream);
    for (const cli_option **option = list.items; *option; option++) {
        choices values = choices_of(*option);
        if (*values.words)
            fprintf(stream, "        [[ $previous != --%s ]] || words='%s'\n", (*option)->name, values.words);
    }
    fputs("        ;;\n", stream);
}

void cli_print_bash_completion(FILE *stream) {
    fputs("_heapwright() {\n"
          "    local current=$2 previous=$3 word command='' options free words='' kept='' commands='",
          stream);
    for_named_commands(stream, print_name);
    fputs("'\n"
          "    COMPREPLY=()\n"
          "    # Bash makes three words of --option=value.\n"
          "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD-2]}\n"
          "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
          "        if [[ $word == -- ]]; then\n"
          "            [[ $previous != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- \"$current\")\n"
          "            return\n"
          "        fi\n"
          "        [[ -z $command && \"$commands \" == *\" $word \"* ]] && command=$word\n"
          "    done\n"
          "    case $command in\n",
          stream);
    for_named_commands(stream, print_bash_case);
    print_bash_case(stream, &cli_overview);
    fputs("    esac\n"
          "    if [[ \"$free \" == *\" $previous \"* ]]; then\n"
          "        compopt +o default 2>/dev/null\n"
          "        kept=${current%\"${current##*,}\"} current=${current##*,}\n"
          "    elif [[ $current == -* ]]; then\n"
          "        words=$options\n"
          "    elif [[ $current == [0-9]* ]]; then\n"
          "        words=$(cd /proc && echo [0-9]*)\n"
          "    elif [[ -z $command ]]; then\n"
          "        words=$commands\n"
          "    fi\n"
          "    mapfile -t COMPREPLY < <(compgen -P \"$kept\" -W \"$words\" -- \"$current\")\n"
          "}\n"
          "complete -o default -F _heapwright heapwright\n",
          stream);
}

/* For use between single quotes, in a description. */
static void print_zsh_text(FILE *stream, const char *text) {
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\'", stream);
        else if (strchr("[]:\\", *text))
            fputc('\\', stream);
        fputc(*text, stream);
    }
}

static void print_zsh_option(FILE *stream, const cli_option *option, const char *dashes, const char *name) {
    bool has_value = option->value != CLI_FLAG;
    fprintf(stream, "        '%s%s%s%s[", has_value ? "*" : "", dashes, name,
            !has_value  ? ""
            : dashes[1] ? "="
                        : "+");
    print_zsh_text(stream, option->help);
    fputc(']', stream);
    choices values = choices_of(option);
    if (*values.words)
        fprintf(stream, ":%s:{compset -P \"*,\"; compadd%s}", option->placeholder, values.words);
    else if (has_value)
        fprintf(stream, ":%s:%s", option->placeholder, takes_a_path(option) ? "_files" : " ");
    fputs("' \\\n", stream);
}

static void print_zsh_case(FILE *stream, const cli_command *command) {
    cli_option_list list = cli_options_of(command);
    fprintf(stream, "    %s) _arguments -S \\\n", pattern_of(command));
    for (const cli_option **option = list.items; *option; option++) {
        print_zsh_option(stream, *option, "--", (*option)->name);
        if ((*option)->letter)
            print_zsh_option(stream, *option, "-", (char[]){(*option)->letter, '\0'});
    }
    fprintf(stream, "        '*: :{_alternative %s$targets}' ;;\n",
            *command->name ? "" : "\"commands:command: _describe command summaries\" ");
}

static void print_zsh_summary(FILE *stream, const cli_command *command) {
    fprintf(stream, "    '%s:", command->name);
    print_zsh_text(stream, command->summary);
    fputs("'\n", stream);
}

void cli_print_zsh_completion(FILE *stream) {
    fputs("#compdef heapwright\n"
          "local -a targets=(processes:process:_pids files:file:_files) summaries=(\n",
          stream);
    for_named_commands(stream, print_zsh_summary);
    fputs(")\n"
          "local -a names=(${summaries%%:*}) before=(${words[2,CURRENT-1]})\n"
          "local -a named=(${before:*names})\n"
          "local -i dashes=${before[(I)--]}\n"
          "if ((dashes)); then\n"
          "    shift $((dashes + 1)) words\n"
          "    ((CURRENT -= dashes + 1))\n"
          "    _normal\n"
          "    return\n"
          "fi\n"
          "case $named[1] in\n",
          stream);
    for_named_commands(stream, print_zsh_case);
    print_zsh_case(stream, &cli_overview);
    fputs("esac\n", stream);
}
