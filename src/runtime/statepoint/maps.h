/* The stack maps of one file. They are checked whole when they are read, so decoding cannot fail. */
#ifndef HW_RUNTIME_STATEPOINT_MAPS_H
#define HW_RUNTIME_STATEPOINT_MAPS_H

#include "base/arena.h"
#include "base/array.h"
#include "base/cursor.h"
#include "heapwright/stackmap.h"

enum { STACKMAP_VERSION = 3, STACKMAP_HEADER_BYTES = 16, STACKMAP_FUNCTION_BYTES = 24 };

/* Consecutive DWARF numbers: one register, or `count` whose names end in a number from `first_suffix`. */
typedef struct register_run {
    char name[8];
    uint8_t length, first, count, first_suffix;
} register_run;

typedef struct stackmap_cpu {
    const char *name;
    unsigned elf_machine;
    /* Relocation types. The last two patch offsets in code that the linker may still shorten. */
    unsigned absolute, relative, add32, subtract32;
    const register_run *registers;
    size_t run_count;
} stackmap_cpu;

/* cpus.c; each gives NULL where there is none. */
const stackmap_cpu *hw_stackmap_cpu_named(const char *name);
const stackmap_cpu *hw_stackmap_cpu_of(unsigned elf_machine);

typedef struct stackmaps {
    hw_stackmap view;
    const stackmap_cpu *cpu;
    HW_ARRAY(hw_stackmap_table) tables;
    HW_ARRAY(hw_stackmap_function) functions;
    hw_arena arena;
} stackmaps;

/* tables.c: appends every table of a section, whose bytes must outlive `maps`. */
hw_error *hw_stackmaps_parse(stackmaps *maps, const uint8_t *section, uint64_t size);
void hw_stackmaps_release(stackmaps *maps);

/* elf.c: the file must outlive `maps`, whose `view.file` is set. It may have no tables. */
struct Elf;
bool hw_elf_has_stackmaps(struct Elf *elf);
hw_error *hw_stackmaps_from_elf(stackmaps *maps, struct Elf *elf);

#endif
