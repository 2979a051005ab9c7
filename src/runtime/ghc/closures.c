#include "runtime/ghc/closures.h"

#include "runtime/ghc/frames.h"
#include "runtime/ghc/threads.h"

/* Far above what the compiler emits, and low enough that sizes cannot overflow. */
enum { MAX_FIELDS = 1 << 20, MAX_INDIRECTIONS = 64 };

static bool is_irregular(ghc_closure_type type) {
    hw_role role = hw_ghc_closure_types[type].role;
    return role == HW_ROLE_BYTES || role == HW_ROLE_ARRAY || (type >= GHC_BCO && type <= GHC_AP_STACK) ||
           type == GHC_TSO || type == GHC_STACK || type == GHC_TREC_CHUNK || type == GHC_CONTINUATION;
}

static hw_tail tail_of(ghc_closure_type type) {
    hw_role role = hw_ghc_closure_types[type].role;
    if (role == HW_ROLE_BYTES)
        return HW_TAIL_OF_BYTES;
    return role == HW_ROLE_ARRAY && type >= GHC_SMALL_MUT_ARR_PTRS_CLEAN ? HW_TAIL_OF_POINTERS : HW_NO_TAIL;
}

static bool may_be_in_heap(ghc_closure_type type) {
    /* A WHITEHOLE is a locked closure, whose own header is in some thread's register. */
    return !ghc_is_frame(type) && type != GHC_FUN_STATIC && type != GHC_THUNK_STATIC &&
           type != GHC_IND_STATIC && type != GHC_WHITEHOLE;
}

bool hw_ghc_describe(const hw_runtime *runtime, hw_type *type) {
    const ghc_runtime *ghc = ghc_of_const(runtime);
    ghc_info info;
    if (!ghc_info_at(ghc, NULL, type->key, &info) || !may_be_in_heap(info.type))
        return false;
    type->role = hw_ghc_closure_types[info.type].role;
    hw_ghc_classify(ghc, &info, type);
    type->shape.tail = tail_of(info.type);
    if (type->shape.tail)
        type->shape.pointers_at = (uint32_t)(ghc->extra_header + GHC_PAYLOAD + GHC_WORD);
    if (is_irregular(info.type))
        return true;

    bool is_selector = info.type == GHC_THUNK_SELECTOR;
    uint32_t pointers = is_selector ? 1 : ghc_pointer_words(&info),
             others = is_selector ? 0 : ghc_other_words(&info);
    uint64_t payload = ghc->extra_header + (type->role == HW_ROLE_THUNK ? GHC_THUNK_PAYLOAD : GHC_PAYLOAD);
    if (pointers > MAX_FIELDS || others > MAX_FIELDS)
        return false;
    type->shape = (hw_shape){(uint32_t)(payload + (pointers + others) * GHC_WORD), (uint32_t)payload,
                             pointers, HW_NO_TAIL};
    if (ghc_is_function(info.type) || ghc_is_thunk(info.type))
        type->static_reference = ghc_srt(&info);
    return true;
}

/* An object that is being scanned. Offsets are as in a build without profiling. */
typedef struct object {
    const ghc_runtime *ghc;
    uint64_t address;
    hw_scan *scan;
    const uint8_t *bytes; /* once it has a size */
} object;

static uint64_t field(const object *self, uint64_t offset) {
    return ghc_field(self->ghc, self->address, offset);
}

static bool set_size(object *self, uint64_t fixed_bytes, uint64_t words) {
    const ghc_runtime *ghc = self->ghc;
    self->scan->size = ghc->extra_header + fixed_bytes + words * GHC_WORD;
    const uint8_t *bytes = words < (uint64_t)1 << 48 ? ghc_at(ghc, self->address, self->scan->size) : NULL;
    self->bytes = bytes ? bytes + ghc->extra_header : NULL;
    return bytes;
}

static bool add_pointers(const object *self, uint64_t offset, uint64_t count) {
    hw_scan_pointers(self->scan, self->bytes + offset, count, 0);
    return true;
}

/* From `at`: arity and argument count, the function, the arguments. */
static bool scan_application(object *self, uint64_t at) {
    uint64_t count = field(self, at) >> 32, function = at + GHC_WORD, arguments = function + GHC_WORD;
    ghc_bitmap bitmap = {0};
    if (!set_size(self, arguments, count) ||
        (count && !hw_ghc_argument_bitmap(self->ghc, &self->scan->recent, field(self, function), &bitmap)) ||
        count > bitmap.count)
        return false;
    add_pointers(self, function, 1);
    hw_ghc_scan_slots(self->scan, self->bytes + arguments, count, &bitmap);
    return true;
}

static bool scan_saved_frames(object *self, uint64_t words) {
    const uint64_t frames = 4 * GHC_WORD;
    return set_size(self, frames, words) &&
           hw_ghc_scan_frames(self->ghc, self->bytes + frames, self->bytes + frames + words * GHC_WORD,
                              self->scan);
}

static bool scan_stack(object *self) {
    ghc_chunk chunk;
    if (!hw_ghc_chunk(self->ghc, self->address, &chunk))
        return false;
    self->scan->size = chunk.size;
    const uint8_t *bytes = ghc_at(self->ghc, self->address, chunk.size);
    return self->scan->wants_size_only ||
           hw_ghc_scan_frames(self->ghc, bytes + (chunk.trusted - self->address), bytes + chunk.size,
                              self->scan);
}

/* The lists of all threads and of runnable ones are the scheduler's, and are no edges. */
static bool scan_thread(object *self) {
    const ghc_runtime *ghc = self->ghc;
    const ghc_release *release = ghc->release;
    if (!set_size(self, release->thread.size, ghc->profiled))
        return false;
    add_pointers(self, GHC_TSO_STACK, 1);
    add_pointers(self, ghc_tso_transaction(release), 1);
    add_pointers(self, release->thread.exceptions, 2);
    if (release->thread.label)
        add_pointers(self, release->thread.label, 1);
    switch (hw_ghc_why_blocked(ghc, self->address)) {
    case GHC_BLOCKED_ON_MVAR:
    case GHC_BLOCKED_ON_MVAR_READ:
    case GHC_BLOCKED_ON_IO_COMPLETION:
        add_pointers(self, GHC_TSO_LINK, 1); /* its place in the queue */
        return add_pointers(self, release->thread.block_info, 1);
    case GHC_BLOCKED_ON_BLACKHOLE:
    case GHC_BLOCKED_ON_THROW_TO:
        return add_pointers(self, release->thread.block_info, 1);
    default:
        return true;
    }
}

static bool scan_transaction_log(object *self) {
    uint64_t entry_words = ghc_entry_words(self->ghc), used = field(self, GHC_TREC_USED);
    if (used > GHC_TREC_CAPACITY || !set_size(self, GHC_TREC_ENTRIES, GHC_TREC_CAPACITY * entry_words))
        return false;
    for (uint64_t entry = 0; entry < used; entry++)
        add_pointers(self, GHC_TREC_ENTRIES + entry * entry_words * GHC_WORD, 3);
    return add_pointers(self, GHC_TREC_PREVIOUS, 1);
}

static bool scan_tail(const object *self, const hw_shape *shape) {
    const uint8_t *bytes = ghc_at(self->ghc, self->address, shape->pointers_at);
    hw_body body = bytes ? hw_tailed_body(shape, bytes) : (hw_body){0};
    if (!bytes || !ghc_at(self->ghc, self->address, body.size))
        return false;
    self->scan->size = body.size;
    hw_scan_pointers(self->scan, bytes + shape->pointers_at, body.pointer_count, 0);
    return true;
}

bool hw_ghc_scan(const hw_runtime *runtime, uint64_t address, const hw_type *type, hw_scan *scan) {
    object self = {ghc_of_const(runtime), address, scan, NULL};
    const uint64_t second = GHC_PAYLOAD + GHC_WORD, third = second + GHC_WORD;
    uint64_t length = field(&self, GHC_PAYLOAD);
    if (type->shape.tail)
        return scan_tail(&self, &type->shape);

    ghc_info info;
    if (!ghc_info_at(self.ghc, &scan->recent, type->key, &info))
        return false;

    if (type->role == HW_ROLE_ARRAY) /* the second length takes in the card table */
        return length <= field(&self, second) && set_size(&self, third, field(&self, second)) &&
               add_pointers(&self, third, length);

    switch (info.type) {
    case GHC_PAP:
        return scan_application(&self, GHC_PAYLOAD);
    case GHC_AP:
        return scan_application(&self, GHC_THUNK_PAYLOAD);
    case GHC_AP_STACK:
        return scan_saved_frames(&self, field(&self, second)) && add_pointers(&self, third, 1);
    case GHC_CONTINUATION:
        return scan_saved_frames(&self, field(&self, third));
    case GHC_BCO: {
        uint64_t words = (uint32_t)field(&self, GHC_BCO_WORDS),
                 header_words = self.ghc->extra_header / GHC_WORD;
        return words > header_words + GHC_BCO_BITMAP / GHC_WORD && set_size(&self, 0, words - header_words) &&
               add_pointers(&self, GHC_PAYLOAD, 3);
    }
    case GHC_STACK:
        return scan_stack(&self);
    case GHC_TSO:
        return scan_thread(&self);
    case GHC_TREC_CHUNK:
        return scan_transaction_log(&self);
    default:
        return false;
    }
}

bool hw_ghc_scan_static(const hw_runtime *runtime, uint64_t address, uint32_t hint, hw_scan *scan) {
    (void)hint;
    const ghc_runtime *ghc = ghc_of_const(runtime);
    const hw_segment *data = scan->recent_data;
    if (!data || address < data->start || address >= data->end)
        data = scan->recent_data = hw_segment_at(runtime->image, address);
    uint64_t room = data ? (data->end - address) / GHC_WORD : 0;
    const uint8_t *header = room ? data->bytes + (address - data->start) : NULL;
    ghc_info info;
    if (!header || !ghc_info_at(ghc, &scan->recent, hw_load64(header), &info))
        return false;
    bool is_caf = info.type == GHC_IND_STATIC;
    if (info.type == GHC_THUNK_STATIC || info.type == GHC_FUN_STATIC)
        hw_scan_static(scan, ghc_srt(&info));
    else if (!is_caf && !ghc_is_constructor(info.type))
        return false;
    if (info.type == GHC_THUNK_STATIC || info.type == GHC_CONSTR_NOCAF || !ghc_pointer_words(&info))
        return true;

    uint64_t first = 1 + ghc->extra_header / GHC_WORD,
             link = first + ghc_pointer_words(&info) + ghc_other_words(&info);
    if (link > room)
        return false;
    if (is_caf || link == room ||
        (hw_load64(header + link * GHC_WORD) & GHC_STATIC_UNTRACED) != GHC_STATIC_UNTRACED)
        hw_scan_pointers(scan, header + first * GHC_WORD, ghc_pointer_words(&info), 0);
    return true;
}

uint64_t hw_ghc_resolve(const ghc_runtime *ghc, uint64_t pointer) {
    uint64_t closure = ghc_follow(ghc, pointer);
    for (int step = 0; step < MAX_INDIRECTIONS; step++) {
        ghc_closure_type type = ghc_type_of(ghc, closure);
        uint64_t next = ghc_follow(ghc, ghc_field(ghc, closure, GHC_PAYLOAD));
        if (hw_ghc_closure_types[type].role != HW_ROLE_INDIRECTION)
            break;
        /* A thunk under evaluation points at its owner, not yet at a value. */
        ghc_closure_type next_type = ghc_type_of(ghc, next);
        if (type == GHC_BLACKHOLE && (next_type == GHC_TSO || next_type == GHC_BLOCKING_QUEUE))
            break;
        closure = next;
    }
    return closure;
}
