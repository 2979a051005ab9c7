#include "runtime/ghc/frames.h"

#include "runtime/ghc/threads.h"

HW_INLINE bool decode_frame(const ghc_runtime *ghc, const hw_segment **recent, const uint8_t *at,
                            const uint8_t *end, ghc_frame *frame) {
    uint64_t available = (uint64_t)(end - at) / GHC_WORD;
    if (!available || !ghc_info_at(ghc, recent, hw_load64(at), &frame->info) ||
        !ghc_is_frame(frame->info.type))
        return false;
    ghc_closure_type type = frame->info.type;
    uint64_t ahead = type == GHC_RET_FUN ? 3 : type == GHC_RET_BCO ? 2 : 1;
    if (ahead > available)
        return false;
    frame->at = at;
    frame->slots = at + ahead * GHC_WORD;
    frame->function = ahead > 1 ? frame->slots - GHC_WORD : NULL;
    frame->bitmap = ghc_small_bitmap(frame->info.layout);
    if (frame->function && !hw_ghc_argument_bitmap(ghc, recent, hw_load64(frame->function), &frame->bitmap))
        return false;
    if (type == GHC_RET_BIG &&
        !hw_ghc_large_bitmap(ghc, ghc_relative(&frame->info, (uint32_t)frame->info.layout), &frame->bitmap))
        return false;
    frame->words = ahead + frame->bitmap.count;
    return frame->words <= available;
}

bool hw_ghc_frame(const ghc_runtime *ghc, const hw_segment **recent, const uint8_t *at, const uint8_t *end,
                  ghc_frame *frame) {
    return decode_frame(ghc, recent, at, end, frame);
}

uint64_t hw_ghc_slot_of(const ghc_runtime *ghc, const ghc_frame *frame, uint64_t closure) {
    uint64_t slot = 0;
    while (slot < frame->bitmap.count &&
           !(ghc_is_pointer(&frame->bitmap, slot) &&
             ghc_follow(ghc, hw_load64(frame->slots + slot * GHC_WORD)) == closure))
        slot++;
    return slot;
}

static void scan_frame(const ghc_frame *frame, hw_scan *scan) {
    if (frame->function)
        hw_scan_pointers(scan, frame->function, 1, 0);
    hw_ghc_scan_slots(scan, frame->slots, frame->bitmap.count, &frame->bitmap);
    hw_scan_static(scan, ghc_srt(&frame->info));
}

/* The code in which tables are read with no look-up. */
typedef struct near_code {
    uint64_t first, count; /* of the info pointers that fit */
    const uint8_t *tables; /* the one for `first` */
} near_code;

HW_INLINE near_code near_code_of(const ghc_runtime *ghc, const hw_segment *code) {
    if (!code || ghc->srt_word || code->end - code->start < GHC_INFO_LAYOUT)
        return (near_code){0};
    return (near_code){code->start + GHC_INFO_LAYOUT, code->end - code->start - GHC_INFO_LAYOUT, code->bytes};
}

#define TYPE_BIT(name) ((uint64_t)1 << GHC_##name)
#define SMALL_FRAMES                                                                                         \
    (TYPE_BIT(RET_SMALL) | TYPE_BIT(UPDATE_FRAME) | TYPE_BIT(CATCH_FRAME) | TYPE_BIT(UNDERFLOW_FRAME) |      \
     TYPE_BIT(STOP_FRAME) | TYPE_BIT(ATOMICALLY_FRAME) | TYPE_BIT(CATCH_RETRY_FRAME) |                       \
     TYPE_BIT(CATCH_STM_FRAME))

/* Nearly all frames have their bitmap in their table. Gives the size of one that has, if it is of one of the
 * `types` and ends by `end`; else 0, which leaves it to decode_frame. */
HW_INLINE uint64_t decode_small_frame(near_code code, uint64_t types, const uint8_t *at, const uint8_t *end,
                                      ghc_info *info) {
    uint64_t address = at < end ? hw_load64(at) : 0;
    if (address - code.first >= code.count || address % GHC_WORD)
        return 0;
    const uint8_t *entry = code.tables + (address - code.first) + GHC_INFO_LAYOUT;
    uint32_t type = hw_load32(entry - GHC_INFO_TYPE);
    *info = (ghc_info){address, type, hw_load64(entry - GHC_INFO_LAYOUT),
                       (int32_t)hw_load32(entry - GHC_INFO_SRT)};
    uint64_t size = (1 + ghc_small_bitmap(info->layout).count) * GHC_WORD;
    return type < 64 && types >> type & 1 && size <= (uint64_t)(end - at) ? size : 0;
}

/* Whether the frame at `at` returns to the same place as the one before, as deep recursion leaves them. */
HW_INLINE bool is_repeat(const uint8_t *at, const uint8_t *end, uint64_t size, uint64_t info) {
    return size <= (uint64_t)(end - at) && hw_load64(at) == info;
}

/* Gives the first frame that it has not scanned. */
static const uint8_t *scan_small_frames(near_code code, const uint8_t *at, const uint8_t *end,
                                        hw_scan *scan) {
    ghc_info info;
    for (uint64_t size; (size = decode_small_frame(code, SMALL_FRAMES, at, end, &info));) {
        ghc_bitmap bitmap = ghc_small_bitmap(info.layout);
        uint64_t pointers = ~bitmap.small & (((uint64_t)1 << bitmap.count) - 1);
        hw_scan_static(scan, ghc_srt(&info));
        do {
            /* A span for each run of set bits; adding a run's lowest bit clears it. */
            for (uint64_t rest = pointers, carried; rest; rest &= carried) {
                carried = rest + (rest & -rest);
                uint64_t first = (uint64_t)__builtin_ctzll(rest), last = (uint64_t)__builtin_ctzll(carried);
                hw_scan_pointers(scan, at + (1 + first) * GHC_WORD, last - first, 0);
            }
            at += size;
        } while (is_repeat(at, end, size, info.address));
    }
    return at;
}

bool hw_ghc_scan_frames(const ghc_runtime *ghc, const uint8_t *at, const uint8_t *end, hw_scan *scan) {
    ghc_frame frame;
    for (; (at = scan_small_frames(near_code_of(ghc, scan->recent), at, end, scan)) < end;
         at += frame.words * GHC_WORD) {
        if (!decode_frame(ghc, &scan->recent, at, end, &frame))
            return false;
        scan_frame(&frame, scan);
    }
    return true;
}

static hw_range slots_of(const ghc_runtime *ghc, uint64_t stack, uint32_t words) {
    uint64_t start = stack + ghc->extra_header + GHC_STACK_SLOTS;
    return (hw_range){start, start + words * GHC_WORD};
}

bool hw_ghc_chunk(const ghc_runtime *ghc, uint64_t stack, ghc_chunk *chunk) {
    const uint8_t *fields = ghc_at(ghc, stack + ghc->extra_header, GHC_STACK_SLOTS);
    chunk->slots = slots_of(ghc, stack, fields ? hw_load32(fields + GHC_STACK_WORDS) : 0);
    chunk->size = chunk->slots.end - stack;
    chunk->top = chunk->trusted = chunk->saved_sp = fields ? hw_load64(fields + GHC_STACK_SP) : 0;
    HW_EACH(running, &ghc->running) {
        if (running->stack == stack) {
            chunk->top = running->top;
            chunk->trusted = running->trusted;
        }
    }
    return ghc_at(ghc, stack, chunk->size) && chunk->top >= chunk->slots.start &&
           chunk->trusted <= chunk->slots.end && !(chunk->top % GHC_WORD);
}

uint64_t hw_ghc_stack_bytes(const ghc_runtime *ghc, const hw_segment **recent, uint64_t thread,
                            uint64_t most) {
    uint64_t bytes = 0, link = ghc_field(ghc, thread, GHC_TSO_STACK);
    for (ghc_chunk chunk; bytes <= most && hw_ghc_chunk(ghc, ghc_follow(ghc, link), &chunk);) {
        bytes += chunk.slots.end - chunk.slots.start;
        if (chunk.slots.end - chunk.slots.start < GHC_UNDERFLOW_BYTES)
            break;
        const uint8_t *last = ghc_at(ghc, chunk.slots.end - GHC_UNDERFLOW_BYTES, GHC_UNDERFLOW_BYTES);
        link = last ? hw_load64(last + GHC_WORD) : 0;
        ghc_info info;
        if (!hw_range_has(ghc->heap, link) || !ghc_info_at(ghc, recent, hw_load64(last), &info) ||
            info.type != GHC_UNDERFLOW_FRAME)
            break;
    }
    return bytes;
}

static void move_to(ghc_stack *stack, hw_range rest) {
    uint64_t size = rest.end - rest.start;
    stack->rest = rest;
    if (stack->ghc->heap_bytes) {
        stack->at = ghc_at(stack->ghc, rest.start, size);
    } else {
        size = hw_min(size, GHC_STACK_WINDOW);
        stack->at =
            hw_image_read(stack->ghc->base.image, rest.start, stack->window, size) ? stack->window : NULL;
    }
    stack->end = stack->at ? stack->at + size : NULL;
}

/* `sp` is 0 to start where the chunk says. */
static bool enter_chunk(ghc_stack *stack, uint64_t pointer, uint64_t sp) {
    const ghc_runtime *ghc = stack->ghc;
    uint64_t address = ghc_peek_pointer(ghc, pointer);
    ghc_chunk chunk;
    stack->at = stack->end = NULL;
    if (!ghc->heap_bytes) {
        uint64_t fields[2];
        if (!hw_image_read(ghc->base.image, address + ghc->extra_header + GHC_STACK_WORDS, fields,
                           sizeof fields))
            return false;
        chunk.slots = slots_of(ghc, address, (uint32_t)fields[0]);
        chunk.top = sp ? sp : fields[1];
    } else if (!hw_ghc_chunk(ghc, address, &chunk)) {
        return false;
    }
    uint64_t size = chunk.slots.end - chunk.slots.start;
    if (!hw_range_has(chunk.slots, chunk.top) || size > stack->allowance)
        return false;
    stack->allowance -= size;
    move_to(stack, (hw_range){chunk.top, chunk.slots.end});
    return stack->at;
}

static bool open_stack(ghc_stack *stack, const ghc_runtime *ghc, uint64_t thread, uint64_t sp,
                       uint8_t *window) {
    /* Clearing the frame too would be a good part of the cost of a short stack. */
    stack->ghc = ghc;
    stack->window = window;
    stack->code = NULL;
    stack->rest = (hw_range){0};
    stack->allowance = ghc->heap.end - ghc->heap.start;
    stack->is_whole = false;
    return enter_chunk(stack, ghc_peek(ghc, thread, GHC_TSO_STACK), sp);
}

void hw_ghc_stack_open(ghc_stack *stack, const ghc_runtime *ghc, uint64_t thread, uint8_t *window) {
    open_stack(stack, ghc, thread, 0, window);
}

/* The heap of a running process is not at hand, so a frame's size must do without its function's bitmap. */
static bool decode_remotely(ghc_stack *stack, const uint8_t *at) {
    const ghc_runtime *ghc = stack->ghc;
    ghc_frame *frame = &stack->frame;
    uint64_t available = (uint64_t)(stack->end - at) / GHC_WORD;
    if (!available || !ghc_info_at(ghc, &stack->code, hw_load64(at), &frame->info))
        return false;
    if (frame->info.type != GHC_RET_FUN && frame->info.type != GHC_RET_BCO)
        return hw_ghc_frame(ghc, &stack->code, at, stack->end, frame);
    uint64_t first = available > 1 ? hw_load64(at + GHC_WORD) : 0;
    uint64_t words = frame->info.type == GHC_RET_FUN
                         ? 3 + (uint64_t)(uint32_t)first
                         : 2 + (uint64_t)(uint32_t)ghc_peek(ghc, first & ~GHC_TAG_MASK, GHC_BCO_BITMAP);
    *frame = (ghc_frame){.info = frame->info, .at = at, .words = words, .slots = at};
    return words <= available;
}

static void advance(ghc_stack *stack, uint64_t bytes) {
    stack->at += bytes;
    stack->rest.start += bytes;
}

static bool begins_with_frames(ghc_stack *stack) {
    enum { CONVINCING = 12 };
    const uint8_t *at = stack->at;
    for (int count = 0; count < CONVINCING; count++) {
        if (!decode_remotely(stack, at))
            return false;
        at += stack->frame.words * GHC_WORD;
        if (ghc_ends_chunk(&stack->frame))
            return (uint64_t)(at - stack->at) == stack->rest.end - stack->rest.start;
    }
    return true;
}

bool hw_ghc_stack_open_at(ghc_stack *stack, const ghc_runtime *ghc, uint64_t thread, uint64_t sp,
                          uint8_t *window) {
    if (sp % GHC_WORD || !open_stack(stack, ghc, thread, sp, window))
        return false;
    while (stack->at < stack->end && !begins_with_frames(stack))
        advance(stack, GHC_WORD);
    return stack->at < stack->end;
}

bool hw_ghc_stack_next(ghc_stack *stack) {
    const ghc_runtime *ghc = stack->ghc;
    ghc_frame *frame = &stack->frame;
    while (stack->at && !stack->is_whole) {
        if (ghc->heap_bytes ? !decode_frame(ghc, &stack->code, stack->at, stack->end, frame)
                            : !decode_remotely(stack, stack->at)) {
            if (ghc->heap_bytes || stack->at == stack->window)
                return false;
            move_to(stack, stack->rest);
        } else if (frame->info.type == GHC_UNDERFLOW_FRAME) {
            if (stack->rest.end - stack->rest.start != GHC_UNDERFLOW_BYTES)
                return false;
            enter_chunk(stack, ghc_last_slot(frame), 0);
        } else {
            stack->frame_address = stack->rest.start;
            stack->is_whole = frame->info.type == GHC_STOP_FRAME;
            advance(stack, frame->words * GHC_WORD);
            return true;
        }
    }
    return false;
}

uint64_t hw_ghc_stack_skip_repeats(ghc_stack *stack) {
    const ghc_frame *frame = &stack->frame;
    uint64_t size = frame->words * GHC_WORD, count = 0;
    if (frame->info.type == GHC_RET_SMALL || frame->info.type == GHC_UPDATE_FRAME)
        while (is_repeat(stack->at + count * size, stack->end, size, frame->info.address))
            count++;
    advance(stack, count * size);
    return count;
}

void hw_ghc_stack_skip_plain(ghc_stack *stack) {
    near_code code = near_code_of(stack->ghc, stack->code);
    const uint8_t *at = stack->at, *end = stack->end;
    ghc_info info;
    for (uint64_t size;
         (size = decode_small_frame(code, TYPE_BIT(RET_SMALL) | TYPE_BIT(UPDATE_FRAME), at, end, &info));) {
        do
            at += size;
        while (is_repeat(at, end, size, info.address));
    }
    advance(stack, (uint64_t)(at - stack->at));
}
