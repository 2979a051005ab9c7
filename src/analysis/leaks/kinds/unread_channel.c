/* Channels and queues with many items that nobody has read. */
#include "analysis/leaks/kinds/kinds.h"

enum { FEWEST_ITEMS = 16, SHARE = 5, QUEUE_SEARCH_LIMIT = 20000 };

static hw_error *report(hw_inquiry *inquiry, const hw_suspects *suspects, uint32_t start, uint64_t items,
                        const char *name) {
    hw_trail trail;
    HW_TRY(hw_trail_to_group(inquiry, start, &trail));
    trail.subject = name;
    trail.holder = hw_arena_format(inquiry->arena, "a %s under %s", name, trail.path.root.name);
    hw_claim_suspects(inquiry, suspects);
    /* One queue may have two parts. */
    bool are_several = suspects->heads > 2;
    return hw_report(inquiry, HW_UNREAD_CHANNEL, suspects->bytes, &trail,
                     hw_arena_format(inquiry->arena,
                                     are_several ? "%s, and others like it, have %s unread items"
                                                 : "%s has %s unread items",
                                     trail.holder, hw_count_text(items).text));
}

/* Items and cells alternate, and either may come first. The last cell is shared with the writers. */
static hw_error *examine_items(hw_inquiry *inquiry, uint32_t type) {
    HW_SCOPED_ARRAY hw_suspects suspects = {0};
    uint32_t fullest = 0;
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        const hw_group *group = hw_group_at(inquiry, id);
        if (group->type != type || group->own.objects < FEWEST_ITEMS)
            continue;
        const hw_group *above = hw_group_at(inquiry, group->parent);
        bool is_cell_first =
            hw_is_mutable(hw_role_of_group(inquiry, group->parent)) && above->own.objects > above->heads;
        if (group->own.objects < 2 * (is_cell_first ? above : group)->heads)
            continue;
        HW_TRY(hw_suspect(inquiry, &suspects, is_cell_first ? group->parent : id));
        fullest = fullest && hw_group_at(inquiry, fullest)->own.objects > group->own.objects ? fullest : id;
    }
    if (!hw_matters(inquiry, suspects.bytes, SHARE))
        return NULL;
    return report(inquiry, &suspects, fullest, inquiry->target->marks.by_type.at[type].objects,
                  inquiry->advisor->everyday_name(hw_target_names(inquiry->target, type)));
}

typedef struct queue_search {
    hw_search search;
    const char *name;
    bool is_bounded;
} queue_search;

static void release_queue_search(queue_search *self) { hw_search_release(&self->search); }

/* Readers and writers may each hold only some parts of a queue, so all its holders are asked. */
static hw_verdict judge_holder(hw_search *search, const hw_visit *visit) {
    queue_search *self = (queue_search *)search;
    const hw_inquiry *inquiry = search->inquiry;
    if (hw_type_at(inquiry, hw_type_of_object(inquiry, visit->object))->container)
        return HW_LEAVE;
    const char *name = inquiry->advisor->queue_of(inquiry->target->runtime, &inquiry->reader->scan,
                                                  search->sought, &self->is_bounded);
    self->name = name ? name : self->name;
    return self->is_bounded ? HW_FOUND : HW_GO_ON;
}

/* NULL unless the list is an unbounded queue's; a bounded one is meant to fill. What alone holds the cell is
 * its parent in the tree. Its other holders must be sought, which is worth it only for a large list. */
static hw_error *name_queue(const hw_inquiry *inquiry, uint32_t list, const char **name) {
    const hw_tree *tree = inquiry->tree;
    uint32_t cell = hw_group_at(inquiry, list)->example, found;
    while (hw_type_at(inquiry, hw_type_of_object(inquiry, cell))->role != HW_ROLE_CELL &&
           !(tree->parents[cell] & HW_ROOTED))
        cell = tree->parents[cell];
    HW_SCOPED(release_queue_search)
    queue_search self = {
        .search = {.judge = judge_holder, .inquiry = inquiry, .sought = hw_tree_address(tree, cell)}};
    if (!(tree->parents[cell] & HW_ROOTED))
        HW_TRY(hw_search_from(&self.search, hw_tree_place(tree, tree->parents[cell]), HW_ROOTED));
    if (hw_matters(inquiry, inquiry->of[list].open, 1)) {
        self.search.limit = QUEUE_SEARCH_LIMIT;
        HW_TRY(hw_search_from_roots(&self.search));
    }
    HW_TRY(hw_search_on(&self.search, &found));
    *name = self.is_bounded ? NULL : self.name;
    return NULL;
}

static hw_error *examine_lists(hw_inquiry *inquiry) {
    HW_SCOPED_ARRAY hw_suspects suspects = {0};
    const char *name = NULL;
    uint64_t items = 0;
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        const hw_group *group = hw_group_at(inquiry, id);
        const char *its_name = NULL;
        if (group->entries >= FEWEST_ITEMS * hw_max(group->heads, 1) &&
            hw_role_of_group(inquiry, group->parent) == HW_ROLE_CELL &&
            hw_purpose_of(inquiry, group->type) == HW_LIST_CELL && hw_open_bytes(inquiry, id))
            HW_TRY(name_queue(inquiry, id, &its_name));
        if (!its_name)
            continue;
        name = its_name;
        items += group->entries;
        HW_TRY(hw_suspect(inquiry, &suspects, id));
    }
    return hw_matters(inquiry, suspects.bytes, SHARE)
               ? report(inquiry, &suspects, suspects.largest, items, name)
               : NULL;
}

hw_error *hw_find_unread_channels(hw_inquiry *inquiry) {
    const hw_marks *marks = &inquiry->target->marks;
    for (uint32_t type = 0; type < marks->by_type.count; type++)
        if (marks->by_type.at[type].objects >= FEWEST_ITEMS &&
            hw_purpose_of(inquiry, type) == HW_CHANNEL_ITEM)
            HW_TRY(examine_items(inquiry, type));
    return examine_lists(inquiry);
}
