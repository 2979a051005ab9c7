/* Roots: first the frames' variables, which have types, and then as guesses the other words that the
 * collector would take for pointers.
 *
 * A term is passed down through many frames. The outermost holds it longest, so variables are listed from
 * there, and each counts only for what those before it do not hold. */
#include "runtime/mercury/mercury.h"

#include "base/bits.h"
#include "runtime/guess.h"
#include "runtime/mercury/variables.h"

enum { USUAL_REGISTERS = 32, VARIABLE_SHIFT = 48 };
enum { IN_STACK_SLOTS, IN_REGISTERS, IN_C_STACKS, IN_GLOBALS, IN_RUNTIME, IN_UNCOLLECTABLE };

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
    hw_map origins;
    uint64_t *listed, *listed_exactly; /* a bit for each cell */
} listing;

static void release_listing(listing *state) {
    hw_map_clear(&state->origins);
    free(state->listed);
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
    /* The top frame is somewhere past its label, and a label to resume at may describe a later moment. */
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
        HW_TRY(HW_APPEND(&state->mercury->base.roots, root));
    }
    return NULL;
}

/* A cell needs no second root, unless the first was a guess and this is none. */
static bool is_needed(listing *state, const hw_root *root) {
    uint64_t number = hw_boehm_number(&state->mercury->heap, root->address);
    uint64_t *bits = root->strength == HW_GUESS ? state->listed : state->listed_exactly;
    bool is_new = !hw_bit(bits, number);
    hw_bit_set(bits, number);
    hw_bit_set(state->listed, number);
    return is_new;
}

/* Turns round the roots from `first` on, which a walk gave innermost first, and keeps those that are needed.
 * One that leads to no cell stays, for the tracer to report. */
static void keep_outermost(listing *state, size_t first) {
    hw_roots *roots = &state->mercury->base.roots;
    for (size_t low = first, high = roots->count; low + 1 < high; low++) {
        hw_root swapped = roots->at[low];
        roots->at[low] = roots->at[--high];
        roots->at[high] = swapped;
    }
    size_t kept = first;
    for (size_t i = first; i < roots->count; i++)
        if (!hw_boehm_cell(&state->mercury->heap, roots->at[i].address) || is_needed(state, &roots->at[i]))
            roots->at[kept++] = roots->at[i];
    roots->count = kept;
}

static hw_error *list_variables(listing *state, hw_error *(*walk)(mercury_runtime *, hw_walk *)) {
    hw_runtime *runtime = &state->mercury->base;
    size_t first = runtime->roots.count;
    state->walk = (hw_walk){.visit = visit_frame};
    HW_TRY(walk(state->mercury, &state->walk));
    keep_outermost(state, first);
    if (!state->walk.broken)
        return NULL;
    runtime->transient |= state->mercury->top.is_uncertain && !state->mercury->top.sp_is_guessed;
    return hw_runtime_lacks(
        runtime, hw_arena_format(&runtime->arena, "The %s ends early: %s. What the rest holds is untyped.",
                                 state->on_side_branch ? "nondet stack" : "call chain", state->walk.broken));
}

typedef struct guessing {
    hw_guesser guesser;
    listing *state;
    unsigned where;
} guessing;

static hw_error *guess(hw_guesser *guesser, uint64_t word, uint64_t at) {
    const guessing *self = (const guessing *)guesser;
    hw_root root = {word & ~(uint64_t)MR_TAG_MASK, .detail = at ? self->where : IN_REGISTERS,
                    .kind = HW_ROOT_HANDLE, .strength = HW_GUESS};
    mercury_runtime *mercury = self->state->mercury;
    const boehm_block *block = hw_boehm_cell(&mercury->heap, root.address);
    if (!block || block->kind == BOEHM_UNCOLLECTABLE || !is_needed(self->state, &root))
        return NULL;
    return HW_APPEND(&mercury->base.roots, root);
}

static hw_error *guess_within(listing *state, hw_range range, unsigned where) {
    return hw_guess_within(state->mercury->base.image, range, HW_UPWARD,
                           &(guessing){{guess}, state, where}.guesser);
}

/* Low-level code keeps nothing on the C stack, where C code's leftovers would be counted. */
static hw_error *guess_in_engine(listing *state) {
    mercury_runtime *mercury = state->mercury;
    HW_SCOPED_ARRAY hw_ranges used = {0};
    HW_TRY(hw_mercury_used_stacks(mercury, &used, &used));
    if (!mercury->top.position.sp)
        HW_EACH(zone, &mercury->det) { HW_TRY(HW_APPEND(&used, zone->range)); }
    hw_ranges_merge(&used);
    HW_EACH(range, &used) { HW_TRY(guess_within(state, *range, IN_STACK_SLOTS)); }
    HW_TRY(guess_within(state, (hw_range){mercury->engine, mercury->engine + USUAL_REGISTERS * MR_WORD},
                        IN_REGISTERS));
    return hw_guess_in_registers(mercury->base.image, &(guessing){{guess}, state, IN_REGISTERS}.guesser);
}

/* Leaves out the collector's own variables, and the engine's registers, of which most are stale. */
static hw_error *guess_in_module(listing *state, const hw_module *module) {
    mercury_runtime *mercury = state->mercury;
    HW_SCOPED_ARRAY hw_ranges excluded = {0};
    if (module == mercury->heap.module) {
        if (module != mercury->runtime_module)
            return NULL;
        HW_TRY(hw_boehm_exclusions(mercury->base.image, &mercury->heap, &excluded));
        if (!excluded.count)
            return hw_runtime_lacks(&mercury->base,
                                    "The collector's variables cannot be told from the program's, so what "
                                    "only mutables and tables hold is not counted.");
    }
    if (mercury->engine)
        HW_TRY(HW_APPEND(&excluded, (hw_range){mercury->engine, mercury->engine + MR_ENGINE_REGISTERS_END}));
    hw_ranges_merge(&excluded);
    unsigned where = module == mercury->runtime_module && !module->is_executable ? IN_RUNTIME : IN_GLOBALS;
    hw_range rest = module->data;
    HW_EACH(range, &excluded) {
        HW_TRY(guess_within(state, (hw_range){rest.start, hw_min(rest.end, range->start)}, where));
        rest.start = hw_max(rest.start, range->end);
    }
    return guess_within(state, rest, where);
}

/* As the collector does: every module's variables, and all that is uncollectable. */
static hw_error *guess_elsewhere(listing *state) {
    mercury_runtime *mercury = state->mercury;
    HW_EACH(module, &mercury->base.image->modules) { HW_TRY(guess_in_module(state, module)); }
    HW_EACH(block, &mercury->heap.blocks) {
        if (block->is_root && block->kind != BOEHM_STACK)
            HW_TRY(guess_within(state, block->range, IN_UNCOLLECTABLE));
    }
    return NULL;
}

hw_error *hw_mercury_list_roots(mercury_runtime *mercury) {
    HW_SCOPED(release_listing) listing state = {.mercury = mercury};
    uint64_t words = hw_bit_words(hw_boehm_numbers(&mercury->heap));
    if (!(state.listed = calloc(2 * words, sizeof *state.listed)))
        return HW_NO_MEMORY;
    state.listed_exactly = state.listed + words;
    if (mercury->top.position.site.procedure) {
        HW_TRY(list_variables(&state, hw_mercury_walk_calls));
        state.on_side_branch = true;
        HW_TRY(list_variables(&state, hw_mercury_walk_choices));
    }
    if (mercury->engine)
        HW_TRY(guess_in_engine(&state));
    else
        HW_TRY(hw_guess_in_threads(&mercury->base, &(guessing){{guess}, &state, IN_C_STACKS}.guesser));
    return guess_elsewhere(&state);
}

const char *hw_mercury_name_root(hw_runtime *runtime, const hw_root *root, hw_arena *arena) {
    static const char *const PLACES[] = {[IN_STACK_SLOTS] = "untyped stack slots",
                                         [IN_REGISTERS] = "registers",
                                         [IN_C_STACKS] = "C stacks",
                                         [IN_GLOBALS] = "mutables, tables and other globals",
                                         [IN_RUNTIME] = "the runtime's variables",
                                         [IN_UNCOLLECTABLE] = "other stacks and uncollectable memory"};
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
