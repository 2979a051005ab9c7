/* The answer about threads as a part of other answers, built in the caller's arena. */
#ifndef HW_ANALYSIS_THREADS_THREADS_H
#define HW_ANALYSIS_THREADS_THREADS_H

#include "analysis/answer.h"
#include "heapwright/threads.h"

hw_error *hw_build_threads(hw_target *target, const hw_threads_query *query, hw_arena *arena,
                           hw_threads *threads);

#endif
