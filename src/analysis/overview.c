#include "analysis/census/census.h"
#include "analysis/leaks/leaks.h"
#include "analysis/retained.h"

enum {
    NEGLIGIBLE_PART = 100, /* of the heap: smaller holders are noise on a first screen */
    ROWS_PER_FINDING = 4,
    FEWEST_ROWS = 2,
};

static void release_facts(hw_facts *facts) {
    free(facts->settings.at);
    free(facts->collections.at);
}

static hw_error *add_facts(hw_runtime *runtime, hw_arena *arena, hw_overview *overview) {
    HW_SCOPED(release_facts) hw_facts facts = {0};
    if (runtime->ops->facts)
        HW_TRY(runtime->ops->facts(runtime, arena, &facts));
    overview->settings = hw_arena_copy(arena, facts.settings.at, facts.settings.count, sizeof(hw_setting));
    overview->setting_count = facts.settings.count;
    overview->collections =
        hw_arena_copy(arena, facts.collections.at, facts.collections.count, sizeof(uint64_t));
    overview->generation_count = facts.collections.count;
    return NULL;
}

/* The lines that all but the tables may take, beyond those that a healthy program's screen has. */
static size_t extra_lines(const hw_overview *overview) {
    const hw_about *about = &overview->about;
    size_t findings = overview->leaks ? overview->leaks->finding_count : 0;
    size_t lines = 2 * about->note_count + !!about->guessed.objects + !strcmp(about->state, "collecting");
    lines += findings ? 2 + 2 * findings + 2 * (findings > 2 ? 1 : findings) : 0;
    return lines + (overview->threads && (overview->threads->deadlock_count || overview->threads->stall_count)
                        ? 3
                        : 0);
}

static hw_error *add_heap(hw_target *target, size_t limit, hw_arena *arena, hw_overview *overview) {
    HW_SCOPED(hw_evidence_release) hw_evidence evidence;
    HW_TRY(hw_gather_evidence(target, arena, &evidence));
    evidence.threads = overview->threads;
    if (hw_has_ledger(target))
        overview->memory = hw_arena_copy(arena, &evidence.memory, 1, sizeof evidence.memory);
    if (hw_can_find_leaks(target)) {
        hw_leaks leaks;
        HW_TRY(hw_build_leaks(&evidence, (limit + ROWS_PER_FINDING - 1) / ROWS_PER_FINDING, arena, &leaks));
        overview->leaks = hw_arena_copy(arena, &leaks, 1, sizeof leaks);
    }
    size_t rows = 2 * limit - limit / 3, least = hw_min(limit, FEWEST_ROWS);
    rows -= limit == HW_ONE_SCREEN ? hw_min(rows, extra_lines(overview)) : 0;
    size_t types = hw_max(least, 2 * rows / 5);
    hw_retained holders;
    HW_TRY(hw_build_holders(&evidence.groups, hw_min(limit, hw_max(least + types, rows) - types),
                            limit ? target->marks.total.bytes / NEGLIGIBLE_PART : 0, arena, &holders));
    overview->holders = hw_arena_copy(arena, &holders, 1, sizeof holders);
    hw_keep_holders(&evidence.groups);
    hw_census census;
    HW_TRY(hw_build_census(target, &(hw_census_query){.limit = types}, arena, &census));
    overview->census = hw_arena_copy(arena, &census, 1, sizeof census);
    return NULL;
}

hw_error *hw_ask_overview(hw_target *target, size_t limit, hw_overview **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_runtime *runtime = target->runtime;
    hw_overview overview = {.resident = target->image.resident, .thread_count = runtime->thread_count};
    HW_TRY(add_facts(runtime, &arena, &overview));
    if (runtime->ops->stacks) {
        hw_threads threads;
        HW_TRY(hw_group_threads(target, true, &arena, &threads));
        overview.threads = hw_arena_copy(&arena, &threads, 1, sizeof threads);
        overview.thread_count = threads.total;
    }
    hw_describe_target(target, &arena, &overview.about);
    if (arena.failed)
        return HW_NO_MEMORY;
    if (overview.about.traced) {
        HW_TRY(add_heap(target, limit, &arena, &overview));
    } else {
        hw_memory memory;
        HW_TRY(hw_build_memory(target, &(hw_survey){0}, &arena, &memory));
        overview.memory = hw_arena_copy(&arena, &memory, 1, sizeof memory);
    }
    /* Naming things may have brought more notes. */
    hw_describe_target(target, &arena, &overview.about);
    return hw_finish_answer(&arena, &overview, sizeof overview, out);
}
