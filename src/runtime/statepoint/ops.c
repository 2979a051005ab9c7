#include "runtime/statepoint/statepoint.h"

#include "image/module.h"

#include <inttypes.h>

static hw_error *index_sites(statepoint_runtime *self, uint32_t module) {
    const hw_stackmap *map = &self->modules.at[module].view;
    uint64_t bias = self->base.image->modules.at[module].bias;
    for (uint32_t i = 0; i < map->function_count; i++) {
        const hw_stackmap_function *function = &map->functions[i];
        /* The linker dropped it, as it does a second copy of an inline function. */
        if (!function->address)
            continue;
        call_site site = {module, i, function->encoded_records};
        for (hw_stackmap_record record = {0}; hw_stackmap_next_record(map, function, &record);
             site.encoded_record = record.encoded_next) {
            if (!record.is_statepoint)
                continue;
            HW_TRY(hw_map_put(&self->site_at, bias + function->address + record.offset, self->sites.count));
            HW_TRY(HW_APPEND(&self->sites, site));
        }
    }
    return NULL;
}

/* The maps come from the files: a core may lack them, and in memory an exported function's address may
 * have been bound to another module's function of that name. */
static hw_error *recognise(hw_runtime *runtime, bool *recognised) {
    statepoint_runtime *self = statepoint_of(runtime);
    HW_EACH(module, &runtime->image->modules) {
        HW_TRY(HW_APPEND(&self->modules, (stackmaps){.view.file = module->path}));
        struct Elf *elf = hw_module_elf(module);
        if (!elf || !hw_elf_has_stackmaps(elf))
            continue;
        uint32_t index = (uint32_t)self->modules.count - 1;
        HW_TRY(hw_stackmaps_from_elf(&self->modules.at[index], elf));
        HW_TRY(index_sites(self, index));
    }
    *recognised = self->sites.count;
    runtime->version = "v3";
    return NULL;
}

static void release(hw_runtime *runtime) {
    statepoint_runtime *self = statepoint_of(runtime);
    HW_EACH(maps, &self->modules) { hw_stackmaps_release(maps); }
    free(self->modules.at);
    free(self->sites.at);
    hw_map_clear(&self->site_at);
    hw_unwinder_release(&self->unwinder);
}

bool hw_statepoint_at(const statepoint_runtime *self, uint64_t address, mapped_frame *frame) {
    uint64_t index;
    if (!hw_map_get(&self->site_at, address, &index))
        return false;
    const call_site *site = &self->sites.at[index];
    frame->map = &self->modules.at[site->module].view;
    const hw_stackmap_function *function = &frame->map->functions[site->function];
    frame->record = (hw_stackmap_record){.encoded_next = site->encoded_record};
    hw_stackmap_next_record(frame->map, function, &frame->record);
    frame->function = address - frame->record.offset;
    frame->stack_size = function->stack_size;
    return true;
}

static hw_error *open_image(hw_runtime *runtime) {
    hw_survey_os_threads(runtime);
    runtime->untraceable =
        "stack maps say where the roots are, but not what objects look like; try heapwright threads --locals";
    return NULL;
}

static void add_detail(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_detail *detail) {
    (void)runtime;
    const mapped_frame *mapped = frame->cursor;
    detail->address = frame->place;
    detail->note =
        hw_arena_format(arena, "record %" PRIu64 " at +0x%" PRIx32 ", rsp 0x%" PRIx64, mapped->record.id,
                        mapped->record.offset, mapped->registers->value[HW_RSP]);
}

static const hw_stack_ops STACKS = {
    .locals_are_roots = true,
    .list_threads = hw_list_os_threads,
    .walk = hw_statepoint_walk,
    .detail = add_detail,
    .slots = hw_statepoint_roots,
};

const hw_runtime_ops hw_statepoint_ops = {
    .name = "statepoint",
    .title = "LLVM statepoint",
    .state_size = sizeof(statepoint_runtime),
    .recognise = recognise,
    .release = release,
    .moment = hw_any_moment, /* nothing here knows when the program's own collector runs */
    .plan = hw_statepoint_plan,
    .open = open_image,
    .stacks = &STACKS,
};
