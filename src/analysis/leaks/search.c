#include "analysis/leaks/search.h"

void hw_search_release(hw_search *search) {
    free(search->visits.at);
    hw_map_clear(&search->seen);
}

hw_error *hw_search_from(hw_search *search, uint64_t place, uint32_t from) {
    uint32_t object = hw_tree_object(search->inquiry->tree, place);
    if (object == HW_NONE || hw_map_get(&search->seen, object, NULL))
        return NULL;
    HW_TRY(hw_map_put(&search->seen, object, search->visits.count));
    return HW_APPEND(&search->visits, (hw_visit){place, object, from});
}

hw_error *hw_search_from_roots(hw_search *search) {
    const hw_marks *marks = &search->inquiry->target->marks;
    for (uint32_t index = 0; index < marks->roots.count && index < search->limit / 2; index++)
        HW_TRY(hw_search_from(search, hw_heap_place(marks->heap, marks->roots.at[index].address),
                              HW_ROOTED | index));
    return NULL;
}

/* No one object may use up the search. */
static hw_error *expand(hw_search *search, uint32_t visit) {
    const hw_marks *marks = &search->inquiry->target->marks;
    uint64_t place = search->visits.at[visit].place, left = search->limit / 4;
    hw_pointer_cursor each = hw_pointers_of(search->inquiry->reader);
    for (uint64_t pointer; left && hw_next_pointer(&each, &pointer); left--)
        HW_TRY(hw_search_from(search, hw_heap_place(marks->heap, pointer), visit));
    for (size_t i = HW_COUNT_BELOW(&marks->links, place);
         i < marks->links.count && marks->links.at[i].from == place && left; i++, left--)
        HW_TRY(hw_search_from(search, marks->links.at[i].to, visit));
    return NULL;
}

hw_error *hw_search_on(hw_search *search, uint32_t *found) {
    for (*found = HW_NONE; search->next < search->visits.count;) {
        uint32_t visit = (uint32_t)search->next++;
        if (!hw_read_object(search->inquiry->reader, search->visits.at[visit].place))
            return HW_NO_MEMORY; /* it has been decoded before */
        hw_verdict verdict = search->judge(search, &search->visits.at[visit]);
        if (verdict == HW_FOUND) {
            *found = visit;
            break;
        }
        if (verdict == HW_GO_ON && search->visits.count < search->limit)
            HW_TRY(expand(search, visit));
    }
    return NULL;
}
