/* Pinned blocks that are kept for the sake of a few live bytes each. */
#include "analysis/leaks/kinds/kinds.h"

enum { SHARE = 20 };

static uint32_t first_object_in(const hw_inquiry *inquiry, const hw_parcel *parcel) {
    const hw_marks *marks = &inquiry->target->marks;
    uint64_t place = hw_heap_place(marks->heap, parcel->range.start);
    uint32_t object = place < marks->heap->heap_places ? hw_tree_number(inquiry->tree, place) : HW_NONE;
    return object < inquiry->tree->count ? object : HW_NONE;
}

/* Each block is blamed on its first live object. */
hw_error *hw_find_pinned_fragmentation(hw_inquiry *inquiry) {
    const hw_survey *survey = &inquiry->evidence->survey;
    HW_SCOPED_MEMORY uint64_t *blamed = calloc(inquiry->group_count, sizeof *blamed);
    if (!blamed)
        return HW_NO_MEMORY;
    uint64_t size = 0, live = 0;
    uint32_t culprit = 0, example = 0;
    for (size_t i = 0; i < survey->parcels.count; i++) {
        const hw_parcel *parcel = &survey->parcels.at[i];
        uint64_t its_size = parcel->range.end - parcel->range.start, its_live = survey->contents[i].live;
        uint32_t object = parcel->use == HW_USE_PINNED && its_live && its_live <= its_size / 3
                              ? first_object_in(inquiry, parcel)
                              : HW_NONE;
        if (object == HW_NONE || !hw_open_bytes(inquiry, hw_group_of_object(inquiry, object)))
            continue;
        size += its_size;
        live += its_live;
        uint32_t group = hw_group_of_object(inquiry, object);
        if ((blamed[group] += its_size) >= blamed[culprit]) {
            culprit = group;
            example = object;
        }
    }
    if (!hw_matters(inquiry, size - live, SHARE))
        return NULL;
    /* The wrappers around the bytes are no holders. */
    for (uint32_t above = example; !(above & HW_ROOTED); above = inquiry->tree->parents[above]) {
        uint32_t type = hw_type_of_object(inquiry, above);
        if (hw_type_at(inquiry, type)->container)
            break;
        if (hw_purpose_of(inquiry, type) == HW_SLICE) {
            example = above;
            break;
        }
    }
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, example, true, &trail));
    return hw_report(inquiry, HW_PINNED_BLOCKS, size - live, &trail,
                     hw_arena_format(inquiry->arena,
                                     "%s holds %s of small pinned byte arrays, which keep %s of blocks",
                                     trail.holder, hw_size_text(live).text, hw_size_text(size).text));
}
