#include "report/parts.h"

#include "base/text.h"
#include "report/paragraph.h"

#include <inttypes.h>
#include <string.h>

enum { LABEL_COLUMNS = 9, MOST_STATES = 16, LEAST_PERCENT = 2 };

/* Threads by what they are doing, most first. */
typedef struct tallies {
    struct tally {
        const char *state, *doing;
        uint64_t count;
    } at[MOST_STATES];
    size_t count;
} tallies;

static tallies tally_threads(const hw_threads *threads) {
    tallies all = {0};
    for (size_t i = 0; threads && i < threads->group_count; i++) {
        const hw_thread_group *group = &threads->groups[i];
        const char *doing = group->is_internal ? "working for the runtime" : group->doing;
        size_t at = 0;
        while (at < all.count && strcmp(all.at[at].doing, doing) != 0)
            at++;
        if (at == MOST_STATES)
            continue;
        struct tally sum = {group->is_internal ? "internal" : group->state, doing,
                            all.at[at].count + group->count};
        for (all.count += at == all.count; at && all.at[at - 1].count < sum.count; at--)
            all.at[at] = all.at[at - 1];
        all.at[at] = sum;
    }
    return all;
}

static void json_threads(hw_json *json, const hw_overview *overview) {
    hw_json_open_object(json, "threads");
    hw_json_number(json, "total", overview->thread_count);
    tallies states = tally_threads(overview->threads);
    hw_json_open_array(json, "states");
    for (size_t i = 0; i < states.count; i++) {
        hw_json_open_object(json, NULL);
        hw_json_string(json, "state", states.at[i].state);
        hw_json_string(json, "doing", states.at[i].doing);
        hw_json_number(json, "count", states.at[i].count);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
    if (overview->threads) {
        hw_json_number(json, "deadlocks", overview->threads->deadlock_count);
        hw_json_number(json, "stalls", overview->threads->stall_count);
    }
    hw_json_close_object(json);
}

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
    if (overview->memory)
        hw_json_memory_rows(&json, "memory", overview->memory);
    if (overview->leaks)
        hw_json_findings(&json, overview->leaks);
    if (overview->holders)
        hw_json_retained_rows(&json, "holders", overview->holders->rows, overview->holders->row_count);
    if (overview->census)
        hw_json_census_rows(&json, "census", overview->census);
    json_threads(&json, overview);
    return hw_json_end(&json);
}

static void put_labelled(const hw_output *output, const char *label, hw_style style, size_t lines,
                         const hw_sentence *sentence) {
    if (!*sentence->text)
        return;
    hw_put(output, style == HW_PLAIN ? HW_BOLD : style, "%-*s", LABEL_COLUMNS, label);
    hw_put_paragraph(output, style, LABEL_COLUMNS, lines, sentence->text);
}

static void put_runtime(const hw_output *output, const hw_overview *overview) {
    hw_sentence line = {""};
    for (size_t i = 0; i < overview->setting_count; i++) {
        const hw_setting *setting = &overview->settings[i];
        bool is_flag = *setting->name == '-';
        const char *separator = !i ? "" : is_flag && *setting[-1].name == '-' ? " " : ", ";
        hw_say(&line, "%s%s%s%s", separator, setting->name, is_flag ? "" : " ", setting->value);
    }
    uint64_t all = 0;
    for (size_t i = 0; i < overview->generation_count; i++)
        all += overview->collections[i];
    if (overview->generation_count)
        hw_say(&line, "%s%s collection%s", *line.text ? "; " : "", hw_count_text(all).text, hw_plural(all));
    if (overview->generation_count > 1)
        hw_say(&line, " (%s major)",
               hw_count_text(overview->collections[overview->generation_count - 1]).text);
    put_labelled(output, "Runtime", HW_PLAIN, 1, &line);
}

static void put_memory(const hw_output *output, const hw_memory *memory) {
    hw_sentence line = {""};
    hw_say(&line, "%s %s", hw_size_text(memory->resident).text, memory->measured ? "resident" : "in all");
    for (unsigned said = 0;;) {
        int largest = -1;
        for (int i = 0; i < HW_ACCOUNTS; i++)
            if (!(said >> i & 1) && memory->rows[i].bytes > memory->resident / 100 * LEAST_PERCENT &&
                (largest < 0 || memory->rows[i].bytes > memory->rows[largest].bytes))
                largest = i;
        if (largest < 0)
            break;
        hw_say(&line, "%s %s %s", said ? "," : ":", hw_size_text(memory->rows[largest].bytes).text,
               memory->rows[largest].name);
        said |= 1U << largest;
    }
    put_labelled(output, "Memory", HW_PLAIN, 2, &line);
}

static void put_hangs(const hw_output *output, const hw_threads *threads) {
    hw_sentence line = {""};
    uint64_t stuck[2] = {0};
    for (size_t i = 0; i < threads->deadlock_count; i++)
        stuck[threads->deadlocks[i].is_cycle] += threads->deadlocks[i].count + threads->deadlocks[i].behind;
    if (stuck[true])
        hw_say(&line, "Deadlock: %s thread%s in or behind a cycle of waits.", hw_count_text(stuck[true]).text,
               hw_plural(stuck[true]));
    if (stuck[false])
        hw_say(&line, "%s%s blocked thread%s that nothing can wake.", *line.text ? " " : "",
               hw_count_text(stuck[false]).text, hw_plural(stuck[false]));
    if (threads->stall_count)
        hw_say(&line, "%sThread %" PRIu64 " %s.", *line.text ? " " : "", threads->stalls->thread.id,
               threads->stalls->summary);
    hw_put(output, HW_PLAIN, "%s", *line.text ? "\n" : "");
    put_labelled(output, "Stuck", HW_WARNING, 2, &line);
}

static void put_threads(const hw_output *output, const hw_overview *overview) {
    hw_sentence line = {""};
    hw_say(&line, "%s", hw_count_text(overview->thread_count).text);
    tallies states = tally_threads(overview->threads);
    for (size_t i = 0; i < states.count; i++)
        hw_say(&line, "%s %s %s", i ? "," : " in all:", hw_count_text(states.at[i].count).text,
               states.at[i].doing);
    hw_put(output, HW_PLAIN, "\n");
    put_labelled(output, "Threads", HW_PLAIN, 2, &line);
}

static void put_command(const hw_output *output, const char *label, const char *purpose, const char *command,
                        const char *target, const char *what) {
    hw_put(output, HW_BOLD, "%-*s", LABEL_COLUMNS, label);
    hw_put(output, HW_DIM, "%-22s", purpose);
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
    const char *name = NULL;
    for (size_t i = census->row_count; i--;)
        if (census->rows[i].package && !strchr(census->rows[i].name, ' ') &&
            (!strcmp(census->rows[i].package, "main") || (!i && !name)))
            name = census->rows[i].name;
    return name && hw_text_width(name) < HW_DEFAULT_COLUMNS / 3 ? name : NULL;
}

static void put_next(const hw_output *output, const hw_overview *overview) {
    const char *target = overview->about.name,
               *what = overview->census ? most_telling(overview->census) : NULL;
    const hw_threads *threads = overview->threads;
    bool has_findings = overview->leaks && overview->leaks->finding_count;
    bool is_stuck = threads && (threads->deadlock_count || threads->stall_count);
    const struct {
        bool applies;
        const char *purpose, *command, *what;
    } steps[] = {
        {is_stuck, "who waits for whom", "threads", NULL},
        {has_findings, "findings with paths", "leaks", NULL},
        {what, "paths from the roots", "why", what},
        {overview->holders, "all holders", "retained", NULL},
        {threads && !is_stuck, "stacks", "threads", NULL},
        {overview->census, "all types", "census", NULL},
        {!overview->census, "the whole ledger", "memory", NULL},
    };
    for (size_t i = 0, shown = 0; i < sizeof steps / sizeof *steps && shown < 3; i++)
        if (steps[i].applies)
            put_command(output, shown++ ? "" : "Next", steps[i].purpose, steps[i].command, target,
                        steps[i].what);
}

hw_error *hw_print_overview(const hw_overview *overview, const hw_output *given) {
    if (given->json)
        return print_json(overview, given->stream);
    hw_output fitted = *given, *output = &fitted;
    fitted.columns = fitted.columns ? fitted.columns : HW_DEFAULT_COLUMNS;
    hw_put_heading(output, &overview->about);
    hw_put_notes(output, &overview->about);
    put_runtime(output, overview);
    if (overview->memory)
        put_memory(output, overview->memory);
    if (overview->threads)
        put_hangs(output, overview->threads);
    if (overview->leaks && overview->leaks->finding_count) {
        hw_put(output, HW_BOLD, "\nFindings");
        if (overview->leaks->omitted_findings)
            hw_put(output, HW_DIM, " (and %zu smaller)", overview->leaks->omitted_findings);
        hw_put(output, HW_PLAIN, "\n");
        hw_put_findings(output, overview->leaks, true);
    }
    if (overview->holders) {
        hw_put(output, HW_BOLD, "\nWhat holds the memory\n");
        hw_put_retained_table(output, overview->holders);
        hw_put(output, HW_BOLD, "\nWhat fills it\n");
        hw_put_census_table(output, overview->census);
    }
    put_threads(output, overview);
    /* A program that `run` started is gone by now. */
    if (overview->about.name)
        put_next(output, overview);
    return hw_finish_output(output->stream);
}
