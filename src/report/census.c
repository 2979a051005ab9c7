/* Rows nest no deeper than there are keys, so these functions may recurse. */
#include "report/parts.h"

#include "base/text.h"

#include <string.h>

enum { FIGURE_COLUMNS = 33, MAX_COMPARED = 2000 };

static void put_figures(const hw_output *output, hw_style style, hw_amount amount, uint64_t total,
                        unsigned depth) {
    hw_put(output, style, "%9s %7s %13s  %*s", hw_size_text(amount.bytes).text,
           hw_share_text(amount.bytes, total).text, hw_count_text(amount.objects).text, 2 * (int)depth, "");
}

static bool has_namesake(const hw_census_row *rows, size_t count, const hw_census_row *row) {
    if (count > MAX_COMPARED)
        return row->label;
    for (const hw_census_row *other = rows; other < rows + count; other++)
        if (other != row && !strcmp(other->name, row->name))
            return true;
    return false;
}

/* A remark is left out where it does not fit. */
static void put_remark(const hw_output *output, const char *before, const char *remark, size_t *taken) {
    size_t width = remark ? strlen(before) + hw_text_width(remark) : 0;
    if (!remark || *taken + width > (output->columns ? output->columns : HW_DEFAULT_COLUMNS))
        return;
    hw_put(output, HW_DIM, "%s%s", before, remark);
    *taken += width;
}

static void put_name(const hw_output *output, const hw_census_row *row, bool is_ambiguous, size_t taken) {
    char guess[48] = "";
    if (row->guessed_bytes && !row->label)
        snprintf(guess, sizeof guess, row->guessed_bytes == row->amount.bytes ? "?" : " (%s by guess)",
                 hw_share_text(row->guessed_bytes, row->amount.bytes).text);
    taken += strlen(guess);
    hw_put_name(output, HW_NAME, row->name, taken);
    hw_put(output, HW_PLAIN, "%s", guess);
    taken += hw_text_width(row->name);
    if (is_ambiguous)
        put_remark(output, " ", row->label ? row->label : row->package, &taken);
    put_remark(output, " :: ", row->type, &taken);
    put_remark(output, "  ", row->label ? NULL : row->source, &taken);
    hw_put(output, HW_PLAIN, "\n");
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void put_children(const hw_output *output, const hw_census_row *parent, uint64_t total,
                         unsigned depth) {
    for (const hw_census_row *row = parent->children; row < parent->children + parent->child_count; row++) {
        put_figures(output, HW_PLAIN, row->amount, total, depth);
        put_name(output, row, has_namesake(parent->children, parent->child_count, row),
                 FIGURE_COLUMNS + 2 * depth);
        if (row->child_count)
            put_children(output, row, total, depth + 1);
    }
    if (!parent->omitted_rows)
        return;
    put_figures(output, HW_DIM, parent->omitted, total, depth);
    hw_put(output, HW_DIM, "%s more row%s\n", hw_count_text(parent->omitted_rows).text,
           hw_plural(parent->omitted_rows));
}

void hw_put_census_table(const hw_output *output, const hw_census *census) {
    hw_put(output, HW_DIM, "%9s %7s %13s  %s\n", "bytes", "share", "objects", census->by);
    hw_census_row top = {.children = census->rows,
                         .child_count = census->row_count,
                         .omitted_rows = census->omitted_rows,
                         .omitted = census->omitted};
    put_children(output, &top, census->total.bytes, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void json_rows(hw_json *json, const char *key, const hw_census_row *rows, size_t count) {
    hw_json_open_array(json, key);
    for (const hw_census_row *row = rows; row < rows + count; row++) {
        hw_json_open_object(json, NULL);
        hw_json_string(json, "name", row->name);
        hw_json_string(json, "package", row->package);
        hw_json_string(json, "source", row->source);
        hw_json_string(json, "type", row->type);
        hw_json_string(json, "label", row->label);
        hw_json_amount(json, NULL, row->amount);
        if (row->guessed_bytes)
            hw_json_number(json, "guessed_bytes", row->guessed_bytes);
        if (row->child_count || row->omitted_rows) {
            json_rows(json, "children", row->children, row->child_count);
            hw_json_number(json, "omitted_rows", row->omitted_rows);
        }
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
}

void hw_json_census_rows(hw_json *json, const char *key, const hw_census *census) {
    json_rows(json, key, census->rows, census->row_count);
}

static hw_error *print_json(const hw_census *census, FILE *stream) {
    hw_json json;
    HW_TRY(hw_json_begin(&json, stream, &census->about));
    hw_about counted = census->about;
    counted.total = census->total;
    hw_json_totals(&json, &counted);
    hw_json_string(&json, "under", census->under);
    if (census->under)
        hw_json_amount(&json, "whole_heap", census->about.total);
    if (census->accounting_count) {
        hw_json_open_object(&json, "accounting");
        for (size_t i = 0; i < census->accounting_count; i++)
            hw_json_number(&json, census->accounting[i].name, census->accounting[i].value);
        hw_json_close_object(&json);
    }
    hw_json_string(&json, "by", census->by);
    hw_json_census_rows(&json, "rows", census);
    hw_json_number(&json, "omitted_rows", census->omitted_rows);
    return hw_json_end(&json);
}

hw_error *hw_print_census(const hw_census *census, const hw_output *output) {
    if (output->json)
        return print_json(census, output->stream);
    hw_put_heading(output, &census->about);
    hw_put_notes(output, &census->about);
    if (census->under)
        hw_put(output, HW_PLAIN, "%s retains %s in %s object%s, %s of the heap.\n", census->under,
               hw_size_text(census->total.bytes).text, hw_count_text(census->total.objects).text,
               hw_plural(census->total.objects),
               hw_share_text(census->total.bytes, census->about.total.bytes).text);
    hw_put(output, HW_PLAIN, "\n");
    hw_put_census_table(output, census);
    return hw_finish_output(output->stream);
}
