#include "heapwright/query.h"

#include "base/bytes.h"
#include "base/cleanup.h"
#include "base/digits.h"
#include "base/text.h"
#include "report/json.h"
#include "report/text.h"

#include <yajl/yajl_gen.h>

/* A longer cell pushes the rest of its own row along, and not all the others. */
enum { WIDEST_COLUMN = 64 };

typedef struct column {
    size_t width;
    bool is_numeric;
} column;

static const char *text_of(const hw_sql_cell *cell, hw_short_text *room) {
    if (cell->kind == HW_CELL_INTEGER)
        *hw_write_signed(room->text, cell->integer) = '\0';
    else if (cell->kind == HW_CELL_ADDRESS)
        *hw_write_hex(room->text, (uint64_t)cell->integer) = '\0';
    else
        return cell->kind == HW_CELL_NULL ? "NULL" : cell->text;
    return room->text;
}

static void put_cell(const hw_output *output, hw_style style, const char *text, const column *its,
                     bool is_last) {
    int padding = (int)(its->width - hw_min(its->width, hw_text_width(text)));
    hw_put(output, style, "%*s%s%*s", its->is_numeric ? padding : 0, "", text,
           is_last ? 0 : 2 + (its->is_numeric ? 0 : padding), "");
    if (is_last)
        fputc('\n', output->stream);
}

static hw_error *print_text(const hw_sql_rows *rows, const hw_output *output) {
    size_t count = rows->column_count;
    HW_SCOPED_MEMORY column *columns = calloc(count + 1, sizeof *columns);
    if (!columns)
        return HW_NO_MEMORY;
    if (count && !rows->about.complete)
        hw_put_notes(output, &rows->about);
    hw_short_text room;
    for (size_t i = 0; i < count; i++) {
        columns[i].width = hw_text_width(rows->columns[i]);
        for (size_t row = 0; row < rows->row_count; row++) {
            const hw_sql_cell *cell = &rows->rows[row][i];
            columns[i].width =
                hw_max(columns[i].width, hw_min(hw_text_width(text_of(cell, &room)), WIDEST_COLUMN));
            columns[i].is_numeric |= cell->kind == HW_CELL_INTEGER || cell->kind == HW_CELL_REAL;
        }
        put_cell(output, HW_BOLD, rows->columns[i], &columns[i], i + 1 == count);
    }
    for (size_t row = 0; row < rows->row_count; row++)
        for (size_t i = 0; i < count; i++) {
            const hw_sql_cell *cell = &rows->rows[row][i];
            put_cell(output, cell->kind == HW_CELL_NULL ? HW_DIM : HW_PLAIN, text_of(cell, &room),
                     &columns[i], i + 1 == count);
        }
    if (rows->truncated)
        hw_put(output, HW_DIM, "There are more rows; --limit gives them.\n");
    return hw_finish_output(output->stream);
}

static void json_cell(hw_json *json, const hw_sql_cell *cell) {
    hw_short_text room;
    const char *text = text_of(cell, &room);
    if (cell->kind == HW_CELL_NULL)
        hw_json_null(json, NULL);
    else if (cell->kind == HW_CELL_INTEGER || cell->kind == HW_CELL_REAL)
        json->failed |= yajl_gen_number(json->generator, text, strlen(text)) != yajl_gen_status_ok;
    else
        hw_json_string(json, NULL, text);
}

hw_error *hw_print_query(const hw_sql_rows *rows, const hw_output *output) {
    if (!output->json)
        return print_text(rows, output);
    hw_json json;
    HW_TRY(hw_json_begin(&json, output->stream, &rows->about));
    hw_json_strings(&json, "columns", rows->columns, rows->column_count);
    hw_json_open_array(&json, "rows");
    for (size_t row = 0; row < rows->row_count; row++) {
        hw_json_open_array(&json, NULL);
        for (size_t i = 0; i < rows->column_count; i++)
            json_cell(&json, &rows->rows[row][i]);
        hw_json_close_array(&json);
    }
    hw_json_close_array(&json);
    hw_json_bool(&json, "truncated", rows->truncated);
    return hw_json_end(&json);
}
