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

void hw_ghc_scan_frame(const ghc_frame *frame, hw_scan *scan) {
    if (frame->function)
        hw_scan_pointers(scan, frame->function, 1, 0);
    hw_ghc_scan_slots(scan, frame->slots, frame->bitmap.count, &frame->bitmap);
    hw_scan_static(scan, ghc_srt(&frame->info));
}

/* The frames right after this one that return to the same place, as deep recursion leaves them. */
static uint64_t count_repeats(const ghc_frame *frame, const uint8_t *end) {
    const uint64_t size = frame->words * GHC_WORD, info = frame->info.address;
    uint64_t count = 0;
    if (frame->info.type == GHC_RET_SMALL)
        for (const uint8_t *at = frame->at + size; (uint64_t)(end - at) >= size && hw_load64(at) == info;
             at += size)
            count++;
    return count;
}

/* Repeats the spans from `first` on, each time a frame further. */
static void repeat_spans(hw_scan *scan, size_t first, uint64_t size, uint64_t repeats) {
    size_t each = scan->spans.count - first;
    if (!HW_RESERVE(&scan->spans, each * repeats)) {
        scan->out_of_memory = true;
        return;
    }
    hw_span *spans = scan->spans.at;
    for (size_t i = first; i < first + each * repeats; i++)
        spans[i + each] = (hw_span){spans[i].at + size, spans[i].count, 0};
    scan->spans.count += each * repeats;
}

bool hw_ghc_scan_frames(const ghc_runtime *ghc, const uint8_t *at, const uint8_t *end, hw_scan *scan) {
    for (ghc_frame frame; at < end;) {
        if (!decode_frame(ghc, &scan->recent, at, end, &frame))
            return false;
        size_t first = scan->spans.count;
        uint64_t size = frame.words * GHC_WORD, repeats = count_repeats(&frame, end);
        hw_ghc_scan_frame(&frame, scan);
        if (repeats)
            repeat_spans(scan, first, size, repeats);
        at += (1 + repeats) * size;
    }
    return true;
}

bool hw_ghc_chunk(const ghc_runtime *ghc, uint64_t stack, ghc_chunk *chunk) {
    uint64_t slots = stack + ghc->extra_header + GHC_STACK_SLOTS;
    chunk->slots = (hw_range){slots, slots + (uint32_t)ghc_field(ghc, stack, GHC_STACK_WORDS) * GHC_WORD};
    chunk->size = chunk->slots.end - stack;
    chunk->top = chunk->trusted = chunk->saved_sp = ghc_field(ghc, stack, GHC_STACK_SP);
    HW_EACH(running, &ghc->running) {
        if (running->stack == stack) {
            chunk->top = running->top;
            chunk->trusted = running->trusted;
        }
    }
    return ghc_at(ghc, stack, chunk->size) && chunk->top >= slots && chunk->trusted <= chunk->slots.end &&
           !(chunk->top % GHC_WORD);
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
        chunk.slots.start = address + ghc->extra_header + GHC_STACK_SLOTS;
        chunk.slots.end = chunk.slots.start + (uint32_t)fields[0] * GHC_WORD;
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
    *stack = (ghc_stack){.ghc = ghc, .allowance = ghc->heap.end - ghc->heap.start};
    stack->window = window;
    return enter_chunk(stack, ghc_peek(ghc, thread, GHC_TSO_STACK), sp);
}

void hw_ghc_stack_open(ghc_stack *stack, const ghc_runtime *ghc, uint64_t thread, uint8_t *window) {
    open_stack(stack, ghc, thread, 0, window);
}

/* The heap of a running process is not at hand, so a frame's size must do without its function's bitmap. */
static bool decode(ghc_stack *stack, const uint8_t *at) {
    const ghc_runtime *ghc = stack->ghc;
    ghc_frame *frame = &stack->frame;
    if (ghc->heap_bytes)
        return hw_ghc_frame(ghc, &stack->code, at, stack->end, frame);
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
        if (!decode(stack, at))
            return false;
        at += stack->frame.words * GHC_WORD;
        if (stack->frame.info.type == GHC_STOP_FRAME || stack->frame.info.type == GHC_UNDERFLOW_FRAME)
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
    const ghc_frame *frame = &stack->frame;
    while (stack->at && !stack->is_whole) {
        if (!decode(stack, stack->at)) {
            if (stack->ghc->heap_bytes || stack->at == stack->window)
                return false;
            move_to(stack, stack->rest);
        } else if (frame->info.type == GHC_UNDERFLOW_FRAME) {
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
    uint64_t count = count_repeats(&stack->frame, stack->end);
    advance(stack, count * stack->frame.words * GHC_WORD);
    return count;
}
