/* The runtime's parcels, each with what is alive in it. */
#ifndef HW_ANALYSIS_MEMORY_SURVEY_H
#define HW_ANALYSIS_MEMORY_SURVEY_H

#include "analysis/target.h"
#include "heapwright/memory.h"
#include "runtime/ledger.h"

typedef struct hw_contents {
    uint64_t live;         /* of the objects that start in the parcel */
    uint64_t unused_stack; /* a part of that */
} hw_contents;

typedef struct hw_survey {
    hw_parcels parcels;    /* sorted */
    hw_contents *contents; /* for each of them */
} hw_survey;

/* Whose contents are wanted. Those of the rest may be left short. */
typedef enum hw_survey_scope { HW_ALL_PARCELS, HW_PINNED_PARCELS } hw_survey_scope;

/* It is empty if the heap cannot be traced. Release the survey whether or not this fails. */
hw_error *hw_survey_heap(hw_target *target, hw_survey_scope scope, hw_survey *survey);
void hw_survey_release(hw_survey *survey);

/* A file of scattered objects has no memory to account for, unless it kept the residency. */
static inline bool hw_has_ledger(const hw_target *target) {
    return !target->image.record.size || target->image.has_residency;
}

/* memory.c */
hw_error *hw_build_memory(hw_target *target, const hw_survey *survey, hw_arena *arena, hw_memory *memory);

#endif
