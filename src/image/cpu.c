#include "image/cpu.h"

/* Positions in struct user_regs_struct. */
static const uint8_t KERNEL_WORD[HW_REGISTER_COUNT] = {
    [HW_R15] = 0,  [HW_R14] = 1,  [HW_R13] = 2,  [HW_R12] = 3, [HW_RBP] = 4,  [HW_RBX] = 5,
    [HW_R11] = 6,  [HW_R10] = 7,  [HW_R9] = 8,   [HW_R8] = 9,  [HW_RAX] = 10, [HW_RCX] = 11,
    [HW_RDX] = 12, [HW_RSI] = 13, [HW_RDI] = 14, [HW_PC] = 16, [HW_RSP] = 19,
};
enum { SYSTEM_CALL_WORD = 15, CODE_SEGMENT_WORD = 17, USER_CODE_SEGMENT = 0x33 };

void hw_thread_from_kernel(hw_os_thread *thread, const uint64_t words[HW_KERNEL_REGISTER_WORDS]) {
    for (hw_register number = 0; number < HW_REGISTER_COUNT; number++)
        hw_register_set(&thread->registers, number, words[KERNEL_WORD[number]]);
    thread->system_call = (int64_t)words[SYSTEM_CALL_WORD] < 0 ? -1 : (int)words[SYSTEM_CALL_WORD];
}

void hw_thread_to_kernel(const hw_os_thread *thread, uint64_t words[HW_KERNEL_REGISTER_WORDS]) {
    for (hw_register number = 0; number < HW_REGISTER_COUNT; number++)
        words[KERNEL_WORD[number]] =
            hw_register_known(&thread->registers, number) ? thread->registers.value[number] : 0;
    words[SYSTEM_CALL_WORD] = (uint64_t)(int64_t)thread->system_call;
    words[CODE_SEGMENT_WORD] = USER_CODE_SEGMENT;
}
