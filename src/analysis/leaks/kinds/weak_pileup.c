/* Weak pointers, finalizers and handles for foreign code that nobody lets go of. */
#include "analysis/leaks/kinds/kinds.h"

enum { MANY = 2000, SHARE = 10, DWARFED = 8 };

/* A key holds its weak pointer, and by a link of its own, the value and the finalizer. */
static hw_error *suspect_weak_pointers(const hw_inquiry *inquiry, hw_suspects *suspects, uint32_t *largest) {
    HW_SCOPED_MEMORY bool *is_linked = calloc(inquiry->group_count, sizeof *is_linked);
    if (!is_linked)
        return HW_NO_MEMORY;
    const hw_marks *marks = &inquiry->target->marks;
    HW_EACH(link, &marks->links) {
        if (!hw_is_live(marks, link->to) || hw_bit(marks->shared, link->to))
            continue;
        const hw_cohort *cohort = hw_cohort_of(inquiry->groups, hw_tree_number(inquiry->tree, link->to));
        is_linked[cohort->group] |= cohort->is_head && cohort->amount.objects >= MANY / 2;
    }
    for (uint32_t id = 1; id < inquiry->group_count; id++) {
        bool is_weak = hw_role_of_group(inquiry, id) == HW_ROLE_WEAK;
        if (is_weak && (!*largest || hw_group_at(inquiry, id)->heads > hw_group_at(inquiry, *largest)->heads))
            *largest = id;
        if (is_weak || is_linked[id] || hw_is_root_group(inquiry, id, HW_ROOT_WEAK))
            HW_TRY(hw_suspect(inquiry, suspects, id));
    }
    return NULL;
}

static hw_error *find_weak_pointers(hw_inquiry *inquiry) {
    uint64_t count = hw_count_role(inquiry, HW_ROLE_WEAK).objects;
    if (count < MANY)
        return NULL;
    HW_SCOPED_ARRAY hw_suspects suspects = {0};
    uint32_t largest = 0;
    HW_TRY(suspect_weak_pointers(inquiry, &suspects, &largest));
    if (!largest || !hw_matters(inquiry, suspects.bytes, SHARE) ||
        inquiry->foreign_bytes > DWARFED * suspects.bytes)
        return NULL;
    hw_trail trail;
    HW_TRY(hw_trail_to_group(inquiry, largest, &trail));
    hw_claim_suspects(inquiry, &suspects);
    return hw_report(inquiry, HW_WEAK_POINTERS, suspects.bytes, &trail,
                     hw_arena_format(inquiry->arena,
                                     "%s weak pointers and finalizers have piled up, kept by %s",
                                     hw_count_text(count).text, trail.holder));
}

/* One handle to a large structure is a holder like any other. */
static hw_error *find_handles(hw_inquiry *inquiry) {
    HW_SCOPED_ARRAY hw_suspects suspects = {0};
    for (uint32_t id = 1; id < inquiry->group_count; id++)
        if (hw_is_root_group(inquiry, id, HW_ROOT_HANDLE) &&
            (hw_group_at(inquiry, id)->heads > 1 ||
             !hw_matters(inquiry, hw_group_at(inquiry, id)->retained, 1)))
            HW_TRY(hw_suspect(inquiry, &suspects, id));
    if (suspects.heads < MANY / 4 || !hw_matters(inquiry, suspects.bytes, SHARE))
        return NULL;
    hw_trail trail;
    HW_TRY(hw_find_trail(inquiry, hw_group_at(inquiry, suspects.largest)->example, false, &trail));
    hw_claim_suspects(inquiry, &suspects);
    return hw_report(inquiry, HW_HANDLES, suspects.bytes, &trail,
                     hw_arena_format(inquiry->arena, "%s %s have not been freed, and keep such things as %s",
                                     hw_count_text(suspects.heads).text, inquiry->advisor->handles,
                                     hw_describe_bulk(inquiry, suspects.largest)));
}

hw_error *hw_find_weak_pileups(hw_inquiry *inquiry) {
    HW_TRY(find_weak_pointers(inquiry));
    return find_handles(inquiry);
}
