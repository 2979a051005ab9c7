/* What the headers and the standard notes of an ELF core say. */
#ifndef HW_IMAGE_DUMP_H
#define HW_IMAGE_DUMP_H

#include "image/input.h"
#include "image/notes.h"

/* Offsets in the kernel's struct elf_prstatus and struct elf_prpsinfo. */
enum { HW_STATUS_SIGNAL = 12, HW_STATUS_THREAD = 32, HW_STATUS_REGISTERS = 112 };
enum { HW_INFO_PID = 24, HW_INFO_NAME = 40, HW_INFO_ARGUMENTS = 56, HW_INFO_SIZE = 136 };

/* One more word follows the registers. */
#define HW_STATUS_SIZE(register_words) (HW_STATUS_REGISTERS + ((register_words) + 1) * sizeof(uint64_t))

/* The kernel's half of the address space holds only the obsolete vsyscall page. */
#define HW_USER_END ((uint64_t)1 << 57)

static inline void hw_mapping_permit(hw_mapping *mapping, uint32_t flags) {
    mapping->readable = flags & PF_R;
    mapping->writable = flags & PF_W;
    mapping->executable = flags & PF_X;
}

static inline uint32_t hw_mapping_flags(const hw_mapping *mapping) {
    return (mapping->readable ? PF_R : 0) | (mapping->writable ? PF_W : 0) | (mapping->executable ? PF_X : 0);
}

typedef struct hw_load {
    uint64_t start, end;
    uint64_t offset, size; /* in the core; from `start`, and perhaps not up to `end` */
    uint32_t flags;
} hw_load;

typedef struct hw_dump {
    HW_ARRAY(hw_load) loads; /* sorted, and not overlapping */
    hw_mappings files;       /* likewise; without permissions */
    HW_ARRAY(hw_note) notes;
    uint64_t program_headers; /* of the executable; 0 if unknown */
    uint64_t full_size;
    uint64_t claimed; /* bytes of the file, counted once for each segment that has them */
} hw_dump;

/* For unpacking: a core is no longer than its headers say. */
hw_input_bound hw_dump_bound;

/* Also gives the image its threads, pid and program name. */
hw_error *hw_dump_read(const hw_input *input, hw_image *image, hw_dump *dump);
void hw_dump_release(hw_dump *dump);

/* Whether a program could have such a mapping. */
bool hw_is_range_of_pages(uint64_t start, uint64_t end);

#endif
