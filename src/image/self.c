#include "image/self.h"

#include "image/live.h"
#include "image/module.h"

#include <fcntl.h>

hw_error *hw_self_open(hw_process *process, hw_image *image) {
    *process = (hw_process){.pid = getpid(), .memory_fd = -1, .page_map_fd = -1};
    int copy;
    process->through_file = !hw_process_read(process, (uintptr_t)&process->pid, &copy, sizeof copy);
    if (process->through_file && (process->memory_fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC)) < 0)
        return hw_fail(HW_ERROR_TARGET,
                       "process_vm_readv is denied, and /proc/self/mem cannot be opened: %m");
    HW_TRY(hw_live_survey(process, image));
    HW_EACH(mapping, &image->mappings) {
        if (mapping->readable)
            HW_TRY(HW_APPEND(&image->segments,
                             (hw_segment){mapping->start, mapping->end, (uint8_t *)mapping->start}));
    }
    return NULL;
}

hw_error *hw_self_add_thread(hw_image *image, int id, const ucontext_t *context) {
#ifdef __x86_64__
    static const int KEPT[][2] = {{HW_RBX, REG_RBX}, {HW_RBP, REG_RBP}, {HW_RSP, REG_RSP}, {HW_R12, REG_R12},
                                  {HW_R13, REG_R13}, {HW_R14, REG_R14}, {HW_R15, REG_R15}, {HW_PC, REG_RIP}};
    hw_os_thread thread = {.id = id, .system_call = -1};
    for (size_t i = 0; i < HW_COUNT(KEPT); i++)
        hw_register_set(&thread.registers, (hw_register)KEPT[i][0],
                        (uint64_t)context->uc_mcontext.gregs[KEPT[i][1]]);
    return HW_APPEND(&image->threads, thread);
#else
    (void)image, (void)id, (void)context;
    return hw_fail(HW_ERROR_UNSUPPORTED, "a program can save itself only on x86-64");
#endif
}

hw_error *hw_self_freeze(hw_image *image, const hw_ranges *windows) {
    HW_SCOPED_ARRAY hw_ranges wanted = {0}, outside = {0}, copied = {0};
    HW_EACH(range, &image->captured) { HW_TRY(HW_APPEND(&wanted, *range)); }
    HW_EACH(mapping, &image->mappings) {
        const hw_module *module = hw_module_at(image, mapping->start);
        if (mapping->readable && mapping->writable && module && hw_module_owns(module, mapping))
            HW_TRY(HW_APPEND(&wanted, (hw_range){mapping->start, mapping->end}));
    }
    hw_ranges_merge(&wanted);
    uint64_t from = 0;
    HW_EACH(window, windows) {
        HW_TRY(HW_APPEND(&outside, (hw_range){from, window->start}));
        from = window->end;
    }
    HW_TRY(HW_APPEND(&outside, (hw_range){from, UINT64_MAX}));
    HW_TRY(hw_ranges_intersect(&wanted, &outside, &copied));
    HW_EACH(range, &copied) {
        uint8_t *bytes = hw_arena_allocate(&image->arena, range->end - range->start, 1);
        if (!bytes)
            return HW_NO_MEMORY;
        if (!hw_image_read(image, range->start, bytes, range->end - range->start))
            return hw_fail(HW_ERROR_TARGET, "part of the program's memory is not inherited by a child");
        HW_TRY(hw_image_replace_segment(image, (hw_segment){range->start, range->end, bytes}));
    }
    return NULL;
}
