#include "report/parts.h"

#include "report/paragraph.h"

enum { MARGIN = 11, BRIEF_LINES = 2 };

static void put_finding(const hw_output *output, const hw_finding *finding, bool briefly, bool with_remedy) {
    char size[sizeof(hw_short_text) + 1];
    snprintf(size, sizeof size, "%s%s", finding->is_estimate ? "~" : "", hw_size_text(finding->bytes).text);
    hw_put(output, HW_WARNING, "%9s  ", size);
    hw_sentence line = {""};
    hw_say(&line, "%s: %s.", finding->kind, finding->summary);
    hw_put_paragraph(output, HW_BOLD, MARGIN, briefly ? BRIEF_LINES : 0, line.text);
    if (!with_remedy)
        return;
    hw_put(output, HW_DIM, "%9s  ", "remedy");
    hw_put_paragraph(output, HW_PLAIN, MARGIN, briefly ? BRIEF_LINES : 0, finding->remedy);
    if (briefly || !finding->path.step_count)
        return;
    hw_put(output, HW_DIM, "%9s\n", "path");
    hw_put_steps(output, &finding->path);
}

void hw_put_findings(const hw_output *output, const hw_leaks *leaks, bool briefly) {
    for (size_t i = 0; i < leaks->finding_count; i++) {
        hw_put(output, HW_PLAIN, "%s", briefly ? "" : "\n");
        put_finding(output, &leaks->findings[i], briefly, !briefly || !i || leaks->finding_count <= 2);
    }
    if (leaks->omitted_findings && !briefly)
        hw_put(output, HW_DIM, "\n%zu more finding%s; --limit gives them.\n", leaks->omitted_findings,
               hw_plural(leaks->omitted_findings));
}

void hw_json_findings(hw_json *json, const hw_leaks *leaks) {
    hw_json_open_array(json, "findings");
    for (const hw_finding *each = leaks->findings; each < leaks->findings + leaks->finding_count; each++) {
        hw_json_open_object(json, NULL);
        hw_json_string(json, "kind", each->kind);
        hw_json_number(json, "bytes", each->bytes);
        hw_json_bool(json, "estimated", each->is_estimate);
        hw_json_string(json, "holder", each->holder);
        hw_json_string(json, "summary", each->summary);
        if (each->path.step_count)
            hw_json_root(json, each->path.root);
        hw_json_steps(json, "path", &each->path);
        hw_json_string(json, "remedy", each->remedy);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
    hw_json_number(json, "omitted_findings", leaks->omitted_findings);
}

hw_error *hw_print_leaks(const hw_leaks *leaks, const hw_output *output) {
    if (output->json) {
        hw_json json;
        HW_TRY(hw_json_begin(&json, output->stream, &leaks->about));
        hw_json_totals(&json, &leaks->about);
        hw_json_findings(&json, leaks);
        return hw_json_end(&json);
    }
    hw_put_heading(output, &leaks->about);
    hw_put_notes(output, &leaks->about);
    hw_put_findings(output, leaks, false);
    if (!leaks->finding_count)
        hw_put(output, HW_PLAIN,
               "\nNo known kind of leak. `retained` shows what holds the memory, and `watch` what grows.\n");
    return hw_finish_output(output->stream);
}
