/* Finding the top frame.
 *
 * Mercury calls leave nothing on the C stack, so the one native frame in Mercury code is the top one. C code
 * above it may have borrowed the registers that hold sp and succip. Candidates are tried from the surest
 * down, and the first from which a walk holds up is taken. */
#include "runtime/mercury/mercury.h"

#include "runtime/native.h"

enum {
    CONVINCING = 32, /* frames */
    MAX_NATIVE_FRAMES = 4096,
    SCANNED_BYTES = 256 * 1024,
    MAX_SAVED_POINTERS = 16,
};

typedef struct search {
    mercury_runtime *mercury;
    const hw_os_thread *thread;
    unsigned best;
    uint64_t saved_pointers[MAX_SAVED_POINTERS]; /* into the det stack, on the C stack */
    size_t saved_count;
} search;

static bool is_settled(const search *state) { return state->best == CONVINCING; }

static bool may_be_sp(const mercury_runtime *mercury, uint64_t word) {
    const mercury_zone *zone = hw_mercury_zone(&mercury->det, word);
    return zone && zone->number + 1 == mercury->det.count;
}

static unsigned score(mercury_runtime *mercury, mercury_position position) {
    if (!hw_mercury_frame_fits(mercury, &position) || !may_be_sp(mercury, position.sp))
        return 0;
    const char *broken = NULL;
    unsigned frames = 1;
    while (frames < CONVINCING && hw_mercury_step(mercury, &position, &broken))
        frames++;
    return broken ? frames : CONVINCING;
}

static void consider(search *state, mercury_top top, uint64_t sp) {
    top.position.sp = sp;
    unsigned frames = is_settled(state) ? 0 : score(state->mercury, top.position);
    /* Registers that are known need no more proof, and a chain may end early: at a call from C, for one. */
    if (!top.is_uncertain && frames > 1)
        frames = CONVINCING;
    if (frames <= state->best)
        return;
    state->best = frames;
    state->mercury->top = top;
}

static bool may_use_registers(const mercury_runtime *mercury) { return mercury->grade.model != MERCURY_NONE; }

static uint64_t known(const hw_registers *registers, hw_register number) {
    return hw_register_known(registers, number) ? registers->value[number] : 0;
}

static mercury_top top_at(const search *state, mercury_site site, uint64_t ip, bool is_uncertain) {
    const mercury_runtime *mercury = state->mercury;
    return (mercury_top){.position = {site, ip, 0, mercury_word(mercury, mercury->engine + MR_ENGINE_CURFR)},
                         .maxfr = mercury->top.maxfr,
                         .os_thread = state->thread->id,
                         .is_uncertain = is_uncertain};
}

static void consider_each_sp(search *state, mercury_top top, const hw_registers *registers) {
    const mercury_runtime *mercury = state->mercury;
    if (!top.position.site.procedure)
        return;
    if (may_use_registers(mercury))
        consider(state, top, known(registers, HW_R12));
    /* Where sp is a register, the engine has it only as of the last call that saved it. */
    top.sp_is_guessed =
        may_use_registers(mercury) && (mercury->grade.model || !hw_register_known(registers, HW_R12));
    top.is_uncertain |= top.sp_is_guessed;
    consider(state, top, mercury_word(mercury, mercury->engine + MR_ENGINE_SP));
    top.is_uncertain = top.sp_is_guessed = true;
    for (size_t i = 0; may_use_registers(mercury) && i < state->saved_count; i++)
        consider(state, top, state->saved_pointers[i]);
}

/* For code that has not pushed its frame yet, has popped it, or never has one. */
static void consider_succip(search *state, mercury_site frameless, const hw_registers *registers) {
    mercury_runtime *mercury = state->mercury;
    uint64_t succips[] = {may_use_registers(mercury) ? known(registers, HW_R13) : 0,
                          mercury_word(mercury, mercury->engine + MR_ENGINE_SUCCIP)};
    for (size_t i = 0; i < HW_COUNT(succips) && !is_settled(state); i++) {
        mercury_top top = top_at(state, hw_mercury_site_at(mercury, succips[i]), succips[i], true);
        top.frameless = frameless;
        consider_each_sp(state, top, registers);
    }
}

/* True if `pc` is in Mercury code. */
static bool consider_pc(search *state, uint64_t pc, bool interrupted, bool guessed,
                        const hw_registers *registers) {
    mercury_site site = hw_mercury_site_near(state->mercury, pc - !interrupted);
    if (!site.procedure)
        return false;
    consider_each_sp(state, top_at(state, site, pc, interrupted || guessed), registers);
    if (!guessed)
        consider_succip(state, site, registers);
    return true;
}

/* Returns the registers of the last frame that had the det stack pointer, which is the best guess at it. */
static hw_registers unwind_to_mercury(search *state) {
    hw_registers likely = state->thread->registers;
    hw_native_steps steps = hw_native_steps_from(NULL, &likely);
    for (unsigned i = 0; i < MAX_NATIVE_FRAMES && hw_native_step(state->mercury->base.image, &steps); i++) {
        if (!may_be_sp(state->mercury, known(&likely, HW_R12)))
            likely = steps.own;
        if (consider_pc(state, steps.own.value[HW_PC], steps.interrupted, false, &steps.own))
            break;
    }
    return likely;
}

static void follow_frame_pointers(search *state, const hw_registers *registers) {
    uint64_t frame = known(registers, HW_RBP), floor = registers->value[HW_RSP];
    for (unsigned i = 0; i < MAX_NATIVE_FRAMES && frame >= floor; i++) {
        if (consider_pc(state, mercury_word(state->mercury, frame + MR_WORD), false, false, registers))
            break;
        floor = frame + MR_WORD;
        frame = mercury_word(state->mercury, frame);
    }
}

static hw_range scanned_part(const search *state) {
    uint64_t start = hw_round_down(state->thread->registers.value[HW_RSP], MR_WORD);
    const hw_segment *stack = hw_segment_at(state->mercury->base.image, start);
    return (hw_range){start, stack ? start + hw_round_down(hw_min(stack->end - start, SCANNED_BYTES), MR_WORD)
                                   : start};
}

/* Mercury code always calls C from the same depth, so stale return addresses lie below the true one. */
static void scan_for_return_address(search *state, const hw_registers *registers) {
    hw_range part = scanned_part(state);
    for (uint64_t at = part.end; at > part.start && !is_settled(state); at -= MR_WORD)
        consider_pc(state, mercury_word(state->mercury, at - MR_WORD), false, true, registers);
}

static void collect_saved_pointers(search *state) {
    hw_range part = scanned_part(state);
    state->saved_count = 0;
    for (uint64_t at = part.start; at < part.end && state->saved_count < MAX_SAVED_POINTERS; at += MR_WORD)
        if (may_be_sp(state->mercury, mercury_word(state->mercury, at)))
            state->saved_pointers[state->saved_count++] = mercury_word(state->mercury, at);
}

/* Without layouts, only the size of the stack can be had. */
static void settle_for_sp(search *state, const hw_registers *registers) {
    mercury_runtime *mercury = state->mercury;
    uint64_t sp = known(registers, HW_R12);
    if (!may_use_registers(mercury) || !may_be_sp(mercury, sp))
        sp = mercury->grade.model == MERCURY_NONE ||
                     (!mercury->grade.model && hw_register_known(registers, HW_R12))
                 ? mercury_word(mercury, mercury->engine + MR_ENGINE_SP)
                 : 0;
    if (!mercury->top.position.sp && may_be_sp(mercury, sp)) {
        mercury->top.position.sp = sp;
        mercury->top.os_thread = state->thread->id;
    }
}

static void search_thread(search *state) {
    mercury_runtime *mercury = state->mercury;
    collect_saved_pointers(state);
    hw_registers registers = unwind_to_mercury(state);
    if (!is_settled(state))
        follow_frame_pointers(state, &state->thread->registers);
    if (!is_settled(state))
        scan_for_return_address(state, &registers);
    consider_succip(state, (mercury_site){0}, &registers);
    if (!mercury->top.position.site.procedure)
        settle_for_sp(state, &registers);
}

void hw_mercury_find_top(mercury_runtime *mercury) {
    const hw_image *image = mercury->base.image;
    mercury->top.maxfr = mercury_word(mercury, mercury->engine + MR_ENGINE_MAXFR);
    mercury->labels.follow_entries = mercury->grade.model == MERCURY_ASM_FAST;
    search state = {.mercury = mercury};
    /* The engine is nearly always on the main thread. */
    for (int turn = 0; turn < 2; turn++) {
        HW_EACH(thread, &image->threads) {
            state.thread = thread;
            if ((thread->id == image->pid) == !turn && !is_settled(&state))
                search_thread(&state);
        }
    }
}
