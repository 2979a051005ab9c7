#include "heapwright/growth.h"

#include "report/json.h"
#include "report/text.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

enum { CHANGE_COLUMNS = 45, TREND_COLUMNS = 38, LONGEST_BAND = 200 };

static hw_short_text signed_text(double amount, hw_short_text (*spell)(uint64_t), const char *unit) {
    hw_short_text out;
    uint64_t size = (uint64_t)((amount < 0 ? -amount : amount) + 0.5);
    snprintf(out.text, sizeof out.text, "%s%.27s%.2s",
             !size        ? ""
             : amount < 0 ? "-"
                          : "+",
             spell(size).text, unit);
    return out;
}

static int64_t growth(uint64_t before, uint64_t after) { return (int64_t)(after - before); }

static void put_changes(const hw_output *output, const char *what, const hw_change *changes, size_t count,
                        size_t omitted) {
    hw_put(output, HW_DIM, "%10s %9s %9s %12s  %s\n", "growth", "before", "after", "objects", what);
    for (const hw_change *each = changes; each < changes + count; each++) {
        hw_put(
            output, HW_PLAIN, "%10s %9s %9s %12s  ",
            signed_text((double)growth(each->before.bytes, each->after.bytes), hw_size_text, "").text,
            hw_size_text(each->before.bytes).text, hw_size_text(each->after.bytes).text,
            signed_text((double)growth(each->before.objects, each->after.objects), hw_count_text, "").text);
        hw_put_name(output, HW_NAME, each->name, CHANGE_COLUMNS);
        hw_put(output, HW_PLAIN, "\n");
    }
    if (omitted)
        hw_put(output, HW_DIM, "%*s%s smaller change%s\n", CHANGE_COLUMNS, "", hw_count_text(omitted).text,
               hw_plural(omitted));
}

static void json_growth(hw_json *json, hw_amount before, hw_amount after) {
    hw_json_signed(json, "objects", growth(before.objects, after.objects));
    hw_json_signed(json, "bytes", growth(before.bytes, after.bytes));
    hw_json_amount(json, "old", before);
    hw_json_amount(json, "new", after);
}

static void json_changes(hw_json *json, const char *key, const hw_change *changes, size_t count) {
    hw_json_open_array(json, key);
    for (const hw_change *each = changes; each < changes + count; each++) {
        hw_json_open_object(json, NULL);
        hw_json_string(json, "name", each->name);
        json_growth(json, each->before, each->after);
        hw_json_string(json, "holder", each->holder);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
}

static hw_error *print_diff_json(const hw_diff *diff, FILE *stream) {
    hw_json json;
    hw_about both = diff->about;
    both.complete &= diff->before.complete;
    HW_TRY(hw_json_begin(&json, stream, &both));
    hw_json_open_object(&json, "total");
    json_growth(&json, diff->before.total, diff->about.total);
    hw_json_close_object(&json);
    json_changes(&json, "rows", diff->types, diff->type_count);
    hw_json_number(&json, "omitted_rows", diff->omitted_types);
    json_changes(&json, "holders", diff->holders, diff->holder_count);
    hw_json_number(&json, "omitted_holders", diff->omitted_holders);
    return hw_json_end(&json);
}

hw_error *hw_print_diff(const hw_diff *diff, const hw_output *output) {
    if (output->json)
        return print_diff_json(diff, output->stream);
    const hw_about *moments[] = {&diff->before, &diff->about};
    for (int i = 0; i < 2; i++) {
        hw_put(output, HW_DIM, "%s  ", i ? "new" : "old");
        hw_put_heading(output, moments[i]);
        if (i || !moments[i]->complete)
            hw_put_notes(output, moments[i]);
    }
    if (!diff->type_count && !diff->holder_count) {
        hw_put(output, HW_PLAIN, "\nNothing has changed in size.\n");
        return hw_finish_output(output->stream);
    }
    hw_put(output, HW_BOLD, "\n%s in all\n",
           signed_text((double)growth(diff->before.total.bytes, diff->about.total.bytes), hw_size_text, "")
               .text);
    put_changes(output, "holder, with all that it retains", diff->holders, diff->holder_count,
                diff->omitted_holders);
    hw_put(output, HW_PLAIN, "\n");
    put_changes(output, "constructor", diff->types, diff->type_count, diff->omitted_types);
    return hw_finish_output(output->stream);
}

static hw_short_text slope_text(double slope) { return signed_text(slope, hw_size_text, "/s"); }

static void put_trend(const hw_output *output, const hw_trend *trend) {
    hw_put(output, trend->is_steady ? HW_WARNING : HW_PLAIN, "%12s", slope_text(trend->slope).text);
    hw_put(output, HW_PLAIN, " %9s %13s  ", hw_size_text(trend->now.bytes).text,
           hw_count_text(trend->now.objects).text);
    hw_put_name(output, HW_NAME, trend->name, TREND_COLUMNS);
    hw_put(output, HW_PLAIN, "\n");
}

static void put_line(const hw_output *output, const hw_trends *trends) {
    hw_put(output, HW_PLAIN, "%7.1f s %9s live %9s resident", trends->seconds,
           hw_size_text(trends->about.total.bytes).text, hw_size_text(trends->resident).text);
    if (trends->row_count && trends->rows->slope >= 1)
        hw_put(output, HW_PLAIN, " %12s  most: %s", slope_text(trends->slope).text, trends->rows->name);
    hw_put(output, HW_PLAIN, "\n");
}

static void put_table(const hw_output *output, const hw_trends *trends, size_t count, bool is_conclusion) {
    hw_put_heading(output, &trends->about);
    hw_put_notes(output, &trends->about);
    hw_put(output, HW_PLAIN, "%s over %" PRIu64 " sample%s in %.1f s; %s resident; paused %.0f ms in all\n",
           slope_text(trends->slope).text, trends->samples, hw_plural(trends->samples), trends->seconds,
           hw_size_text(trends->resident).text, trends->paused_seconds * 1e3);
    if (trends->snapshot)
        hw_put(output, HW_WARNING, "Saved a snapshot as %s.\n", trends->snapshot);
    hw_put(output, HW_DIM, "\n%12s %9s %13s  constructor\n", "slope", "bytes", "objects");
    for (size_t i = 0; i < count; i++)
        put_trend(output, &trends->rows[i]);
    size_t steady = 0;
    for (size_t i = 0; is_conclusion && i < trends->row_count && steady < count; i++) {
        if (!trends->rows[i].is_steady)
            continue;
        hw_put(output, HW_BOLD, "%s", steady++ ? "" : "\nGrowing steadily\n");
        put_trend(output, &trends->rows[i]);
        if (trends->rows[i].holder)
            hw_put(output, HW_PLAIN, "%*sheld by %s\n", 15, "", trends->rows[i].holder);
    }
    if (is_conclusion && !steady)
        hw_put(output, HW_PLAIN, "\n%s\n",
               trends->samples < 3 ? "Too few samples to tell what grows steadily."
                                   : "Nothing grows steadily.");
}

static hw_error *print_trends_json(const hw_trends *trends, size_t count, FILE *stream) {
    hw_json json;
    HW_TRY(hw_json_begin(&json, stream, &trends->about));
    hw_json_totals(&json, &trends->about);
    hw_json_number(&json, "samples", trends->samples);
    hw_json_decimal(&json, "seconds", trends->seconds);
    hw_json_decimal(&json, "paused_ms", trends->paused_seconds * 1e3);
    hw_json_number(&json, "resident", trends->resident);
    hw_json_decimal(&json, "slope", trends->slope);
    hw_json_string(&json, "snapshot", trends->snapshot);
    hw_json_open_array(&json, "rows");
    for (const hw_trend *row = trends->rows; row < trends->rows + count; row++) {
        hw_json_open_object(&json, NULL);
        hw_json_string(&json, "name", row->name);
        hw_json_amount(&json, NULL, row->now);
        hw_json_decimal(&json, "slope", row->slope);
        hw_json_bool(&json, "steady", row->is_steady);
        hw_json_string(&json, "holder", row->holder);
        hw_json_close_object(&json);
    }
    hw_json_close_array(&json);
    return hw_json_end(&json);
}

hw_error *hw_print_trends(const hw_trends *trends, hw_trends_form form, size_t limit,
                          const hw_output *output) {
    size_t count = limit && limit < trends->row_count ? limit : trends->row_count;
    if (output->json)
        return print_trends_json(trends, count, output->stream);
    if (form == HW_TRENDS_LINE)
        put_line(output, trends);
    else
        put_table(output, trends, count, form == HW_TRENDS_CONCLUSION);
    return hw_finish_output(output->stream);
}

/* hp2ps ends a name at a blank, and takes one that starts like a number or a string for that. */
static void put_band_name(FILE *stream, const char *name) {
    fputs(strchr("0123456789.\"", *name) ? "_" : "", stream);
    for (size_t i = 0; name[i] && (i < LONGEST_BAND || (name[i] & 0xc0) == 0x80); i++)
        fputc(name[i] == ' ' || name[i] == '"' ? '_' : name[i], stream);
}

hw_error *hw_print_profile_sample(const hw_trends *trends, FILE *stream) {
    if (trends->samples == 1) {
        char date[64];
        time_t now = time(NULL);
        strftime(date, sizeof date, "%a %b %e %H:%M %Y", localtime_r(&now, &(struct tm){0}));
        fputs("JOB \"", stream);
        put_band_name(stream, trends->about.program);
        fprintf(stream, "\"\nDATE \"%s\"\nSAMPLE_UNIT \"seconds\"\nVALUE_UNIT \"bytes\"\n", date);
    }
    fprintf(stream, "BEGIN_SAMPLE %.6f\n", trends->seconds);
    for (size_t i = 0; i < trends->row_count; i++) {
        put_band_name(stream, trends->rows[i].name);
        fprintf(stream, "\t%" PRIu64 "\n", trends->rows[i].now.bytes);
    }
    fprintf(stream, "END_SAMPLE %.6f\n", trends->seconds);
    return hw_finish_output(stream);
}
