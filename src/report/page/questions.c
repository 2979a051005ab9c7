#include "report/page/questions.h"

#include "base/bytes.h"
#include "base/cleanup.h"
#include "heapwright.h"
#include "report/json.h"

enum { PATHS = 8, STACK_LINES = 200, MEMBERS = 24, DEADLOCKS = 20, CLIQUE_LINES = 4, SQL_ROWS = 500 };
enum { VALUE_DEPTH = 8, VALUE_WIDTH = 20, VALUE_PARTS = 200, VALUE_COLUMNS = 72, RAW_WIDTH = 64 };

static void release_answer(void *variable) {
    void *answer;
    memcpy((void *)&answer, variable, sizeof answer);
    hw_free(answer);
}
#define SCOPED_ANSWER HW_SCOPED(release_answer)

typedef struct request {
    hw_explorer *explorer;
    hw_question question;
    int variant;
    hw_output output;
} request;

static hw_error *overview(const request *self) {
    SCOPED_ANSWER hw_overview *answer = NULL;
    HW_TRY(hw_ask_overview(self->explorer->target, self->question.limit, &answer));
    return hw_print_overview(answer, &self->output);
}

static hw_error *memory(const request *self) {
    SCOPED_ANSWER hw_memory *answer = NULL;
    HW_TRY(hw_ask_memory(self->explorer->target, &answer));
    return hw_print_memory(answer, &self->output);
}

static hw_error *retained(const request *self) {
    SCOPED_ANSWER hw_retained *answer = NULL;
    HW_TRY(hw_ask_retained(self->explorer->target, &(hw_retained_query){.limit = self->question.limit},
                           &answer));
    return hw_print_retained(answer, &self->output);
}

static hw_error *census(const request *self) {
    SCOPED_ANSWER hw_census *answer = NULL;
    hw_census_query query = {.by = self->question.what, .limit = self->question.limit};
    HW_TRY(hw_ask_census(self->explorer->target, &query, &answer));
    return hw_print_census(answer, &self->output);
}

/* Particular threads come with their locals, and without the passes over the heap. */
static hw_error *threads(const request *self) {
    SCOPED_ANSWER hw_threads *answer = NULL;
    const char *what = self->question.what;
    size_t limit = self->question.limit ? self->question.limit : STACK_LINES;
    hw_threads_query query = {.what = what,
                              .limit = self->question.limit,
                              .members = hw_min(limit, MEMBERS),
                              .skip_retained = what,
                              .skip_deadlocks = what,
                              .stack = {.locals = what && self->explorer->options.with_values,
                                        .max_lines = what ? STACK_LINES : hw_min(limit, STACK_LINES),
                                        .clique_lines = what ? CLIQUE_LINES : 0}};
    HW_TRY(hw_ask_threads(self->explorer->target, &query, &answer));
    answer->deadlock_count = hw_min(answer->deadlock_count, hw_min(limit, DEADLOCKS));
    return hw_print_threads(answer, &self->output);
}

static hw_error *diff(const request *self) {
    const hw_portrait *baseline = self->explorer->options.baseline;
    if (!baseline)
        return hw_fail(HW_ERROR_USAGE, "there is no baseline to compare with");
    SCOPED_ANSWER hw_portrait *portrait = NULL;
    SCOPED_ANSWER hw_diff *answer = NULL;
    HW_TRY(hw_ask_portrait(self->explorer->target, &portrait));
    HW_TRY(hw_compare_portraits(baseline, portrait, self->question.limit, &answer));
    return hw_print_diff(answer, &self->output);
}

static hw_error *paths(const request *self) {
    SCOPED_ANSWER hw_why *answer = NULL;
    size_t limit = self->question.limit;
    hw_why_query query = {.what = self->question.what, .limit = limit ? hw_min(limit, PATHS) : 0};
    HW_TRY(hw_ask_paths(self->explorer->objects, &query, &answer));
    return hw_print_why(answer, &self->output);
}

static hw_error *objects(const request *self) {
    SCOPED_ANSWER hw_object_list *answer = NULL;
    hw_objects_query query = {.what = self->question.what,
                              .relation = (hw_relation)self->variant,
                              .offset = self->question.offset,
                              .limit = self->question.limit,
                              .previews = self->explorer->options.with_values};
    HW_TRY(hw_ask_objects(self->explorer->objects, &query, &answer));
    return hw_print_objects(answer, self->output.stream);
}

/* The offset is how many times the reader has asked for more of the value. */
static hw_error *show(const request *self) {
    SCOPED_ANSWER hw_show *answer = NULL;
    bool is_raw = self->variant == HW_SHOW_RAW;
    size_t scale = (size_t)1 << hw_min(self->question.offset, 6);
    hw_show_query query = {.what = self->question.what,
                           .mode = (hw_show_mode)self->variant,
                           .limit = 1,
                           .depth = is_raw ? 1 : VALUE_DEPTH * scale,
                           .width = (is_raw ? RAW_WIDTH : VALUE_WIDTH) * scale,
                           .parts = VALUE_PARTS * scale,
                           .columns = VALUE_COLUMNS};
    HW_TRY(hw_ask_show(self->explorer->target, &query, &answer));
    return hw_print_show(answer, &self->output);
}

static hw_error *sql(const request *self) {
    hw_explorer *explorer = self->explorer;
    if (!explorer->sql)
        HW_TRY(hw_sql_open(explorer->target, explorer->objects, &explorer->sql));
    SCOPED_ANSWER hw_sql_rows *answer = NULL;
    hw_sql_query query = {.text = self->question.what,
                          .limit = SQL_ROWS,
                          .seconds = HW_SQL_SECONDS,
                          .meanwhile = explorer->options.meanwhile,
                          .meanwhile_context = explorer->options.meanwhile_context};
    HW_TRY(hw_ask_query(explorer->sql, &query, &answer));
    return hw_print_query(answer, &self->output);
}

enum { NEEDS_WHAT = 1, NEEDS_HEAP = 2, NEEDS_VALUES = 4 };

static const struct {
    const char *name;
    hw_error *(*answer)(const request *);
    unsigned needs;
    int variant;
} QUESTIONS[] = {
    {"overview", overview, 0, 0},
    {"memory", memory, 0, 0},
    {"retained", retained, 0, 0},
    {"census", census, 0, 0},
    {"threads", threads, 0, 0},
    {"diff", diff, 0, 0},
    {"paths", paths, NEEDS_WHAT | NEEDS_HEAP, 0},
    {"matches", objects, NEEDS_WHAT | NEEDS_HEAP, HW_MATCHES},
    {"fields", objects, NEEDS_WHAT | NEEDS_HEAP, HW_FIELDS},
    {"referrers", objects, NEEDS_WHAT | NEEDS_HEAP, HW_REFERRERS},
    {"dominated", objects, NEEDS_HEAP, HW_DOMINATED},
    {"value", show, NEEDS_WHAT | NEEDS_VALUES, HW_SHOW_VALUES},
    {"raw", show, NEEDS_WHAT | NEEDS_VALUES, HW_SHOW_RAW},
    {"sql", sql, NEEDS_WHAT | NEEDS_VALUES, 0},
};

hw_error *hw_answer_question(hw_explorer *explorer, const hw_question *question, FILE *stream) {
    for (size_t i = 0; i < HW_COUNT(QUESTIONS); i++) {
        if (strcmp(QUESTIONS[i].name, question->name) != 0)
            continue;
        if (QUESTIONS[i].needs & NEEDS_WHAT && !question->what)
            return hw_fail(HW_ERROR_USAGE, "'%s' needs something to ask about", question->name);
        if (QUESTIONS[i].needs & NEEDS_HEAP && !explorer->objects)
            return hw_fail(HW_ERROR_UNSUPPORTED, "this program has no heap that can be traced");
        if (QUESTIONS[i].needs & NEEDS_VALUES && !explorer->options.with_values)
            return hw_fail(HW_ERROR_USAGE, "'%s' shows values, and those were not asked for", question->name);
        return QUESTIONS[i].answer(
            &(request){explorer, *question, QUESTIONS[i].variant, {.stream = stream, .json = true}});
    }
    return hw_fail(HW_ERROR_USAGE, "there is no question named '%s'", question->name);
}

hw_error *hw_answer_with_error(hw_error *error, FILE *stream) {
    hw_json json;
    hw_error *failure = hw_json_begin(&json, stream, NULL);
    if (!failure) {
        hw_json_string(&json, "error", error->message);
        failure = hw_json_end(&json);
    }
    hw_error_free(error);
    return failure;
}
