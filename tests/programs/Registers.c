/* A thread that runs no Haskell, though its registers say so. A real one gets such registers by making a safe
 * call, or by being started from Haskell code. */
#include <pthread.h>
#include <stdint.h>

static volatile uintptr_t base_register, stack_register;

__attribute__((naked)) void expose(void) {
    __asm__("mov %%r13, %0; mov %%rbp, %1; ret" : "=m"(base_register), "=m"(stack_register));
}

/* It sleeps in poll, which a capture may interrupt. */
static void *impersonate(void *unused) {
    __asm__ volatile("0: mov %0, %%r13; mov %1, %%rbp; mov $7, %%eax; xor %%edi, %%edi; xor %%esi, %%esi;"
                     "mov $50, %%edx; syscall; jmp 0b" ::"m"(base_register),
                     "m"(stack_register));
    return unused;
}

/* It comes ahead of the runtime's own threads. */
__attribute__((constructor)) static void start_impostor(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, impersonate, NULL);
}
