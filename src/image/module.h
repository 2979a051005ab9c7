/* The executable and the shared libraries of an image. */
#ifndef HW_IMAGE_MODULE_H
#define HW_IMAGE_MODULE_H

#include "image/image.h"

#include <elf.h>
#include <errno.h>

typedef struct hw_headers {
    Elf64_Phdr at[64];
    size_t count;
} hw_headers;

/* The program headers of the ELF file that is mapped at `start`. */
bool hw_read_headers(const hw_image *image, uint64_t start, hw_headers *headers);

/* Sets the addresses in `module` from those headers. */
bool hw_module_layout(const hw_image *image, uint64_t start, hw_module *module);

hw_error *hw_add_module(hw_image *image, hw_module module);

/* Adds a module, without its file, for each mapped ELF header that can be read. */
hw_error *hw_find_modules(hw_image *image);

bool hw_module_owns(const hw_module *module, const hw_mapping *mapping);

/* A private, writable view of the part of the file that `mapping` shows. It may be shorter than that. */
hw_error *hw_module_map(hw_image *image, const hw_module *module, const hw_mapping *mapping,
                        hw_segment *view);

/* libelf and libdw fail alike for damage and for want of memory, and only errno tells which. Clear it, call
 * them, and then call this. */
static inline void hw_module_note_shortage(hw_module *module) { module->out_of_memory |= errno == ENOMEM; }

/* Maps a file on behalf of the module; NULL if that fails. It need not be an ELF file. */
struct Elf *hw_module_open_elf(hw_module *module, int fd);

/* Opened on first use; NULL without the file. */
struct Elf *hw_module_elf(hw_module *module);

void hw_module_release(hw_module *module);

#endif
