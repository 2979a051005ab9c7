#include "report/tables.h"

enum { FIGURE_COLUMNS = 33 };

static void put_figures(const hw_output *output, hw_style style, hw_amount amount, uint64_t total) {
    hw_put(output, style, "%9s %7s %13s  ", hw_size_text(amount.bytes).text,
           hw_share_text(amount.bytes, total).text, hw_count_text(amount.objects).text);
}

void hw_put_census_table(const hw_output *output, const hw_census *census) {
    hw_put(output, HW_DIM, "%9s %7s %13s  %s\n", "bytes", "share", "objects", census->by);
    for (const hw_census_row *row = census->rows; row < census->rows + census->row_count; row++) {
        put_figures(output, HW_PLAIN, row->amount, census->about.total.bytes);
        hw_put_name(output, HW_NAME, row->name, FIGURE_COLUMNS);
        hw_put(output, HW_PLAIN, "\n");
    }
    if (!census->omitted_rows)
        return;
    put_figures(output, HW_DIM, census->omitted, census->about.total.bytes);
    hw_put(output, HW_DIM, "%s more row%s\n", hw_count_text(census->omitted_rows).text,
           hw_plural(census->omitted_rows));
}

void hw_json_census_rows(hw_json *json, const char *key, const hw_census *census) {
    hw_json_open_array(json, key);
    for (const hw_census_row *row = census->rows; row < census->rows + census->row_count; row++) {
        hw_json_open_object(json, NULL);
        hw_json_string(json, "name", row->name);
        hw_json_string(json, "package", row->package);
        hw_json_amount(json, NULL, row->amount);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
}

static hw_error *print_json(const hw_census *census, FILE *stream) {
    hw_json json;
    HW_TRY(hw_json_begin(&json, stream, &census->about));
    hw_json_totals(&json, &census->about);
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
    hw_put(output, HW_PLAIN, "\n");
    hw_put_census_table(output, census);
    return hw_finish_output(output->stream);
}
