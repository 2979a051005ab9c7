#include "heapwright/query.h"
#include "cli/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TERMINAL_ROWS = 100 };

static volatile sig_atomic_t interrupted;

static void interrupt(int signal_number) { interrupted = signal_number; }

/* At the prompt an interrupt must end the read; elsewhere it must not cut a write short. */
static void catch_interrupts(bool is_reading) {
    sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = is_reading ? 0 : SA_RESTART},
              NULL);
}

typedef struct session {
    const cli_invocation *invocation;
    hw_sql *sql;
    char *text; /* that has been read and not yet run */
    size_t length, capacity;
    int status; /* of the statements so far */
    bool is_over;
} session;

/* A mistake ends no session, since the capture may not be repeatable. */
static void run_statement(session *self, const char *text) {
    const cli_invocation *invocation = self->invocation;
    bool is_read = isatty(STDOUT_FILENO) && !invocation->output.json;
    hw_sql_query query = {.text = text,
                          .limit = (size_t)cli_number(invocation, "limit", is_read ? TERMINAL_ROWS : 0),
                          .seconds = cli_number(invocation, "max-time", HW_SQL_SECONDS),
                          .stop = &interrupted};
    hw_sql_rows *rows = NULL;
    interrupted = 0;
    hw_error *error = hw_ask_query(self->sql, &query, &rows);
    cli_clear_progress();
    if (!error && rows->column_count)
        error = hw_print_query(rows, &invocation->output);
    if (error)
        self->status = cli_fail(error);
    else if (!rows->about.complete && !self->status)
        self->status = CLI_INCOMPLETE;
    self->is_over = ferror(stdout);
    hw_free(rows);
}

/* Runs the statements that have ended, or with `is_all` every one, and keeps the rest. */
static void run_statements(session *self, bool is_all) {
    if (!self->length)
        return;
    char *rest = self->text;
    for (size_t length; !self->is_over && rest[strspn(rest, " \t\r\n")] &&
                        ((length = hw_statement_length(rest)) || (is_all && (length = strlen(rest))));
         rest += length) {
        char following = rest[length];
        rest[length] = '\0';
        run_statement(self, rest);
        rest[length] = following;
    }
    rest += strspn(rest, " \t\r\n");
    self->length -= (size_t)(rest - self->text);
    memmove(self->text, rest, self->length + 1);
}

static void give_up(session *self, int status, const char *reason) {
    cli_complain("%s", reason);
    self->status = status;
    self->is_over = true;
}

static void add_text(session *self, const char *more, size_t length) {
    if (self->length + length >= self->capacity) {
        char *larger = realloc(self->text, 2 * (self->length + length + 1));
        if (!larger) {
            give_up(self, CLI_UNREADABLE, "not enough free memory");
            return;
        }
        self->text = larger;
        self->capacity = 2 * (self->length + length + 1);
    }
    memcpy(self->text + self->length, more, length + 1);
    self->length += length;
}

static void take_line(session *self, const char *line, size_t length) {
    if (strlen(line) < length) {
        give_up(self, CLI_USAGE, "the SQL is in UTF-16, or is not text; save it as UTF-8");
        return;
    }
    if (!self->length && !line[strspn(line, " \t\r\n")])
        return;
    add_text(self, line, length);
    if (strchr(line, ';'))
        run_statements(self, false);
}

static void read_script(session *self) {
    char *line = NULL;
    size_t size = 0;
    for (ssize_t length; !self->is_over && (length = getline(&line, &size, stdin)) >= 0;)
        take_line(self, line, (size_t)length);
    if (!self->is_over && !feof(stdin)) {
        cli_complain("cannot read the SQL: %m");
        self->status = CLI_UNREADABLE;
        self->is_over = true;
    }
    free(line);
}

static void converse(session *self) {
    fputs("The tables are objects, edges, types, roots, threads and frames.\n"
          "End a statement with ; and the session with Ctrl-D. Ctrl-C stops a statement.\n",
          stderr);
    char *line = NULL;
    for (size_t size = 0; !self->is_over;) {
        catch_interrupts(true);
        fputs(self->length ? " ... " : "sql> ", stderr);
        ssize_t length = getline(&line, &size, stdin);
        bool is_dropped = ferror(stdin) && errno == EINTR;
        catch_interrupts(false);
        if (length >= 0 && !is_dropped) {
            take_line(self, line, (size_t)length);
            continue;
        }
        fputc('\n', stderr);
        if (!is_dropped)
            break;
        clearerr(stdin);
        self->length = 0;
    }
    free(line);
    /* Whoever typed a mistake has seen it. */
    self->status = self->is_over ? self->status : CLI_DONE;
}

static int run_session(const cli_invocation *invocation, hw_target *target) {
    session self = {.invocation = invocation};
    hw_error *error = hw_sql_open(target, NULL, &self.sql);
    if (error)
        return cli_fail(error);
    cli_clear_progress();
    const char *given = invocation->operands[1];
    if (given)
        add_text(&self, given, strlen(given));
    else if (isatty(STDIN_FILENO))
        converse(&self);
    else
        read_script(&self);
    run_statements(&self, true);
    free(self.text);
    hw_sql_close(self.sql);
    return self.status ? self.status : cli_status_of(target);
}

static int run(const cli_invocation *invocation) {
    const char *text = invocation->operands[1];
    if (!text && !strcmp(invocation->operands[0], "-")) {
        cli_complain("the target is on standard input, so give the SQL as an argument");
        return CLI_USAGE;
    }
    /* First, so that no process is paused for a slip of the fingers. */
    hw_error *error = text ? hw_check_query(text) : NULL;
    hw_target *target = NULL;
    if (!error)
        error = cli_open(invocation, invocation->operands[0],
                         (hw_options){.with_values = true, .with_stacks = true}, &target);
    int status = error ? cli_fail(error) : run_session(invocation, target);
    hw_close(target);
    return status;
}

static const cli_option OPTIONS[] = {
    {"max-time", CLI_TIME, "TIME", "stop a statement that runs for longer; 0 never does (default 10m)", 0},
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
