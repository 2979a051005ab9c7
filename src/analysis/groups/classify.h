/* Replaces objects' labels by their cohorts. A cohort holds the label, so this needs no memory for each
 * object. Threads that meet on the same ancestors write the same values. */
#ifndef HW_ANALYSIS_GROUPS_CLASSIFY_H
#define HW_ANALYSIS_GROUPS_CLASSIFY_H

#include "analysis/groups/rules.h"

enum { HW_RECENT_STEP_BITS = 11 };

/* From a parent's cohort and a child's label to the child's cohort. */
typedef struct hw_cohort_step {
    uint64_t from;
    uint32_t cohort; /* with HW_CLASSIFIED */
} hw_cohort_step;

/* Each thread has its own. */
typedef struct hw_classifier {
    hw_cohort_step recent[1 << HW_RECENT_STEP_BITS]; /* all ones where empty */
    hw_rules *rules;
    uint32_t *depths; /* may be NULL */
    hw_map known;
    hw_u32s stages;
} hw_classifier;

void hw_classifier_init(hw_classifier *self, hw_rules *rules, uint32_t *depths);
void hw_classifier_release(hw_classifier *self);

/* Classifies the objects from `object` up to `end`, and their ancestors. */
hw_error *hw_classify(hw_classifier *self, uint32_t object, uint32_t end);

#endif
