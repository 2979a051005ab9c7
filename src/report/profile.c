#include "heapwright/profile.h"

#include "report/json.h"
#include "report/text.h"

#include <inttypes.h>

static const struct {
    const char *key, *phrase;
} ACTIVITIES[HW_ACTIVITIES] = {
    [HW_IN_PROGRAM] = {"program", "in the program"},
    [HW_IN_FOREIGN_CODE] = {"foreign", "in foreign code"},
    [HW_IN_COLLECTOR] = {"collector", "in the collector"},
    [HW_IN_RUNTIME] = {"runtime", "in the rest of the runtime"},
    [HW_WAITING] = {"waiting", "waiting"},
};

static size_t rows_shown(const hw_profile *profile) {
    return profile->limit && profile->limit < profile->row_count ? profile->limit : profile->row_count;
}

static void put_summary(const hw_profile *profile, const hw_output *output) {
    const hw_about *about = &profile->about;
    hw_put(output, HW_BOLD, "%s", about->program);
    hw_put(output, HW_PLAIN, " (pid %d), %s %s: ", about->pid, about->title, about->version);
    hw_put(output, HW_BOLD, "%s sample%s", hw_count_text(profile->samples).text, hw_plural(profile->samples));
    hw_put(output, HW_PLAIN, " of %s time in %.1f s", profile->wall ? "wall" : "CPU", profile->seconds);
    hw_put(output, HW_DIM, "  (%g Hz, %u frames deep)\n", profile->rate, profile->depth);
    hw_put_notes(output, about);
    if (!profile->samples)
        hw_put(output, HW_PLAIN, "No thread was seen%s\n",
               profile->wall ? "" : " on a CPU; --wall shows where they wait");
    for (int i = 0, listed = 0; i < HW_ACTIVITIES; i++)
        if (profile->by_activity[i])
            hw_put(output, HW_PLAIN, "%s%s %s", listed++ ? ", " : "",
                   hw_share_text(profile->by_activity[i], profile->samples).text, ACTIVITIES[i].phrase);
    hw_put(output, HW_PLAIN, profile->samples ? ".\n" : "");
    if (profile->truncated)
        hw_put(output, HW_DIM, "%s of the stacks go deeper, so totals may be too low; --depth copies more.\n",
               hw_share_text(profile->truncated, profile->samples).text);
    if (profile->lost)
        hw_put(output, HW_DIM, "%s more could not be read.\n", hw_count_text(profile->lost).text);
}

static hw_error *print_text(const hw_profile *profile, const hw_output *output) {
    put_summary(profile, output);
    if (profile->row_count)
        hw_put(output, HW_DIM, "\n%7s %7s  %s\n", "self", "total", "name");
    for (size_t i = 0; i < rows_shown(profile); i++) {
        const hw_profile_row *row = &profile->rows[i];
        hw_put(output, HW_PLAIN, "%7s %7s  ", hw_share_text(row->self, profile->samples).text,
               hw_share_text(row->total, profile->samples).text);
        hw_put(output, HW_NAME, "%s", row->name);
        if (row->file)
            hw_put(output, HW_DIM, "  %s", row->file);
        if (row->file && row->line)
            hw_put(output, HW_DIM, ":%" PRIu32, row->line);
        hw_put(output, HW_PLAIN, "\n");
    }
    size_t rest = profile->row_count - rows_shown(profile);
    if (rest)
        hw_put(output, HW_DIM, "%s more row%s; --limit gives them.\n", hw_count_text(rest).text,
               hw_plural(rest));
    return hw_finish_output(output->stream);
}

hw_error *hw_print_profile(const hw_profile *profile, const hw_output *output) {
    if (!output->json)
        return print_text(profile, output);
    hw_json json;
    HW_TRY(hw_json_begin(&json, output->stream, &profile->about));
    hw_json_string(&json, "clock", profile->wall ? "wall" : "cpu");
    hw_json_decimal(&json, "rate", profile->rate);
    hw_json_decimal(&json, "seconds", profile->seconds);
    hw_json_number(&json, "depth", profile->depth);
    hw_json_number(&json, "samples", profile->samples);
    hw_json_number(&json, "truncated", profile->truncated);
    hw_json_number(&json, "lost", profile->lost);
    hw_json_open_object(&json, "activities");
    for (int i = 0; i < HW_ACTIVITIES; i++)
        hw_json_number(&json, ACTIVITIES[i].key, profile->by_activity[i]);
    hw_json_close_object(&json);
    hw_json_open_array(&json, "rows");
    for (size_t i = 0; i < rows_shown(profile); i++) {
        const hw_profile_row *row = &profile->rows[i];
        hw_json_open_object(&json, NULL);
        hw_json_string(&json, "name", row->name);
        hw_json_string(&json, "file", row->file);
        if (row->line)
            hw_json_number(&json, "line", row->line);
        hw_json_number(&json, "self", row->self);
        hw_json_number(&json, "total", row->total);
        hw_json_close_object(&json);
    }
    hw_json_close_array(&json);
    hw_json_number(&json, "omitted_rows", profile->row_count - rows_shown(profile));
    return hw_json_end(&json);
}

/* The format has no way to escape its separator. */
hw_error *hw_write_folded(const hw_profile *profile, FILE *stream) {
    for (size_t i = 0; i < profile->stack_count; i++) {
        const hw_profile_stack *stack = &profile->stacks[i];
        for (size_t j = stack->row_count; j--; fputc(j ? ';' : ' ', stream))
            for (const char *at = profile->rows[stack->rows[j]].name; *at; at++)
                fputc(*at == ';' ? ',' : *at, stream);
        fprintf(stream, "%" PRIu64 "\n", stack->samples);
    }
    return hw_finish_output(stream);
}
