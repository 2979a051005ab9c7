#include "heapwright/query.h"
#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TERMINAL_ROWS = 100 };

static volatile sig_atomic_t interrupted;

static void interrupt(int signal_number) { interrupted = signal_number; }

/* What `ask` needs beside the command line. */
typedef struct session {
    cli_invocation invocation;
    int *status; /* of the statements so far */
} session;

static hw_error *run_text(const session *self, hw_sql *sql, const char *text) {
    const cli_invocation *invocation = &self->invocation;
    bool is_read = isatty(STDOUT_FILENO) && !invocation->output.json;
    hw_sql_query query = {.text = text,
                          .limit = (size_t)cli_number(invocation, "limit", is_read ? TERMINAL_ROWS : 0),
                          .seconds = cli_number(invocation, "max-time", 0),
                          .stop = &interrupted};
    hw_sql_rows *rows = NULL;
    interrupted = 0;
    hw_error *error = hw_ask_query(sql, &query, &rows);
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    if (!error && rows->column_count)
        error = hw_print_query(rows, &invocation->output);
    if (!error && !rows->about.complete && !*self->status)
        *self->status = CLI_INCOMPLETE;
    hw_free(rows);
    return error;
}

/* Runs the statements that have ended, or with `is_all` every one, and leaves the rest in `text`. A
 * mistake ends no session, since the capture may not be repeatable. */
static void run_statements(const session *self, hw_sql *sql, char *text, bool is_all) {
    char *rest = text;
    for (size_t length; (length = hw_statement_length(rest)) || (is_all && (length = strlen(rest)));
         rest += length) {
        char following = rest[length];
        rest[length] = '\0';
        hw_error *error = run_text(self, sql, rest);
        rest[length] = following;
        if (error)
            *self->status = cli_fail(error);
    }
    rest += strspn(rest, " \t\r\n");
    memmove(text, rest, strlen(rest) + 1);
}

static bool append(char **text, const char *more) {
    char *joined;
    if (asprintf(&joined, "%s%s", *text ? *text : "", more) < 0)
        return false;
    free(*text);
    *text = joined;
    return true;
}

static bool converse(const session *self, hw_sql *sql, char **text) {
    bool is_typed = isatty(STDIN_FILENO), has_memory = true;
    if (is_typed) {
        signal(SIGINT, interrupt);
        fputs("\r\033[KThe tables are objects, edges, types, roots, threads and frames.\n"
              "End a statement with ; and the session with Ctrl-D. Ctrl-C stops a statement.\n",
              stderr);
    }
    char *line = NULL;
    for (size_t size = 0; has_memory;) {
        if (is_typed)
            fputs(**text ? " ... " : "sql> ", stderr);
        if (getline(&line, &size, stdin) < 0)
            break;
        if ((has_memory = append(text, line)))
            run_statements(self, sql, *text, false);
    }
    free(line);
    /* Whoever typed a mistake has seen it. */
    if (is_typed)
        *self->status = CLI_DONE;
    return has_memory;
}

static hw_error *ask(hw_target *target, const cli_invocation *invocation, void **answer) {
    const session *self = (const session *)invocation;
    hw_sql *sql = NULL;
    hw_error *error = hw_sql_open(target, NULL, &sql);
    if (error)
        return error;
    const char *given = invocation->operands[1];
    char *text = strdup(given ? given : "");
    if (text && (given || converse(self, sql, &text))) {
        run_statements(self, sql, text, true);
    } else {
        cli_complain("out of memory");
        *self->status = CLI_UNREADABLE;
    }
    free(text);
    error = hw_ask_query(sql, &(hw_sql_query){.text = ""}, (hw_sql_rows **)answer);
    hw_sql_close(sql);
    return error;
}

static hw_error *print_nothing(const void *answer, const hw_output *output) {
    (void)answer, (void)output;
    return NULL;
}

static int run(const cli_invocation *invocation) {
    const char *text = invocation->operands[1];
    if (!text && !strcmp(invocation->operands[0], "-")) {
        cli_complain("the target is on standard input, so give the SQL as an argument");
        return CLI_USAGE;
    }
    /* First, so that no process is paused for a slip of the fingers. */
    hw_error *error = text ? hw_check_query(text) : NULL;
    if (error)
        return cli_fail(error);
    int statements_status = CLI_DONE;
    session self = {*invocation, &statements_status};
    int status = cli_answer(&self.invocation, (hw_options){.with_values = true, .with_stacks = true}, ask,
                            print_nothing);
    return statements_status ? statements_status : status;
}

static const cli_option OPTIONS[] = {
    {"max-time", CLI_TIME, "TIME", "stop a statement that runs for longer", 0},
    {0},
};

const cli_command cli_query = {
    .name = "query",
    .operands = "TARGET [SQL]",
    .least_operands = 1,
    .most_operands = 2,
    .summary = "SQL over objects, edges, types, roots, threads and frames.",
    .examples = "query 4242 'SELECT name, count(*), sum(bytes) FROM objects GROUP BY name ORDER BY 3 DESC'\n"
                "query 4242 \"SELECT preview(address), path(address) FROM objects('Order') LIMIT 5\"\n"
                "query core 'PRAGMA table_xinfo(objects)'\n"
                "query shop.heap < questions.sql",
    .options = OPTIONS,
    .run = run,
};
