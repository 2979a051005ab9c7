#include "analysis/self/self.h"

#include "image/self.h"

#include <inttypes.h>

void hw_self_release(hw_self *self) {
    if (self->target)
        hw_process_close(&self->process);
    hw_close(self->target);
    *self = (hw_self){0};
}

hw_error *hw_self_recognise(hw_self *self) {
    hw_target *target = self->target = calloc(1, sizeof *target);
    if (!target)
        return HW_NO_MEMORY;
    target->name = "this process";
    target->work = hw_work_from(&(hw_options){0});
    HW_TRY(hw_self_open(&self->process, &target->image));
    return hw_runtime_recognise(&target->image, (hw_needs){true, true, true}, &target->runtime);
}

hw_error *hw_self_begin(hw_self *self) {
    HW_TRY(hw_self_recognise(self));
    hw_target *target = self->target;
    HW_TRY(hw_inside_open(target->runtime, &self->inside));
    return hw_heap_open(target->runtime, &target->work, &target->heap);
}

hw_error *hw_self_unreadable(uint64_t address) {
    return hw_fail(HW_ERROR_TARGET,
                   "the value leads to 0x%" PRIx64 ", where no object can be read; it must be a closure, and "
                   "the foreign call unsafe",
                   address);
}

static hw_error *trace(hw_self *self, const void *value) {
    hw_root root = {.address = (uintptr_t)value, .kind = HW_ROOT_GIVEN};
    for (int tries = 1;; tries++) {
        HW_TRY(hw_self_begin(self));
        hw_target *target = self->target;
        if (tries > 1)
            target->runtime->header_is_key = target->heap.direct = false;
        HW_TRY(hw_mark(&target->heap, &(hw_roots){.at = &root, .count = 1}, &target->marks));
        if (!target->marks.faults)
            return NULL;
        if (tries == HW_SELF_TRIES)
            return hw_self_unreadable(target->marks.first_fault);
        hw_self_release(self);
    }
}

hw_error *hw_self_size(const void *value, hw_amount *size) {
    HW_SCOPED_SELF hw_self self = {0};
    HW_TRY(trace(&self, value));
    *size = self.target->marks.total;
    return NULL;
}

hw_error *hw_self_census(const void *value, const hw_census_query *query, hw_census **census) {
    /* Both would read the program's cells a second time. */
    if (query->under || query->accounting)
        return hw_fail(HW_ERROR_USAGE, "the census of one value takes neither `under` nor `accounting`");
    HW_TRY(hw_check_census(query));
    HW_SCOPED_SELF hw_self self = {0};
    HW_TRY(trace(&self, value));
    hw_target *target = self.target;
    target->names = HW_NEW(&target->arena, hw_type_names, target->heap.types.count);
    return target->arena.failed ? HW_NO_MEMORY : hw_ask_census(target, query, census);
}
