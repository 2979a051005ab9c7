/* The page is one file: style, script, and the answers that take a pass over the heap. Those lie in a block
 * of JSON, as [question, what, answer], with no "<" that could end it. */
#include "report/page/questions.h"

#include "analysis/target.h"
#include "base/bytes.h"
#include "base/cleanup.h"
#include "base/memory_stream.h"
#include "heapwright.h"
#include "report/embed.h"
#include "report/json.h"
#include "report/text.h"

HW_EMBED(hw_page_style, HW_PAGE_FOLDER "/style.css");
HW_EMBED(hw_page_script, HW_PAGE_FOLDER "/script.js");

/* Trusted types forbid the script to turn any text into markup. */
static const char HEAD[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; connect-src %s; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<link rel=\"icon\" href=\"data:,\"><title>heapwright</title>\n<style>\n%s</style>\n"
    "<body%s><noscript>This page needs JavaScript.</noscript>\n"
    "<script type=\"application/json\" id=\"answers\">[[\"version\",\"\",{\"version\":\"%s\"}]";

/* In a report each answer has its room, and all the room together is 4.6 MB. */
typedef struct section {
    hw_question question;
    size_t kilobytes;
} section;

static const section SECTIONS[] = {
    {{.name = "overview", .limit = 30}, 300},
    {{.name = "memory"}, 50},
    {{.name = "retained", .limit = 4000}, 1200},
    {{.name = "threads", .limit = 100}, 700},
    {{.name = "diff", .limit = 200}, 200},
    {{.name = "census", .what = "constructor", .limit = 3000}, 700},
    {{.name = "census", .what = "kind", .limit = 100}, 20},
    {{.name = "census", .what = "module", .limit = 1000}, 100},
    {{.name = "census", .what = "package", .limit = 300}, 30},
    {{.name = "census", .what = "source", .limit = 1000}, 150},
    {{.name = "census", .what = "cost-centre", .limit = 500}, 130},
    {{.name = "census", .what = "size", .limit = 100}, 20},
};
enum { DETAILED_TYPES = 40, PATH_KILOBYTES = 18, MATCH_KILOBYTES = 6, MATCHES = 8, LONGEST_NAME = 80 };
enum { ESCAPE_LENGTH = sizeof "\\u003c" - 1 };

typedef struct text {
    char *bytes;
    size_t length;
} text;

static size_t embedded_length(const text *json) {
    size_t length = 0;
    for (size_t i = 0; i < json->length; i++)
        length += json->bytes[i] == '<' ? ESCAPE_LENGTH : 1;
    return length;
}

/* Takes `error`, or if there is none, asks. What the target cannot say is an answer too. */
static hw_error *render(hw_explorer *self, const hw_question *question, hw_error *error, text *json) {
    free(HW_TAKE(json->bytes));
    HW_SCOPED_FILE FILE *stream = hw_open_memory_stream(&json->bytes, &json->length);
    if (!stream) {
        hw_error_free(error);
        return HW_NO_MEMORY;
    }
    error = error ? error : hw_answer_question(self, question, stream);
    if (!error || error->kind == HW_ERROR_CANCELLED || error->kind == HW_ERROR_RESOURCES)
        return error;
    return hw_answer_with_error(error, stream);
}

static hw_error *put_section(hw_explorer *self, section each, FILE *stream) {
    HW_SCOPED_MEMORY text json = {0};
    hw_question *question = &each.question;
    if (self->is_live && !strcmp(question->name, "census"))
        question->limit = 0;
    HW_TRY(render(self, question, NULL, &json));
    while (!self->is_live && embedded_length(&json) > each.kilobytes * 1000) {
        question->limit /= 3;
        HW_TRY(render(
            self, question,
            question->limit ? NULL : hw_fail(HW_ERROR_UNSUPPORTED, "this is too large for a report"), &json));
    }
    fprintf(stream, ",\n[\"%s\",\"", question->name);
    hw_json_put_escaped(stream, question->what, "<\"\\");
    fputs("\",", stream);
    hw_json_put_escaped(stream, json.bytes, "<");
    fputc(']', stream);
    return NULL;
}

/* A report cannot ask, so it brings the answers about the largest types. */
static hw_error *put_details(hw_explorer *self, FILE *stream) {
    hw_census *census;
    HW_TRY(hw_ask_census(self->target, &(hw_census_query){.limit = DETAILED_TYPES}, &census));
    hw_error *error = NULL;
    for (const hw_census_row *row = census->rows; !error && row < census->rows + census->row_count; row++) {
        const char *what = row->label ? row->label : row->name;
        if (strlen(what) > LONGEST_NAME)
            continue;
        error = put_section(self, (section){{"paths", what, 0, MATCHES}, PATH_KILOBYTES}, stream);
        if (!error && self->options.with_values)
            error = put_section(self, (section){{"matches", what, 0, MATCHES}, MATCH_KILOBYTES}, stream);
    }
    hw_free(census);
    return error;
}

static hw_error *write_page(hw_explorer *self, FILE *stream) {
    HW_TRY(hw_target_prepare_trees(self->target));
    fprintf(stream, HEAD, self->is_live ? "'self'" : "'none'", hw_page_style,
            self->is_live ? " data-live" : "", hw_version());
    for (size_t i = 0; i < HW_COUNT(SECTIONS); i++)
        HW_TRY(put_section(self, SECTIONS[i], stream));
    hw_error *error = hw_objects_open(self->target, &self->objects);
    if (error && error->kind != HW_ERROR_UNSUPPORTED)
        return error;
    hw_error_free(error);
    if (self->objects)
        HW_TRY(self->is_live ? hw_objects_prepare(self->objects) : put_details(self, stream));
    fprintf(stream, "]</script>\n<script>\n%s</script>\n", hw_page_script);
    return hw_finish_output(stream);
}

hw_error *hw_write_html(hw_target *target, const hw_page_options *options, FILE *stream) {
    hw_explorer self = {.target = target, .options = *options};
    hw_error *error = write_page(&self, stream);
    hw_objects_close(self.objects);
    return error;
}

static hw_error *prepare(hw_explorer *self) {
    HW_SCOPED_FILE FILE *stream = hw_open_memory_stream(&self->page, &self->page_length);
    return stream ? write_page(self, stream) : HW_NO_MEMORY;
}

hw_error *hw_explorer_open(hw_target *target, const hw_page_options *options, hw_explorer **out) {
    hw_explorer *self = malloc(sizeof *self);
    if (!self)
        return HW_NO_MEMORY;
    *self = (hw_explorer){.target = target, .options = *options, .is_live = true};
    hw_error *error = prepare(self);
    self->options.baseline = NULL;
    if (error)
        hw_explorer_close(self);
    else
        *out = self;
    return error;
}

void hw_explorer_close(hw_explorer *self) {
    if (!self)
        return;
    hw_sql_close(self->sql);
    hw_objects_close(self->objects);
    free(self->page);
    free(self);
}

const char *hw_explorer_page(const hw_explorer *self, size_t *length) {
    *length = self->page_length;
    return self->page;
}

hw_error *hw_explorer_answer(hw_explorer *self, const char *question, const char *what, uint64_t offset,
                             FILE *stream) {
    hw_error *error =
        hw_answer_question(self, &(hw_question){question, what, offset, self->options.limit}, stream);
    return error ? hw_answer_with_error(error, stream) : NULL;
}
