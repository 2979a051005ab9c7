#include "heapwright/check.h"

#include "analysis/leaks/leaks.h"
#include "analysis/retained.h"
#include "analysis/why/why.h"

enum { ROWS_PER_PATH = 4 };

static hw_error *check_live(hw_target *target, size_t rows, hw_arena *arena, hw_outcome *outcome) {
    outcome->actual = target->marks.total.bytes;
    if (outcome->actual <= outcome->limit.most)
        return NULL;
    hw_retained holders;
    HW_TRY(hw_build_retained(target, &(hw_retained_query){.limit = rows}, arena, &holders));
    outcome->holders = hw_arena_copy(arena, &holders, 1, sizeof holders);
    return NULL;
}

/* That nothing matches is usually the hope, but may be a misspelling. */
static hw_error *check_count(hw_target *target, size_t rows, hw_arena *arena, hw_outcome *outcome) {
    const char *what = outcome->limit.what;
    outcome->limit.what = hw_arena_escaped(arena, what, strlen(what));
    HW_SCOPED(hw_selection_release) hw_selection selection = {0};
    hw_error *error = hw_select(target, what, &selection);
    if (error && error->kind == HW_ERROR_USAGE) {
        outcome->note = hw_arena_string(arena, error->message);
        hw_error_free(error);
        return NULL;
    }
    HW_TRY(error);
    outcome->actual = selection.places.count;
    for (size_t type = 0; type < target->marks.by_type.count; type++)
        outcome->actual += selection.types[type] ? target->marks.by_type.at[type].objects : 0;
    if (outcome->actual <= outcome->limit.most)
        return NULL;
    hw_why why;
    HW_TRY(hw_build_why(target,
                        &(hw_why_query){.what = what, .limit = (rows + ROWS_PER_PATH - 1) / ROWS_PER_PATH},
                        arena, &why));
    outcome->why = hw_arena_copy(arena, &why, 1, sizeof why);
    return NULL;
}

static hw_error *check_findings(hw_target *target, size_t rows, hw_arena *arena, hw_outcome *outcome) {
    hw_leaks leaks;
    HW_TRY(hw_find_leaks(target, rows, arena, &leaks));
    outcome->actual = leaks.finding_count + leaks.omitted_findings;
    if (outcome->actual > outcome->limit.most)
        outcome->leaks = hw_arena_copy(arena, &leaks, 1, sizeof leaks);
    return NULL;
}

hw_error *hw_ask_check(hw_target *target, const hw_limit *limits, size_t count, size_t rows, hw_check **out) {
    HW_TRY(hw_target_traced(target));
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_outcome *outcomes = HW_NEW(&arena, hw_outcome, count);
    if (arena.failed)
        return HW_NO_MEMORY;
    hw_check check = {.passed = true, .outcomes = outcomes, .outcome_count = count};
    for (size_t i = 0; i < count; i++) {
        outcomes[i].limit = limits[i];
        HW_TRY((limits[i].kind == HW_MAX_LIVE    ? check_live
                : limits[i].kind == HW_MAX_COUNT ? check_count
                                                 : check_findings)(target, rows, &arena, &outcomes[i]));
        check.passed &= outcomes[i].passed = outcomes[i].actual <= limits[i].most;
    }
    hw_describe_target(target, &arena, &check.about);
    return hw_finish_answer(&arena, &check, sizeof check, out);
}
