#include "toy.h"

#include "unit.h"

#define HEAP_START ((uint64_t)1 << 32)
#define TAG 3

/* A type's key is this times one more than its degree. */
enum { KEY_UNIT = 8, NONSENSE = 5, LOCKED = 6 };

static const toy *toy_of(const hw_runtime *runtime) { return (const toy *)runtime; }
static uint64_t key_of(const toy *self, uint32_t object) {
    return KEY_UNIT * ((uint64_t)self->degrees[object] + 1);
}
static uint64_t *words_at(const toy *self, uint64_t address) {
    return self->words + (address - HEAP_START) / 8;
}

static uint32_t object_at(const toy *self, uint64_t address) {
    return (uint32_t)hw_count_below(self->addresses, self->count, sizeof *self->addresses,
                                    address & ~(uint64_t)7);
}

static uint64_t type_key(const hw_runtime *runtime, uint64_t address, uint32_t hint) {
    (void)runtime, (void)address;
    return hint;
}

static bool describe(const hw_runtime *runtime, hw_type *type) {
    uint32_t degree = (uint32_t)(type->key / KEY_UNIT - 1);
    if (!toy_of(runtime)->headerless && degree <= TOY_QUICK_DEGREE)
        type->shape = (hw_shape){8 + 8 * degree, 8, degree, HW_NO_TAIL};
    return !(type->key % KEY_UNIT);
}

static bool scan(const hw_runtime *runtime, uint64_t address, const hw_type *type, hw_scan *out) {
    const toy *self = toy_of(runtime);
    const uint64_t *fields = words_at(self, address) + 1, degree = type->key / KEY_UNIT - 1;
    out->size = 8 + 8 * degree;
    if (!self->headerless)
        hw_scan_pointers(out, (const uint8_t *)fields, degree, 0);
    for (uint64_t slot = 0; self->headerless && slot < degree; slot++)
        if (fields[slot])
            hw_scan_pointers(out, (const uint8_t *)&fields[slot], 1,
                             (uint32_t)key_of(self, object_at(self, fields[slot])));
    return true;
}

static bool is_locked(const hw_runtime *runtime, uint64_t address) {
    return *words_at(toy_of(runtime), address) == LOCKED;
}

static const hw_runtime_ops TOY_OPS = {
    .is_locked = is_locked, .name = "toy", .type_key = type_key, .describe = describe, .scan = scan};

uint64_t toy_size(const toy *self, uint32_t object) { return 8 + 8 * (uint64_t)self->degrees[object]; }

toy *toy_create(const uint32_t *degrees, uint32_t count, bool headerless, unsigned jobs) {
    toy *self = test_calloc(1, sizeof *self);
    self->count = count;
    self->headerless = headerless;
    self->work.jobs = jobs;
    self->degrees = memcpy(test_calloc(count, sizeof *degrees), degrees, count * sizeof *degrees);
    self->addresses = test_calloc(count, sizeof *self->addresses);
    uint64_t size = 0;
    for (uint32_t object = 0; object < count; object++) {
        self->addresses[object] = HEAP_START + size;
        size += toy_size(self, object);
    }
    size = hw_round_up(size, HW_PAGE);
    self->words = test_calloc(size, 1);
    for (uint32_t object = 0; !headerless && object < count; object++)
        *words_at(self, self->addresses[object]) = key_of(self, object);
    self->runtime = (hw_runtime){.ops = &TOY_OPS,
                                 .image = &self->image,
                                 .granule_shift = 3,
                                 .pointer_mask = ~(uint64_t)7,
                                 .header_is_key = !headerless,
                                 .has_hints = headerless};
    assert_succeeds(
        HW_APPEND(&self->runtime.heap, (hw_segment){HEAP_START, HEAP_START + size, (uint8_t *)self->words}));
    return self;
}

void toy_destroy(toy *self) {
    hw_marks_release(&self->marks);
    hw_heap_release(&self->heap);
    free(self->runtime.heap.at);
    free(self->runtime.roots.at);
    test_free(self->degrees);
    test_free(self->addresses);
    test_free(self->words);
    test_free(self);
}

void toy_point(toy *self, uint32_t from, uint32_t slot, uint32_t to) {
    words_at(self, self->addresses[from])[1 + slot] = self->addresses[to] | TAG;
}

uint32_t toy_follow(const toy *self, uint32_t from, uint32_t slot) {
    uint64_t pointer = words_at(self, self->addresses[from])[1 + slot];
    return pointer ? object_at(self, pointer) : self->count;
}

void toy_damage(toy *self, uint32_t object) { *words_at(self, self->addresses[object]) = NONSENSE; }

void toy_lock(toy *self, uint32_t object) { *words_at(self, self->addresses[object]) = LOCKED; }

void toy_add_root(toy *self, uint32_t object, uint32_t holder, hw_strength strength) {
    hw_root root = {.address = self->addresses[object],
                    .detail = object,
                    .holder = holder < self->count ? self->addresses[holder] : 0,
                    .hint = (uint32_t)key_of(self, object),
                    .strength = strength};
    assert_succeeds(HW_APPEND(&self->runtime.roots, root));
}

void toy_mark(toy *self) {
    assert_succeeds(hw_heap_open(&self->runtime, &self->work, &self->heap));
    assert_succeeds(hw_mark(&self->heap, &self->runtime.roots, &self->marks));
}

bool toy_is_marked(const toy *self, uint32_t object) {
    return hw_bit(self->marks.marked, hw_heap_place(&self->heap, self->addresses[object]));
}

uint32_t toy_number(const toy *self, const hw_tree *tree, uint32_t object) {
    return hw_tree_number(tree, hw_heap_place(&self->heap, self->addresses[object]));
}
