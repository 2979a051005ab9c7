/* Steps out of an x86-64 frame that has a stack map but no unwind table, as a `nounwind` function without
 * `uwtable` does.
 *
 * The map's stack size leaves out arguments pushed for the call, and does not say where registers were
 * saved. The instructions at the function's start and after the call tell both, where they have the usual
 * form; and a return address is believed only if a call precedes it. */
#include "runtime/statepoint/statepoint.h"

enum { WORD = 8, MAX_PUSHES = 6, CODE_BYTES = 32, LONGEST_CALL = 7 };
enum { CALL_RELATIVE = 0xe8, GROUP_5 = 0xff, GROUP_5_CALL = 2 };

#define END_BRANCH "\xf3\x0f\x1e\xfa"
#define MOVE_RSP_TO_RBP "\x48\x89\xe5"
#define PUSH_RAX "\x50"
#define SUBTRACT_FROM_RSP_8 "\x48\x83\xec"
#define SUBTRACT_FROM_RSP_32 "\x48\x81\xec"
#define ADD_TO_RSP_8 "\x48\x83\xc4"
#define ADD_TO_RSP_32 "\x48\x81\xc4"

typedef struct prologue {
    hw_register pushed[MAX_PUSHES];
    unsigned push_count;
    bool has_frame_pointer;
    bool is_understood; /* the compiler may have moved it past an early return */
} prologue;

static hw_cursor code_at(const hw_image *image, uint64_t address) {
    const hw_segment *segment = hw_segment_at(image, address);
    uint64_t size = segment ? hw_min(CODE_BYTES, segment->end - address) : 0;
    return hw_cursor_over(hw_image_at(image, address, size), size, HW_LITTLE_ENDIAN);
}

static bool accept(hw_cursor *code, const char *bytes) {
    size_t size = strlen(bytes);
    return size <= hw_cursor_left(code) && !memcmp(code->bytes + code->offset, bytes, size) &&
           hw_cursor_take(code, size);
}

static bool accept_push(hw_cursor *code, hw_register *pushed) {
    static const struct {
        const char *bytes;
        hw_register saved;
    } PUSHES[] = {{"\x55", HW_RBP},     {"\x53", HW_RBX},     {"\x41\x54", HW_R12},
                  {"\x41\x55", HW_R13}, {"\x41\x56", HW_R14}, {"\x41\x57", HW_R15}};
    for (size_t i = 0; i < HW_COUNT(PUSHES); i++) {
        *pushed = PUSHES[i].saved;
        if (accept(code, PUSHES[i].bytes))
            return true;
    }
    return false;
}

static prologue read_prologue(const hw_image *image, uint64_t function) {
    prologue found = {0};
    hw_cursor code = code_at(image, function);
    accept(&code, END_BRANCH);
    while (found.push_count < MAX_PUSHES && accept_push(&code, &found.pushed[found.push_count]))
        if (!found.push_count++ && found.pushed[0] == HW_RBP)
            found.has_frame_pointer = accept(&code, MOVE_RSP_TO_RBP);
    found.is_understood = found.push_count || accept(&code, PUSH_RAX) || accept(&code, SUBTRACT_FROM_RSP_8) ||
                          accept(&code, SUBTRACT_FROM_RSP_32);
    return found;
}

static bool follows_a_call(const statepoint_runtime *self, uint64_t address) {
    const hw_image *image = self->base.image;
    const hw_mapping *mapping = hw_mapping_at(image, address);
    const uint8_t *before = hw_image_at(image, address - LONGEST_CALL, LONGEST_CALL);
    if (hw_map_get(&self->site_at, address, NULL))
        return true;
    if (!mapping || !mapping->executable || !before)
        return false;
    for (size_t i = 0; i + 1 < LONGEST_CALL; i++)
        if (before[i] == GROUP_5 && (before[i + 1] >> 3 & 7) == GROUP_5_CALL)
            return true;
    return before[LONGEST_CALL - 5] == CALL_RELATIVE;
}

/* What the instruction after the call takes off the stack: arguments, the frame's own space, or both. */
static uint64_t released_after(const hw_image *image, uint64_t return_address) {
    hw_cursor code = code_at(image, return_address);
    return accept(&code, ADD_TO_RSP_8)    ? hw_cursor_u8(&code)
           : accept(&code, ADD_TO_RSP_32) ? hw_cursor_u32(&code)
                                          : 0;
}

/* The address of the frame's return address, or 0. */
static uint64_t find_return_slot(const statepoint_runtime *self, const mapped_frame *frame,
                                 const prologue *start) {
    const hw_image *image = self->base.image;
    const hw_registers *registers = frame->registers;
    uint64_t sp = registers->value[HW_RSP], candidates[2] = {0};
    if (frame->stack_size == HW_DYNAMIC_STACK ||
        (start->has_frame_pointer && hw_register_known(registers, HW_RBP))) {
        candidates[0] = hw_register_known(registers, HW_RBP) ? registers->value[HW_RBP] + WORD : 0;
    } else {
        uint64_t released = released_after(image, registers->value[HW_PC]);
        uint64_t own = frame->stack_size - (uint64_t)WORD * start->push_count;
        bool is_epilogue = released == own || !start->is_understood;
        candidates[0] = sp + frame->stack_size + (is_epilogue ? 0 : released);
        candidates[1] = sp + frame->stack_size + (is_epilogue ? released : released - hw_min(released, own));
    }
    for (size_t i = 0; i < HW_COUNT(candidates); i++)
        if (candidates[i] >= sp && candidates[i] + WORD > sp &&
            follows_a_call(self, hw_image_word(image, candidates[i])))
            return candidates[i];
    return 0;
}

bool hw_step_by_stack_size(const statepoint_runtime *self, mapped_frame *frame, hw_registers *caller) {
    const hw_image *image = self->base.image;
    prologue start = read_prologue(image, frame->function);
    uint64_t slot = find_return_slot(self, frame, &start);
    if (!slot)
        return false;
    if (start.has_frame_pointer)
        hw_register_set(frame->registers, HW_RBP, slot - WORD);

    *caller = *frame->registers;
    caller->known &= start.is_understood ? HW_CALLEE_SAVED : 0;
    for (uint64_t i = 0; i < start.push_count; i++)
        hw_register_set(caller, start.pushed[i], hw_image_word(image, slot - WORD * (i + 1)));
    hw_register_set(caller, HW_PC, hw_image_word(image, slot));
    hw_register_set(caller, HW_RSP, slot + WORD);
    return true;
}
