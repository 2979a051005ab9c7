/* Roots: first the frames' variables, which have types, and then as guesses the other words that the
 * collector would take for pointers.
 *
 * A term is passed down through many frames. The outermost holds it longest, so variables are listed from
 * there, and each counts only for what those before it do not hold. */
#include "runtime/mercury/mercury.h"

#include "runtime/mercury/variables.h"

enum { USUAL_REGISTERS = 32, VARIABLE_SHIFT = 48 };
enum { IN_STACK_SLOTS, IN_REGISTERS, IN_C_STACKS, IN_GLOBALS };

/* One variable of one procedure, in however many frames. */
struct mercury_origin {
    const mercury_procedure *procedure;
    unsigned number;
    bool on_side_branch;
};

typedef struct listing {
    hw_walk walk;
    mercury_runtime *mercury;
    bool on_side_branch;
    hw_roots found; /* innermost first */
    hw_map origins, listed;
} listing;

static void release_listing(listing *state) {
    free(state->found.at);
    hw_map_clear(&state->origins);
    hw_map_clear(&state->listed);
}

static hw_error *origin_of(listing *state, const mercury_procedure *procedure, unsigned number,
                           uint64_t *index) {
    uint64_t key = (procedure->layout | state->on_side_branch) ^ (uint64_t)number << VARIABLE_SHIFT;
    if (hw_map_get(&state->origins, key, index))
        return NULL;
    *index = state->mercury->origins.count;
    HW_TRY(hw_map_put(&state->origins, key, *index));
    return HW_APPEND(&state->mercury->origins,
                     (struct mercury_origin){procedure, number, state->on_side_branch});
}

static hw_error *visit_frame(hw_walk *walk, const hw_frame *frame) {
    listing *state = (listing *)walk;
    const mercury_frame *cursor = frame->cursor;
    if (state->on_side_branch && cursor->position.sp)
        return NULL;
    /* The top frame is somewhere past its label, and a label that is resumed at may describe a later moment.
     */
    bool is_exact = !cursor->is_top && !(state->on_side_branch && cursor->words <= MR_DET_TEMP_WORDS);
    mercury_variable variable;
    for (unsigned index = 0; hw_mercury_next_variable(state->mercury, cursor, &index, &variable);) {
        hw_root root = {.address = variable.value.word & ~(uint64_t)MR_TAG_MASK,
                        .kind = HW_ROOT_THREAD,
                        .strength = is_exact ? HW_SPARE : HW_GUESS};
        if (!hw_mercury_refers(state->mercury, variable.value, &root.hint))
            continue;
        if (!root.hint)
            root.strength = HW_GUESS;
        HW_TRY(origin_of(state, cursor->position.site.procedure, variable.number, &root.detail));
        HW_TRY(HW_APPEND(&state->found, root));
    }
    return NULL;
}

static hw_error *list_once(listing *state, hw_root root) {
    uint64_t strength;
    if (hw_map_get(&state->listed, root.address, &strength) && strength <= root.strength)
        return NULL;
    HW_TRY(hw_map_put(&state->listed, root.address, root.strength));
    return HW_APPEND(&state->mercury->base.roots, root);
}

static hw_error *list_variables(listing *state, hw_error *(*walk)(mercury_runtime *, hw_walk *)) {
    hw_runtime *runtime = &state->mercury->base;
    state->walk = (hw_walk){.visit = visit_frame};
    HW_TRY(walk(state->mercury, &state->walk));
    while (state->found.count)
        HW_TRY(list_once(state, state->found.at[--state->found.count]));
    if (!state->walk.broken)
        return NULL;
    runtime->transient |= state->mercury->top.is_uncertain && !state->mercury->top.sp_is_guessed;
    return hw_runtime_lacks(
        runtime, hw_arena_format(&runtime->arena, "The %s ends early: %s. What the rest holds is untyped.",
                                 state->on_side_branch ? "nondet stack" : "call chain", state->walk.broken));
}

static hw_error *guess(listing *state, uint64_t word, unsigned where) {
    mercury_runtime *mercury = state->mercury;
    hw_root root = {word & ~(uint64_t)MR_TAG_MASK, .detail = where, .kind = HW_ROOT_HANDLE,
                    .strength = HW_GUESS};
    return hw_mercury_refers(mercury, (mercury_value){mercury->types.by_id[0], word}, &root.hint)
               ? list_once(state, root)
               : NULL;
}

static hw_error *guess_within(listing *state, hw_range range, unsigned where) {
    HW_EACH(segment, &state->mercury->base.image->segments) {
        uint64_t end = hw_min(range.end, segment->end);
        for (uint64_t at = hw_round_up(hw_max(range.start, segment->start), MR_WORD);
             at < end && end - at >= MR_WORD; at += MR_WORD)
            HW_TRY(guess(state, hw_load64(segment->bytes + (at - segment->start)), where));
    }
    return NULL;
}

static hw_error *guess_in_engine(listing *state) {
    mercury_runtime *mercury = state->mercury;
    HW_SCOPED_ARRAY hw_ranges used = {0};
    HW_TRY(hw_mercury_used_stacks(mercury, &used, &used));
    HW_EACH(range, &used) { HW_TRY(guess_within(state, *range, IN_STACK_SLOTS)); }
    return guess_within(state, (hw_range){mercury->engine, mercury->engine + USUAL_REGISTERS * MR_WORD},
                        IN_REGISTERS);
}

static hw_error *guess_in_threads(listing *state) {
    const hw_image *image = state->mercury->base.image;
    HW_EACH(thread, &image->threads) {
        for (hw_register number = 0; number < HW_PC; number++)
            if (hw_register_known(&thread->registers, number))
                HW_TRY(guess(state, thread->registers.value[number], IN_REGISTERS));
        /* Low-level code keeps nothing there, and C code's leftovers would be counted. */
        uint64_t sp = thread->registers.value[HW_RSP];
        const hw_mapping *stack = state->mercury->engine ? NULL : hw_mapping_at(image, sp);
        if (stack)
            HW_TRY(guess_within(state, (hw_range){sp - HW_RED_ZONE, stack->end}, IN_C_STACKS));
    }
    return NULL;
}

/* Mutables and tables. The collector's own variables lead to its free cells, so its module is left out. */
static hw_error *guess_in_globals(listing *state) {
    mercury_runtime *mercury = state->mercury;
    HW_EACH(module, &mercury->base.image->modules) {
        if (!hw_mercury_has_globals(mercury, module))
            continue;
        hw_range before = module->data, after = {0};
        if (hw_range_has(module->data, mercury->engine)) {
            before.end = mercury->engine;
            after = (hw_range){mercury->engine + MR_ENGINE_NONDET_ZONE, module->data.end};
        }
        HW_TRY(guess_within(state, before, IN_GLOBALS));
        HW_TRY(guess_within(state, after, IN_GLOBALS));
    }
    if (!mercury->heap.module->is_executable)
        return NULL;
    return HW_APPEND(
        &mercury->base.notes,
        "The collector is linked into the program, so what only mutables and tables hold is not counted.");
}

hw_error *hw_mercury_list_roots(mercury_runtime *mercury) {
    HW_SCOPED(release_listing) listing state = {.mercury = mercury};
    if (mercury->top.position.site.procedure) {
        HW_TRY(list_variables(&state, hw_mercury_walk_calls));
        state.on_side_branch = true;
        HW_TRY(list_variables(&state, hw_mercury_walk_choices));
    }
    if (mercury->engine)
        HW_TRY(guess_in_engine(&state));
    HW_TRY(guess_in_threads(&state));
    return guess_in_globals(&state);
}

const char *hw_mercury_name_root(hw_runtime *runtime, const hw_root *root, hw_arena *arena) {
    static const char *const PLACES[] = {[IN_STACK_SLOTS] = "untyped stack slots",
                                         [IN_REGISTERS] = "registers",
                                         [IN_C_STACKS] = "C stacks",
                                         [IN_GLOBALS] = "mutables, tables and other globals"};
    if (root->kind != HW_ROOT_THREAD)
        return PLACES[root->detail];
    mercury_runtime *mercury = mercury_of(runtime);
    const struct mercury_origin *origin = &mercury->origins.at[root->detail];
    const char *variable = hw_mercury_variable_name(mercury, origin->procedure, origin->number, arena);
    hw_frame_names names = {0};
    hw_mercury_name_place(mercury, origin->procedure, 0, arena, &names);
    return hw_arena_format(arena, "%s in %s%s", variable ? variable : "a variable", names.name,
                           origin->on_side_branch ? ", on a side branch" : "");
}
