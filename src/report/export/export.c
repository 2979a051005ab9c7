/* Chooses the format, and gives its writer a stream into a private file. */
#include "report/export/formats.h"

#include "analysis/answer.h"
#include "heapwright/page.h"
#include "image/sink.h"
#include "report/json.h"
#include "report/text.h"

typedef struct format {
    const char *name;
    const char *endings[3];
    const char *reader;
    hw_exporter *write;
    bool takes_values, takes_limit;
} format;

static hw_error *export_html(hw_target *target, const hw_export_query *query, FILE *stream) {
    return hw_write_html(target, &(hw_page_options){.with_values = query->with_values}, stream);
}

static const format FORMATS[] = {
    {"html", {".html", ".htm"}, "Open it in a browser", export_html, true, false},
    {"pprof", {".pprof", ".pb.gz"}, "Read it with go tool pprof", hw_export_pprof, false, false},
    {"heapsnapshot",
     {".heapsnapshot"},
     "Load it in Chrome's memory panel, or in memlab",
     hw_export_heapsnapshot,
     true,
     true},
    {"dot", {".dot", ".gv"}, "Draw it with dot -Tsvg", hw_export_dot, true, true},
};

static bool is_chosen(const format *each, const hw_export_query *query) {
    if (query->format)
        return !strcmp(query->format, each->name);
    size_t length = strlen(query->path);
    for (const char *const *ending = each->endings; *ending; ending++)
        if (length >= strlen(*ending) && !strcasecmp(query->path + length - strlen(*ending), *ending))
            return true;
    return false;
}

static hw_error *check_fit(const format *chosen, const hw_export_query *query) {
    bool is_drawing = chosen->write == hw_export_dot;
    if (query->what && !is_drawing)
        return hw_fail(HW_ERROR_USAGE, "%s takes the whole heap; only dot takes WHAT", chosen->name);
    if (query->depth && !query->what)
        return hw_fail(HW_ERROR_USAGE, "--depth goes with dot and an object to draw");
    if (query->limit && !chosen->takes_limit)
        return hw_fail(HW_ERROR_USAGE, "--limit does not go with %s", chosen->name);
    if (query->with_values && (!chosen->takes_values || (is_drawing && !query->what)))
        return hw_fail(HW_ERROR_USAGE, "%s has no place for values",
                       is_drawing ? "the graph between types" : chosen->name);
    return NULL;
}

static hw_error *choose_format(const hw_export_query *query, const format **chosen) {
    if (!query->path || !*query->path)
        return hw_fail(HW_ERROR_USAGE, "say where the export goes: -o FILE, or -o - for standard output");
    for (*chosen = FORMATS; *chosen < FORMATS + HW_COUNT(FORMATS); ++*chosen)
        if (is_chosen(*chosen, query))
            return check_fit(*chosen, query);
    return hw_fail(HW_ERROR_USAGE, "%s '%s'; --format takes html, pprof, heapsnapshot or dot",
                   query->format ? "there is no format" : "no format follows from the name",
                   query->format ? query->format : query->path);
}

hw_error *hw_check_export(const hw_export_query *query, hw_options *options) {
    const format *chosen = FORMATS;
    HW_TRY(choose_format(query, &chosen));
    options->with_values |= query->with_values;
    options->with_stacks = true;
    options->with_ledger |= chosen->write == export_html;
    return hw_sink_check(query->path);
}

typedef struct destination {
    hw_sink sink;
    hw_error *error;
} destination;

static void release_destination(destination *self) {
    hw_sink_close(&self->sink);
    hw_error_free(self->error);
}

static ssize_t pass_on(void *cookie, const char *bytes, size_t size) {
    destination *self = cookie;
    if (!self->error)
        self->error = hw_sink_write(&self->sink, bytes, size);
    return self->error ? 0 : (ssize_t)size;
}

static hw_error *write_file(hw_target *target, const hw_export_query *query, const format *chosen,
                            destination *to) {
    HW_TRY(hw_sink_open(query->path, false, 1, &to->sink));
    FILE *stream = fopencookie(to, "w", (cookie_io_functions_t){.write = pass_on});
    if (!stream)
        return HW_NO_MEMORY;
    hw_error *error = chosen->write(target, query, stream);
    fclose(stream);
    if (!to->error)
        return error;
    hw_error_free(error);
    return HW_TAKE(to->error);
}

hw_error *hw_export(hw_target *target, const hw_export_query *query, hw_exported **out) {
    const format *chosen = FORMATS;
    HW_TRY(choose_format(query, &chosen));
    if (query->with_values)
        HW_TRY(hw_target_has_values(target));
    HW_SCOPED(release_destination) destination to = {.sink.fd = -1};
    HW_TRY(write_file(target, query, chosen, &to));

    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_exported exported = {.path = hw_arena_escaped(&arena, query->path, strlen(query->path)),
                            .format = chosen->name,
                            .reader = chosen->reader,
                            .bytes = to.sink.size,
                            .with_values = query->with_values};
    hw_describe_target(target, &arena, &exported.about);
    /* First, since only this says whether memory ran out while things were named. */
    hw_exported *answer;
    HW_TRY(hw_finish_answer(&arena, &exported, sizeof exported, (void *)&answer));
    hw_error *error = hw_sink_commit(&to.sink);
    if (error)
        hw_free(answer);
    else
        *out = answer;
    return error;
}

hw_error *hw_print_exported(const hw_exported *exported, const hw_output *output) {
    if (!output->json) {
        hw_put_heading(output, &exported->about);
        hw_put_notes(output, &exported->about);
        hw_put(output, HW_PLAIN, "Wrote %s to %s, %s. %s.\n", hw_size_text(exported->bytes).text,
               strcmp(exported->path, "-") ? exported->path : "standard output",
               exported->with_values ? "with the program's data" : "with no values", exported->reader);
        return hw_finish_output(output->stream);
    }
    hw_json json;
    HW_TRY(hw_json_begin(&json, output->stream, &exported->about));
    hw_json_string(&json, "format", exported->format);
    hw_json_string(&json, "path", exported->path);
    hw_json_number(&json, "bytes", exported->bytes);
    hw_json_bool(&json, "with_values", exported->with_values);
    hw_json_totals(&json, &exported->about);
    return hw_json_end(&json);
}
