#include "image/cpu.h"

#include "base/bytes.h"

#include <elf.h>

const hw_cpu hw_x86_64 = {
    .name = "x86-64",
    .machine = EM_X86_64,
    .register_count = 17,
    .dwarf_stack_pointer = HW_RSP,
    .dwarf_pc = HW_PC,
    .return_address = HW_PC,
    .callee_saved = HW_CALLEE_SAVED,
    .address_mask = UINT64_MAX,
    .kernel_words = 27,
    .system_call_word = 15,
    .kernel_word = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16},
};
enum { X86_CODE_SEGMENT_WORD = 17, X86_USER_CODE_SEGMENT = 0x33 };

const hw_cpu hw_aarch64 = {
    .name = "AArch64",
    .machine = EM_AARCH64,
    .register_count = 33,
    .dwarf_stack_pointer = 31,
    .dwarf_pc = 32,
    .return_address = HW_X30,
    .callee_saved = (1U << HW_X30) - (1U << HW_X19),
    .address_mask = ((uint64_t)1 << 48) - 1,
    .kernel_words = 34,
    .system_call_word = 8,
    .kernel_word = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                    17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
    .system_call_instruction = 0xd4000001, /* svc #0 */
};

static const struct {
    const char *name;
    int x86_64, aarch64;
} WAITS[] = {
    {"read", 0, 63},
    {"write", 1, 64},
    {"readv", 19, 65},
    {"writev", 20, 66},
    {"poll", 7, -1},
    {"ppoll", 271, 73},
    {"select", 23, -1},
    {"pselect6", 270, 72},
    {"epoll_wait", 232, -1},
    {"epoll_pwait", 281, 22},
    {"futex", 202, 98},
    {"nanosleep", 35, 101},
    {"clock_nanosleep", 230, 115},
    {"pause", 34, -1},
    {"rt_sigsuspend", 130, 133},
    {"wait4", 61, 260},
    {"waitid", 247, 95},
    {"accept", 43, 202},
    {"accept4", 288, 242},
    {"connect", 42, 203},
    {"recvmsg", 47, 212},
    {"recvfrom", 45, 207},
    {"sendmsg", 46, 211},
    {"sendto", 44, 206},
    {"rt_sigtimedwait", 128, 137},
    {"flock", 73, 32},
    {"fcntl", 72, 25},
    {"fsync", 74, 82},
    {"openat", 257, 56},
    {"tgkill", 234, 131},
    {"kill", 62, 129},
    {"restart_syscall", 219, 128},
};

const hw_cpu *hw_cpu_for_machine(uint16_t machine) {
    return machine == hw_x86_64.machine ? &hw_x86_64 : machine == hw_aarch64.machine ? &hw_aarch64 : NULL;
}

uint64_t hw_renumber_set(const hw_cpu *cpu, uint64_t set) {
    uint64_t result = 0;
    for (unsigned number = 0; number < cpu->register_count; number++)
        result |= (set >> number & 1) << hw_renumber(cpu, number);
    return result;
}

void hw_thread_from_kernel(const hw_cpu *cpu, hw_os_thread *thread, const uint64_t *words) {
    for (unsigned dwarf = 0; dwarf < cpu->register_count; dwarf++)
        hw_register_set(&thread->registers, hw_renumber(cpu, dwarf), words[cpu->kernel_word[dwarf]]);
    uint64_t call = words[cpu->system_call_word];
    thread->system_call = (int64_t)call < 0 ? -1 : (int)call;
}

void hw_thread_to_kernel(const hw_cpu *cpu, const hw_os_thread *thread, uint64_t *words) {
    for (unsigned number = 0; number < cpu->register_count; number++)
        words[cpu->kernel_word[hw_renumber(cpu, number)]] =
            hw_register_known(&thread->registers, number) ? thread->registers.value[number] : 0;
    if (thread->system_call >= 0 || !cpu->system_call_instruction)
        words[cpu->system_call_word] = (uint64_t)(int64_t)thread->system_call;
    if (cpu == &hw_x86_64)
        words[X86_CODE_SEGMENT_WORD] = X86_USER_CODE_SEGMENT;
}

const char *hw_system_call_name(const hw_cpu *cpu, int number) {
    for (size_t i = 0; number >= 0 && i < HW_COUNT(WAITS); i++)
        if (number == (cpu == &hw_x86_64 ? WAITS[i].x86_64 : WAITS[i].aarch64))
            return WAITS[i].name;
    return NULL;
}
