/* An answer is built in an arena, which it then takes with it. */
#ifndef HW_ANALYSIS_ANSWER_H
#define HW_ANALYSIS_ANSWER_H

#include "analysis/target.h"
#include "heapwright.h"

void hw_describe_target(hw_target *target, hw_arena *arena, hw_about *about);

/* Says that this one answer lacks something, and why. */
void hw_answer_lacks(hw_about *about, const char *note, hw_arena *arena);

/* A copy that owes nothing to the original. */
hw_about hw_copy_about(const hw_about *about, hw_arena *arena);

/* Copies the finished `answer` to where hw_free can release it with the arena, and sets `*out`. Fails if any
 * allocation in the arena did. */
hw_error *hw_finish_answer(hw_arena *arena, const void *answer, size_t size, void *out);

#endif
