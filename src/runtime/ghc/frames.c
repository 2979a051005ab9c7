#include "runtime/ghc/frames.h"

bool hw_ghc_frame(const ghc_runtime *ghc, const hw_segment **recent, const uint8_t *at, const uint8_t *end,
                  ghc_frame *frame) {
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

void hw_ghc_scan_frame(const ghc_frame *frame, hw_scan *scan) {
    if (frame->function)
        hw_scan_pointers(scan, frame->function, 1, 0);
    hw_ghc_scan_slots(scan, frame->slots, frame->bitmap.count, &frame->bitmap);
    hw_scan_static(scan, ghc_srt(&frame->info));
}

bool hw_ghc_scan_frames(const ghc_runtime *ghc, const uint8_t *at, const uint8_t *end, hw_scan *scan) {
    for (ghc_frame frame; at < end; at += frame.words * GHC_WORD) {
        if (!hw_ghc_frame(ghc, &scan->recent, at, end, &frame))
            return false;
        hw_ghc_scan_frame(&frame, scan);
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
