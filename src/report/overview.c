#include "report/tables.h"

#include <string.h>

/* Terminals are seldom narrower, and a pipe usually ends in a ticket. */
enum { DEFAULT_COLUMNS = 100 };

static hw_error *print_json(const hw_overview *overview, FILE *stream) {
    hw_json json;
    HW_TRY(hw_json_begin(&json, stream, &overview->about));
    hw_json_totals(&json, &overview->about);
    hw_json_number(&json, "resident", overview->resident);
    hw_json_open_array(&json, "settings");
    for (size_t i = 0; i < overview->setting_count; i++) {
        hw_json_open_object(&json, NULL);
        hw_json_string(&json, "name", overview->settings[i].name);
        hw_json_string(&json, "value", overview->settings[i].value);
        hw_json_close_object(&json);
    }
    hw_json_close_array(&json);
    hw_json_open_array(&json, "collections");
    for (size_t i = 0; i < overview->generation_count; i++)
        hw_json_number(&json, NULL, overview->collections[i]);
    hw_json_close_array(&json);
    hw_json_retained_rows(&json, "holders", overview->holders->rows, overview->holders->row_count);
    hw_json_census_rows(&json, "census", overview->census);
    hw_json_open_object(&json, "threads");
    hw_json_number(&json, "total", overview->threads);
    hw_json_close_object(&json);
    return hw_json_end(&json);
}

static void put_runtime(const hw_output *output, const hw_overview *overview) {
    for (size_t i = 0; i < overview->setting_count; i++) {
        const hw_setting *setting = &overview->settings[i];
        bool is_flag = *setting->name == '-';
        const char *separator = !i ? "" : is_flag && *setting[-1].name == '-' ? " " : ", ";
        hw_put(output, HW_PLAIN, "%s%s%s%s%s", separator, setting->name, is_flag ? "" : " ", setting->value,
               i + 1 == overview->setting_count ? "\n" : "");
    }
    if (overview->resident)
        hw_put(output, HW_PLAIN, "%s resident, ", hw_size_text(overview->resident).text);
    hw_put(output, HW_PLAIN, "%s thread%s", hw_count_text(overview->threads).text,
           hw_plural(overview->threads));
    uint64_t all = 0;
    for (size_t i = 0; i < overview->generation_count; i++)
        all += overview->collections[i];
    if (overview->generation_count)
        hw_put(output, HW_PLAIN, ", %s collection%s (%s major)", hw_count_text(all).text, hw_plural(all),
               hw_count_text(overview->collections[overview->generation_count - 1]).text);
    hw_put(output, HW_PLAIN, "\n");
}

static void put_command(const hw_output *output, const char *purpose, const char *command, const char *target,
                        const char *what) {
    hw_put(output, HW_DIM, "  %-22s", purpose);
    hw_put(output, HW_PLAIN, "heapwright %s ", command);
    hw_put_argument(output, target);
    if (what) {
        hw_put(output, HW_PLAIN, " ");
        hw_put_argument(output, what);
    }
    hw_put(output, HW_PLAIN, "\n");
}

/* A program's own constructor says more than a list cell does. */
static const char *most_telling(const hw_census *census) {
    for (size_t i = 0; i < census->row_count; i++)
        if (census->rows[i].package && !strcmp(census->rows[i].package, "main"))
            return census->rows[i].name;
    return census->row_count ? census->rows->name : NULL;
}

hw_error *hw_print_overview(const hw_overview *overview, const hw_output *given) {
    if (given->json)
        return print_json(overview, given->stream);
    hw_output fitted = *given, *output = &fitted;
    fitted.columns = fitted.columns ? fitted.columns : DEFAULT_COLUMNS;
    hw_put_heading(output, &overview->about);
    put_runtime(output, overview);
    hw_put_notes(output, &overview->about);
    hw_put(output, HW_BOLD, "\nWhat holds the memory\n");
    hw_put_retained_table(output, overview->holders);
    hw_put(output, HW_BOLD, "\nWhat fills it\n");
    hw_put_census_table(output, overview->census);
    hw_put(output, HW_BOLD, "\nNext\n");
    const char *target = overview->about.name, *largest = most_telling(overview->census);
    if (largest)
        put_command(output, "paths from the roots", "why", target, largest);
    put_command(output, "all holders", "retained", target, NULL);
    put_command(output, "all types", "census", target, NULL);
    return hw_finish_output(output->stream);
}
