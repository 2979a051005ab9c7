/* The target's processor and its registers.
 *
 * A register goes by its DWARF number, but that the stack pointer and the program counter have the same
 * numbers on every processor: on AArch64 they trade places with x7 and x16. */
#ifndef HW_IMAGE_CPU_H
#define HW_IMAGE_CPU_H

#include <stdbool.h>
#include <stdint.h>

typedef enum hw_register {
    HW_RAX,
    HW_RDX,
    HW_RCX,
    HW_RBX,
    HW_RSI,
    HW_RDI,
    HW_RBP,
    HW_RSP,
    HW_R8,
    HW_R9,
    HW_R10,
    HW_R11,
    HW_R12,
    HW_R13,
    HW_R14,
    HW_R15,
    HW_PC,
    HW_X19 = 19,
    HW_X20,
    HW_X21,
    HW_X30 = 30,
    HW_REGISTER_COUNT = 33
} hw_register;

/* On x86-64. */
#define HW_CALLEE_SAVED                                                                                      \
    (1U << HW_RBX | 1U << HW_RBP | 1U << HW_R12 | 1U << HW_R13 | 1U << HW_R14 | 1U << HW_R15)

/* The bytes below the stack pointer that a function may use. */
enum { HW_RED_ZONE = 128 };

typedef struct hw_registers {
    uint64_t value[HW_REGISTER_COUNT];
    uint64_t known; /* a bit for each */
} hw_registers;

static inline bool hw_register_known(const hw_registers *registers, unsigned number) {
    return number < HW_REGISTER_COUNT && registers->known >> number & 1;
}

static inline void hw_register_set(hw_registers *registers, hw_register number, uint64_t value) {
    registers->value[number] = value;
    registers->known |= (uint64_t)1 << number;
}

typedef struct hw_os_thread {
    int id;
    int system_call;  /* the one that it is in, or -1 */
    bool left_asleep; /* then only its stack pointer and program counter are known */
    hw_registers registers;
} hw_os_thread;

enum { HW_KERNEL_REGISTER_WORDS = 34 }; /* at most */

typedef struct hw_cpu {
    const char *name;
    uint16_t machine; /* in an ELF header */
    unsigned register_count;
    uint8_t dwarf_stack_pointer, dwarf_pc;
    hw_register return_address; /* its column in an unwind table */
    uint64_t callee_saved;
    uint64_t address_mask; /* leaves out the signature of a return address */

    /* The kernel's layout of general registers, which ptrace and core files share. */
    unsigned kernel_words, system_call_word;
    uint8_t kernel_word[HW_REGISTER_COUNT]; /* by DWARF number */
    uint32_t system_call_instruction;       /* 0 if the word alone tells whether a thread is in a call */
} hw_cpu;

extern const hw_cpu hw_x86_64, hw_aarch64;

#if defined(__x86_64__)
#define HW_HOST_CPU hw_x86_64
#elif defined(__aarch64__)
#define HW_HOST_CPU hw_aarch64
#else
#error "heapwright runs on x86-64 and AArch64"
#endif

/* NULL for one that is not supported. */
const hw_cpu *hw_cpu_for_machine(uint16_t machine);

/* Turns a DWARF number into ours, and ours into the DWARF number. */
static inline unsigned hw_renumber(const hw_cpu *cpu, unsigned number) {
    if (number == HW_RSP || number == HW_PC)
        return number == HW_RSP ? cpu->dwarf_stack_pointer : cpu->dwarf_pc;
    return number == cpu->dwarf_stack_pointer ? HW_RSP : number == cpu->dwarf_pc ? HW_PC : number;
}

/* The same for a set, with a bit for each. */
uint64_t hw_renumber_set(const hw_cpu *cpu, uint64_t set);

/* Afterwards, call hw_confirm_system_calls on the thread's image. */
void hw_thread_from_kernel(const hw_cpu *cpu, hw_os_thread *thread, const uint64_t *words);
void hw_thread_to_kernel(const hw_cpu *cpu, const hw_os_thread *thread, uint64_t *words);

/* NULL unless it is a call in which threads commonly wait. */
const char *hw_system_call_name(const hw_cpu *cpu, int number);

#endif
