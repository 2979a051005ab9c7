/* LLVM's stack maps, version 3, read from a file. Everything lives until hw_stackmap_close. */
#ifndef HEAPWRIGHT_STACKMAP_H
#define HEAPWRIGHT_STACKMAP_H

#include "heapwright/target.h"

/* The stack size of a function that allocates on the stack at run time, or realigns it. */
#define HW_DYNAMIC_STACK UINT64_MAX

/* A linker puts one table after another, one for each object file. */
typedef struct hw_stackmap_table {
    uint64_t offset, bytes; /* in its section */
    unsigned version;
    size_t function_count, record_count;
    const uint64_t *constants;
    size_t constant_count;
} hw_stackmap_table;

typedef struct hw_stackmap_function {
    uint64_t address; /* relocated; in an object file, from the start of the function's section */
    const char *name; /* NULL without a symbol */
    uint64_t stack_size;
    size_t table;
    size_t record_count;
    uint64_t bytes;      /* that its entry and its records take */
    uint64_t code_bytes; /* 0 without a symbol */
    const uint8_t *encoded_records;
} hw_stackmap_function;

typedef struct hw_stackmap {
    const char *file;
    const char *format; /* such as "ELF object" or "raw section" */
    const char *cpu;    /* NULL where unknown */
    bool big_endian;
    const hw_stackmap_table *tables;
    size_t table_count;
    const hw_stackmap_function *functions; /* of all tables, in their order */
    size_t function_count;
    uint64_t record_count, bytes;
} hw_stackmap;

/* Reads an ELF file, or a stack map section cut from any file, and checks all of it. `cpu` gives the
 * register names for such a section: "x86-64", "aarch64", "riscv" or NULL. */
hw_error *hw_stackmap_open(const char *path, const char *cpu, hw_stackmap **map);
void hw_stackmap_close(hw_stackmap *map);

typedef enum hw_location_kind {
    HW_LOCATION_REGISTER = 1,
    HW_LOCATION_DIRECT,   /* the value is register + offset */
    HW_LOCATION_INDIRECT, /* the value is stored at register + offset */
    HW_LOCATION_CONSTANT,
    HW_LOCATION_CONSTANT_INDEX, /* `offset` indexes the table's constants */
} hw_location_kind;

typedef struct hw_location {
    hw_location_kind kind;
    uint16_t size, dwarf_register;
    int32_t offset;
    uint64_t constant; /* of either kind */
} hw_location;

/* A statepoint's locations are three constants, the deopt values, (base, derived) pairs, and the
 * addresses of objects on the stack. The format has no mark for one: it is told by that pattern. */
typedef struct hw_statepoint {
    unsigned calling_convention, flags;
    size_t first_deopt, first_pair, first_object; /* each part ends where the next begins */
} hw_statepoint;

typedef struct hw_stackmap_record {
    uint64_t id;
    uint32_t offset; /* from the function's start; for a statepoint, of the call's return address */
    size_t location_count, live_out_count;
    bool is_statepoint;
    hw_statepoint statepoint;

    /* For the functions below. */
    const uint8_t *encoded_locations, *encoded_live_outs, *encoded_next;
    const uint64_t *constants;
    bool big_endian;
} hw_stackmap_record;

/* Replaces `record` with the function's next one, or with its first if `record` is all zeros. False after
 * the last. */
bool hw_stackmap_next_record(const hw_stackmap *map, const hw_stackmap_function *function,
                             hw_stackmap_record *record);

hw_location hw_stackmap_location(const hw_stackmap_record *record, size_t index);
hw_location hw_stackmap_live_out(const hw_stackmap_record *record, size_t index);

/* Each writes at most HW_LOCATION_TEXT bytes, with no NUL, and gives their end. A location reads like
 * "rbx", "rsp+8", "[rsp+8]" or "-1"; a register without a name like "reg7". */
enum { HW_LOCATION_TEXT = 48 };
char *hw_write_register(char *out, const hw_stackmap *map, unsigned dwarf_register);
char *hw_write_location(char *out, const hw_stackmap *map, const hw_location *location);

typedef struct hw_stackmap_view {
    bool summary; /* bytes for each function, largest first, instead of its records */
    size_t limit; /* functions; 0 for all */
} hw_stackmap_view;

hw_error *hw_print_stackmap(const hw_stackmap *map, const hw_stackmap_view *view, const hw_output *output);

#endif
