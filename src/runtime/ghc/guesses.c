#include "runtime/ghc/guesses.h"

#include "runtime/ghc/blocks.h"
#include "runtime/ghc/frames.h"

/* A thread that is being unwound has a closure or two above its frames. A new chunk takes over a kilobyte of
 * frames from the old one, and the rest of the last of them. */
#define PUSHED_BYTES (2 * GHC_WORD)
#define MOVED_BYTES (2 * HW_KIB)

hw_error *hw_ghc_guess_words(ghc_guesses *guesses, uint64_t from, uint64_t to) {
    for (; from < to; from += GHC_WORD)
        HW_TRY(HW_APPEND(&guesses->words, ghc_word(guesses->ghc, from)));
    return NULL;
}

hw_error *hw_ghc_guess_registers(ghc_guesses *guesses, const hw_registers *registers) {
    for (hw_register number = 0; number < HW_REGISTER_COUNT; number++)
        if (number != HW_PC && hw_register_known(registers, number))
            HW_TRY(HW_APPEND(&guesses->words, registers->value[number]));
    return NULL;
}

static bool is_array_over(const ghc_runtime *ghc, uint64_t closure, uint64_t address) {
    hw_role role = hw_ghc_closure_types[ghc_type_of(ghc, closure)].role;
    uint64_t length = ghc_field(ghc, closure, GHC_PAYLOAD);
    uint64_t offset = address - (closure + ghc->extra_header + GHC_PAYLOAD + GHC_WORD);
    /* An array with a card table has a second length ahead of its elements. */
    return role == HW_ROLE_BYTES ? offset <= length
                                 : role == HW_ROLE_ARRAY && offset / GHC_WORD <= length + 1;
}

/* A large object begins in the first block of its group, and a small one lies within a block. */
static uint64_t array_over(const ghc_runtime *ghc, uint64_t address) {
    ghc_group group;
    if (!hw_ghc_group_at(ghc, address - 1, &group))
        return 0;
    uint64_t block = group.flags & GHC_BF_LARGE ? group.range.start : hw_round_down(address - 1, GHC_BLOCK);
    for (uint64_t closure = block; closure < hw_min(address, block + GHC_BLOCK); closure += GHC_WORD)
        if (is_array_over(ghc, closure, address))
            return closure;
    return 0;
}

hw_error *hw_ghc_guess_arrays(ghc_guesses *guesses, const hw_registers *registers) {
    const ghc_runtime *ghc = guesses->ghc;
    for (hw_register number = 0; number < HW_REGISTER_COUNT; number++)
        if (number != ghc->pinned.hp && hw_register_known(registers, number))
            HW_TRY(HW_APPEND(&guesses->words, array_over(ghc, registers->value[number])));
    return NULL;
}

hw_error *hw_ghc_guess_pushed_words(ghc_guesses *guesses) {
    const ghc_runtime *ghc = guesses->ghc;
    for (size_t i = guesses->words.count; i--;) {
        uint64_t stack = guesses->words.at[i];
        ghc_chunk chunk;
        if (!hw_range_has(ghc->heap, stack) || ghc_type_of(ghc, stack) != GHC_STACK ||
            !hw_ghc_chunk(ghc, stack, &chunk))
            continue;
        uint64_t reach = chunk.slots.end - chunk.top <= GHC_UNDERFLOW_BYTES ? MOVED_BYTES : PUSHED_BYTES;
        HW_TRY(hw_ghc_guess_words(guesses, hw_max(chunk.slots.start, chunk.top - reach), chunk.top));
    }
    return NULL;
}

static bool may_be_live(const ghc_guesses *guesses, const hw_ranges *unused_nursery, uint64_t closure) {
    const ghc_runtime *ghc = guesses->ghc;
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
    bool beyond_hp = descriptor == ghc_word(ghc, guesses->capability + GHC_CAP_CURRENT_NURSERY) &&
                     descriptor == ghc_descriptor(guesses->hp) && closure > guesses->hp && closure >= end;
    /* The later blocks of a non-moving segment or a compact region keep the end that they had when free. */
    bool is_free = end == UINT64_MAX && !ghc_word(ghc, descriptor + GHC_BD_GENERATION);
    return !is_free && !beyond_hp && !beyond_end && !hw_ranges_have(unused_nursery, closure);
}

hw_error *hw_ghc_add_guesses(const ghc_guesses *guesses, const hw_ranges *unused_nursery, hw_root model) {
    model.strength = HW_GUESS;
    HW_EACH(word, &guesses->words) {
        model.address = *word;
        if (may_be_live(guesses, unused_nursery, *word & ~GHC_TAG_MASK))
            HW_TRY(HW_APPEND(&guesses->ghc->base.roots, model));
    }
    return NULL;
}
