/* The command line: a client of the library. */
#ifndef HW_CLI_CLI_H
#define HW_CLI_CLI_H

#include "heapwright.h"

enum cli_exit { CLI_DONE, CLI_CHECK_FAILED, CLI_USAGE, CLI_UNREADABLE, CLI_INCOMPLETE };
enum { CLI_MAX_OPERANDS = 2, CLI_MAX_OPTIONS = 64 };

typedef enum cli_value { CLI_FLAG, CLI_TEXT, CLI_COUNT, CLI_SIZE, CLI_TIME } cli_value;

/* Lists of options end with an empty one. */
typedef struct cli_option {
    const char *name;
    cli_value value;
    const char *placeholder;
    const char *help; /* a list of words, as in "a, b or c", gives the completions their values */
    char letter;
} cli_option;

typedef struct cli_setting {
    const cli_option *option;
    const char *text;
    double number; /* a count, bytes or seconds */
} cli_setting;

typedef struct cli_invocation {
    const struct cli_command *command;
    const char *operands[CLI_MAX_OPERANDS];
    char **command_line; /* what follows "--", ending with NULL, if the command runs one; else NULL */
    cli_setting settings[CLI_MAX_OPTIONS];
    size_t setting_count;
    hw_output output;
} cli_invocation;

typedef struct cli_command {
    const char *name; /* empty for the overview */
    const char *operands;
    unsigned least_operands, most_operands;
    const char *summary;
    const char *examples; /* one a line, without the program's name */
    const cli_option *options;
    size_t default_limit; /* of rows */
    bool runs_command;    /* a command line after "--" takes the place of the first operand */
    bool spans_time;      /* objects move meanwhile, so it takes no --root */
    int (*run)(const cli_invocation *invocation);
} cli_command;

/* commands.c; it ends with NULL. */
extern const cli_command *const cli_commands[];
extern const cli_command cli_overview;
extern const cli_option cli_common_options[];

/* arguments.c: false after saying what is wrong. */
bool cli_parse(int count, char **arguments, cli_invocation *invocation);

/* The last one given with this name, or NULL. */
const cli_setting *cli_setting_of(const cli_invocation *invocation, const char *name);
const char *cli_text(const cli_invocation *invocation, const char *name);
double cli_number(const cli_invocation *invocation, const char *name, double otherwise);
size_t cli_limit(const cli_invocation *invocation);

/* quantity.c: numbers as people type them. */
bool cli_parse_quantity(cli_value kind, const char *text, double *number);
bool cli_parse_address(const char *text, uint64_t *address);

/* main.c */
hw_output cli_output_to(const cli_invocation *invocation, FILE *stream);

/* Ends as a command did, by its signal if that is how, or else gives its exit status. */
int cli_end_as(int wait_status);

/* report_file.c */
typedef struct cli_report {
    FILE *stream;
    hw_file *file; /* NULL for a standard stream */
} cli_report;

/* `otherwise` is for a NULL path. False after saying why it cannot be written. */
bool cli_begin_report(const char *path, FILE *otherwise, cli_report *report);

/* The file takes an older one's place only if there is no error. Gives that error, or its own. */
hw_error *cli_end_report(cli_report *report, hw_error *error);

/* Whether writing to the path would write there. */
bool cli_is_standard_output(const char *path);

/* commands/diff.c: opens a target for just long enough. */
struct hw_portrait;
hw_error *cli_portray(const cli_invocation *invocation, const char *name, struct hw_portrait **portrait);

/* help.c */
extern const char cli_about_target[], cli_about_what[];
void cli_print_help(FILE *stream, const cli_command *command);

/* The command's own options, then the common ones that apply to it. It ends with NULL. */
typedef struct cli_option_list {
    const cli_option *items[CLI_MAX_OPTIONS + 1];
} cli_option_list;
cli_option_list cli_options_of(const cli_command *command);

/* Each example on a line, after `prefix`, with its characters written by `put`. */
void cli_print_examples(FILE *stream, const cli_command *command, const char *prefix,
                        int (*put)(int, FILE *));

/* manual.c, completion.c */
void cli_print_manual(FILE *stream);
void cli_print_bash_completion(FILE *stream);
void cli_print_zsh_completion(FILE *stream);

/* packaging/notices.c: the licences of what this executable holds. */
extern const char cli_notices[];

/* target.c */
void cli_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints and frees an error, and gives the exit status for it. */
int cli_fail(hw_error *error);

void cli_add_common_options(const cli_invocation *invocation, hw_options *options);

/* Opens a target with the common options added to `options`, showing progress on a terminal. */
hw_error *cli_open(const cli_invocation *invocation, const char *name, hw_options options,
                   hw_target **target);

/* Takes the line of progress away, if there is one. */
void cli_clear_progress(void);

/* The exit status once all questions about a target have been answered. */
int cli_status_of(hw_target *target);

/* Sets `answer` to something that begins with hw_about. */
typedef hw_error *cli_ask(hw_target *target, const cli_invocation *invocation, void **answer);
typedef hw_error *cli_print(const void *answer, const hw_output *output);

/* Opens the first operand, asks, prints, and gives the exit status. `options` has what the question
 * needs; the common options are added to it. */
int cli_answer(const cli_invocation *invocation, hw_options options, cli_ask *ask, cli_print *print);

#endif
