#include "image/loader.h"

#include "image/dump.h"
#include "image/module.h"

#include <link.h>

enum { MAX_LIBRARIES = 4096, MAX_DYNAMIC_SIZE = 1 << 16, NAME_SIZE = 512 };

typedef struct walk {
    hw_image *image;
    const hw_process *process;
    hw_ranges *pages;
} walk;

static hw_error *keep(const walk *self, uint64_t start, uint64_t size) {
    for (uint64_t page = hw_round_down(start, HW_PAGE); page < hw_min(start, HW_USER_END) + size;
         page += HW_PAGE) {
        if (self->process && !hw_segment_at(self->image, page) && hw_mapping_at(self->image, page)) {
            uint8_t *bytes = hw_arena_allocate(&self->image->arena, HW_PAGE, 1);
            if (bytes && hw_process_read(self->process, page, bytes, HW_PAGE))
                HW_TRY(hw_image_add_segment(self->image, (hw_segment){page, page + HW_PAGE, bytes}));
        }
        if (hw_segment_at(self->image, page))
            HW_TRY(HW_APPEND(self->pages, (hw_range){page, page + HW_PAGE}));
    }
    return self->image->arena.failed ? HW_NO_MEMORY : NULL;
}

static uint64_t first_library(const hw_image *image, const hw_module *module) {
    hw_headers headers;
    if (!module->is_executable || !hw_read_headers(image, module->range.start, &headers))
        return 0;
    for (const Elf64_Phdr *part = headers.at; part < headers.at + headers.count; part++) {
        for (uint64_t at = 0; part->p_type == PT_DYNAMIC && at < hw_min(part->p_memsz, MAX_DYNAMIC_SIZE);
             at += sizeof(Elf64_Dyn)) {
            Elf64_Dyn entry;
            if (hw_image_read(image, module->bias + part->p_vaddr + at, &entry, sizeof entry) &&
                entry.d_tag == DT_DEBUG)
                return hw_image_word(image, entry.d_un.d_ptr + offsetof(struct r_debug, r_map));
        }
    }
    return 0;
}

hw_error *hw_keep_library_list(hw_image *image, const hw_process *process, hw_ranges *pages) {
    const walk self = {image, process, pages};
    HW_EACH(module, &image->modules) {
        uint64_t library = first_library(image, module);
        for (int count = 0; library && count < MAX_LIBRARIES; count++) {
            HW_TRY(keep(&self, library, sizeof(struct link_map)));
            HW_TRY(keep(&self, hw_image_word(image, library + offsetof(struct link_map, l_name)), NAME_SIZE));
            library = hw_image_word(image, library + offsetof(struct link_map, l_next));
        }
    }
    hw_ranges_merge(pages);
    return NULL;
}
