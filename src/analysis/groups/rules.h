/* Which group an object goes to. Each answer is remembered, so the rules run once for a cohort. */
#ifndef HW_ANALYSIS_GROUPS_RULES_H
#define HW_ANALYSIS_GROUPS_RULES_H

#include "analysis/groups/groups.h"

typedef struct hw_rules {
    hw_groups *groups;
    pthread_mutex_t lock; /* for threads that share the rules and their groups */
    bool starts_at_matches;
    hw_map group_ids, cohort_ids;
    hw_map root_groups[HW_ROOT_KINDS]; /* by the root's detail */
    uint32_t shared_group;
    struct {
        uint64_t count, lowest_detail;
    } kinds[HW_ROOT_KINDS];
} hw_rules;

hw_error *hw_rules_open(hw_rules *rules, hw_groups *groups, bool starts_at_matches);
void hw_rules_release(hw_rules *rules);

hw_error *hw_cohort_below(hw_rules *rules, uint32_t parent_cohort, uint32_t label, uint32_t *cohort);

/* `parent` is as in the tree. */
hw_error *hw_cohort_below_root(hw_rules *rules, uint32_t parent, uint32_t label, uint32_t *cohort);

#endif
