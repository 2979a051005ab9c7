/* Folds one thread's stack into lines. Memory goes with what is shown, not with the depth. */
#ifndef HW_ANALYSIS_THREADS_BACKTRACE_H
#define HW_ANALYSIS_THREADS_BACKTRACE_H

#include "analysis/target.h"
#include "analysis/threads/procedures.h"
#include "heapwright/threads.h"

static inline hw_stack_kind hw_stack_kind_of(const hw_stack_query *query) {
    return query->choice_points ? HW_CHOICE_POINTS : HW_CALLS;
}

hw_error *hw_build_stack(hw_target *target, hw_procedures *procedures, const hw_thread *thread,
                         const hw_stack_query *query, hw_arena *arena, hw_stack *stack);

#endif
