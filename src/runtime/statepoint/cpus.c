/* What stack maps need to know of each CPU, from its psABI. */
#include "runtime/statepoint/maps.h"

#include "base/digits.h"

#include <elf.h>

#define ONE(number, name)                                                                                    \
    { name, sizeof(name) - 1, number, 1, 0 }
#define RUN(first, last, name, first_suffix)                                                                 \
    { name, sizeof(name) - 1, first, (last) - (first) + 1, first_suffix }

/* Those that most locations are based on come first. */
static const register_run X86_64[] = {
    ONE(7, "rsp"),          ONE(6, "rbp"),     ONE(3, "rbx"),          ONE(0, "rax"),
    ONE(1, "rdx"),          ONE(2, "rcx"),     ONE(4, "rsi"),          ONE(5, "rdi"),
    RUN(8, 15, "r", 8),     ONE(16, "rip"),    RUN(17, 32, "xmm", 0),  RUN(33, 40, "st", 0),
    RUN(41, 48, "mm", 0),   ONE(49, "rflags"), RUN(67, 82, "xmm", 16), RUN(118, 125, "k", 0),
    RUN(130, 145, "r", 16),
};

static const register_run AARCH64[] = {
    ONE(31, "sp"),
    RUN(0, 30, "x", 0),
    RUN(64, 95, "v", 0),
};

static const register_run RISCV[] = {
    ONE(2, "sp"),         RUN(8, 9, "s", 0),    ONE(0, "zero"),       ONE(1, "ra"),
    ONE(3, "gp"),         ONE(4, "tp"),         RUN(5, 7, "t", 0),    RUN(10, 17, "a", 0),
    RUN(18, 27, "s", 2),  RUN(28, 31, "t", 3),  RUN(32, 39, "ft", 0), RUN(40, 41, "fs", 0),
    RUN(42, 49, "fa", 0), RUN(50, 59, "fs", 2), RUN(60, 63, "ft", 8), RUN(96, 127, "v", 0),
};

static const stackmap_cpu CPUS[] = {
    {"x86-64", EM_X86_64, R_X86_64_64, R_X86_64_RELATIVE, 0, 0, X86_64, HW_COUNT(X86_64)},
    {"aarch64", EM_AARCH64, R_AARCH64_ABS64, R_AARCH64_RELATIVE, 0, 0, AARCH64, HW_COUNT(AARCH64)},
    {"riscv", EM_RISCV, R_RISCV_64, R_RISCV_RELATIVE, R_RISCV_ADD32, R_RISCV_SUB32, RISCV, HW_COUNT(RISCV)},
};

const stackmap_cpu *hw_stackmap_cpu_named(const char *name) {
    for (size_t i = 0; i < HW_COUNT(CPUS); i++)
        if (!strcmp(name, CPUS[i].name))
            return &CPUS[i];
    return NULL;
}

const stackmap_cpu *hw_stackmap_cpu_of(unsigned elf_machine) {
    for (size_t i = 0; i < HW_COUNT(CPUS); i++)
        if (elf_machine == CPUS[i].elf_machine)
            return &CPUS[i];
    return NULL;
}

char *hw_write_register(char *out, const hw_stackmap *map, unsigned dwarf_register) {
    const stackmap_cpu *cpu = ((const stackmaps *)map)->cpu;
    for (size_t i = 0; cpu && i < cpu->run_count; i++) {
        const register_run *run = &cpu->registers[i];
        if (dwarf_register - run->first >= run->count)
            continue;
        memcpy(out, run->name, sizeof run->name);
        out += run->length;
        return run->count == 1 ? out
                               : hw_write_unsigned(out, dwarf_register - run->first + run->first_suffix);
    }
    return hw_write_unsigned(hw_write_text(out, "reg"), dwarf_register);
}

static char *write_sum(char *out, const hw_stackmap *map, const hw_location *location) {
    out = hw_write_register(out, map, location->dwarf_register);
    *out = '+';
    return hw_write_signed(out + (location->offset >= 0), location->offset);
}

char *hw_write_location(char *out, const hw_stackmap *map, const hw_location *location) {
    switch (location->kind) {
    case HW_LOCATION_REGISTER:
        out = hw_write_register(out, map, location->dwarf_register);
        /* A part of a register, such as ah, is given as the whole and the bit at which it starts. */
        return location->offset ? hw_write_signed(hw_write_text(out, ">>"), location->offset) : out;
    case HW_LOCATION_DIRECT:
        return write_sum(out, map, location);
    case HW_LOCATION_INDIRECT:
        return hw_write_text(write_sum(hw_write_text(out, "["), map, location), "]");
    case HW_LOCATION_CONSTANT:
        return hw_write_signed(out, location->offset);
    default:
        return hw_write_hex(out, location->constant);
    }
}
