#include "heapwright/show.h"

#include "analysis/answer.h"
#include "analysis/selection/selection.h"
#include "analysis/value/notation.h"
#include "analysis/value/outermost.h"
#include "analysis/value/preview.h"
#include "analysis/value/raw.h"

#include <inttypes.h>

enum { CHARACTERS_PER_ELEMENT = 10, VALUES_PER_STEP = 4096 };

typedef struct finder {
    hw_target *target;
    hw_selection selection;
    hw_reader reader;
    hw_u64s addresses;
} finder;

static void release_finder(finder *self) {
    hw_selection_release(&self->selection);
    hw_reader_release(&self->reader);
    free(self->addresses.at);
}

static uint64_t bound(size_t given) { return given ? hw_min(given, HW_UNBOUNDED) : HW_UNBOUNDED; }

hw_bounds hw_show_bounds(const hw_show_query *query) {
    return (hw_bounds){bound(query->depth), bound(query->width), bound(query->width) * CHARACTERS_PER_ELEMENT,
                       bound(query->parts)};
}

static hw_view view_of(hw_target *target, uint64_t address, uint64_t width, hw_arena *arena) {
    hw_view view = {.arena = arena, .width = width};
    target->runtime->ops->values->view(target->runtime, hw_value_of_object(target, address), &view);
    free(HW_TAKE(view.parts.at));
    return view;
}

/* Other questions know only the live heap, but a static object is a value too, and so may garbage be. */
static uint64_t uncounted_object(hw_target *target, const char *what, hw_arena *arena, hw_show *show) {
    const hw_heap *heap = &target->heap;
    uint64_t address;
    uint64_t place = hw_is_plainly_address(what, &address) ? hw_heap_place(heap, address) : HW_NOWHERE;
    if (place == HW_NOWHERE)
        return 0;
    bool is_in_heap = place < heap->heap_places;
    if ((is_in_heap && !target->runtime->ops->values->shows_garbage) ||
        view_of(target, hw_heap_address(heap, place), 0, arena).form == HW_FORM_UNREADABLE)
        return 0;
    show->is_garbage = is_in_heap && !hw_bit(target->marks.marked, place);
    return hw_heap_address(heap, place);
}

static hw_error *find_matches(finder *self, const hw_show_query *query, hw_arena *arena, hw_show *show) {
    HW_TRY(hw_reader_reset(&self->reader));
    uint64_t address = uncounted_object(self->target, query->what, arena, show);
    if (address) {
        show->matches = show->outermost = 1;
        return HW_APPEND(&self->addresses, address);
    }
    HW_TRY(hw_select(self->target, query->what, &self->selection));
    if (!self->selection.places.count)
        return hw_find_outermost(self->target, self->selection.types, bound(query->limit), show,
                                 &self->addresses);
    show->matches = show->outermost = self->selection.places.count;
    for (size_t i = 0; i < hw_min(show->matches, bound(query->limit)); i++)
        HW_TRY(
            HW_APPEND(&self->addresses, hw_heap_address(&self->target->heap, self->selection.places.at[i])));
    return NULL;
}

static const char *name_of(finder *self, uint64_t address, hw_arena *arena) {
    hw_target *target = self->target;
    uint64_t place = hw_heap_place(&target->heap, address);
    uint64_t size;
    if (place >= target->heap.heap_places)
        return "static";
    const hw_cached_type *type = hw_read_type(&self->reader, place, &size);
    if (!type)
        return "unreadable";
    /* Not the target's table of names, which has no room for a type that only garbage has. */
    hw_type_names names = {0};
    target->runtime->ops->name_type(target->runtime, type->type, arena, &names);
    return hw_arena_string(arena, names.name);
}

static hw_error *take_bytes(hw_target *target, hw_arena *arena, hw_show *show) {
    if (show->outermost > 1)
        return hw_fail(HW_ERROR_USAGE,
                       "'%s' matches %" PRIu64 " objects, and --bytes takes one; give its address",
                       show->what, show->outermost);
    hw_view view = show->value_count ? view_of(target, show->values->address, 0, arena) : (hw_view){0};
    if (view.form != HW_FORM_STRING)
        return hw_fail(HW_ERROR_USAGE,
                       "%s is no byte array or packed string whose bytes are in the target's heap",
                       show->what);
    show->bytes = hw_arena_copy(arena, view.bytes, view.byte_count, 1);
    show->byte_count = view.byte_count;
    return NULL;
}

static hw_error *check_support(const hw_target *target, hw_show_mode mode) {
    const hw_runtime_ops *ops = target->runtime->ops;
    if (!ops->values)
        return hw_fail(HW_ERROR_UNSUPPORTED,
                       "%s objects do not say what they hold, so values cannot be shown", ops->title);
    if (mode == HW_SHOW_RAW && !ops->values->dissect)
        return hw_fail(HW_ERROR_UNSUPPORTED, "%s objects have no headers to show; leave out --raw",
                       ops->title);
    return hw_target_has_values(target);
}

hw_error *hw_ask_show(hw_target *target, const hw_show_query *query, hw_show **out) {
    HW_TRY(check_support(target, query->mode));
    HW_TRY(hw_target_traced(target));
    HW_SCOPED_ARENA hw_arena arena = {0};
    HW_SCOPED(release_finder) finder found = {.target = target, .reader.heap = &target->heap};
    hw_show show = {.what = hw_arena_escaped(&arena, query->what, strlen(query->what)), .mode = query->mode};
    HW_TRY(hw_begin_step(&target->work, "finding the matches"));
    HW_TRY(find_matches(&found, query, &arena, &show));

    hw_bounds bounds = hw_show_bounds(query);
    hw_shown_value *values = HW_NEW(&arena, hw_shown_value, found.addresses.count);
    show.values = values;
    for (; values && show.value_count < found.addresses.count; show.value_count++) {
        if (!(show.value_count % VALUES_PER_STEP))
            HW_TRY(hw_begin_step(&target->work, "reading values"));
        uint64_t address = found.addresses.at[show.value_count];
        hw_written written = {0};
        if (query->mode == HW_SHOW_VALUES)
            HW_TRY(hw_write_value(target->runtime, hw_value_of_object(target, address), &bounds,
                                  query->columns, &arena, &written));
        values[show.value_count] =
            (hw_shown_value){address, name_of(&found, address, &arena), written.text, written.is_elided};
        show.has_unreadable |= written.has_unreadable;
    }
    if (query->mode == HW_SHOW_RAW)
        HW_TRY(hw_list_raw(target, &bounds, &arena, &show));
    if (query->mode == HW_SHOW_BYTES)
        HW_TRY(take_bytes(target, &arena, &show));
    hw_describe_target(target, &arena, &show.about);
    if (show.has_unreadable && show.about.complete)
        hw_answer_lacks(&show.about, "What is marked unreadable is missing from the target, or is damaged.",
                        &arena);
    return hw_finish_answer(&arena, &show, sizeof show, out);
}
