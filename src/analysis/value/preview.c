#include "analysis/value/preview.h"

#include "analysis/value/notation.h"
#include "base/text.h"

hw_value hw_value_of_object(hw_target *target, uint64_t address) {
    const hw_heap *heap = &target->heap;
    const hw_value_ops *values = target->runtime->ops->values;
    uint64_t place = hw_heap_place(heap, address);
    uint32_t hint = place != HW_NOWHERE ? hw_heap_hint(heap, place) : 0;
    return values->of_object ? values->of_object(target->runtime, address, hint) : (hw_value){address, hint};
}

const char *hw_preview(hw_target *target, hw_value value, unsigned columns, hw_arena *arena) {
    if (!target->runtime->ops->values)
        return NULL;
    hw_bounds bounds = {
        .depth = 4, .width = columns / 6 + 1, .characters = columns + 1, .terms = columns / 2 + 1};
    hw_written written;
    hw_error *error = hw_write_value(target->runtime, value, &bounds, 0, arena, &written);
    arena->failed |= !!error;
    if (error)
        return "";
    if (hw_text_width(written.text) <= columns)
        return written.text;
    const char *end = written.text, *next = end;
    for (size_t width = 0; (width += hw_take_character(&next)) < columns;)
        end = next;
    return hw_arena_format(arena, "%.*s…", (int)(end - written.text), written.text);
}

const char *hw_preview_object(hw_target *target, uint64_t address, unsigned columns, hw_arena *arena) {
    return target->runtime->ops->values
               ? hw_preview(target, hw_value_of_object(target, address), columns, arena)
               : NULL;
}
