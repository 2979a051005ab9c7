#include "heapwright/threads.h"

#include "report/stack.h"
#include "report/text.h"

#include <inttypes.h>
#include <string.h>

enum { LISTED_WAITS = 4, LISTED_DEADLOCKS = 10 };

static void put_thread(const hw_output *output, hw_style style, const hw_thread_info *thread) {
    hw_put(output, style, "thread %" PRIu64, thread->id);
    if (thread->label)
        hw_put(output, style, " (%s)", thread->label);
}

static void put_waits(const hw_output *output, const char *lead, const hw_thread_info *thread) {
    for (size_t i = 0; i < thread->wait_count && i < LISTED_WAITS; i++) {
        hw_put(output, HW_PLAIN, "%s%s", i ? ", " : lead, thread->waits_for[i].name);
        if (thread->waits_for[i].is_held && strcmp(thread->waits_for[i].kind, "thread") != 0)
            hw_put(output, HW_PLAIN, ", held by thread %" PRIu64, thread->waits_for[i].holder);
    }
    if (thread->wait_count > LISTED_WAITS)
        hw_put(output, HW_PLAIN, " and %zu more", thread->wait_count - LISTED_WAITS);
}

static void put_members(const hw_output *output, const hw_thread_info *threads, size_t listed,
                        uint64_t count) {
    for (size_t i = 0; i < listed; i++) {
        hw_put(output, HW_PLAIN, "  ");
        put_thread(output, HW_PLAIN, &threads[i]);
        put_waits(output, " waits for ", &threads[i]);
        hw_put(output, HW_PLAIN, "\n");
    }
    if (count > listed)
        hw_put(output, HW_DIM, "  and %s more\n", hw_count_text(count - listed).text);
}

static void put_deadlock(const hw_output *output, const hw_deadlock *deadlock) {
    hw_short_text count = hw_count_text(deadlock->count);
    if (!deadlock->is_cycle)
        hw_put(output, HW_WARNING, "\nDeadlock: nothing can ever wake %s thread%s.\n", count.text,
               hw_plural(deadlock->count));
    else if (deadlock->count == 1)
        hw_put(output, HW_WARNING, "\nDeadlock: a thread waits for itself.\n");
    else
        hw_put(output, HW_WARNING, "\nDeadlock: %s threads wait for each other.\n", count.text);
    put_members(output, deadlock->threads, deadlock->thread_count, deadlock->count);
    if (deadlock->behind)
        hw_put(output, HW_PLAIN, "  Behind it: %s more thread%s.\n", hw_count_text(deadlock->behind).text,
               hw_plural(deadlock->behind));
}

static void put_stall(const hw_output *output, const hw_stall *stall) {
    hw_put(output, HW_WARNING,
           "\n%s: ", stall->is_confirmed ? "Stall" : "Stall, if it lasted beyond this instant");
    put_thread(output, HW_WARNING, &stall->thread);
    hw_put(output, HW_WARNING, " %s.\n", stall->summary);
    hw_put(output, HW_PLAIN, "  %s\n", stall->remedy);
}

static void put_title(const hw_output *output, const hw_thread_group *group) {
    if (group->count == 1)
        put_thread(output, HW_BOLD, group->threads);
    else
        hw_put(output, HW_BOLD, "%s threads", hw_count_text(group->count).text);
    hw_put(output, HW_PLAIN, ": %s", group->doing);
    if (group->is_stuck)
        hw_put(output, HW_WARNING, ", deadlocked");
    hw_put(output, HW_PLAIN, "\n");
}

static void put_group(const hw_output *output, const hw_thread_group *group, const hw_threads *threads) {
    hw_put(output, HW_PLAIN, "\n");
    put_title(output, group);
    if (group->count > 1) {
        put_members(output, group->threads, group->thread_count, group->count);
    } else if (group->threads->wait_count) {
        put_waits(output, "  waits for ", group->threads);
        hw_put(output, HW_PLAIN, "\n");
    }
    hw_put(output, HW_DIM, "  %s %s%s%s", hw_count_text(group->stack.depth).text,
           threads->choice_points ? "choice point" : "frame", hw_plural(group->stack.depth),
           group->count > 1 ? " each" : "");
    if (group->stack_bytes)
        hw_put(output, HW_DIM, ", %s of stack", hw_size_text(group->stack_bytes).text);
    if (threads->has_retained)
        hw_put(output, HW_DIM, ", %s retained", hw_size_text(group->retained).text);
    if (group->count == 1 && group->threads->os_thread &&
        (uint64_t)group->threads->os_thread != group->threads->id)
        hw_put(output, HW_DIM, ", on OS thread %d", group->threads->os_thread);
    bool has_locals = false;
    for (size_t i = 0; i < group->stack.line_count; i++)
        has_locals |= group->stack.lines[i].local_count > 0;
    if (has_locals && group->count > 1)
        hw_put(output, HW_DIM, "; the values are thread %" PRIu64 "'s", group->threads->id);
    hw_put(output, HW_PLAIN, "\n");
    hw_put_stack(output, &group->stack);
}

static hw_error *print_text(const hw_threads *threads, const hw_output *output) {
    hw_put_heading(output, &threads->about);
    hw_put_notes(output, &threads->about);
    if (threads->matched < threads->total)
        hw_put(output, HW_PLAIN, "%s of ", hw_count_text(threads->matched).text);
    size_t groups = threads->group_count + threads->omitted_groups;
    hw_put(output, HW_PLAIN, "%s thread%s", hw_count_text(threads->total).text, hw_plural(threads->total));
    if (groups < threads->matched)
        hw_put(output, HW_PLAIN, " in %s group%s", hw_count_text(groups).text, hw_plural(groups));
    hw_put(output, HW_PLAIN, ".\n");
    for (size_t i = 0; i < threads->stall_count; i++)
        put_stall(output, &threads->stalls[i]);
    for (size_t i = 0; i < threads->deadlock_count; i++) {
        if (i == LISTED_DEADLOCKS && threads->is_overview) {
            hw_put(output, HW_WARNING, "\n%s more; --limit 0 gives them.\n",
                   hw_count_text(threads->deadlock_count - i).text);
            break;
        }
        put_deadlock(output, &threads->deadlocks[i]);
    }
    bool has_internals = false;
    for (size_t i = 0; i < threads->group_count; i++) {
        const hw_thread_group *group = &threads->groups[i];
        if (!threads->is_overview || !group->is_internal || group->is_stuck) {
            put_group(output, group, threads);
            continue;
        }
        hw_put(output, HW_DIM, "%s  ", has_internals ? "" : "\nThe runtime's own:\n");
        put_title(output, group);
        has_internals = true;
    }
    if (threads->omitted_groups)
        hw_put(output, HW_DIM, "\n%s more group%s; --limit gives them.\n",
               hw_count_text(threads->omitted_groups).text, hw_plural(threads->omitted_groups));
    return hw_finish_output(output->stream);
}

static void json_thread(hw_json *json, const char *key, const hw_thread_info *thread, bool has_retained) {
    hw_json_open_object(json, key);
    hw_json_number(json, "id", thread->id);
    hw_json_string(json, "label", thread->label ? thread->label : "");
    hw_json_string(json, "state", thread->state);
    if (thread->address)
        hw_json_address(json, "address", thread->address);
    if (thread->os_thread)
        hw_json_number(json, "os_thread", (uint64_t)thread->os_thread);
    hw_json_number(json, "stack_bytes", thread->stack_bytes);
    if (has_retained)
        hw_json_number(json, "retained", thread->retained);
    hw_json_open_array(json, "waits_for");
    for (size_t i = 0; i < thread->wait_count; i++) {
        const hw_awaited *awaited = &thread->waits_for[i];
        hw_json_open_object(json, NULL);
        hw_json_string(json, "kind", awaited->kind);
        hw_json_string(json, "name", awaited->name);
        if (awaited->address)
            hw_json_address(json, "address", awaited->address);
        if (awaited->is_held)
            hw_json_number(json, "held_by", awaited->holder);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
    hw_json_close_object(json);
}

static void json_threads(hw_json *json, const hw_thread_info *threads, size_t count, bool has_retained) {
    hw_json_open_array(json, "threads");
    for (size_t i = 0; i < count; i++)
        json_thread(json, NULL, &threads[i], has_retained);
    hw_json_close_array(json);
}

static void json_group(hw_json *json, const hw_thread_group *group, bool has_retained) {
    hw_json_open_object(json, NULL);
    hw_json_number(json, "count", group->count);
    hw_json_string(json, "state", group->state);
    hw_json_string(json, "doing", group->doing);
    hw_json_bool(json, "internal", group->is_internal);
    hw_json_bool(json, "deadlocked", group->is_stuck);
    hw_json_strings(json, "labels", group->labels, group->label_count);
    hw_json_number(json, "stack_bytes", group->stack_bytes);
    if (has_retained)
        hw_json_number(json, "retained", group->retained);
    json_threads(json, group->threads, group->thread_count, has_retained);
    hw_json_stack(json, &group->stack);
    hw_json_close_object(json);
}

static void json_troubles(hw_json *json, const hw_threads *threads) {
    hw_json_open_array(json, "deadlocks");
    for (size_t i = 0; i < threads->deadlock_count; i++) {
        const hw_deadlock *deadlock = &threads->deadlocks[i];
        hw_json_open_object(json, NULL);
        hw_json_string(json, "kind", deadlock->is_cycle ? "cycle" : "unreachable");
        hw_json_number(json, "count", deadlock->count);
        hw_json_number(json, "behind", deadlock->behind);
        json_threads(json, deadlock->threads, deadlock->thread_count, threads->has_retained);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
    hw_json_open_array(json, "stalls");
    for (size_t i = 0; i < threads->stall_count; i++) {
        const hw_stall *stall = &threads->stalls[i];
        hw_json_open_object(json, NULL);
        hw_json_string(json, "kind", stall->kind);
        hw_json_bool(json, "confirmed", stall->is_confirmed);
        json_thread(json, "thread", &stall->thread, threads->has_retained);
        hw_json_string(json, "summary", stall->summary);
        hw_json_string(json, "remedy", stall->remedy);
        hw_json_close_object(json);
    }
    hw_json_close_array(json);
}

hw_error *hw_print_threads(const hw_threads *threads, const hw_output *output) {
    if (!output->json)
        return print_text(threads, output);
    hw_json json;
    HW_TRY(hw_json_begin(&json, output->stream, &threads->about));
    hw_json_number(&json, "total", threads->total);
    hw_json_number(&json, "matched", threads->matched);
    hw_json_open_array(&json, "groups");
    for (size_t i = 0; i < threads->group_count; i++)
        json_group(&json, &threads->groups[i], threads->has_retained);
    hw_json_close_array(&json);
    hw_json_number(&json, "omitted_groups", threads->omitted_groups);
    json_troubles(&json, threads);
    return hw_json_end(&json);
}
