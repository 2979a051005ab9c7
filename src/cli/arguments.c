#include "cli/cli.h"

#include <getopt.h>
#include <string.h>

enum { FIRST_LONG_OPTION = 256 };

typedef struct parser {
    const cli_option *options[CLI_MAX_OPTIONS];
    struct option long_options[CLI_MAX_OPTIONS + 1];
    char letters[2 * CLI_MAX_OPTIONS + 3];
    size_t count;
} parser;

static void add_options(parser *self, const cli_option *option) {
    for (; option && option->name && self->count < CLI_MAX_OPTIONS; option++, self->count++) {
        bool has_value = option->value != CLI_FLAG;
        self->options[self->count] = option;
        self->long_options[self->count] =
            (struct option){option->name, has_value, NULL, FIRST_LONG_OPTION + (int)self->count};
        size_t length = strlen(self->letters);
        self->letters[length] = option->letter;
        self->letters[length + 1] = option->letter && has_value ? ':' : '\0';
    }
}

static void begin_parsing(parser *self, const cli_command *command) {
    /* Operands come back in order, and errors are ours to word. */
    *self = (parser){.letters = "-:"};
    add_options(self, cli_common_options);
    add_options(self, command->options);
    optind = 0;
}

static const cli_option *option_for(const parser *self, int code) {
    for (size_t i = 0; i < self->count; i++)
        if (code == FIRST_LONG_OPTION + (int)i || code == self->options[i]->letter)
            return self->options[i];
    return NULL;
}

/* The command is the first operand, if that names one. Common options may come before it. */
static const cli_command *find_command(int count, char **arguments) {
    parser self;
    begin_parsing(&self, &cli_overview);
    for (int code; (code = getopt_long(count, arguments, self.letters, self.long_options, NULL)) != -1;) {
        if (code != 1)
            continue;
        for (const cli_command *const *command = cli_commands; *command; command++)
            if (*optarg && !strcmp(optarg, (*command)->name))
                return *command;
        break;
    }
    return &cli_overview;
}

static bool check_root(const cli_command *command, const char *text) {
    if (command->spans_time)
        cli_complain("%s takes no --root: an address holds for one moment only", command->name);
    else if (!cli_parse_address(text, &(uint64_t){0}))
        cli_complain("--root takes an address, such as 0x4200104000, not '%s'", text);
    else
        return true;
    return false;
}

static bool add_setting(cli_invocation *invocation, const cli_option *option) {
    static const char *const EXPECTED[] = {[CLI_COUNT] = "a whole number",
                                           [CLI_SIZE] = "a size, such as 500MB or 1.5G",
                                           [CLI_TIME] = "a time, such as 500ms, 10s or 1m30s"};
    cli_setting setting = {option, optarg, 0};
    if (option->value > CLI_TEXT && !cli_parse_quantity(option->value, optarg, &setting.number)) {
        cli_complain("--%s takes %s, not '%s'", option->name, EXPECTED[option->value], optarg);
        return false;
    }
    if (!strcmp(option->name, "root") && !check_root(invocation->command, optarg))
        return false;
    if (invocation->setting_count == CLI_MAX_OPTIONS) {
        cli_complain("more than %d options", CLI_MAX_OPTIONS);
        return false;
    }
    invocation->settings[invocation->setting_count++] = setting;
    return true;
}

static bool check_operands(const cli_invocation *invocation, unsigned count) {
    const cli_command *command = invocation->command;
    if ((count >= command->least_operands && count <= command->most_operands) ||
        cli_setting_of(invocation, "help") || cli_setting_of(invocation, "version") ||
        cli_setting_of(invocation, "generate"))
        return true;
    if (!*command->name && count > 1)
        cli_complain("'%s' is not a command; see heapwright --help", invocation->operands[0]);
    else
        cli_complain("usage: heapwright %s%s%s", command->name, *command->name ? " " : "", command->operands);
    return false;
}

/* As in: query TARGET "$(cat questions.sql)" */
static bool is_commented_sql(int code, const char *argument) {
    return code == '?' && !optopt && strchr(argument, '\n');
}

static void complain_of_option(int code, const char *argument) {
    if (code == ':')
        cli_complain("%s needs a value", argument);
    else if (optopt >= FIRST_LONG_OPTION)
        cli_complain("%.*s takes no value", (int)strcspn(argument, "="), argument);
    else if (optopt > ' ' && optopt <= '~')
        cli_complain("unknown option -%c; see --help", optopt);
    else
        cli_complain("unknown option %s; see --help", argument);
}

bool cli_parse(int count, char **arguments, cli_invocation *invocation) {
    *invocation = (cli_invocation){.command = find_command(count, arguments)};
    parser self;
    begin_parsing(&self, invocation->command);
    unsigned operands = 0;
    bool skip_name = *invocation->command->name;
    for (bool options_over = false;;) {
        int code = options_over ? -1 : getopt_long(count, arguments, self.letters, self.long_options, NULL);
        options_over = code == -1;
        if (options_over && optind >= count)
            return check_operands(invocation, operands);
        if (options_over && invocation->command->runs_command && !operands) {
            invocation->command_line = arguments + optind;
            return check_operands(invocation, 1);
        }
        const cli_option *option = option_for(&self, code);
        if (option) {
            if (!add_setting(invocation, option))
                return false;
        } else if (code != 1 && !options_over && !is_commented_sql(code, arguments[optind - 1])) {
            complain_of_option(code, arguments[optind - 1]);
            return false;
        } else if (skip_name) {
            skip_name = false;
        } else {
            const char *operand = options_over ? arguments[optind++] : arguments[optind - 1];
            if (operands++ < CLI_MAX_OPERANDS)
                invocation->operands[operands - 1] = operand;
        }
    }
}

const cli_setting *cli_setting_of(const cli_invocation *invocation, const char *name) {
    for (size_t i = invocation->setting_count; i--;)
        if (!strcmp(invocation->settings[i].option->name, name))
            return &invocation->settings[i];
    return NULL;
}

const char *cli_text(const cli_invocation *invocation, const char *name) {
    const cli_setting *setting = cli_setting_of(invocation, name);
    return setting ? setting->text : NULL;
}

double cli_number(const cli_invocation *invocation, const char *name, double otherwise) {
    const cli_setting *setting = cli_setting_of(invocation, name);
    return setting ? setting->number : otherwise;
}

size_t cli_limit(const cli_invocation *invocation) {
    return (size_t)cli_number(invocation, "limit", (double)invocation->command->default_limit);
}
