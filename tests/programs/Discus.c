/* Stands in for a DDC program: the runtime's symbols and heap in the layout LAYOUT (43, 51 or 2019), with
 * what the compiler's own programs cannot be made to show. It prints NAME=NUMBER words, and waits.
 *
 * Discus CELLS [STATE]: CELLS is the length of a list, and STATE is one of
 *   collecting N  stop after a collection has copied N objects
 *   busy          collect for ever
 *   collected     collect once, and say so
 *   ring          the list is the element of a cell that is its own tail
 *   shared        in place of the list, an array that holds one array of numbers CELLS times
 *   half-made     the top has moved, but the header is yet to be written
 *   damaged       an object's size is nonsense
 *   looped        the shadow stack runs in a circle */
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if LAYOUT == 43
#define ddcHeapTop _DDC__heapTop
#define ddcHeapMax _DDC__heapMax
#define ddcHeapBase unrecorded_base
#endif

enum { LATE = LAYOUT == 2019, ALIGNMENT = LAYOUT == 43 ? 1 : LATE ? 8 : 4, ANCHORED = 8, SLOTS = 3 };
enum { ARRAY = 2, NAT = 4, NIL = 20, CONS, PAIR, FUNCTION };

typedef struct entry {
    struct entry *next;
    const uint32_t *map;
    uint8_t *slots[SLOTS];
} entry;

uint8_t *ddcHeapBase, *ddcHeapTop, *ddcHeapMax, *ddcHeapBackBase, *ddcHeapBackMax;
entry *llvm_gc_root_chain;
const uint32_t __gc_outer[] = {SLOTS, 0}, __gc_inner[] = {SLOTS, 0};
static size_t objects, bytes;

#if LAYOUT == 2019
typedef struct info_frame {
    uint32_t used, capacity;
    struct info_frame *next;
    struct {
        uint32_t index, rest[3];
        const char *module, *name;
        uint8_t hash[32];
    } entries[];
} info_frame;
info_frame *ddcInfoFrameRoot;

static void name(uint32_t index, const char *module, const char *text) {
    info_frame *frame = calloc(1, sizeof *frame + sizeof *frame->entries);
    *frame = (info_frame){1, 1, ddcInfoFrameRoot};
    frame->entries[0].index = index;
    frame->entries[0].module = module;
    frame->entries[0].name = text;
    ddcInfoFrameRoot = frame;
}
#else
#define name(...)
#endif

static uint8_t *allocate(size_t size, uint8_t format, uint32_t id, uint32_t rest) {
    uint8_t *object = ddcHeapTop;
    ddcHeapTop += size;
    objects++;
    bytes += size;
    memset(object, 0, size);
    memcpy(object, (uint32_t[]){format | id << 8, rest}, 8);
    return object;
}

static uint8_t *with(uint8_t *object, size_t offset, const void *word) {
    memcpy(object + offset, &word, sizeof word);
    return object;
}

static uint8_t *number(uint64_t value) {
    return with(LATE ? allocate(16, 0x13, NAT, 0) : allocate(12, 0x23, 0, 0), LATE ? 8 : 4, (void *)value);
}

static uint8_t *boxed(uint32_t info, uint32_t tag, uint32_t arity) {
    return allocate(8 + 8 * arity, 0x21, LATE ? info : tag, LATE ? tag | arity << 8 : arity);
}

static uint8_t *pair(uint32_t info, uint32_t tag, uint8_t *first, uint8_t *second) {
    return with(with(boxed(info, tag, 2), 8, first), 16, second);
}

static uint8_t *array_of(uint8_t *element, size_t count) {
    uint8_t *array = boxed(ARRAY, 0, count);
    while (count)
        with(array, 8 * count--, element);
    return array;
}

static uint8_t *raw(const char *text) {
    uint32_t size = (8 + strlen(text) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return (uint8_t *)memcpy(allocate(size, 0x31, 0, size) + 8, text, strlen(text)) - 8;
}

/* One pointer and one word. */
static uint8_t *mixed(uint8_t *pointer) {
    void *word = (void *)0x1122334455667788;
    if (LATE)
        return with(with(allocate(24, 0x51, 0, 1 | 1 << 16), 8, word), 16, pointer);
    return with(with(with(allocate(32, 0x41, 5, 1), 8, (void *)32), 16, pointer), 24, word);
}

/* "Zen<'", as each compiler encodes it. */
#if LAYOUT == 2019
#define waiting ZZenZltZpm
#else
#define waiting _sym_ZZenZLtZPm
#endif
void waiting(void) {}

/* Four parameters, three boxes, one argument and two runs. */
static uint8_t *thunk(uint8_t *argument) {
    uint8_t *object = allocate(24, 0x11, LATE ? FUNCTION : 0xffffff, LATE ? 0x04010302 : 0x02010304);
    return with(with(object, 8, waiting), 16, argument);
}

static uint8_t *anchored(uint8_t *object) {
    *object |= ANCHORED;
    return object;
}

static size_t size_of(const uint8_t *object, size_t *pointers_at, size_t *pointers) {
    uint32_t rest;
    memcpy(&rest, object + 4, sizeof rest);
    uint8_t format = *object & ~ANCHORED;
    *pointers_at = format == 0x21 ? 8 : 16;
    *pointers = format == 0x21 ? rest >> (LATE ? 8 : 0) : format == 0x11 || format == 0x41 || format == 0x51;
    return format == 0x13   ? 16
           : format == 0x23 ? 12
           : format == 0x31 ? rest
           : format == 0x41 ? 32
                            : *pointers_at + 8 * *pointers;
}

static void evacuate(void *field, uint8_t **top, long *copies_left) {
    uint8_t *object, *copy = *top;
    size_t pointers_at, pointers;
    memcpy(&object, field, sizeof object);
    if (object && *object & 3) {
        size_t size = size_of(object, &pointers_at, &pointers);
        *top = (uint8_t *)memcpy(copy, object, size) + size;
        with(object, 0, copy);
        if (!--*copies_left)
            raise(SIGSTOP);
    }
    if (object)
        memcpy(field, object, sizeof object);
}

static void collect(long copies_left) {
    uint8_t *base = ddcHeapBackBase, *max = ddcHeapBackMax, *top = base;
    for (entry *frame = llvm_gc_root_chain; frame; frame = frame->next)
        for (size_t slot = 0; slot < SLOTS; slot++)
            evacuate(&frame->slots[slot], &top, &copies_left);
    size_t size, pointers_at, pointers;
    for (uint8_t *at = base; at < top; at += size) {
        size = size_of(at, &pointers_at, &pointers);
        for (size_t i = 0; i < pointers; i++)
            evacuate(at + pointers_at + 8 * i, &top, &copies_left);
    }
    uint8_t *old_base = ddcHeapBase, *old_max = ddcHeapMax;
    ddcHeapBase = base, ddcHeapTop = top, ddcHeapMax = max;
    ddcHeapBackBase = old_base, ddcHeapBackMax = old_max;
}

static void inner(size_t cells, const char *state, long copies) {
    entry frame = {llvm_gc_root_chain, __gc_inner, {NULL, NULL, boxed(NIL, 0, 0)}};
    llvm_gc_root_chain = &frame;
    if (!strcmp(state, "shared")) {
        frame.slots[2] = array_of(array_of(number(7), cells), cells);
        cells = 0;
    }
    while (cells)
        frame.slots[2] = pair(CONS, 1, number(cells--), frame.slots[2]);
    if (!strcmp(state, "ring")) {
        uint8_t *ring = pair(CONS, 1, frame.slots[2], NULL);
        frame.slots[2] = with(ring, 16, ring);
    }
    printf("zoo=%zu list=%zu objects=%zu bytes=%zu\n", (size_t)frame.next->slots[1], (size_t)frame.slots[2],
           objects, bytes);

    if (!strcmp(state, "half-made"))
        memset(allocate(24, 0, 0, 0), 0, 24);
    if (!strcmp(state, "damaged"))
        memset(frame.slots[2] + 4, 0xff, 4);
    if (!strcmp(state, "looped"))
        frame.next->next = &frame;
    if (!strcmp(state, "collected")) {
        collect(0);
        puts("collected");
    }
    fflush(stdout);
    if (copies)
        collect(copies);
    for (; !strcmp(state, "busy"); usleep(200))
        collect(0);
    getchar();
    llvm_gc_root_chain = frame.next->next = NULL;
}

int main(int count, char **arguments) {
    size_t cells = strtoul(arguments[1], NULL, 10), size = 4096 + 40 * cells;
    ddcHeapBase = ddcHeapTop = malloc(size);
    ddcHeapMax = ddcHeapBase + size - (LAYOUT != 43);
    ddcHeapBackBase = malloc(size);
    ddcHeapBackMax = ddcHeapBackBase + size - 1;
    name(NAT, "Base", "Nat");
    name(NIL, "Data.List", "Nil");
    name(CONS, "Data.List", "Cons");
    name(PAIR, "Main", "Pair\033[0m");
    name(FUNCTION, "DDC", "ZZenZltZpm");

    /* Garbage. It is second, so that no word which points to the heap's base holds it. */
    uint8_t *odd = anchored(raw("odd"));
    allocate(72, 0x31, 0, 72);
    objects--, bytes -= 72;

    uint8_t *ring = anchored(pair(PAIR, 0, anchored(thunk(odd)), NULL));
    with(ring, 16, pair(PAIR, 0, anchored(mixed(anchored(number(42)))), ring));
    entry frame = {NULL, __gc_outer, {NULL, pair(PAIR, 0, ring, pair(PAIR, 0, odd, NULL))}};
    llvm_gc_root_chain = &frame;
    inner(cells, count > 2 ? arguments[2] : "", count > 3 ? strtol(arguments[3], NULL, 10) : 0);
}
