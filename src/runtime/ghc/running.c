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
#include "runtime/ghc/guesses.h"
#include "runtime/ghc/tasks.h"
#include "runtime/ghc/threads.h"
#include "runtime/native.h"

#include <inttypes.h>

enum { MAX_NATIVE_FRAMES = 512 };

/* Enough for the runtime's own routines, and for code that is reached by a jump backwards. */
static const ghc_footprint LEAST_FOOTPRINT = {16 * GHC_WORD, 16 * GHC_WORD, 24 * GHC_WORD};

typedef struct recovery {
    ghc_guesses guesses;
    ghc_runtime *ghc;
    uint64_t thread, stack;
    ghc_chunk chunk;
    hw_range sp; /* the lowest and the highest that it may be */
    ghc_footprint footprint;
} recovery;

/* Goes out through any C code. Haskell code has no unwind tables, so the walk ends there. */
static bool unwind_to_haskell(const recovery *state, hw_registers *registers) {
    hw_registers frame = *registers;
    bool found = false;
    for (int depth = 0; depth < MAX_NATIVE_FRAMES; depth++) {
        if (hw_ghc_runs_on(state->ghc, &frame, state->guesses.capability)) {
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

/* Code that blackholes its thunk on entry reads the payload afterwards, when the header no longer covers it.
 */
static hw_error *guess_payload(recovery *state, const ghc_info *entry) {
    const ghc_runtime *ghc = state->ghc;
    for (size_t i = state->guesses.words.count; i--;) {
        uint64_t thunk = state->guesses.words.at[i], payload = thunk + ghc->extra_header + GHC_THUNK_PAYLOAD;
        if (ghc_type_of(ghc, thunk) != GHC_BLACKHOLE || ghc_field(ghc, thunk, GHC_PAYLOAD) != state->thread)
            continue;
        /* Saved frames come behind their length and a function. */
        uint64_t words = entry->type == GHC_AP_STACK ? 2 + ghc_word(ghc, payload) : ghc_pointer_words(entry);
        if (words <= (state->chunk.slots.end - state->chunk.slots.start) / GHC_WORD)
            HW_TRY(hw_ghc_guess_words(&state->guesses, payload, payload + words * GHC_WORD));
    }
    return NULL;
}

static hw_error *guess_machine_state(recovery *state, const hw_registers *innermost,
                                     const hw_registers *haskell) {
    const ghc_runtime *ghc = state->ghc;
    uint64_t native_sp = innermost->value[HW_RSP], spills = haskell->value[HW_RSP];
    uint64_t hp = hw_register_known(haskell, ghc->pinned.hp) ? haskell->value[ghc->pinned.hp] : 0;
    if (~haskell->known & hw_cpu_of(ghc->base.image)->callee_saved)
        HW_TRY(report_unread_registers(state));
    HW_TRY(hw_ghc_guess_registers(&state->guesses, haskell));
    HW_TRY(hw_ghc_guess_registers(&state->guesses, innermost));
    HW_TRY(hw_ghc_guess_arrays(&state->guesses, innermost));
    ghc_info entry;
    HW_TRY(
        hw_ghc_read_footprint(ghc, haskell->value[HW_PC], &state->footprint, &entry, &state->guesses.words));
    if (hw_ghc_closure_types[entry.type].role == HW_ROLE_THUNK)
        HW_TRY(guess_payload(state, &entry));
    HW_TRY(hw_ghc_guess_words(&state->guesses, spills, spills + state->footprint.spills));
    HW_TRY(hw_ghc_guess_words(&state->guesses, native_sp, hw_min(spills, native_sp + GHC_CALLEE_BYTES)));
    if (native_sp != spills)
        HW_TRY(hw_ghc_guess_pushed_words(&state->guesses));
    if (!hw_range_has(ghc->heap, hp))
        return NULL;
    return hw_ghc_guess_words(
        &state->guesses, hw_max(hw_round_down(hp, GHC_BLOCK), hp - state->footprint.below_hp), hp + GHC_WORD);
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
    uint64_t end = hw_min(stack.end, stack.start + GHC_CALLEE_BYTES);
    for (uint64_t at = stack.start; at < stack.end; at += GHC_WORD) {
        if (consider_sp(state, ghc_word(state->ghc, at))) {
            involved = true;
            end = hw_max(end, at + state->footprint.spills);
        }
    }
    if (!involved)
        return NULL;
    HW_TRY(hw_ghc_guess_registers(&state->guesses, &thread->registers));
    return hw_ghc_guess_words(&state->guesses, stack.start, end);
}

/* The scheduler's native frame names its capability. One that has since given it up does too. */
static bool may_own_capability(const recovery *state, const hw_os_thread *thread) {
    hw_range stack = hw_ghc_native_stack(state->ghc, thread);
    for (uint64_t at = stack.start; at < stack.end; at += GHC_WORD)
        if (ghc_word(state->ghc, at) - state->guesses.capability <= GHC_CAP_REGISTERS)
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

/* Once a primitive has had the runtime pop a stack chunk, its own stack pointer is in the chunk that is gone,
 * along with any values that it is returning. */
static hw_error *guess_if_between_chunks(recovery *state, const hw_os_thread *owner) {
    const ghc_runtime *ghc = state->ghc;
    hw_registers haskell = owner->registers;
    for (int depth = 0; depth < MAX_NATIVE_FRAMES && hw_unwind_step(ghc->base.image, &haskell, !depth);)
        depth++;
    if (owner->left_asleep || !hw_ghc_has_registers_of(ghc, &haskell, state->guesses.capability))
        return NULL;
    uint64_t sp = haskell.value[ghc->pinned.sp];
    if (hw_range_has(ghc->heap, sp))
        HW_TRY(hw_ghc_guess_words(&state->guesses, sp, sp + GHC_CALLEE_BYTES));
    return guess_machine_state(state, &owner->registers, &haskell);
}

/* Registers cannot tell who runs a capability: a thread keeps Haskell's while it makes a safe call, and
 * passes them to any that it starts. Without threads, the runtime names no owner, and the main thread is only
 * likely. */
static hw_error *find_machine_state(recovery *state) {
    const ghc_runtime *ghc = state->ghc;
    const hw_image *image = ghc->base.image;
    int id;
    HW_TRY(hw_ghc_capability_owner(ghc, state->guesses.capability, NULL, &id));
    const hw_os_thread *owner = hw_os_thread_of(image, id);
    hw_registers haskell = owner ? owner->registers : (hw_registers){0};
    if (!owner || !unwind_to_haskell(state, &haskell)) {
        if (owner)
            HW_TRY(guess_if_between_chunks(state, owner));
        return owner && ghc->threaded ? recover_by_search(state, owner, 1)
                                      : recover_by_search(state, image->threads.at, image->threads.count);
    }
    state->sp = (hw_range){haskell.value[ghc->pinned.sp], haskell.value[ghc->pinned.sp]};
    state->guesses.hp = hw_register_known(&haskell, ghc->pinned.hp) ? haskell.value[ghc->pinned.hp] : 0;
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
    while (!ghc_ends_chunk(&frame))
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
    /* Even a handler's frame may be only the header of one that has been popped. */
    if (top < slots.end && !ghc_ends_chunk(&frame))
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
            HW_TRY(HW_APPEND(&state->guesses.words, is_frame ? ghc_srt(&info) : word));
    }
    return HW_APPEND(&ghc->running, running);
}

static hw_error *recover_thread(ghc_runtime *ghc, uint64_t capability, const hw_ranges *unused_nursery) {
    HW_SCOPED_ARRAY recovery state = {
        .guesses = {.ghc = ghc, .capability = capability}, .ghc = ghc, .footprint = LEAST_FOOTPRINT};
    state.thread = ghc_word(ghc, capability + GHC_CAP_CURRENT_THREAD);
    state.stack = ghc_field(ghc, state.thread, GHC_TSO_STACK);
    /* Otherwise the tracer will meet the same fault, and report it. */
    if (ghc_type_of(ghc, state.stack) != GHC_STACK || !hw_ghc_chunk(ghc, state.stack, &state.chunk))
        return NULL;
    HW_TRY(find_machine_state(&state));
    HW_TRY(split_stack(&state));
    return hw_ghc_add_guesses(&state.guesses, unused_nursery, (hw_root){.holder = state.thread});
}

/* The scheduler too builds closures, and moves frames from one chunk to another. */
static hw_error *recover_scheduler(ghc_runtime *ghc, uint64_t number, const hw_os_thread *scheduler,
                                   const hw_ranges *unused_nursery) {
    HW_SCOPED_ARRAY ghc_guesses guesses = {.ghc = ghc, .capability = ghc->capabilities.at[number]};
    guesses.hp = ghc_word(ghc, ghc_word(ghc, guesses.capability + GHC_CAP_CURRENT_NURSERY) + GHC_BD_FREE);
    hw_range stack = hw_ghc_native_stack(ghc, scheduler);
    HW_TRY(hw_ghc_guess_registers(&guesses, &scheduler->registers));
    HW_TRY(hw_ghc_guess_words(&guesses, stack.start, hw_min(stack.end, stack.start + GHC_CALLEE_BYTES)));
    HW_TRY(hw_ghc_guess_pushed_words(&guesses));
    return hw_ghc_add_guesses(&guesses, unused_nursery, (hw_root){.detail = number, .kind = HW_ROOT_MESSAGE});
}

hw_error *hw_ghc_recover_running(ghc_runtime *ghc) {
    HW_SCOPED_ARRAY hw_ranges unused_nursery = {0};
    bool knows_nursery = false;
    for (uint64_t number = 0; number < ghc->capabilities.count && !ghc->collecting; number++) {
        uint64_t capability = ghc->capabilities.at[number];
        const hw_os_thread *scheduler;
        HW_TRY(hw_ghc_scheduler_of(ghc, capability, NULL, &scheduler));
        if (scheduler ? scheduler->system_call >= 0 : !hw_ghc_is_in_haskell(ghc, capability))
            continue;
        if (!knows_nursery)
            HW_TRY(hw_ghc_unused_nursery(ghc, &unused_nursery));
        knows_nursery = true;
        HW_TRY(scheduler ? recover_scheduler(ghc, number, scheduler, &unused_nursery)
                         : recover_thread(ghc, capability, &unused_nursery));
    }
    return NULL;
}
