#include "analysis/self/self.h"

#include "analysis/answer.h"
#include "analysis/value/notation.h"
#include "analysis/value/raw.h"

/* No program can have memory here. */
#define DECODED_AT ((uint64_t)1 << 62)

static hw_error *show_once(const void *value, const hw_show_query *query, hw_show **out) {
    HW_SCOPED_SELF hw_self self = {0};
    HW_TRY(hw_self_begin(&self));
    hw_target *target = self.target;
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_shown_value *shown = HW_NEW(&arena, hw_shown_value, 1);
    if (!shown)
        return HW_NO_MEMORY;
    *shown = (hw_shown_value){.address = hw_heap_canonical(&target->heap, (uintptr_t)value), .name = "value"};
    hw_show show = {.what = "value",
                    .mode = query->mode,
                    .matches = 1,
                    .outermost = 1,
                    .values = shown,
                    .value_count = 1};
    hw_bounds bounds = hw_show_bounds(query);
    hw_written written = {0};
    HW_TRY(query->mode == HW_SHOW_RAW ? hw_list_raw(target, &bounds, &arena, &show)
                                      : hw_write_value(target->runtime, (hw_value){shown->address, 0},
                                                       &bounds, query->columns, &arena, &written));
    shown->text = written.text;
    shown->is_elided = written.is_elided;
    show.has_unreadable |= written.has_unreadable;
    hw_describe_target(target, &arena, &show.about);
    return hw_finish_answer(&arena, &show, sizeof show, out);
}

hw_error *hw_self_show(const void *value, const hw_show_query *query, hw_show **show) {
    if (query->mode == HW_SHOW_BYTES)
        return hw_fail(HW_ERROR_USAGE, "a program's own value is shown as a value, or raw");
    for (int tries = 1;; tries++) {
        HW_TRY(show_once(value, query, show));
        if (!(*show)->has_unreadable || tries == HW_SELF_TRIES)
            return NULL;
        hw_free(*show);
    }
}

static void release_anatomy(hw_anatomy *anatomy) { free(anatomy->fields.at); }

/* The bytes join the image for as long as it takes. */
static hw_error *dissect_copy(hw_target *target, uint8_t *bytes, size_t size, hw_anatomy *anatomy) {
    hw_runtime *runtime = target->runtime;
    if (!runtime->header_is_key || !runtime->ops->values || !runtime->ops->values->dissect)
        return hw_fail(HW_ERROR_UNSUPPORTED, "a %s object cannot be decoded from its bytes alone",
                       runtime->ops->title);
    hw_image *image = &target->image;
    size_t index = HW_COUNT_BELOW(&image->segments, DECODED_AT);
    HW_TRY(hw_image_add_segment(image, (hw_segment){DECODED_AT, DECODED_AT + size, bytes}));
    bool is_object = runtime->ops->values->dissect(runtime, (hw_value){DECODED_AT, 0}, anatomy);
    hw_segment *added = &image->segments.at[index];
    memmove(added, added + 1, (--image->segments.count - index) * sizeof *added);
    return is_object
               ? NULL
               : hw_fail(HW_ERROR_USAGE, "the %zu bytes are no whole object of %s", size, image->program);
}

hw_error *hw_decode(hw_target *target, const void *bytes, size_t size, hw_show **out) {
    HW_SCOPED_SELF hw_self self = {0};
    if (!target) {
        HW_TRY(hw_self_begin(&self));
        target = self.target;
    }
    HW_SCOPED_ARENA hw_arena arena = {0};
    uint8_t *copy = hw_arena_copy(&arena, bytes, size, 1);
    if (arena.failed)
        return HW_NO_MEMORY;
    HW_SCOPED(release_anatomy) hw_anatomy anatomy = {.arena = &arena, .width = HW_UNBOUNDED};
    HW_TRY(dissect_copy(target, copy, size, &anatomy));

    hw_raw_field *fields = HW_NEW(&arena, hw_raw_field, anatomy.fields.count);
    hw_raw_object *object = HW_NEW(&arena, hw_raw_object, 1);
    if (arena.failed)
        return HW_NO_MEMORY;
    *object = (hw_raw_object){.bytes = anatomy.size,
                              .kind = anatomy.kind,
                              .name = hw_arena_string(&arena, anatomy.name),
                              .fields = fields};
    HW_EACH(datum, &anatomy.fields) {
        fields[object->field_count++] = (hw_raw_field){.kind = datum->kind,
                                                       .name = datum->name,
                                                       .number = datum->value.word,
                                                       .text = hw_arena_string(&arena, datum->text),
                                                       .bytes = datum->bytes};
    }
    hw_show show = {.what = "bytes",
                    .mode = HW_SHOW_RAW,
                    .matches = 1,
                    .outermost = 1,
                    .objects = object,
                    .object_count = 1};
    hw_describe_target(target, &arena, &show.about);
    return hw_finish_answer(&arena, &show, sizeof show, out);
}
