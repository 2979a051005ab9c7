/* Rows nest a few dozen deep at most, so these functions may recurse. */
#include "report/parts.h"

#include "base/bytes.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum { FIGURE_COLUMNS = 43, MAX_INDENT = 64, TELLING_NAME = 40 };

/* What follows the name. */
static void describe_row(const hw_retained_row *row, char *text, size_t size) {
    bool several = row->heads > 1;
    hw_short_text heads = hw_count_text(row->heads), objects = hw_count_text(row->own.objects);
    if (row->root.kind || (row->own.objects == 1 && !row->container))
        *text = '\0';
    else if (row->container)
        snprintf(text, size, "%s%s, %s %s%s", several ? " ×" : "", several ? heads.text : "",
                 row->entries ? hw_count_text(row->entries).text : objects.text,
                 row->entries ? (row->entries == 1 ? "entry" : "entries") : "nodes",
                 several ? " in all" : "");
    else if (row->own.objects == row->heads)
        snprintf(text, size, " ×%s", objects.text);
    else if (several)
        snprintf(text, size, " ×%s in %s chains or trees", objects.text, heads.text);
    else
        snprintf(text, size, " ×%s in one chain or tree", objects.text);
}

static void put_name(const hw_output *output, const hw_retained_row *row, size_t taken) {
    const char *name = row->container ? row->container : row->name;
    char field[16] = "", description[128];
    if (row->has_field)
        snprintf(field, sizeof field, "%u: ", row->field);
    describe_row(row, description, sizeof description);
    taken += strlen(field);
    if (output->columns &&
        taken + hw_min(hw_text_width(name), TELLING_NAME) + hw_text_width(description) > output->columns) {
        *description = '\0';
        if (row->container && row->entries)
            snprintf(description, sizeof description, ", %s entr%s", hw_count_text(row->entries).text,
                     row->entries == 1 ? "y" : "ies");
        else if (row->own.objects > 1 && !row->root.kind && !row->container)
            snprintf(description, sizeof description, " ×%s", hw_count_text(row->own.objects).text);
    }
    hw_put(output, HW_DIM, "%s", field);
    hw_put_name(output, row->root.kind ? HW_BOLD : HW_NAME, name, taken + hw_text_width(description));
    hw_put(output, HW_PLAIN, "%s\n", description);
}

/* `open` has a bit for each depth at which more siblings follow. */
static void put_value(const hw_output *output, const hw_retained_row *row, unsigned depth, uint64_t open) {
    hw_put(output, HW_PLAIN, "%*s", FIGURE_COLUMNS, "");
    for (unsigned level = 1; level <= depth; level++)
        hw_put(output, HW_DIM, "%s", open >> level & 1 ? "│ " : "  ");
    hw_put(output, HW_DIM, "%s= %s\n", row->child_count ? "│ " : "  ", row->value);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void put_rows(const hw_output *output, const hw_retained_row *rows, size_t count, uint64_t total,
                     unsigned depth, uint64_t open) {
    for (const hw_retained_row *row = rows; row < rows + count; row++) {
        bool is_last = row + 1 == rows + count;
        char address[24] = "";
        if (row->address)
            snprintf(address, sizeof address, "0x%" PRIx64, row->address);
        hw_put(output, HW_PLAIN, "%9s %7s %9s  ", hw_size_text(row->retained).text,
               hw_share_text(row->retained, total).text, hw_size_text(row->own.bytes).text);
        hw_put(output, HW_DIM, "%-12s  ", address);
        for (unsigned level = 1; level <= depth; level++)
            hw_put(output, HW_DIM, "%s",
                   level == depth      ? (is_last ? "└ " : "├ ")
                   : open >> level & 1 ? "│ "
                                       : "  ");
        put_name(output, row, FIGURE_COLUMNS + 2 * depth);
        if (row->value)
            put_value(output, row, depth, open | (uint64_t)!is_last << depth);
        if (depth + 1 < MAX_INDENT)
            put_rows(output, row->children, row->child_count, total, depth + 1,
                     open | (uint64_t)!is_last << depth);
    }
}

void hw_put_retained_table(const hw_output *output, const hw_retained *retained) {
    hw_put(output, HW_DIM, "%9s %7s %9s  %-12s  %s\n", "retained", "share", "own", "address",
           "[field:] holder");
    put_rows(output, retained->rows, retained->row_count, retained->about.total.bytes, 0, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void hw_json_retained_rows(hw_json *json, const char *key, const hw_retained_row *rows, size_t count) {
    hw_json_open_array(json, key);
    for (const hw_retained_row *row = rows; row < rows + count; row++) {
        hw_json_open_object(json, NULL);
        hw_json_address(json, "address", row->address);
        hw_json_string(json, "name", row->name);
        hw_json_string(json, "container", row->container);
        if (row->root.kind)
            hw_json_root(json, row->root);
        hw_json_number(json, "heads", row->heads);
        if (row->container && row->entries)
            hw_json_number(json, "entries", row->entries);
        if (row->has_field)
            hw_json_number(json, "field", row->field);
        hw_json_string(json, "value", row->value);
        hw_json_amount(json, NULL, row->own);
        hw_json_number(json, "retained", row->retained);
        hw_json_retained_rows(json, "children", row->children, row->child_count);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
}

hw_error *hw_print_retained(const hw_retained *retained, const hw_output *output) {
    if (output->json) {
        hw_json json;
        HW_TRY(hw_json_begin(&json, output->stream, &retained->about));
        hw_json_totals(&json, &retained->about);
        hw_json_number(&json, "retained", retained->retained);
        hw_json_retained_rows(&json, "rows", retained->rows, retained->row_count);
        hw_json_number(&json, "omitted_rows", retained->omitted_rows);
        return hw_json_end(&json);
    }
    hw_put_heading(output, &retained->about);
    hw_put_notes(output, &retained->about);
    hw_put(output, HW_PLAIN, "\n");
    hw_put_retained_table(output, retained);
    if (retained->omitted_rows)
        hw_put(output, HW_DIM, "Smaller rows are left out; --limit gives more.\n");
    return hw_finish_output(output->stream);
}
