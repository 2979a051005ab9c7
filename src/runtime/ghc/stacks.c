#include "runtime/ghc/stacks.h"

#include "runtime/ghc/names.h"
#include "runtime/ghc/threads.h"

#include <inttypes.h>

hw_error *hw_ghc_plan_threads(ghc_runtime *ghc, hw_plan *plan) {
    const hw_image *image = ghc->base.image;
    bool is_running = image->process && !image->threads.count;
    HW_TRY(hw_ghc_find_labels(ghc, plan));
    if (is_running && ghc->base.needs.stacks && !ghc->was_watched)
        HW_TRY(hw_ghc_watch_for_stalls(ghc));
    HW_EACH(capability, &ghc->capabilities) {
        const hw_os_thread *scheduler;
        HW_TRY(hw_ghc_scheduler_of(ghc, *capability, plan, &scheduler));
    }
    if (!ghc->base.needs.stacks)
        return NULL;
    HW_SCOPED_ARRAY ghc_foreign_calls calls = {0};
    HW_TRY(hw_ghc_foreign_calls(ghc, plan, &calls));
    return hw_plan_native_stacks(image, plan);
}

/* Without labels, they are known by having been started ahead of the main thread. */
bool hw_ghc_is_manager(const ghc_runtime *ghc, uint64_t id, const char *label) {
    static const char IO_MANAGER[] = "IOManager on cap ";
    if (label)
        return !strcmp(label, "TimerManager") || !strncmp(label, IO_MANAGER, strlen(IO_MANAGER));
    return ghc->threaded && !hw_ghc_keeps_labels(ghc) && id <= ghc->capabilities.count + 2 &&
           (!ghc->main_thread || id < hw_ghc_thread_id(ghc, ghc->main_thread));
}

hw_error *hw_ghc_walk_machine(const ghc_runtime *ghc, hw_native_walk *native, hw_walk *walk) {
    native->ends_in_own_code = true;
    HW_TRY(hw_walk_native(ghc->base.image, native, walk));
    if (walk->enough || native->ended != HW_UNWOUND_NO_TABLE)
        return NULL;
    uint64_t pc = native->registers.value[HW_PC];
    hw_frame frame = hw_native_frame(pc, !native->visited);
    /* Such as the kernel's own code for telling the time. */
    if (hw_ghc_code_segment(ghc, pc))
        frame.flags = HW_FRAME_UNKNOWN_SLOTS | HW_FRAME_NO_CLIQUE;
    return walk->visit(walk, &frame);
}

hw_error *hw_ghc_walk_stack(ghc_stack *stack, uint64_t primitive, hw_walk *walk) {
    const ghc_runtime *ghc = stack->ghc;
    hw_range untrusted = {0};
    HW_EACH(running, &ghc->running) {
        if (running->top == stack->rest.start)
            untrusted = (hw_range){running->top, running->trusted};
    }
    for (; !walk->enough && hw_ghc_stack_next(stack); primitive = 0) {
        const ghc_info *info = &stack->frame.info;
        hw_frame frame = {
            .procedure = primitive ? primitive : info->address, .place = info->address, .cursor = stack};
        if (info->type != GHC_RET_SMALL && info->type != GHC_RET_BIG)
            frame.flags = HW_FRAME_NO_CLIQUE;
        if (hw_range_has(untrusted, stack->frame_address))
            frame.flags |= HW_FRAME_UNKNOWN_SLOTS;
        if (walk->takes_repeats)
            frame.repeats = hw_ghc_stack_skip_repeats(stack);
        HW_TRY(walk->visit(walk, &frame));
    }
    if (!walk->enough && !stack->is_whole)
        walk->broken = "the next frame makes no sense";
    return NULL;
}

static hw_error *walk_thread(hw_runtime *runtime, const hw_thread *thread, hw_stack_kind kind,
                             hw_walk *walk) {
    (void)kind;
    const ghc_runtime *ghc = ghc_of(runtime);
    const hw_os_thread *os_thread =
        thread->os_thread ? hw_os_thread_of(runtime->image, thread->os_thread) : NULL;
    if (os_thread) {
        hw_native_walk native = {.registers = os_thread->registers, .ends_in_own_code = true};
        /* A safe call has pushed a frame for the code that made it. */
        HW_TRY(strcmp(thread->state, "foreign") ? hw_ghc_walk_machine(ghc, &native, walk)
                                                : hw_walk_native(runtime->image, &native, walk));
    }
    ghc_stack stack;
    hw_ghc_stack_open(&stack, ghc, thread->address, NULL);
    return hw_ghc_walk_stack(&stack, thread->handle, walk);
}

static void name_frame(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_names *names) {
    if (frame->procedure != frame->place) {
        *names = (hw_frame_names){.name = (const char *)(uintptr_t)frame->procedure, .is_plumbing = true};
        return;
    }
    ghc_code_name code;
    hw_ghc_name_code(ghc_of(runtime), frame->place, arena, &code);
    *names = (hw_frame_names){code.name, code.binding, code.file, code.line, code.in_runtime};
}

static void detail(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_detail *out) {
    (void)runtime;
    const ghc_stack *stack = frame->cursor;
    out->address = frame->place;
    if (stack)
        out->note = hw_arena_format(arena, "%s of %" PRIu64 " bytes at 0x%" PRIx64,
                                    hw_ghc_closure_types[stack->frame.info.type].name,
                                    stack->frame.words * GHC_WORD, stack->frame_address);
}

/* A slot that is no pointer may as well be dead as unboxed. */
static hw_error *list_slots(hw_runtime *runtime, const hw_frame *visited, hw_arena *arena, hw_slots *slots) {
    (void)runtime;
    const ghc_frame *frame = &((const ghc_stack *)visited->cursor)->frame;
    if (frame->function)
        HW_TRY(HW_APPEND(slots, (hw_slot){.name = "function", .word = hw_load64(frame->function)}));
    for (uint64_t i = 0; i < frame->bitmap.count; i++) {
        bool is_raw = !ghc_is_pointer(&frame->bitmap, i);
        HW_TRY(HW_APPEND(slots, (hw_slot){.name = hw_arena_format(arena, "slot %" PRIu64, i),
                                          .word = hw_load64(frame->slots + i * GHC_WORD),
                                          .is_raw = is_raw,
                                          .note = is_raw ? "unboxed or unused" : NULL}));
    }
    return NULL;
}

static const hw_wait_ops WAITS = {hw_ghc_waits, hw_ghc_locks, hw_ghc_hogs};

const hw_stack_ops hw_ghc_stacks = {
    .hides_higher_order = true,
    .list_threads = hw_ghc_list_threads,
    .prefetch = hw_ghc_prefetch_threads,
    .walk = walk_thread,
    .name_frame = name_frame,
    .detail = detail,
    .slots = list_slots,
    .waits = &WAITS,
    .samples = &hw_ghc_samples,
};
