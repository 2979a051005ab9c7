/* A copying collector for Mutator.ll, which shares no code with heapwright: it parses the stack maps in its
 * own memory, and unwinds with libgcc.
 *
 * Collector MODE DEPTH runs the mutator until it parks. There it prints one line for each frame that has a
 * record, with the values of its roots, then "ready". After a line of input it prints the mutator's sum.
 *
 *   read     collects at every few allocations, and waits in read
 *   still    never collects, so that two builds have the same roots
 *   epoll    as still, but waits in epoll_wait
 *   threads  as read, but in a second thread
 *   cyclic   as still, but waits under a chain of frame pointers that loops */
#define _GNU_SOURCE
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

typedef struct object {
    struct object *moved_to;
    int64_t value, twice;
} object;

typedef struct location {
    uint8_t kind, reserved;
    uint16_t size, dwarf, reserved_too;
    int32_t offset;
} location;

typedef struct record {
    uint64_t id;
    uint32_t offset;
    uint16_t reserved, count;
    location locations[];
} record;

typedef struct table {
    uint32_t version, function_count, constant_count, record_count;
    struct {
        uint64_t address, stack_size, record_count;
    } functions[];
} table;

enum { REGISTER = 1, INDIRECT = 3, RSP = 7, MAX_ROOTS = 32, SPACE_OBJECTS = 1 << 20, COLLECT_EVERY = 5 };
#define HEAP_ADDRESS ((void *)0x200000000)

extern const table __LLVM_StackMaps;
int64_t descend(int64_t depth);

static const char *mode;
static object *space, *other_space, *next;

static bool is(const char *name) { return !strcmp(mode, name); }
static bool collects(void) { return is("read") || is("threads"); }

static const record *record_at(uint64_t address) {
    const table *map = &__LLVM_StackMaps;
    const record *each =
        (const void *)((const uint64_t *)&map->functions[map->function_count] + map->constant_count);
    for (uint32_t f = 0; f < map->function_count; f++) {
        for (uint64_t r = 0; r < map->functions[f].record_count; r++) {
            if (map->functions[f].address + each->offset == address)
                return each;
            /* A statepoint has no live-outs, which leaves one empty word. */
            each = (const void *)(((uintptr_t)&each->locations[each->count] + 7) / 8 * 8 + 8);
        }
    }
    return NULL;
}

typedef struct root {
    int dwarf;      /* if it is in a register */
    uint64_t *slot; /* otherwise */
    uint64_t value, base;
} root;

static root find(struct _Unwind_Context *frame, const location *where, int element) {
    /* During a backtrace, libgcc's "CFA" is the frame's own stack pointer. */
    uint64_t base = where->dwarf == RSP ? _Unwind_GetCFA(frame) : _Unwind_GetGR(frame, where->dwarf);
    if (where->kind == REGISTER)
        return (root){.dwarf = where->dwarf, .value = base};
    uint64_t *slot = (uint64_t *)(base + (uint64_t)(int64_t)where->offset) + element;
    return (root){.slot = slot, .value = *slot};
}

static void add(root *roots, int *count, root found, uint64_t base) {
    for (int i = 0; i < *count; i++)
        if (roots[i].slot == found.slot && roots[i].dwarf == found.dwarf)
            return;
    found.base = base;
    roots[(*count)++] = found;
}

static uint64_t evacuate(uint64_t address) {
    object *old = (object *)address;
    if (!old->moved_to) {
        *next = *old;
        old->moved_to = next++;
    }
    return (uint64_t)old->moved_to;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *printing) {
    const record *site = record_at(_Unwind_GetIP(frame));
    if (!site)
        return _URC_NO_REASON;
    root roots[MAX_ROOTS];
    int count = 0;
    for (const location *pair = site->locations + 3 + site->locations[2].offset;
         pair < site->locations + site->count; pair += 2) {
        for (int element = 0; pair->kind <= INDIRECT && element < pair->size / 8; element++) {
            root base = find(frame, pair, element);
            add(roots, &count, base, base.value);
            add(roots, &count, find(frame, pair + 1, element), base.value);
        }
    }
    if (printing)
        printf("frame");
    for (root *each = roots; each < roots + count; each++) {
        /* A register that several frames leave alone has been moved by the first. */
        bool is_old = each->base - (uint64_t)other_space < SPACE_OBJECTS * sizeof(object);
        uint64_t moved =
            !printing && is_old ? evacuate(each->base) + (each->value - each->base) : each->value;
        if (printing)
            printf(" 0x%" PRIx64, each->value);
        else if (each->slot)
            *each->slot = moved;
        else
            _Unwind_SetGR(frame, each->dwarf, moved);
    }
    if (printing)
        printf("\n");
    return _URC_NO_REASON;
}

static void collect(void) {
    object *old = space, *end = next;
    next = space = other_space;
    other_space = old;
    _Unwind_Backtrace(visit, NULL);
    memset(old, 0xdb, (size_t)(end - old) * sizeof *old);
}

object *allocate(int64_t value) {
    static unsigned allocations;
    if (collects() && ++allocations % COLLECT_EVERY == 0)
        collect();
    *next = (object){NULL, value, 2 * value};
    return next++;
}

/* Reads a byte in a frame that is its own caller. */
void read_in_a_cycle(char *byte);
__asm__(".text\n.type read_in_a_cycle, @function\nread_in_a_cycle:\n.cfi_startproc\n"
        "push %rbp\nlea 1f(%rip), %rax\npush %rax\nlea -8(%rsp), %rbp\npush %rbp\n"
        ".cfi_def_cfa %rbp, 16\n.cfi_offset %rbp, -16\n"
        "mov %rdi, %rsi\nxor %edi, %edi\nmov $1, %edx\nxor %eax, %eax\nsyscall\n"
        "1: add $16, %rsp\npop %rbp\nret\n.cfi_endproc\n.size read_in_a_cycle, .-read_in_a_cycle\n");

int64_t park(void) {
    if (collects())
        collect();
    _Unwind_Backtrace(visit, stdout);
    puts("ready");
    fflush(stdout);
    char byte;
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    if (is("cyclic"))
        read_in_a_cycle(&byte);
    else if (is("epoll") ? epoll_wait(poller, &event, 1, -1) < 0 : read(STDIN_FILENO, &byte, 1) < 0)
        printf("interrupted: %s\n", strerror(errno));
    if (collects())
        collect();
    return 0;
}

void escape(void *memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

static struct call {
    int64_t (*function)(int64_t);
    int64_t argument, result;
} sorting, signalled;

static int compare(const void *a, const void *b) {
    sorting.result = sorting.function(sorting.argument);
    return (a > b) - (a < b);
}

/* Puts libc's frames, which have no frame pointers, in the middle. */
int64_t through_c(int64_t (*function)(int64_t), int64_t argument) {
    sorting = (struct call){function, argument, 0};
    qsort((int[2]){0}, 2, sizeof(int), compare);
    return sorting.result;
}

static void handle(int signal) {
    signalled.result = signalled.function(signalled.argument) + signal - SIGUSR1;
}

/* Goes on in a signal handler, on a stack of its own. */
int64_t through_signal(int64_t (*function)(int64_t), int64_t argument) {
    stack_t stack = {.ss_size = 1 << 20};
    stack.ss_sp = mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    signalled = (struct call){function, argument, 0};
    raise(SIGUSR1);
    return *(volatile int64_t *)&signalled.result;
}

static void *run(void *depth) {
    printf("sum %" PRId64 "\n", descend(strtol(depth, NULL, 10)));
    return NULL;
}

int main(int count, char **arguments) {
    if (count != 3)
        return 2;
    mode = arguments[1];
    next = space = mmap(HEAP_ADDRESS, 2 * SPACE_OBJECTS * sizeof(object), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    other_space = space + SPACE_OBJECTS;
    pthread_t thread;
    if (!is("threads"))
        return run(arguments[2]) != NULL;
    return pthread_create(&thread, NULL, run, arguments[2]) || pthread_join(thread, NULL);
}
