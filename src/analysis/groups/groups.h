/* Sorts the objects of a tree into a far smaller tree of groups: an object's group follows from its
 * parent's group and its own type. Siblings of one kind share a group. A type that recurs goes back to
 * the group where it first appeared, so the spine of a list or a tree is one group. */
#ifndef HW_ANALYSIS_GROUPS_GROUPS_H
#define HW_ANALYSIS_GROUPS_GROUPS_H

#include "analysis/selection/selection.h"

/* Flags a label that has been replaced by the index of a cohort. */
#define HW_CLASSIFIED 0x80000000U

/* Group 0 is the top, and has no objects. A group comes after its parent. */
typedef struct hw_group {
    uint32_t parent;
    uint32_t type; /* of one of its heads; HW_NONE for a root's group, which takes threads and stacks too */
    uint32_t root; /* of a root's group: one of its roots, or HW_MANY_ROOTS */
    uint32_t example; /* the number of its first head */
    uint8_t slot, depth;
    bool is_contents; /* of its parent, and not more of the same structure */
    bool is_hidden;   /* no match lies above it */
    uint64_t heads;   /* objects that entered the group from outside it */
    uint64_t entries;
    hw_amount own;
    uint64_t retained; /* its own bytes and those of all groups below; 0 if it is hidden */
} hw_group;

/* The objects of one group that have the same label and were reached in the same way. */
typedef struct hw_cohort {
    uint32_t group, label;
    bool is_head, is_contents;
    uint32_t example; /* its first object; if depths are asked for, its deepest */
    hw_amount amount;
} hw_cohort;

typedef struct hw_groups {
    HW_ARRAY(hw_group) groups;
    HW_ARRAY(hw_cohort) cohorts;
    hw_target *target;
    hw_tree *tree; /* until release, its labels are the objects' cohorts */
    const hw_selection *selection;
    hw_u32s displaced_labels; /* of the selection's single objects */
    bool is_labelled;
} hw_groups;

typedef struct hw_grouping {
    const hw_selection *selection; /* may be NULL */
    bool starts_at_matches;        /* else at the roots */
    uint32_t *depths;              /* if not NULL, gets each object's distance from its root */
} hw_grouping;

/* Release the groups whether or not this fails. */
hw_error *hw_group_objects(hw_target *target, hw_tree *tree, const hw_grouping *how, hw_groups *groups);
void hw_groups_release(hw_groups *groups);

/* The groups of the dominator tree below what matches. Release the groups and then the selection, whether or
 * not this fails. */
hw_error *hw_group_matches(hw_target *target, const char *what, hw_selection *selection, hw_groups *groups);

/* The groups of the dominator tree from the roots, which the target keeps. They are made on first use. The
 * tree has its labels back, so hw_cohort_of does not apply. */
hw_error *hw_target_holders(hw_target *target, const hw_groups **groups);

/* Hands such groups over to their target, and leaves all zeros. */
void hw_keep_holders(hw_groups *groups);

static inline const hw_cohort *hw_cohort_of(const hw_groups *groups, uint32_t object) {
    return &groups->cohorts.at[groups->tree->labels[object] & ~HW_CLASSIFIED];
}

static inline bool hw_label_matches(const hw_selection *selection, uint32_t label) {
    return selection && (selection->types[hw_label_type(label)] || hw_label_slot(label) == HW_SPARE_SLOT);
}

#endif
