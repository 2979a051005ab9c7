/* The target's registers, under their DWARF numbers. */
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
    HW_REGISTER_COUNT
} hw_register;

#define HW_CALLEE_SAVED                                                                                      \
    (1U << HW_RBX | 1U << HW_RBP | 1U << HW_R12 | 1U << HW_R13 | 1U << HW_R14 | 1U << HW_R15)

/* The bytes below the stack pointer that a function may use. */
enum { HW_RED_ZONE = 128 };

typedef struct hw_registers {
    uint64_t value[HW_REGISTER_COUNT];
    uint32_t known; /* a bit for each */
} hw_registers;

static inline bool hw_register_known(const hw_registers *registers, unsigned number) {
    return number < HW_REGISTER_COUNT && registers->known >> number & 1;
}

static inline void hw_register_set(hw_registers *registers, hw_register number, uint64_t value) {
    registers->value[number] = value;
    registers->known |= 1U << number;
}

typedef struct hw_os_thread {
    int id;
    int system_call;  /* the one that it is in, or -1 */
    bool left_asleep; /* then only its stack pointer and program counter are known */
    hw_registers registers;
} hw_os_thread;

/* The kernel's layout of general registers, which ptrace and core files share. */
enum { HW_KERNEL_REGISTER_WORDS = 27 };
void hw_thread_from_kernel(hw_os_thread *thread, const uint64_t words[HW_KERNEL_REGISTER_WORDS]);
void hw_thread_to_kernel(const hw_os_thread *thread, uint64_t words[HW_KERNEL_REGISTER_WORDS]);

#endif
