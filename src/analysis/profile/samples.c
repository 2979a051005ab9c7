#include "analysis/profile/samples.h"

#include <xxhash.h>

void hw_samples_release(hw_samples *tally) {
    hw_procedures_release(&tally->procedures);
    free(tally->numbers.at);
    free(tally->stacks.at);
    hw_map_clear(&tally->by_hash);
}

/* Adds what is no procedure. Its name is copied only the first time. */
static hw_error *add_bracketed(hw_samples *tally, const char *kind, const char *which) {
    char name[1200];
    snprintf(name, sizeof name, "[%s%s%s]", kind, which ? ": " : "", which ? which : "");
    hw_procedures *procedures = &tally->procedures;
    uint64_t number, known = procedures->names.count;
    HW_TRY(hw_number_name(procedures, &(hw_frame_names){.name = name}, &number));
    if (number == known)
        procedures->names.at[number].name = hw_arena_string(&procedures->arena, name);
    return HW_APPEND(&tally->numbers, (uint32_t)number);
}

/* The activity goes between native frames and the program's own. A run of one procedure counts once. */
static hw_error *add_frames(hw_samples *tally, const hw_sample *sample, const hw_frame *frames,
                            size_t count) {
    static const char *const ACTIVITIES[HW_ACTIVITIES] = {[HW_IN_FOREIGN_CODE] = "foreign code",
                                                          [HW_IN_COLLECTOR] = "garbage collection",
                                                          [HW_IN_RUNTIME] = "runtime",
                                                          [HW_WAITING] = "waiting"};
    const char *activity = ACTIVITIES[sample->activity];
    size_t first = tally->numbers.count;
    for (size_t i = 0; i <= count; i++) {
        if (activity && (i == count || !(frames[i].flags & HW_FRAME_NATIVE)))
            HW_TRY(add_bracketed(tally, HW_TAKE(activity),
                                 sample->activity == HW_WAITING ? sample->state : NULL));
        if (i == count)
            break;
        uint64_t number;
        HW_TRY(hw_number_procedure(&tally->procedures, &frames[i], &number));
        if (tally->numbers.count == first || (tally->numbers.at[tally->numbers.count - 1] != number &&
                                              !tally->procedures.names.at[number].is_plumbing))
            HW_TRY(HW_APPEND(&tally->numbers, (uint32_t)number));
    }
    return NULL;
}

hw_error *hw_samples_find(hw_samples *tally, const hw_sample *sample, const hw_frame *frames, size_t count,
                          uint64_t *index) {
    hw_sampled_stack stack = {
        .first = tally->numbers.count, .activity = sample->activity, .is_truncated = sample->walk.enough};
    HW_TRY(add_frames(tally, sample, frames, count));
    if (stack.is_truncated)
        HW_TRY(add_bracketed(tally, "deeper frames", NULL));
    if (sample->wants_label)
        HW_TRY(add_bracketed(tally, "thread", sample->label ? sample->label : "no label"));
    stack.count = tally->numbers.count - stack.first;
    uint64_t hash =
        XXH3_64bits_withSeed(tally->numbers.at + stack.first, stack.count * sizeof(uint32_t), stack.activity);
    if (hw_map_get(&tally->by_hash, hash, index)) {
        tally->numbers.count = stack.first;
        return NULL;
    }
    *index = tally->stacks.count;
    HW_TRY(HW_APPEND(&tally->stacks, stack));
    return hw_map_put(&tally->by_hash, hash, *index);
}

typedef struct draft {
    hw_profile_row row;
    uint32_t number;
    const hw_sampled_stack *last_seen; /* so that recursion counts once */
} draft;

static int compare_drafts(const void *a, const void *b) {
    const hw_profile_row *left = a, *right = b;
    int order = hw_compare(right->self, left->self);
    order = order ? order : hw_compare(right->total, left->total);
    return order ? order : strcmp(left->name, right->name);
}

static void count_samples(const hw_samples *tally, draft *drafts, hw_profile *profile) {
    HW_EACH(stack, &tally->stacks) {
        profile->samples += stack->samples;
        profile->by_activity[stack->activity] += stack->samples;
        profile->truncated += stack->is_truncated ? stack->samples : 0;
        for (size_t i = 0; i < stack->count; i++) {
            draft *each = &drafts[tally->numbers.at[stack->first + i]];
            each->row.self += i ? 0 : stack->samples;
            each->row.total += each->last_seen == stack ? 0 : stack->samples;
            each->last_seen = stack;
        }
    }
}

hw_error *hw_samples_finish(const hw_samples *tally, hw_arena *arena, hw_profile *profile) {
    size_t count = tally->procedures.names.count;
    HW_SCOPED_MEMORY draft *drafts = calloc(count + 1, sizeof *drafts);
    HW_SCOPED_MEMORY uint32_t *row_of = calloc(count + 1, sizeof *row_of);
    hw_profile_row *rows = HW_NEW(arena, hw_profile_row, count);
    hw_profile_stack *stacks = HW_NEW(arena, hw_profile_stack, tally->stacks.count);
    uint32_t *numbers = HW_NEW(arena, uint32_t, tally->numbers.count);
    if (!drafts || !row_of || arena->failed || tally->procedures.arena.failed)
        return HW_NO_MEMORY;
    for (uint32_t i = 0; i < count; i++) {
        const hw_frame_names *names = &tally->procedures.names.at[i];
        drafts[i] = (draft){
            {hw_arena_string(arena, names->name), hw_arena_string(arena, names->file), names->line, 0, 0},
            i,
            NULL};
    }
    count_samples(tally, drafts, profile);
    qsort(drafts, count, sizeof *drafts, compare_drafts);
    for (uint32_t i = 0; i < count && drafts[i].row.total; i++) {
        rows[profile->row_count++] = drafts[i].row;
        row_of[drafts[i].number] = i;
    }
    for (size_t i = 0; i < tally->numbers.count; i++)
        numbers[i] = row_of[tally->numbers.at[i]];
    HW_EACH(stack, &tally->stacks) {
        if (stack->samples)
            stacks[profile->stack_count++] =
                (hw_profile_stack){stack->samples, numbers + stack->first, stack->count};
    }
    profile->rows = rows;
    profile->stacks = stacks;
    return NULL;
}
