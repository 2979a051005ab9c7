/* Recovers the roots of a thread that was stopped at an arbitrary instruction.
 *
 * Its stack pointer is in a register, its top frame may be half overwritten, and nothing says which
 * registers hold pointers. So the frames below the top one are trusted, and every other word that could
 * be live becomes a guess, which the tracer drops if it leads to nonsense. */
#include "runtime/ghc/ghc.h"

#include "image/unwind.h"
#include "runtime/ghc/blocks.h"
#include "runtime/ghc/footprint.h"
#include "runtime/ghc/frames.h"
#include "runtime/ghc/stacks.h"
#include "runtime/ghc/threads.h"

#include <inttypes.h>

enum {
    CALLEE_WORDS = 64, /* what C code that Haskell called may have taken out of its arguments */
    MAX_NATIVE_FRAMES = 512,
};

/* Enough for the runtime's own routines, and for code that is reached by a jump backwards. */
static const ghc_footprint LEAST_FOOTPRINT = {16 * GHC_WORD, 16 * GHC_WORD, 24 * GHC_WORD};

typedef struct recovery {
    hw_u64s guesses;
    ghc_runtime *ghc;
    uint64_t capability, thread, stack;
    ghc_chunk chunk;
    hw_range sp; /* the lowest and the highest that it may be */
    uint64_t hp; /* 0 if unknown */
    ghc_footprint footprint;
} recovery;

static hw_error *guess_words(recovery *state, uint64_t from, uint64_t to) {
    for (; from < to; from += GHC_WORD)
        HW_TRY(HW_APPEND(&state->guesses, ghc_word(state->ghc, from)));
    return NULL;
}

static hw_error *guess_registers(recovery *state, const hw_registers *registers) {
    for (hw_register number = 0; number < HW_REGISTER_COUNT; number++)
        if (number != HW_PC && hw_register_known(registers, number))
            HW_TRY(HW_APPEND(&state->guesses, registers->value[number]));
    return NULL;
}

/* Goes out through any C code. Haskell code has no unwind tables, so the walk ends there. */
static bool unwind_to_haskell(const recovery *state, hw_registers *registers) {
    hw_registers frame = *registers;
    bool found = false;
    for (int depth = 0; depth < MAX_NATIVE_FRAMES; depth++) {
        if (hw_ghc_runs_on(state->ghc, &frame, state->capability)) {
            *registers = frame;
            found = true;
        } else if (found) {
            break;
        }
        if (!hw_unwind_step(state->ghc->base.image, &frame, !depth))
            break;
    }
    return found;
}

static hw_error *report_unread_registers(const recovery *state) {
    hw_runtime *runtime = &state->ghc->base;
    return hw_runtime_lacks(
        runtime, hw_arena_format(&runtime->arena,
                                 "Thread %" PRIu64
                                 " sleeps in an unsafe foreign call that a stop would interrupt, so its "
                                 "registers were not read. What only they hold is missing.",
                                 hw_ghc_thread_id(state->ghc, state->thread)));
}

static hw_error *guess_machine_state(recovery *state, const hw_registers *innermost,
                                     const hw_registers *haskell) {
    const ghc_runtime *ghc = state->ghc;
    uint64_t native_sp = innermost->value[HW_RSP], spills = haskell->value[HW_RSP];
    uint64_t hp = hw_register_known(haskell, ghc->pinned.hp) ? haskell->value[ghc->pinned.hp] : 0;
    if (~haskell->known & hw_cpu_of(ghc->base.image)->callee_saved)
        HW_TRY(report_unread_registers(state));
    HW_TRY(guess_registers(state, haskell));
    HW_TRY(guess_registers(state, innermost));
    HW_TRY(hw_ghc_read_footprint(ghc, haskell->value[HW_PC], &state->footprint, &state->guesses));
    HW_TRY(guess_words(state, spills, spills + state->footprint.spills));
    HW_TRY(guess_words(state, native_sp, hw_min(spills, native_sp + CALLEE_WORDS * GHC_WORD)));
    if (!hw_range_has(ghc->heap, hp))
        return NULL;
    return guess_words(state, hw_max(hw_round_down(hp, GHC_BLOCK), hp - state->footprint.below_hp),
                       hp + GHC_WORD);
}

static bool consider_sp(recovery *state, uint64_t word) {
    if (!hw_range_has(state->chunk.slots, word) || word % GHC_WORD)
        return false;
    state->sp = (hw_range){hw_min(state->sp.start, word), hw_max(state->sp.end, word)};
    return true;
}

/* In the interpreter, in assembly without unwind tables, or on the way in or out of Haskell, the stack
 * pointer is the saved one or some word of an OS thread. */
static hw_error *search_os_thread(recovery *state, const hw_os_thread *thread) {
    bool involved = false;
    for (hw_register number = 0; number < HW_REGISTER_COUNT; number++)
        involved |= hw_register_known(&thread->registers, number) &&
                    consider_sp(state, thread->registers.value[number]);
    hw_range stack = hw_ghc_native_stack(state->ghc, thread);
    uint64_t end = hw_min(stack.end, stack.start + CALLEE_WORDS * GHC_WORD);
    for (uint64_t at = stack.start; at < stack.end; at += GHC_WORD) {
        if (consider_sp(state, ghc_word(state->ghc, at))) {
            involved = true;
            end = hw_max(end, at + state->footprint.spills);
        }
    }
    if (!involved)
        return NULL;
    HW_TRY(guess_registers(state, &thread->registers));
    return guess_words(state, stack.start, end);
}

/* The scheduler's native frame names its capability. One that has since given it up does too. */
static bool may_own_capability(const recovery *state, const hw_os_thread *thread) {
    hw_range stack = hw_ghc_native_stack(state->ghc, thread);
    for (uint64_t at = stack.start; at < stack.end; at += GHC_WORD)
        if (ghc_word(state->ghc, at) - state->capability <= GHC_CAP_REGISTERS)
            return true;
    return false;
}

/* Takes in whatever any of these threads could mean. */
static hw_error *recover_by_search(recovery *state, const hw_os_thread *threads, size_t count) {
    state->sp = (hw_range){state->chunk.saved_sp, state->chunk.saved_sp};
    size_t awake = 0, asleep = 0;
    for (const hw_os_thread *thread = threads; thread < threads + count; thread++) {
        hw_registers haskell = thread->registers;
        if (unwind_to_haskell(state, &haskell)) {
            consider_sp(state, haskell.value[state->ghc->pinned.sp]);
            HW_TRY(guess_machine_state(state, &thread->registers, &haskell));
        }
        HW_TRY(search_os_thread(state, thread));
        if (may_own_capability(state, thread)) {
            awake += thread->system_call < 0;
            asleep += thread->left_asleep;
        }
    }
    if (awake || !asleep)
        return NULL;
    state->sp = (hw_range){state->chunk.slots.start, state->chunk.slots.end};
    return report_unread_registers(state);
}

/* Registers cannot tell who runs a capability: a thread keeps Haskell's while it makes a safe call, and
 * passes them to any that it starts. Without threads, the runtime names no owner, and the main thread is only
 * likely. */
static hw_error *find_machine_state(recovery *state) {
    const ghc_runtime *ghc = state->ghc;
    const hw_image *image = ghc->base.image;
    int id;
    HW_TRY(hw_ghc_capability_owner(ghc, state->capability, NULL, &id));
    const hw_os_thread *owner = hw_os_thread_of(image, id);
    hw_registers haskell = owner ? owner->registers : (hw_registers){0};
    if (!owner || !unwind_to_haskell(state, &haskell))
        return owner && ghc->threaded ? recover_by_search(state, owner, 1)
                                      : recover_by_search(state, image->threads.at, image->threads.count);
    state->sp = (hw_range){haskell.value[ghc->pinned.sp], haskell.value[ghc->pinned.sp]};
    state->hp = hw_register_known(&haskell, ghc->pinned.hp) ? haskell.value[ghc->pinned.hp] : 0;
    return guess_machine_state(state, &owner->registers, &haskell);
}

/* Whether frames lead from `sp` exactly to the end of the chunk. */
static bool parses_from(const recovery *state, uint64_t sp, ghc_frame *first) {
    const uint8_t *at = ghc_at(state->ghc, sp, state->chunk.slots.end - sp),
                  *end = at + (state->chunk.slots.end - sp);
    const hw_segment *code = NULL;
    if (!hw_ghc_frame(state->ghc, &code, at, end, first))
        return false;
    ghc_frame frame = *first;
    while (frame.info.type != GHC_STOP_FRAME && frame.info.type != GHC_UNDERFLOW_FRAME)
        if (!hw_ghc_frame(state->ghc, &code, frame.at + frame.words * GHC_WORD, end, &frame))
            return false;
    return frame.at + frame.words * GHC_WORD == end;
}

static hw_error *split_stack(recovery *state) {
    ghc_runtime *ghc = state->ghc;
    hw_range slots = state->chunk.slots;
    ghc_frame frame;
    /* The last frame is a word or two, and stays in place. */
    uint64_t top =
        hw_round_down(hw_min(state->sp.end, slots.end - 2 * GHC_WORD - ghc->extra_header), GHC_WORD);
    for (top = hw_max(top, slots.start); top < slots.end && !parses_from(state, top, &frame);)
        top += GHC_WORD;
    ghc_running running = {state->stack, top, top};
    if (top < slots.end && frame.info.type >= GHC_RET_BCO && frame.info.type <= GHC_RET_FUN)
        running.trusted += frame.words * GHC_WORD;
    if (top >= slots.end) {
        ghc->base.transient = true;
        HW_TRY(hw_runtime_lacks(&ghc->base, "The stack of a running thread could not be read."));
    }

    uint64_t from = hw_max(slots.start, state->sp.start - state->footprint.below_sp);
    for (uint64_t at = from; at < running.trusted; at += GHC_WORD) {
        ghc_info info;
        uint64_t word = ghc_word(ghc, at);
        bool is_frame = ghc_info_at(ghc, NULL, word, &info) && ghc_is_frame(info.type);
        /* The top frame's code is certain to run, so its references are no guess. */
        if (is_frame && at == top && state->sp.start == state->sp.end && info.srt)
            HW_TRY(
                HW_APPEND(&ghc->base.roots, (hw_root){.address = ghc_srt(&info), .holder = state->thread}));
        else
            HW_TRY(HW_APPEND(&state->guesses, is_frame ? ghc_srt(&info) : word));
    }
    return HW_APPEND(&ghc->running, running);
}

static bool may_be_live(const recovery *state, const hw_ranges *unused_nursery, uint64_t closure) {
    const ghc_runtime *ghc = state->ghc;
    if (!ghc_type_of(ghc, closure))
        return false;
    if (!hw_range_has(ghc->heap, closure))
        return true;
    uint64_t descriptor = ghc_descriptor(closure);
    /* Compaction leaves stale copies behind a block's end. A nursery's end is not kept up to date. */
    uint64_t end = ghc_word(ghc, descriptor + GHC_BD_FREE);
    bool is_old = (ghc_block_flags(ghc, closure) & ~(GHC_BF_SWEPT | GHC_BF_FRAGMENTED)) == GHC_BF_EVACUATED;
    bool beyond_end = is_old && end > hw_round_down(closure, GHC_BLOCK) && closure >= end;
    /* A failed heap check takes the heap pointer into the next block, and it is stale on the way into
     * Haskell. */
    bool beyond_hp = descriptor == ghc_word(ghc, state->capability + GHC_CAP_CURRENT_NURSERY) &&
                     descriptor == ghc_descriptor(state->hp) && closure > state->hp && closure >= end;
    /* The later blocks of a non-moving segment or a compact region keep the end that they had when free. */
    bool is_free = end == UINT64_MAX && !ghc_word(ghc, descriptor + GHC_BD_GENERATION);
    return !is_free && !beyond_hp && !beyond_end && !hw_ranges_have(unused_nursery, closure);
}

static hw_error *recover(ghc_runtime *ghc, uint64_t capability, const hw_ranges *unused_nursery) {
    HW_SCOPED_ARRAY recovery state = {.ghc = ghc, .capability = capability, .footprint = LEAST_FOOTPRINT};
    state.thread = ghc_word(ghc, capability + GHC_CAP_CURRENT_THREAD);
    state.stack = ghc_field(ghc, state.thread, GHC_TSO_STACK);
    /* Otherwise the tracer will meet the same fault, and report it. */
    if (ghc_type_of(ghc, state.stack) != GHC_STACK || !hw_ghc_chunk(ghc, state.stack, &state.chunk))
        return NULL;
    HW_TRY(find_machine_state(&state));
    HW_TRY(split_stack(&state));
    HW_EACH(guess, &state.guesses) {
        if (may_be_live(&state, unused_nursery, *guess & ~GHC_TAG_MASK))
            HW_TRY(HW_APPEND(&ghc->base.roots,
                             (hw_root){.address = *guess, .holder = state.thread, .strength = HW_GUESS}));
    }
    return NULL;
}

hw_error *hw_ghc_recover_running(ghc_runtime *ghc) {
    HW_SCOPED_ARRAY hw_ranges unused_nursery = {0};
    HW_EACH(capability, &ghc->capabilities) {
        if (!hw_ghc_is_in_haskell(ghc, *capability))
            continue;
        if (!ghc->running.count)
            HW_TRY(hw_ghc_unused_nursery(ghc, &unused_nursery));
        HW_TRY(recover(ghc, *capability, &unused_nursery));
    }
    return NULL;
}
