/* The least that passes for a GHC program: a list of 100 cells, held by a stable pointer. It uses no library,
 * so a snapshot of it is small and holds nothing but this file's code.
 *
 * cc -O -static -nostdlib -fno-pie -no-pie -fno-stack-protector */
#include <elf.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { CELLS = 100, STABLE_POINTERS = 64, BLOCK = 4096, FIRST_BLOCK = 4, BLOCKS = 256 };
#define HEAP 0x4200000000

/* Info tables end with pointers, other words, closure type and tag. Then the answers of +RTS --info. */
__asm__(".section .rodata\n"
        "cell_name: .asciz \"main:Main.Cell\"\n"
        "end_name: .asciz \"main:Main.End\"\n"
        "version_key: .asciz \"GHC version\"\n"
        "version: .asciz \"9.0.2\"\n"
        "way_key: .asciz \"RTS way\"\n"
        "way: .asciz \"rts_v\"\n"
        ".text\n"
        "mov $version, %esi; mov $version_key, %edi; mov $way, %esi; mov $way_key, %edi\n"
        ".balign 8; .long cell_name - cell_info, 0, 1, 1, 5, 0; cell_info: ret\n"
        ".balign 8; .long end_name - end_info, 0, 0, 1, 3, 1; end_info: ret\n"
        ".balign 8; .long 1, 0, 38, 0; blackhole_info: ret\n"
        ".globl _start; _start: mov %rsp, %rdi; call start\n");
extern char cell_info[], end_info[], blackhole_info[];

typedef uint64_t word;

static word end[2] = {(word)end_info};
static struct {
    word capability[192], nursery[2], generation[29], stable_pointers[STABLE_POINTERS];
    word main_capability, stable_pointer_table, stable_pointer_count;
} runtime;

static long call(long number, long a, long b, long c, long d) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* That is the kernel's code. */
static void unmap_vdso(const word *stack) {
    for (stack += *stack + 2; *stack++;) {
    }
    for (; *stack; stack += 2)
        if (*stack == AT_SYSINFO_EHDR)
            call(SYS_munmap, (long)stack[1], 2 * BLOCK, 0, 0);
}

static word *describe_group(word block, word count, word free) {
    word *descriptor = (word *)(HEAP + block * 64);
    descriptor[0] = HEAP + block * BLOCK;
    descriptor[1] = free;
    descriptor[4] = (word)runtime.generation;
    descriptor[6] = count;
    if (count > 1)
        descriptor[(count - 1) * 8 + 2] = (word)descriptor;
    return descriptor;
}

void start(const word *stack);
void start(const word *stack) {
    unmap_vdso(stack);
    call(SYS_mmap, HEAP, BLOCKS * BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED);
    word *cell = (word *)(HEAP + FIRST_BLOCK * BLOCK), list = (word)end + 2;
    for (word number = 0; number < CELLS; number++, cell += 3) {
        cell[0] = (word)cell_info;
        cell[1] = list;
        cell[2] = number;
        list = (word)cell + 1;
    }
    runtime.nursery[0] = (word)describe_group(FIRST_BLOCK, 1, (word)cell);
    describe_group(FIRST_BLOCK + 1, BLOCKS - FIRST_BLOCK - 1, UINT64_MAX);

    runtime.capability[0] = runtime.capability[1] = runtime.capability[2] = (word)blackhole_info;
    runtime.capability[113] = (word)runtime.nursery;
    runtime.main_capability = (word)runtime.capability;
    runtime.generation[15] = (word)runtime.generation;
    for (word i = 0; i < STABLE_POINTERS; i++)
        runtime.stable_pointers[i] = i < 10 ? (word)end : i == 10 ? list : (word)&runtime.stable_pointers[i];
    runtime.stable_pointer_table = (word)runtime.stable_pointers;
    runtime.stable_pointer_count = STABLE_POINTERS;

    char byte;
    call(SYS_write, 1, (long)"ready\n", 6, 0);
    call(SYS_read, 0, (long)&byte, 1, 0);
    call(SYS_exit, 0, 0, 0, 0);
}
