/* Channels and queues with many items that nobody has read. */
#include "analysis/leaks/kinds/kinds.h"

enum { FEWEST_ITEMS = 64, SHARE = 5, QUEUE_SEARCH_LIMIT = 20000 };

static hw_error *report(hw_inquiry *inquiry, const hw_suspects *suspects, uint32_t start, uint64_t items,
                        const char *name) {
    hw_trail trail;
    HW_TRY(hw_trail_to_group(inquiry, start, &trail));
    trail.subject = name;
    trail.holder = hw_arena_format(inquiry->arena, "a %s under %s", name, trail.path.root.name);
    hw_claim_suspects(inquiry, suspects);
    return hw_report(
        inquiry, HW_UNREAD_CHANNEL, suspects->bytes, &trail,
        hw_arena_format(inquiry->arena, "%s has %s unread items", trail.holder, hw_count_text(items).text));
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

/* A bounded queue is meant to fill. */
static hw_error *examine_list(hw_inquiry *inquiry, uint32_t list) {
    uint32_t cell = hw_group_at(inquiry, list)->parent, found;
    HW_SCOPED(release_queue_search)
    queue_search self = {
        .search = {.limit = QUEUE_SEARCH_LIMIT,
                   .judge = judge_holder,
                   .inquiry = inquiry,
                   .sought = hw_tree_address(inquiry->tree, hw_group_at(inquiry, cell)->example)}};
    HW_TRY(hw_search_from_roots(&self.search));
    HW_TRY(hw_search_on(&self.search, &found));
    if (!self.name || self.is_bounded)
        return NULL;
    HW_SCOPED_ARRAY hw_suspects suspects = {0};
    HW_TRY(hw_suspect(inquiry, &suspects, list));
    return report(inquiry, &suspects, list, hw_group_at(inquiry, list)->entries, self.name);
}

hw_error *hw_find_unread_channels(hw_inquiry *inquiry) {
    const hw_marks *marks = &inquiry->target->marks;
    for (uint32_t type = 0; type < marks->by_type.count; type++)
        if (marks->by_type.at[type].objects >= FEWEST_ITEMS &&
            hw_purpose_of(inquiry, type) == HW_CHANNEL_ITEM)
            HW_TRY(examine_items(inquiry, type));
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        const hw_group *group = hw_group_at(inquiry, id);
        if (group->entries >= FEWEST_ITEMS && hw_role_of_group(inquiry, group->parent) == HW_ROLE_CELL &&
            hw_purpose_of(inquiry, group->type) == HW_LIST_CELL &&
            hw_matters(inquiry, hw_open_bytes(inquiry, id), SHARE))
            HW_TRY(examine_list(inquiry, id));
    }
    return NULL;
}
