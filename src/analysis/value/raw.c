#include "analysis/value/raw.h"

#include "analysis/value/preview.h"

typedef struct visit {
    hw_value value;
    uint64_t address, depth, references;
    const char *name;
} visit;

typedef struct lister {
    hw_runtime *runtime;
    const hw_bounds *bounds;
    hw_arena *arena;
    HW_ARRAY(visit) visits; /* the listed objects are the first of these */
    hw_map by_address;
    HW_ARRAY(hw_raw_object) objects;
    hw_anatomy whole, brief;
} lister;

static void release_lister(lister *self) {
    free(self->visits.at);
    free(self->objects.at);
    free(self->whole.fields.at);
    free(self->brief.fields.at);
    hw_map_clear(&self->by_address);
}

static bool dissect(lister *self, hw_value value, uint64_t width, hw_arena *arena, hw_anatomy *anatomy) {
    *anatomy = (hw_anatomy){.arena = arena, .width = width, .fields = anatomy->fields};
    anatomy->fields.count = 0;
    return value.word && self->runtime->ops->values->dissect(self->runtime, value, anatomy);
}

/* `found` is NULL if the value is no object. */
static hw_error *reach(lister *self, hw_value value, uint64_t depth, visit **found) {
    uint64_t index = self->visits.count;
    if (!hw_map_get(&self->by_address, value.word & self->runtime->pointer_mask, &index)) {
        HW_SCOPED_ARENA hw_arena scratch = {0};
        bool is_object = dissect(self, value, 0, &scratch, &self->brief);
        *found = NULL;
        if (!is_object || scratch.failed)
            return scratch.failed ? HW_NO_MEMORY : NULL;
        if (!hw_map_get(&self->by_address, self->brief.address, &index)) {
            HW_TRY(hw_map_put(&self->by_address, self->brief.address, index));
            HW_TRY(HW_APPEND(&self->visits, (visit){value, self->brief.address, depth, 0,
                                                    hw_arena_string(self->arena, self->brief.name)}));
        }
    }
    *found = &self->visits.at[index];
    return NULL;
}

static hw_error *copy_field(lister *self, const hw_datum *datum, uint64_t depth, hw_raw_field *field) {
    *field = (hw_raw_field){.kind = datum->kind,
                            .name = datum->name,
                            .number = datum->value.word,
                            .text = hw_arena_string(self->arena, datum->text)};
    if (datum->kind == HW_DATUM_LIST)
        field->omitted = field->number;
    if (datum->kind == HW_DATUM_BYTES) {
        field->number = hw_min(field->number, self->bounds->characters);
        field->omitted = datum->value.word - field->number;
        field->bytes = hw_arena_copy(self->arena, datum->bytes, field->number, 1);
    }
    visit *referent = NULL;
    if (datum->kind == HW_DATUM_POINTER)
        HW_TRY(reach(self, datum->value, depth + 1, &referent));
    if (referent) {
        referent->references++;
        field->number = referent->address;
        field->text = referent->name;
    }
    return NULL;
}

static hw_error *list_object(lister *self, visit next) {
    hw_anatomy *whole = &self->whole;
    if (!dissect(self, next.value, self->bounds->width, self->arena, whole))
        return hw_fail(HW_ERROR_TARGET, "a %s is damaged", next.name);
    hw_raw_field *fields = HW_NEW(self->arena, hw_raw_field, whole->fields.count);
    if (self->arena->failed)
        return HW_NO_MEMORY;
    for (size_t i = 0; i < whole->fields.count; i++)
        HW_TRY(copy_field(self, &whole->fields.at[i], next.depth, &fields[i]));
    return HW_APPEND(&self->objects, (hw_raw_object){whole->address, whole->size, whole->kind, next.name, 0,
                                                     fields, whole->fields.count});
}

static void mark_sharing(lister *self, hw_show *show) {
    for (size_t i = 0; self->visits.at && i < self->objects.count; i++) {
        hw_raw_object *object = &self->objects.at[i];
        hw_raw_field *fields = (hw_raw_field *)object->fields;
        object->references = self->visits.at[i].references;
        for (hw_raw_field *field = fields; field < fields + object->field_count; field++) {
            uint64_t index;
            if (field->kind != HW_DATUM_POINTER || !field->number)
                continue;
            if (hw_map_get(&self->by_address, field->number, &index))
                field->is_shared = self->visits.at[index].references + !self->visits.at[index].depth > 1;
            else
                show->has_unreadable = true;
        }
    }
}

hw_error *hw_list_raw(hw_target *target, const hw_bounds *bounds, hw_arena *arena, hw_show *show) {
    HW_SCOPED(release_lister) lister self = {.runtime = target->runtime, .bounds = bounds, .arena = arena};
    for (size_t i = 0; i < show->value_count; i++) {
        visit *found;
        HW_TRY(reach(&self, hw_value_of_object(target, show->values[i].address), 0, &found));
        show->has_unreadable |= !found;
    }
    while (self.visits.at && self.objects.count < self.visits.count &&
           self.visits.at[self.objects.count].depth < bounds->depth)
        HW_TRY(list_object(&self, self.visits.at[self.objects.count]));
    mark_sharing(&self, show);
    show->objects = hw_arena_copy(arena, self.objects.at, self.objects.count, sizeof *self.objects.at);
    show->object_count = self.objects.count;
    show->unlisted = self.visits.count - self.objects.count;
    return NULL;
}
