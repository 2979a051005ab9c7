/* Counts equal stacks, and turns them into a profile's rows. */
#ifndef HW_ANALYSIS_PROFILE_SAMPLES_H
#define HW_ANALYSIS_PROFILE_SAMPLES_H

#include "analysis/threads/procedures.h"
#include "runtime/sample.h"

typedef struct hw_sampled_stack {
    size_t first, count; /* among the tally's `numbers` */
    hw_activity activity;
    bool is_truncated;
    uint64_t samples;
} hw_sampled_stack;

/* All zeros, but for the procedures' runtime, is an empty one. */
typedef struct hw_samples {
    hw_procedures procedures;
    hw_u32s numbers; /* of procedures */
    HW_ARRAY(hw_sampled_stack) stacks;
    hw_map by_hash;
} hw_samples;

void hw_samples_release(hw_samples *tally);

/* Finds or adds the stack, and leaves counting to the caller. */
hw_error *hw_samples_find(hw_samples *tally, const hw_sample *sample, const hw_frame *frames, size_t count,
                          uint64_t *index);

/* Sets the rows, the stacks and the counts. */
hw_error *hw_samples_finish(const hw_samples *tally, hw_arena *arena, hw_profile *profile);

#endif
