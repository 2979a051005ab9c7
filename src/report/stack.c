#include "report/stack.h"

#include "report/text.h"

#include <inttypes.h>
#include <string.h>

enum { LISTED_MEMBERS = 12 };

/* The widths of the columns ahead of the names. */
typedef struct columns {
    int level, count;
} columns;

static void widen(columns *widths, const hw_stack_line *line) {
    int level = (int)strlen(hw_count_text(line->level).text),
        count = (int)strlen(hw_count_text(line->count).text);
    widths->level = level > widths->level ? level : widths->level;
    widths->count = line->count > 1 && count > widths->count ? count : widths->count;
}

/* A line without a level goes on from the one before. */
static void put_margin(const hw_output *output, columns widths, const hw_stack_line *line,
                       const char *bracket) {
    bool is_run = line && line->count > 1;
    hw_put(output, HW_DIM, "  %*s  ", widths.level, line ? hw_count_text(line->level).text : "");
    if (widths.count)
        hw_put(output, HW_PLAIN, "%*s%s ", widths.count, is_run ? hw_count_text(line->count).text : "",
               is_run ? "×" : " ");
    hw_put(output, HW_PLAIN, "%s", bracket);
}

static void put_local(const hw_output *output, const hw_local *local) {
    const char *name = local->name ? local->name : local->location;
    hw_put(output, HW_PLAIN, "    %s", name ? name : "_");
    if (local->type)
        hw_put(output, HW_DIM, " : %s", local->type);
    if (!local->is_known)
        hw_put(output, HW_WARNING, " cannot be read");
    else if (local->preview)
        hw_put(output, HW_PLAIN, " = %s", local->preview);
    else
        hw_put(output, HW_PLAIN, " = 0x%" PRIx64, local->word);
    if (local->note)
        hw_put(output, HW_DIM, "  (%s)", local->note);
    hw_put(output, HW_PLAIN, "\n");
}

static void put_detail(const hw_output *output, const hw_stack_line *line) {
    const struct {
        const char *name;
        uint64_t value;
    } numbers[] = {{"event", line->event}, {"call", line->call}, {"depth", line->depth}};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (numbers[i].value)
            hw_put(output, HW_DIM, "  %s %" PRIu64, numbers[i].name, numbers[i].value);
    if (line->goal_path)
        hw_put(output, HW_DIM, "  <%s>", line->goal_path);
    if (line->address)
        hw_put(output, HW_DIM, "  0x%" PRIx64, line->address);
    if (line->note)
        hw_put(output, HW_DIM, "  %s", line->note);
}

static void put_run(const hw_output *output, columns widths, const hw_stack_line *line, const char *bracket) {
    put_margin(output, widths, line, bracket);
    hw_put(output, line->is_native ? HW_PLAIN : HW_NAME, "%s", line->name);
    if (line->file)
        hw_put(output, HW_DIM, "  %s", line->file);
    if (line->file && line->line)
        hw_put(output, HW_DIM, ":%" PRIu32 "%s", line->line, line->other_places ? " and others" : "");
    const char *remarks[] = {line->remark, line->reused ? "with tail calls" : NULL,
                             line->is_uncertain ? "uncertain" : NULL};
    for (size_t i = 0; i < sizeof remarks / sizeof *remarks; i++)
        if (remarks[i])
            hw_put(output, HW_PLAIN, "  (%s)", remarks[i]);
    put_detail(output, line);
    if (line->locals_unknown)
        hw_put(output, HW_DIM, "  (what it holds is unknown)");
    else if (line->local_count && line->count > 1)
        hw_put(output, HW_DIM, "  (the innermost holds)");
    hw_put(output, HW_PLAIN, "\n");
    for (size_t i = 0; i < line->local_count; i++) {
        put_margin(output, widths, NULL, bracket);
        put_local(output, &line->locals[i]);
    }
}

static void put_clique(const hw_output *output, columns widths, const hw_stack_line *clique) {
    put_margin(output, widths, clique, "┌ ");
    hw_put(output, HW_PLAIN, "recursion through %zu procedure%s\n", clique->clique_count,
           hw_plural(clique->clique_count));
    for (size_t i = 0; i < clique->clique_count && i <= LISTED_MEMBERS; i++) {
        bool is_last = i + 1 == clique->clique_count || i == LISTED_MEMBERS;
        put_margin(output, widths, NULL, is_last && !clique->line_count ? "└ " : "│ ");
        if (is_last && i + 1 < clique->clique_count)
            hw_put(output, HW_DIM, "and %zu more\n", clique->clique_count - i);
        else
            hw_put(output, HW_NAME, "%s\n", clique->clique[i]);
    }
    if (!clique->line_count)
        return;
    put_margin(output, widths, NULL, "├\n");
    for (size_t i = 0; i < clique->line_count; i++)
        put_run(output, widths, &clique->lines[i], "│ ");
    const hw_stack_line *last = &clique->lines[clique->line_count - 1];
    uint64_t rest = clique->level + clique->count - last->level - last->count;
    put_margin(output, widths, NULL, rest ? "└ " : "└\n");
    if (rest)
        hw_put(output, HW_DIM, "%s more frame%s\n", hw_count_text(rest).text, hw_plural(rest));
}

void hw_put_stack(const hw_output *output, const hw_stack *stack) {
    columns widths = {.level = 2};
    for (size_t i = 0; i < stack->line_count; i++) {
        const hw_stack_line *line = &stack->lines[i];
        widen(&widths, line);
        for (size_t j = 0; j < line->line_count; j++)
            widen(&widths, &line->lines[j]);
    }
    for (size_t i = 0; i < stack->line_count; i++) {
        if (stack->lines[i].clique)
            put_clique(output, widths, &stack->lines[i]);
        else
            put_run(output, widths, &stack->lines[i], "");
    }
    if (stack->omitted)
        hw_put(output, HW_DIM, "  %s more frame%s; --ancestor %" PRIu64 " goes on from here.\n",
               hw_count_text(stack->omitted).text, hw_plural(stack->omitted), stack->depth - stack->omitted);
    if (stack->broken)
        hw_put(output, HW_WARNING, "  The stack ends early: %s.\n", stack->broken);
}

static void json_if_set(hw_json *json, const char *key, uint64_t number) {
    if (number)
        hw_json_number(json, key, number);
}

static void json_if_true(hw_json *json, const char *key, bool value) {
    if (value)
        hw_json_bool(json, key, true);
}

static void json_locals(hw_json *json, const hw_stack_line *line) {
    hw_json_open_array(json, "locals");
    for (const hw_local *local = line->locals; local < line->locals + line->local_count; local++) {
        hw_json_open_object(json, NULL);
        hw_json_string(json, "name", local->name);
        hw_json_string(json, "type", local->type);
        hw_json_string(json, "location", local->location);
        if (local->is_known)
            hw_json_address(json, "value", local->word);
        hw_json_string(json, "preview", local->preview);
        hw_json_string(json, "note", local->note);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
}

/* Leaves the object open. */
static void json_line(hw_json *json, const hw_stack_line *line) {
    hw_json_open_object(json, NULL);
    hw_json_number(json, "level", line->level);
    hw_json_number(json, "count", line->count);
    hw_json_string(json, "name", line->name);
    hw_json_string(json, "file", line->file);
    json_if_set(json, "line", line->line);
    json_if_true(json, "other_places", line->other_places);
    json_if_true(json, "reused", line->reused);
    json_if_true(json, "native", line->is_native);
    json_if_true(json, "uncertain", line->is_uncertain);
    hw_json_string(json, "remark", line->remark);
    if (line->address)
        hw_json_address(json, "address", line->address);
    json_if_set(json, "event", line->event);
    json_if_set(json, "call", line->call);
    json_if_set(json, "depth", line->depth);
    hw_json_string(json, "goal_path", line->goal_path);
    hw_json_string(json, "note", line->note);
    json_if_true(json, "locals_unknown", line->locals_unknown);
    if (line->locals)
        json_locals(json, line);
    if (line->clique)
        hw_json_strings(json, "clique", line->clique, line->clique_count);
}

void hw_json_stack(hw_json *json, const hw_stack *stack) {
    hw_json_number(json, "depth", stack->depth);
    hw_json_open_array(json, "frames");
    for (size_t i = 0; i < stack->line_count; i++) {
        const hw_stack_line *line = &stack->lines[i];
        json_line(json, line);
        if (line->line_count) {
            hw_json_open_array(json, "frames");
            for (size_t j = 0; j < line->line_count; j++) {
                json_line(json, &line->lines[j]);
                hw_json_close_object(json);
            }
            hw_json_close_array(json);
        }
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
    hw_json_number(json, "omitted_frames", stack->omitted);
    hw_json_string(json, "broken", stack->broken);
}
