#include "runtime/guess.h"

#include "runtime/native.h"

enum { WORD = sizeof(uint64_t) };

static hw_error *guess_in_segment(const hw_segment *segment, hw_range range, hw_direction direction,
                                  hw_guesser *guesser) {
    uint64_t start = hw_max(range.start, segment->start), end = hw_min(range.end, segment->end);
    uint64_t padding = -start % WORD,
             count = start < end && end - start > padding ? (end - start - padding) / WORD : 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t at = start + padding + WORD * (direction == HW_UPWARD ? i : count - 1 - i);
        uint64_t word = hw_load64(segment->bytes + (at - segment->start));
        if (word)
            HW_TRY(guesser->guess(guesser, word, at));
    }
    return NULL;
}

hw_error *hw_guess_within(const hw_image *image, hw_range range, hw_direction direction,
                          hw_guesser *guesser) {
    size_t first = HW_COUNT_BELOW(&image->segments, range.start),
           end = HW_COUNT_BELOW(&image->segments, range.end);
    first -= first > 0;
    for (size_t i = first; i < end; i++)
        HW_TRY(guess_in_segment(&image->segments.at[direction == HW_UPWARD ? i : first + (end - 1 - i)],
                                range, direction, guesser));
    return NULL;
}

hw_error *hw_guess_in_registers(const hw_image *image, hw_guesser *guesser) {
    HW_EACH(thread, &image->threads) {
        for (hw_register number = 0; number < HW_PC; number++)
            if (hw_register_known(&thread->registers, number) && thread->registers.value[number])
                HW_TRY(guesser->guess(guesser, thread->registers.value[number], 0));
    }
    return NULL;
}

hw_error *hw_guess_in_threads(hw_runtime *runtime, hw_guesser *guesser) {
    const hw_image *image = runtime->image;
    bool lacks_stack = !image->threads.count, lacks_registers = false;
    /* Stacks that a program lays out itself may share a mapping, which is scanned only once. */
    HW_SCOPED_ARRAY hw_ranges stacks = {0};
    HW_EACH(thread, &image->threads) {
        hw_range stack = hw_native_stack(image, thread->registers.value[HW_RSP]);
        lacks_stack |= !stack.end || !hw_segment_at(image, stack.start);
        lacks_registers |= thread->left_asleep;
        HW_TRY(HW_APPEND(&stacks, stack));
    }
    hw_ranges_merge(&stacks);
    HW_EACH(stack, &stacks) { HW_TRY(hw_guess_within(image, *stack, HW_DOWNWARD, guesser)); }
    if (lacks_stack)
        HW_TRY(hw_runtime_lacks(runtime, "A native stack, where roots are, is missing; try --root."));
    if (lacks_registers)
        HW_TRY(hw_runtime_lacks(
            runtime, "The program sleeps in a call that a pause would interrupt, so what only its "
                     "registers hold is not counted. To have that, stop it first with kill -STOP."));
    return hw_guess_in_registers(image, guesser);
}
