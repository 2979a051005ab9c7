/* Asks what users ask. Any answer and any error will do, if it is well formed and the target's text in it
 * cannot steer a terminal. */
#include "fuzz.h"

#include <limits.h>
#include <yajl/yajl_parse.h>

enum { ROWS = 40 };

static bool is_tame(const char *text, size_t size) {
    for (const char *at = text; at < text + size; at++) {
        if (((unsigned char)*at < ' ' && *at != '\n' && *at != '\t') || *at == 0x7f) {
            fprintf(stderr, "after: %.*s\n", (int)hw_min((size_t)(at - text), 200),
                    at - hw_min((size_t)(at - text), 200));
            return false;
        }
    }
    return true;
}

bool fuzz_succeeds(hw_error *error) {
    if (!error)
        return true;
    if (getenv("FUZZ_VERBOSE"))
        fprintf(stderr, "%s\n", error->message);
    /* A usage error may quote what was typed. */
    FUZZ_REQUIRE(*error->message);
    FUZZ_REQUIRE(error->kind == HW_ERROR_USAGE ||
                 (is_tame(error->message, strlen(error->message)) && !strchr(error->message, '\n')));
    hw_error_free(error);
    return false;
}

static struct {
    hw_output output;
    char *text;
    size_t size;
} printed;

const hw_output *fuzz_begin_output(bool json) {
    printed.output = (hw_output){open_memstream(&printed.text, &printed.size), json, .columns = 100};
    return &printed.output;
}

void fuzz_check_json(const char *text, size_t size) {
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    bool is_json = !yajl_parse(parser, (const uint8_t *)text, size) && !yajl_complete_parse(parser);
    if (!is_json)
        fprintf(stderr, "%s", yajl_get_error(parser, 1, (const uint8_t *)text, size));
    FUZZ_REQUIRE(is_json);
    yajl_free(parser);
}

void fuzz_end_output(hw_error *error) {
    fclose(printed.output.stream);
    if (getenv("FUZZ_VERBOSE") && !printed.output.json)
        fwrite(printed.text, 1, printed.size, stderr);
    if (fuzz_succeeds(error) && printed.output.json)
        fuzz_check_json(printed.text, printed.size);
    else
        FUZZ_REQUIRE(is_tame(printed.text, printed.size));
    free(printed.text);
}

#define ASK(kind, ...) ASK_AND_CHECK(true, kind, ##__VA_ARGS__)
#define ASK_AND_CHECK(holds, kind, ...)                                                                      \
    do {                                                                                                     \
        hw_##kind *answer = NULL;                                                                            \
        if (fuzz_succeeds(hw_ask_##kind(target, ##__VA_ARGS__, &answer)))                                    \
            FUZZ_PRINT(hw_print_##kind(answer, output));                                                     \
        FUZZ_REQUIRE(!answer || (holds));                                                                    \
        hw_free(answer);                                                                                     \
    } while (0)

/* However little sense a heap makes, the questions must agree on what is in it. */
static void census(hw_target *target, const char *what) {
    ASK_AND_CHECK(what || answer->total.bytes == answer->about.total.bytes, census,
                  &(hw_census_query){.under = what, .accounting = true});
}

static void breakdowns(hw_target *target, const char *what) {
    ASK(census, &(hw_census_query){.by = what ? what : "package,module,source", .limit = ROWS});
    if (!what)
        ASK(census, &(hw_census_query){.by = "cost-centre,size", .limit = ROWS});
}

static void retained(hw_target *target, const char *what) {
    ASK_AND_CHECK(what || answer->retained == answer->about.total.bytes, retained,
                  &(hw_retained_query){.what = what, .limit = ROWS, .with_values = true});
}

static void why(hw_target *target, const char *what) {
    ASK_AND_CHECK(answer->matches.objects <= answer->about.total.objects, why,
                  &(hw_why_query){.what = what ? what : "*", .limit = ROWS, .with_values = true});
}

static void threads(hw_target *target, const char *what) {
    ASK(threads, &(hw_threads_query){.what = what, .stack = {.locals = true, .max_lines = ROWS}});
}

static void frames(hw_target *target, const char *what) {
    hw_threads_query query = {.what = what, .limit = ROWS, .skip_retained = true, .skip_deadlocks = true};
    query.stack = (hw_stack_query){.detailed = true, .max_lines = ROWS};
    ASK(threads, &query);
    query.stack = (hw_stack_query){.choice_points = true, .locals = true, .max_lines = ROWS};
    ASK(threads, &query);
}

static void values(hw_target *target, const char *what) {
    ASK(show, &(hw_show_query){
                  .what = what ? what : "*", .limit = ROWS, .width = 80, .parts = 2000, .columns = 80});
}

static void raw(hw_target *target, const char *what) {
    ASK(show, &(hw_show_query){
                  .what = what ? what : "*", .mode = HW_SHOW_RAW, .limit = ROWS, .depth = 4, .width = 8});
}

static void leaks(hw_target *target, const char *what) {
    (void)what;
    ASK(leaks, 0);
}

static void summaries(hw_target *target, const char *what) {
    (void)what;
    ASK(memory);
    ASK(overview, 0);
}

static void tables(hw_target *target) {
    static const char *const STATEMENTS[] = {
        "SELECT *, preview(address), path(address) FROM objects",
        "SELECT * FROM threads JOIN frames ON thread = id",
        "SELECT source, contents(target) FROM objects JOIN edges ON target = address", "SELECT * FROM roots"};
    hw_sql *sql = NULL;
    fuzz_succeeds(hw_sql_open(target, NULL, &sql));
    for (size_t i = 0; sql && i < HW_COUNT(STATEMENTS); i++) {
        hw_sql_rows *rows = NULL;
        if (fuzz_succeeds(hw_ask_query(sql, &(hw_sql_query){STATEMENTS[i], .limit = ROWS}, &rows)))
            FUZZ_PRINT(hw_print_query(rows, output));
        hw_free(rows);
    }
    hw_sql_close(sql);
}

static void exports(hw_target *target, const char *what) {
    static const char *const FORMATS[] = {"pprof", "heapsnapshot", "dot"};
    for (size_t i = 0; i < HW_COUNT(FORMATS); i++) {
        hw_exported *done = NULL;
        hw_export_query query = {
            .path = "/dev/null", .format = FORMATS[i], .what = what, .limit = i ? 20000 : 0};
        fuzz_succeeds(hw_export(target, &query, &done));
        hw_free(done);
    }
    if (!what)
        tables(target);
}

static void saving(hw_target *target, const char *what) {
    (void)what;
    for (int redact = 0; redact < 2; redact++) {
        hw_saved *saved = NULL;
        fuzz_succeeds(hw_save(target, &(hw_save_query){.path = "/dev/null", .redact = redact}, &saved));
        hw_free(saved);
    }
}

static void (*const QUESTIONS[FUZZ_QUESTIONS])(hw_target *, const char *) = {
    census, breakdowns, retained, why, threads, frames, values, raw, exports, leaks, summaries, saving};

void fuzz_ask_about(hw_target *target, const char *what, uint32_t question) {
    QUESTIONS[question % FUZZ_QUESTIONS](target, what);
}

hw_target *fuzz_open(const char *path, hw_options options) {
    options.jobs = 1;
    options.max_memory = 512 * HW_MIB;
    options.with_values = options.with_stacks = options.with_ledger = true;
    hw_target *target;
    return fuzz_succeeds(hw_open(path, &options, &target)) ? target : NULL;
}

hw_target *fuzz_open_sound(const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.seed", fuzz.folder, name);
    hw_target *target = fuzz_open(path, (hw_options){0});
    FUZZ_REQUIRE(target);
    return target;
}

void fuzz_ask(const char *path, hw_options options, uint32_t questions) {
    fuzz.question = FUZZ_QUESTIONS;
    options.all = questions >> FUZZ_QUESTIONS == 1;
    hw_target *target = fuzz_open(path, options);
    for (fuzz.question = 0; target && fuzz.question < FUZZ_QUESTIONS; fuzz.question++)
        if (questions >> fuzz.question & 1)
            fuzz_ask_about(target, NULL, fuzz.question);
    hw_close(target);
}
