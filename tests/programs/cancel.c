/* cancel PID PROGRAM CALL...: makes each call of the library again and again, and cancels it one step later
 * each time. Prints its name and how often it was cancelled. Fails if it goes on when told to stop. */
#include <heapwright.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_STEPS = 12 };

static char *name, *program;
static int steps, last_step;
static int feed = -1; /* the program that is run lasts until it gets a line */

static bool go_on(void *context, const char *step) {
    (void)context, (void)step;
    if (++steps == last_step && feed >= 0 && write(feed, "\n", 1) == 1)
        feed = -1;
    return steps != last_step;
}

static const hw_options OPTIONS = {
    .with_values = true, .with_stacks = true, .with_ledger = true, .progress = go_on};

static hw_error *query(hw_target *target, hw_sql_rows **rows) {
    hw_sql *sql;
    hw_error *error = hw_sql_open(target, NULL, &sql);
    if (error)
        return error;
    const char *text = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 50000) "
                       "SELECT count(*) FROM n";
    error = hw_ask_query(sql, &(hw_sql_query){.text = text}, rows);
    hw_sql_close(sql);
    return error;
}

static hw_error *explore(hw_target *target) {
    hw_explorer *explorer;
    hw_error *error = hw_explorer_open(target, &(hw_page_options){0}, &explorer);
    if (!error)
        hw_explorer_close(explorer);
    return error;
}

static hw_error *watch(hw_trends **trends) {
    hw_watcher *watcher;
    hw_watch_query once = {.samples = 1};
    hw_error *error = hw_watch(name, &OPTIONS, &once, &watcher);
    if (error)
        return error;
    error = hw_watch_next(watcher, trends);
    hw_watch_close(watcher);
    return error;
}

static hw_error *open_again(void) {
    hw_target *target;
    hw_error *error = hw_open(name, &OPTIONS, &target);
    if (!error)
        hw_close(target);
    return error;
}

static hw_error *run(hw_overview **peak) {
    int ends[2], status;
    if (pipe(ends) || dup2(ends[0], STDIN_FILENO) < 0)
        abort();
    feed = ends[1];
    return hw_run((char *[]){program, NULL}, &OPTIONS, 0, &status, peak);
}

static hw_error *make_call(const char *call, hw_target *target, void *out) {
    int status;
#define CALL(word, expression)                                                                               \
    if (!strcmp(call, word))                                                                                 \
    return expression
    CALL("open", open_again());
    CALL("overview", hw_ask_overview(target, 0, out));
    CALL("census", hw_ask_census(target, &(hw_census_query){.under = "Map"}, out));
    CALL("retained", hw_ask_retained(target, &(hw_retained_query){0}, out));
    CALL("why", hw_ask_why(target, &(hw_why_query){.what = "Order"}, out));
    CALL("show", hw_ask_show(target, &(hw_show_query){.what = "Order", .limit = 1}, out));
    CALL("memory", hw_ask_memory(target, out));
    CALL("threads", hw_ask_threads(target, &(hw_threads_query){0}, out));
    CALL("leaks", hw_ask_leaks(target, 0, out));
    CALL("check", hw_ask_check(target, &(hw_limit){HW_MAX_COUNT, "Order", 0}, 1, 0, out));
    CALL("diff", hw_ask_portrait(target, out));
    CALL("snapshot", hw_save(target, &(hw_save_query){.path = "saved", .redact = true}, out));
    CALL("export", hw_export(target, &(hw_export_query){.path = "saved.heapsnapshot"}, out));
    CALL("query", query(target, out));
    CALL("explore", explore(target));
    CALL("watch", watch(out));
    CALL("profile",
         hw_take_profile(&(hw_profile_query){.name = name, .duration = 0.1}, &OPTIONS, &status, out));
    CALL("run", run(out));
    abort();
}

static void require(bool holds, const char *call, const char *otherwise) {
    if (holds)
        return;
    fprintf(stderr, "%s, at step %d: %s\n", call, last_step, otherwise);
    exit(1);
}

/* False if the call ended before that step. */
static bool cancel_at(int step, const char *call) {
    hw_target *target;
    void *answer = NULL;
    last_step = 0;
    require(!hw_open(name, &OPTIONS, &target), call, "the target did not open");
    steps = 0, last_step = step;
    hw_error *error = make_call(call, target, &answer);
    bool was_told = steps >= step;
    require(!error || error->kind == HW_ERROR_CANCELLED, call, error ? error->message : "");
    /* A watch that is cancelled just ends. */
    require(!was_told || error || (!answer && !strcmp(call, "watch")), call, "it went on");
    hw_error_free(error);
    if (was_told && strcmp(call, "run") != 0) {
        error = make_call(call, target, &answer);
        require(!error, call, "the target was left unusable");
    }
    hw_free(answer);
    hw_close(target);
    return was_told;
}

int main(int count, char **arguments) {
    name = arguments[1], program = arguments[2];
    for (int i = 3; i < count; i++) {
        int cancelled = 0, most = strcmp(arguments[i], "run") ? MOST_STEPS : 1;
        while (cancelled < most && cancel_at(cancelled + 1, arguments[i]))
            cancelled++;
        printf("%s=%d\n", arguments[i], cancelled);
    }
}
