/* A stopped program as data.
 *
 * Mappings say what the program had; segments say which of those bytes we hold. Both are sorted and do
 * not overlap. While a live capture is under way, hw_image_read goes to the process itself, and the
 * segments hold only what the modules' files give. */
#ifndef HW_IMAGE_IMAGE_H
#define HW_IMAGE_IMAGE_H

#include "base/arena.h"
#include "base/array.h"
#include "base/region.h"
#include "image/cpu.h"

typedef struct hw_range {
    uint64_t start, end;
} hw_range;
typedef HW_ARRAY(hw_range) hw_ranges;

static inline bool hw_range_has(hw_range range, uint64_t address) {
    return address - range.start < range.end - range.start;
}

/* Sorts the ranges and joins those that touch. */
void hw_ranges_merge(hw_ranges *ranges);

/* They must be merged. */
static inline bool hw_ranges_have(const hw_ranges *ranges, uint64_t address) {
    size_t after = ranges->at ? HW_COUNT_BELOW(ranges, address + 1) : 0;
    return after && hw_range_has(ranges->at[after - 1], address);
}

/* Appends what is in both. Each must be merged. */
hw_error *hw_ranges_intersect(const hw_ranges *a, const hw_ranges *b, hw_ranges *both);

typedef struct hw_mapping {
    uint64_t start, end;
    uint64_t file_offset, inode;
    const char *path;  /* NULL if no file lies behind it */
    const char *label; /* the kernel's, such as "[heap]"; else NULL */
    bool readable, writable, executable, shared;
    uint64_t resident, anonymous, lazy, swapped; /* bytes, if the image has residency */
} hw_mapping;
typedef HW_ARRAY(hw_mapping) hw_mappings;

typedef struct hw_segment {
    uint64_t start, end;
    uint8_t *bytes;
} hw_segment;

typedef struct hw_blob {
    const uint8_t *bytes;
    uint64_t size;
} hw_blob;

/* An executable or a shared library. */
typedef struct hw_module {
    hw_range range;
    const char *path;
    const char *found_at; /* where its file was opened, if that was searched for */
    uint64_t bias;        /* run-time address minus the file's */
    hw_range data;        /* all that is writable, the zero-filled part too */
    hw_range zeroed;
    bool is_executable;
    int fd;              /* -1 without the file, and in a snapshot */
    const char *absence; /* why a core's module has no file */
    struct Elf *elf, *debug_elf;
    hw_blob saved_file, saved_debug_file; /* in a snapshot */
    struct Dwarf_CFI_s *cfi;
    bool has_damaged_cfi;
    bool out_of_memory; /* so a look-up in its files may have missed something */
} hw_module;

typedef struct hw_image {
    const hw_cpu *cpu; /* NULL for this machine's: ask hw_cpu_of */
    hw_mappings mappings;
    HW_ARRAY(hw_segment) segments;
    HW_ARRAY(hw_module) modules; /* sorted */
    HW_ARRAY(hw_os_thread) threads;
    hw_ranges captured; /* what was copied or dumped; the rest of a heap's segment is not the target's */
    hw_ranges lost;     /* what a truncated core should hold, but does not */

    bool has_residency;
    hw_ranges resident_pages; /* of the mappings that have no file */

    const char *root;           /* a folder that stands for the target's "/", or NULL */
    struct hw_symbols *symbols; /* image/symbols.h */
    const char *symbol_map;     /* the user's, as text with no final NUL */
    size_t symbol_map_size;

    int pid;
    const char *program;
    hw_blob command_line; /* arguments, each ended by NUL */
    hw_blob auxiliary;    /* the kernel's vector of facts for the loader */
    hw_blob record;       /* for its runtime, where the image lacks the tables and code to work from */
    uint64_t time;        /* of the capture, in seconds since 1970; 0 if unknown */
    const char *caveat;   /* what the core lacked that this snapshot was made from */
    uint64_t resident;
    double pause_seconds;
    bool spooled, from_snapshot, redacted;
    int signal; /* that ended the program, if this is its core */

    const struct hw_process *process; /* during a live capture */
    HW_ARRAY(hw_region) storage;
    hw_arena arena;
} hw_image;

void hw_image_release(hw_image *image);

/* Look-ups of symbols, lines and unwind rules just find nothing when memory runs out. Ask before an answer
 * that rests on them is given. */
bool hw_image_ran_out(const hw_image *image);

static inline const hw_cpu *hw_cpu_of(const hw_image *image) {
    return image->cpu ? image->cpu : &HW_HOST_CPU;
}

/* Where the kernel does not record whether a thread is in a system call, its code tells. */
void hw_confirm_system_calls(hw_image *image);

/* The segment must not overlap another. */
hw_error *hw_image_add_segment(hw_image *image, hw_segment segment);

/* Takes the place of whatever the image had at those addresses. */
hw_error *hw_image_replace_segment(hw_image *image, hw_segment segment);

/* The same for several, which are sorted and do not overlap. */
hw_error *hw_image_replace_segments(hw_image *image, const hw_segment *newer, size_t count);

/* Makes the image responsible for the region, even on failure. */
hw_error *hw_image_keep(hw_image *image, hw_region *region);

/* Each gives NULL where there is none. */
const hw_mapping *hw_mapping_at(const hw_image *image, uint64_t address);
const hw_segment *hw_segment_at(const hw_image *image, uint64_t address);
hw_module *hw_module_at(const hw_image *image, uint64_t address);

/* The bytes in place, if one segment holds them all. */
const uint8_t *hw_image_at(const hw_image *image, uint64_t address, uint64_t size);

bool hw_image_read(const hw_image *image, uint64_t address, void *out, uint64_t size);

/* An AT_ value from the auxiliary vector, or 0. */
uint64_t hw_auxiliary_value(const hw_image *image, uint64_t type);

/* 0 where the image has nothing. */
uint64_t hw_image_word(const hw_image *image, uint64_t address);

/* The string in place, if it ends within `limit` bytes. It is not yet safe to print. */
const char *hw_image_string(const hw_image *image, uint64_t address, size_t limit);

#endif
