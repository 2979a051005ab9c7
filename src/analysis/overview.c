#include "analysis/questions.h"

/* Holders below this part of the heap are noise on a first screen. */
enum { NEGLIGIBLE_PART = 100 };

static void release_facts(hw_facts *facts) {
    free(facts->settings.at);
    free(facts->collections.at);
}

hw_error *hw_ask_overview(hw_target *target, size_t limit, hw_overview **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_runtime *runtime = target->runtime;
    HW_SCOPED(release_facts) hw_facts facts = {0};
    if (runtime->ops->facts)
        HW_TRY(runtime->ops->facts(runtime, &arena, &facts));
    hw_retained *holders = HW_NEW(&arena, hw_retained, 1);
    hw_census *census = HW_NEW(&arena, hw_census, 1);
    if (arena.failed)
        return HW_NO_MEMORY;
    uint64_t least_bytes = limit ? target->marks.total.bytes / NEGLIGIBLE_PART : 0;
    HW_TRY(hw_build_retained(target, &(hw_retained_query){.limit = limit}, least_bytes, &arena, holders));
    HW_TRY(hw_build_census(target, &(hw_census_query){.limit = limit - limit / 3}, &arena, census));

    hw_overview overview = {
        .about = census->about,
        .settings = hw_arena_copy(&arena, facts.settings.at, facts.settings.count, sizeof *facts.settings.at),
        .setting_count = facts.settings.count,
        .collections = hw_arena_copy(&arena, facts.collections.at, facts.collections.count,
                                     sizeof *facts.collections.at),
        .generation_count = facts.collections.count,
        .resident = target->image.resident,
        .threads = runtime->thread_count,
        .holders = holders,
        .census = census};
    return hw_finish_answer(&arena, &overview, sizeof overview, out);
}
