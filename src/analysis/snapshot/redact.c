#include "analysis/snapshot/redact.h"

#include "runtime/redact.h"

typedef struct reached {
    hw_reached base;
    const hw_marks *marks;
    hw_bit_cursor places;
    hw_reader reader;
} reached;

static void release_reached(reached *self) { hw_reader_release(&self->reader); }

static bool next_object(hw_reached *base, uint64_t *address, const hw_type **type, const hw_scan **scan) {
    reached *self = (reached *)base;
    const hw_heap *heap = self->marks->heap;
    hw_scan *own = &self->reader.scan;
    *scan = own;
    for (uint64_t place; hw_bit_next(&self->places, &place);) {
        *address = hw_heap_address(heap, place);
        const hw_cached_type *known = place < heap->heap_places ? hw_read_object(&self->reader, place) : NULL;
        *type = known ? known->type : NULL;
        if (known)
            return true;
        own->size = own->spans.count = own->static_references.count = 0;
        if (place >= heap->heap_places && heap->runtime->ops->scan_static(heap->runtime, *address, 0, own))
            return true;
    }
    return false;
}

static bool has_object(const hw_reached *base, uint64_t pointer) {
    const hw_marks *marks = ((const reached *)base)->marks;
    uint64_t place = hw_heap_place(marks->heap, pointer);
    return place != HW_NOWHERE && hw_bit(marks->marked, place);
}

/* Folders can name people and customers, and so can the files that a program maps. */
static const char *bare_path(const hw_image *image, uint64_t address, hw_arena *arena) {
    const hw_module *module = hw_module_at(image, address);
    return hw_arena_format(arena, "/%s", module ? basename(module->path) : "(redacted)");
}

static hw_error *copy_outline(const hw_image *image, hw_image *copy) {
    HW_EACH(mapping, &image->mappings) {
        hw_mapping bare = *mapping;
        bare.path = mapping->path ? bare_path(image, mapping->start, &copy->arena) : NULL;
        bare.label = mapping->label && !strchr(mapping->label, ':') ? mapping->label : NULL;
        HW_TRY(HW_APPEND(&copy->mappings, bare));
    }
    HW_EACH(module, &image->modules) {
        HW_TRY(
            HW_APPEND(&copy->modules, (hw_module){.range = module->range,
                                                  .path = bare_path(image, module->range.start, &copy->arena),
                                                  .bias = module->bias,
                                                  .data = module->data,
                                                  .zeroed = module->zeroed,
                                                  .is_executable = module->is_executable,
                                                  .fd = -1}));
    }
    HW_EACH(range, &image->resident_pages) { HW_TRY(HW_APPEND(&copy->resident_pages, *range)); }
    return NULL;
}

hw_error *hw_redact(hw_target *target, hw_image *copy) {
    hw_runtime *runtime = target->runtime;
    if (!runtime->ops->redact)
        return hw_fail(HW_ERROR_UNSUPPORTED, "a %s program cannot be redacted yet; nothing was written",
                       runtime->ops->title);
    HW_TRY(hw_target_traced(target));
    HW_TRY(hw_begin_step(&target->work, "redacting"));
    const hw_image *image = &target->image;
    *copy = (hw_image){.pid = image->pid,
                       .program = image->program,
                       .signal = image->signal,
                       .time = image->time,
                       .resident = image->resident,
                       .has_residency = image->has_residency,
                       .redacted = true,
                       .from_snapshot = true,
                       .caveat = runtime->incomplete ? "Part of the target was missing when it was redacted."
                                                     : NULL};
    HW_TRY(copy_outline(image, copy));

    HW_SCOPED(release_reached)
    reached objects = {.base = {next_object, has_object, target->marks.total.bytes},
                       .marks = &target->marks,
                       .places = hw_bits_between(target->marks.marked, 0, hw_bit_words(target->heap.places)),
                       .reader.heap = &target->heap};
    HW_TRY(hw_reader_reset(&objects.reader));
    HW_TRY(runtime->ops->redact->copy_structure(runtime, &objects.base, &target->work, copy));
    return objects.reader.out_of_memory || objects.reader.scan.out_of_memory || copy->arena.failed
               ? HW_NO_MEMORY
               : NULL;
}
