#include "heapwright/check.h"

#include "report/parts.h"

static void put_outcome(const hw_output *output, const hw_outcome *outcome) {
    const hw_limit *limit = &outcome->limit;
    hw_put(output, outcome->passed ? HW_PLAIN : HW_WARNING, "\n%s",
           outcome->passed ? "ok      " : "FAILED  ");
    if (limit->kind == HW_MAX_LIVE)
        hw_put(output, HW_BOLD, "%s live; the limit is %s\n", hw_size_text(outcome->actual).text,
               hw_size_text(limit->most).text);
    else if (limit->kind == HW_MAX_COUNT)
        hw_put(output, HW_BOLD, "%s × %s; the limit is %s\n", hw_count_text(outcome->actual).text,
               limit->what, hw_count_text(limit->most).text);
    else
        hw_put(output, HW_BOLD, "%s finding%s\n", hw_count_text(outcome->actual).text,
               hw_plural(outcome->actual));
    if (outcome->note)
        hw_put(output, HW_DIM, "        %s\n", outcome->note);
    if (outcome->holders)
        hw_put_retained_table(output, outcome->holders);
    for (size_t i = 0; outcome->why && i < outcome->why->path_count; i++) {
        hw_put(output, HW_PLAIN, "  %s of them:\n",
               hw_count_text(outcome->why->paths[i].matches.objects).text);
        hw_put_steps(output, &outcome->why->paths[i]);
    }
    if (outcome->leaks)
        hw_put_findings(output, outcome->leaks, false);
}

static void json_outcome(hw_json *json, const hw_outcome *outcome) {
    static const char *const KINDS[] = {
        [HW_MAX_LIVE] = "max-live", [HW_MAX_COUNT] = "max-count", [HW_MAX_FINDINGS] = "no-findings"};
    hw_json_open_object(json, NULL);
    hw_json_string(json, "kind", KINDS[outcome->limit.kind]);
    hw_json_string(json, "what", outcome->limit.what);
    hw_json_number(json, "limit", outcome->limit.most);
    hw_json_number(json, "actual", outcome->actual);
    hw_json_bool(json, "passed", outcome->passed);
    hw_json_string(json, "note", outcome->note);
    if (outcome->holders)
        hw_json_retained_rows(json, "holders", outcome->holders->rows, outcome->holders->row_count);
    if (outcome->why)
        hw_json_paths(json, outcome->why);
    if (outcome->leaks)
        hw_json_findings(json, outcome->leaks);
    hw_json_close_object(json);
}

hw_error *hw_print_check(const hw_check *check, const hw_output *output) {
    if (!output->json) {
        hw_put_heading(output, &check->about);
        hw_put_notes(output, &check->about);
        for (size_t i = 0; i < check->outcome_count; i++)
            put_outcome(output, &check->outcomes[i]);
        return hw_finish_output(output->stream);
    }
    hw_json json;
    HW_TRY(hw_json_begin(&json, output->stream, &check->about));
    hw_json_totals(&json, &check->about);
    hw_json_bool(&json, "passed", check->passed);
    hw_json_open_array(&json, "checks");
    for (size_t i = 0; i < check->outcome_count; i++)
        json_outcome(&json, &check->outcomes[i]);
    hw_json_close_array(&json);
    return hw_json_end(&json);
}
