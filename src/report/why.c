#include "report/parts.h"

#include "base/text.h"

#include <inttypes.h>

/* A wider recursion has a line for each member. */
enum { CLIQUE_COLUMNS = 60 };

static void put_step(const hw_output *output, const hw_step *step, bool is_root) {
    char address[24] = "";
    if (step->address)
        snprintf(address, sizeof address, "0x%" PRIx64, step->address);
    hw_put(output, HW_DIM, "  %-12s  %s", address, is_root ? "" : "→ ");
    size_t width = 0;
    for (size_t i = 0; i < step->clique_count; i++)
        width += hw_text_width(step->clique[i]) + 2;
    const char *separator = width > CLIQUE_COLUMNS ? ",\n                   " : ", ";
    for (size_t i = 0; i < step->clique_count; i++)
        hw_put(output, HW_NAME, "%s%s%s", i ? separator : "[", step->clique[i],
               i + 1 == step->clique_count ? "]" : "");
    if (!step->clique_count)
        hw_put(output, is_root ? HW_BOLD : HW_NAME, "%s", step->name);
    if (step->repeat > 1)
        hw_put(output, HW_PLAIN, " ×%s", hw_count_text(step->repeat).text);
    if (step->via)
        hw_put(output, HW_PLAIN, ", by %s", step->via);
    hw_put(output, HW_PLAIN, "\n");
    if (step->value)
        hw_put(output, HW_DIM, "%18s= %s\n", "", step->value);
}

void hw_put_steps(const hw_output *output, const hw_path *path) {
    for (size_t i = 0; i < path->step_count; i++)
        put_step(output, &path->steps[i], !i);
}

static hw_error *print_text(const hw_why *why, const hw_output *output) {
    hw_put_heading(output, &why->about);
    hw_put_notes(output, &why->about);
    hw_put(output, HW_PLAIN, "%s matches %s object%s, %s.\n", why->what,
           hw_count_text(why->matches.objects).text, hw_plural(why->matches.objects),
           hw_size_text(why->matches.bytes).text);
    for (const hw_path *path = why->paths; path < why->paths + why->path_count; path++) {
        hw_put(output, HW_BOLD, "\n%s object%s, %s (%s)\n", hw_count_text(path->matches.objects).text,
               hw_plural(path->matches.objects), hw_size_text(path->matches.bytes).text,
               hw_share_text(path->matches.bytes, why->matches.bytes).text);
        hw_put_steps(output, path);
    }
    if (why->omitted_paths)
        hw_put(output, HW_DIM, "\n%s more path%s; --limit gives them.\n",
               hw_count_text(why->omitted_paths).text, hw_plural(why->omitted_paths));
    return hw_finish_output(output->stream);
}

void hw_json_steps(hw_json *json, const char *key, const hw_path *path) {
    hw_json_open_array(json, key);
    for (const hw_step *step = path->steps; step < path->steps + path->step_count; step++) {
        hw_json_open_object(json, NULL);
        hw_json_string(json, "name", step->name);
        hw_json_number(json, "repeat", step->repeat);
        if (step->address)
            hw_json_address(json, "address", step->address);
        hw_json_string(json, "via", step->via);
        if (step->has_field)
            hw_json_number(json, "field", step->field);
        hw_json_string(json, "value", step->value);
        if (step->clique_count)
            hw_json_strings(json, "clique", step->clique, step->clique_count);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
}

void hw_json_paths(hw_json *json, const hw_why *why) {
    hw_json_open_array(json, "paths");
    for (const hw_path *path = why->paths; path < why->paths + why->path_count; path++) {
        hw_json_open_object(json, NULL);
        hw_json_amount(json, NULL, path->matches);
        hw_json_root(json, path->root);
        hw_json_steps(json, "steps", path);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
}

hw_error *hw_print_why(const hw_why *why, const hw_output *output) {
    if (!output->json)
        return print_text(why, output);
    hw_json json;
    HW_TRY(hw_json_begin(&json, output->stream, &why->about));
    hw_json_totals(&json, &why->about);
    hw_json_amount(&json, "matches", why->matches);
    hw_json_paths(&json, why);
    hw_json_number(&json, "omitted_paths", why->omitted_paths);
    return hw_json_end(&json);
}
