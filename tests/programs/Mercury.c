/* Lays out a Mercury engine, its stacks and its layout tables by hand, in a real Boehm heap, and waits.
 *
 * It has what the sample cores lack: code that registers labels, packed and existential terms, shallow
 * tracing, a unify procedure, an exception handler, a terminal frame and long locations. Each label is a
 * function, as in grades none and reg. Usage: Mercury MODE LENGTH */
#include <gc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

typedef uintptr_t word;
#define W(value) ((word)(value))
#define WORDS(...) W(((const word[]){__VA_ARGS__}))
#define LIST(type, ...) W(((const type[]){__VA_ARGS__}))
#define KEEP __attribute__((noipa))

const char GRADE = 0;
static word engine[1100];
#ifdef REGISTERS
register word *sp __asm__("r12");
#else
#define sp (*(word **)&engine[0])
#endif
#define curfr (*(word **)&engine[8])
#define maxfr (*(word **)&engine[9])

/* Types. */
#define TYPE(id, arity, tags, representation, module, name, layout, functors)                                \
    static const word id[10] = {arity,                                                                       \
                                18 | (tags) << 8 | (representation) << 16,                                   \
                                0,                                                                           \
                                0,                                                                           \
                                W(module),                                                                   \
                                W(name),                                                                     \
                                0,                                                                           \
                                layout,                                                                      \
                                (functors) | W(8) << 32}
#define BUILTIN(id, representation, name) TYPE(id, 0, 0, representation, "builtin", name, 0, 0)
#define FUNCTOR(name, arity, secondary, types, locations, existential)                                       \
    WORDS(W(name), arity, W(secondary) << 32, 0, types, 0, locations, existential, 0)
#define TAG(number, kind, bits, ...)                                                                         \
    (sizeof((word[]){__VA_ARGS__}) / 8) | W(kind) << 32, WORDS(__VA_ARGS__), (bits) | (number) << 8
#define PACKED(offset, shift, bits) ((uint16_t)(offset) | (shift) << 16 | (uint32_t)(uint8_t)(bits) << 24)
enum { NO_SECTAG, DIRECT, LOCAL, REMOTE, LOCAL_BITS = 5, REMOTE_BITS, EXISTENTIAL = 513 };

BUILTIN(INT, 8, "int");
BUILTIN(CHAR, 10, "character");
BUILTIN(FLOAT, 11, "float");
BUILTIN(STRING, 12, "string");
BUILTIN(TUPLE, 31, "tuple");
BUILTIN(INT8, 47, "int8");
BUILTIN(UINT16, 50, "uint16");
static const word LIST_OF[10];
TYPE(LIST_OF, 1, 2, 2, "list", "list",
     WORDS(TAG(0, LOCAL, 0, FUNCTOR("[]", 0, 0, 0, 0, 0)),
           TAG(1, NO_SECTAG, 0, FUNCTOR("[|]", 2, 0, WORDS(1, WORDS(W(LIST_OF), 1)), 0, 0))),
     2);
TYPE(ARRAY_OF, 1, 0, 19, "array", "array", 0, 0);
TYPE(COLOUR, 0, 0, 0, "p", "colour", WORDS(WORDS(W("red"), 0), WORDS(W("green"), 1), WORDS(W("blue"), 2)), 3);
TYPE(FLOATS, 0, 0, 30, "p", "floats", WORDS(W(ARRAY_OF), W(FLOAT)), 0);
TYPE(WRAP, 0, 0, 28, "p", "wrap", WORDS(W("wrap"), W(FLOATS)), 1);
TYPE(ZOO, 0, 4, 2, "p", "zoo",
     WORDS(TAG(0, LOCAL_BITS, 1, FUNCTOR("none", 0, 0, 0, 0, 0),
               FUNCTOR("small", 2, 1, WORDS(W(COLOUR), W(INT8)),
                       LIST(uint32_t, PACKED(-2, 12, 2), PACKED(-2, 4, -4)), 0)),
           TAG(1, REMOTE_BITS, 1, FUNCTOR("other", 0, 0, 0, 0, 0),
               FUNCTOR("packed", 4, 1, WORDS(W(COLOUR), W(STRING), W(UINT16), W(CHAR)),
                       LIST(uint32_t, PACKED(-1, 1, 2), PACKED(0, 0, 0), PACKED(1, 21, -7), PACKED(1, 0, 21)),
                       0)),
           TAG(2, REMOTE, 0,
               FUNCTOR("some", 2, 0, WORDS(EXISTENTIAL, W(WRAP)), 0, WORDS(1, LIST(int16_t, 0, -1)))),
           TAG(3, DIRECT, 0, FUNCTOR("direct", 1, 0, WORDS(WORDS(W(TUPLE), 2, W(INT), W(STRING))), 0, 0))),
     6);
static const word STRINGS[] = {W(LIST_OF), W(STRING)};

/* Code. The counter keeps the functions apart. */
static volatile int counter;
static const char *mode;
#define CODE(name)                                                                                           \
    KEEP static void name(void) { counter += __LINE__; }
CODE(bottom)
CODE(do_fail)
CODE(main_entry)
CODE(main_i1)
CODE(unify_entry)
CODE(unify_i1)
CODE(shallow_entry)
CODE(shallow_i1)
CODE(search_entry)
CODE(search_i1)
CODE(search_i2)
CODE(start_entry)
CODE(start_i1)
CODE(catch_entry)
CODE(catch_i1)
CODE(wait_entry)

KEEP static void wait_i1(void) {
    puts("ready");
    fflush(stdout);
    struct epoll_event event;
    while (!strcmp(mode, "epoll"))
        epoll_wait(epoll_create1(0), &event, 1, -1);
    counter += getchar();
}

#ifdef NO_LAYOUTS
#define MODULE_VERSION 0
#else
#define MODULE_VERSION 5
#endif
#define DET_SLOT(number) ((number) << 5 | 3)
#define TRACE(level, from_full) WORDS(0, 0, 0, 0, 0, 0, W(NAMES), 4 << 16, W(level) << 48 | (from_full), 0)
enum { NO_EVENTS, SHALLOW_EVENTS = 3, ALL_EVENTS };
#define PROCEDURE(entry, slots, detism, sort, home, name, arity, trace)                                      \
    {                                                                                                        \
        W(entry), DET_SLOT(slots), (slots) | (detism) << 16, sort, W("p"), W(home), W(name), arity, trace,   \
            0, 0, W(MODULE)                                                                                  \
    }
enum { SEMIDET = 2, NONDET = 3, DET = 6, MAIN_SLOTS = 70, SLOTS = 6 };
enum { MAIN, SHALLOW, SEARCH, WAIT, UNIFY };
static const word MODULE[19];
static const uint32_t NAMES[] = {1 << 1, 6 << 1, 10 << 1, 10 << 16 | 3 << 6 | 1};
static const word PROCEDURES[][12] = {
    PROCEDURE(main_entry, MAIN_SLOTS, DET, 0, "p", "main", 2, TRACE(ALL_EVENTS, 0)),
    PROCEDURE(shallow_entry, SLOTS, DET, 1, "q", "shallow", 2 | 1 << 16, TRACE(SHALLOW_EVENTS, 4)),
    PROCEDURE(search_entry, SLOTS, NONDET, 0, "p", "search", 1, TRACE(ALL_EVENTS, 0)),
    PROCEDURE(wait_entry, SLOTS, DET, 0, "p", "wait", 0, TRACE(ALL_EVENTS, 0)),
    PROCEDURE(unify_entry, SLOTS, SEMIDET, W("zoo"), "p", "__Unify__", 0, TRACE(NO_EVENTS, 0))};

/* An initialiser, whose frame is as large as the one that the runtime puts below main. */
static const word START[12] = PROCEDURE(start_entry, 4, DET, 0, "p", "start", 0, 0);
static const word START_LABEL[4] = {W(START)};

/* As exception.m writes it by hand: with no slot count, and no variables. */
static const word CATCH[12] = {W(catch_entry), W(-1),          0xffff | NONDET << 16, 0,
                               W("exception"), W("exception"), W("builtin_catch"),    3};
static const word CATCH_LABEL[4] = {W(CATCH), 0, 0, W(-1)};

/* In main, List has a long location, and the type of Zoo's elements comes from a typeclass_info. */
static const word CLASS_INFO[] = {WORDS(0), W(ZOO)};
static const word LABELS[][9] = {
    {W(PROCEDURES[MAIN]), 0, 0, 1 << 10 | 2, WORDS(1, (DET_SLOT(6) << 6 | 1) << 5 | 15),
     WORDS(W(STRINGS), WORDS(W(LIST_OF), 1), W(INT)), LIST(uint16_t, 1, 2, 4),
     LIST(uint8_t, 4 << 2 | 1, 5 << 2 | 1), WORDS(DET_SLOT(69))},
    {W(PROCEDURES[SHALLOW])},
    {W(PROCEDURES[SEARCH]), 0, 0, 1, 0, WORDS(W(STRINGS)), LIST(uint16_t, 1), LIST(uint8_t, 4 << 2 | 2)},
    {W(PROCEDURES[WAIT])},
    {W(PROCEDURES[UNIFY])},
    {W(PROCEDURES[SEARCH]), 0, 0, 1, 0, WORDS(W(STRING)), LIST(uint16_t, 3), LIST(uint8_t, 4 << 2 | 2)}};
static const word MODULE[19] = {
    MODULE_VERSION,
    W("p"),
    16,
    W("\0List\0Zoo\0Other"),
    [8] = 4,
    WORDS(W(PROCEDURES[0]), W(PROCEDURES[1]), W(PROCEDURES[2]), W(PROCEDURES[3])),
    1,
    WORDS(WORDS(W("p.m"), 5, LIST(int16_t, 10, 20, 30, 40, 31),
                WORDS(W(LABELS[0]), W(LABELS[1]), W(LABELS[2]), W(LABELS[3]), W(LABELS[5]))))};

KEEP static void insert_label(const char *name, void (*address)(void), const word *layout) {
    counter += name || address || layout;
}

/* Never called, as in an ordinary run. */
KEEP void register_labels(void) {
#ifndef NO_LAYOUTS
    insert_label(NULL, main_i1, LABELS[MAIN]);
    insert_label(NULL, shallow_i1, LABELS[SHALLOW]);
    insert_label(NULL, search_i1, LABELS[SEARCH]);
    insert_label(NULL, search_i2, LABELS[5]);
    insert_label(NULL, unify_i1, LABELS[UNIFY]);
    insert_label(NULL, start_i1, START_LABEL);
    insert_label(NULL, catch_i1, CATCH_LABEL);
    insert_label("do_fail", do_fail, NULL);
    insert_label(NULL, wait_i1, LABELS[WAIT]);
#endif
}

/* Terms. The collector itself says how large they are. */
static size_t objects, bytes;

static void *counted(void *cell) {
    objects++;
    bytes += GC_size(cell);
    return cell;
}

#define CELL(tag, ...) cell(tag, (word[]){__VA_ARGS__}, sizeof((word[]){__VA_ARGS__}))
static word cell(int tag, const word *words, size_t size) {
    return W(memcpy(counted(GC_MALLOC(size)), words, size)) + tag;
}

static word string(long number) {
    char *text = counted(GC_MALLOC_ATOMIC(24));
    snprintf(text, 24, "item %ld", number);
    return W(text);
}

static word strings(long count) {
    word list = 0;
    while (count--)
        list = CELL(1, string(count), list);
    return list;
}

static word zoo(void) {
    word floats = CELL(0, 2, 0x3ff8000000000000, 0x3fb999999999999a);
    word animals[] = {2 << 12 | 0xfd << 4 | 1 << 3, CELL(1, 1 | 1 << 1, string(7), W(65000) << 21 | 0x3bb),
                      CELL(2, 0, W(STRINGS), strings(1), floats), CELL(3, W(-5), W("\033[2J"))};
    return CELL(1, animals[0], CELL(1, animals[1], CELL(1, animals[2], CELL(1, animals[3], 0))));
}

/* Stacks. */
static word *volatile used_zones, *volatile mutable;

static word *make_zone(const char *name, word *field) {
    enum { SIZE = 65536 };
    word *zone = GC_MALLOC_UNCOLLECTABLE(112), *stack = GC_MALLOC_UNCOLLECTABLE(SIZE);
    zone[0] = W(used_zones);
    used_zones = zone;
    zone[1] = W(name);
    zone[6] = zone[8] = W(stack);
    zone[7] = W(stack) + SIZE - sizeof(word); /* its very end would hold the next cell */
    *field = W(zone);
    return stack + 4;
}

static word calls;

static void trace(word *first_slot) {
    first_slot[-1] = first_slot[-2] = ++calls;
    first_slot[0] = 10 * calls - 1;
}

static void push_det(int slots, void (*succip)(void)) {
    sp += slots;
    sp[1 - slots] = W(succip);
    trace(sp);
}

static word *push_nondet(void (*redoip)(void), void (*succip)(void), word *succfr, word variable) {
    word *frame = maxfr + 5 + SLOTS;
    memcpy(frame - 4, (word[]){W(succfr), W(succip), W(frame), W(redoip), W(maxfr)}, 5 * sizeof(word));
    trace(frame - 5);
    frame[-8] = variable;
    return maxfr = frame;
}

int main(int count, char **arguments) {
    if (count != 3)
        return 2;
    mode = arguments[1];
    GC_set_all_interior_pointers(0);
    GC_INIT();
    GC_disable();
    sp = make_zone("detstack", &engine[1050]);
    maxfr = make_zone("nondetstack", &engine[1053]);
    word *first = push_nondet(bottom, bottom, maxfr, 0);
    calls = 0;

    sp[-3] = W(bottom);
    push_det(MAIN_SLOTS, strcmp(mode, "initialiser") ? bottom : start_i1);
    word list = sp[-68] = strings(strtol(arguments[2], NULL, 10));
    word animals = sp[-3] = zoo();
    sp[-4] = 42;
    sp[-5] = W(CLASS_INFO);
    push_det(SLOTS, main_i1);
    push_det(SLOTS, unify_i1);
    bool is_caught = !strcmp(mode, "caught");
    if (is_caught)
        first = push_nondet(do_fail, shallow_i1, first, 0);
    curfr = push_nondet(do_fail, is_caught ? catch_i1 : shallow_i1, first, ((word *)(list - 1))[1]);
    push_nondet(search_i2, search_i1, curfr, string(-1));
    push_nondet(do_fail, search_i1, curfr, 0);
    push_det(SLOTS, search_i1);
    if (!strcmp(mode, "elsewhere")) {
        word other_context;
        make_zone("detstack", &other_context)[1] = strings(strtol(arguments[2], NULL, 10));
        mutable = (word *)strings(2 * strtol(arguments[2], NULL, 10));
    }
    printf("objects=%zu bytes=%zu\n", objects, bytes);
    for (int i = 0; i < 1000; i++)
        string(i); /* garbage */

    if (!strcmp(mode, "cyclic-calls"))
        curfr[-4] = W(curfr);
    if (!strcmp(mode, "cyclic-choices"))
        maxfr[0] = W(maxfr);
    if (!strcmp(mode, "cyclic-segments")) {
        word *node = GC_MALLOC_UNCOLLECTABLE(16);
        node[0] = engine[1050];
        engine[1051] = node[1] = W(node);
    }
    if (!strcmp(mode, "wild-term"))
        ((word *)(animals - 1))[1] = 0x1001;
    if (!strcmp(mode, "cyclic-constant")) {
        static word ring[] = {W("again"), W(ring) + 1};
        ((word *)(list - 1))[1] = ring[1];
    }
    if (!strcmp(mode, "cyclic-type")) {
        static word type[] = {W(LIST_OF), W(type)}, class_info[2], no_extras;
        class_info[0] = W(&no_extras);
        class_info[1] = W(type);
        sp[-3 * SLOTS - 5] = W(class_info);
    }
    wait_i1();
    return 0;
}
