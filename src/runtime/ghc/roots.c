/* What the runtime itself holds. CAFs are not listed here: a collected one keeps a dangling pointer, so
 * they count only where the tracer reaches them through SRTs. */
#include "runtime/ghc/ghc.h"

#include "base/bits.h"
#include "runtime/ghc/blocks.h"
#include "runtime/ghc/closures.h"
#include "runtime/ghc/flags.h"
#include "runtime/ghc/guesses.h"
#include "runtime/ghc/tasks.h"
#include "runtime/ghc/threads.h"

/* No two threads or weak pointers start this close together. */
enum { LISTED_GRANULE = 32 };

typedef struct lister {
    uint64_t *listed; /* ends a list that is cyclic, or that runs into another during a collection */
    ghc_runtime *ghc;
} lister;

static hw_error *add_root(ghc_runtime *ghc, hw_root root) { return HW_APPEND(&ghc->base.roots, root); }

static uint64_t granule_of(const ghc_runtime *ghc, uint64_t closure) {
    return (closure - ghc->heap.start) / LISTED_GRANULE;
}

static bool is_unlisted(lister *lists, uint64_t closure) {
    return hw_range_has(lists->ghc->heap, closure) &&
           hw_bit_claim(lists->listed, granule_of(lists->ghc, closure));
}

hw_error *hw_ghc_add_thread(ghc_runtime *ghc, uint64_t thread) {
    uint64_t id = hw_ghc_thread_id(ghc, thread);
    bool is_bound = ghc_field(ghc, thread, ghc->release->thread.bound);
    if (is_bound && (!ghc->main_thread || id < hw_ghc_thread_id(ghc, ghc->main_thread)))
        ghc->main_thread = thread;
    ghc->base.thread_count++;
    return add_root(ghc,
                    (hw_root){.address = thread,
                              .detail = id,
                              .kind = HW_ROOT_THREAD,
                              .is_waiting = ghc->base.needs.stacks && hw_ghc_awaits_object(ghc, thread)});
}

/* A thread that nothing can wake is still alive: the collector would throw it an exception. */
static hw_error *add_threads(lister *lists, uint64_t first) {
    ghc_runtime *ghc = lists->ghc;
    for (uint64_t before = 0, thread = ghc_follow(ghc, first); is_unlisted(lists, thread);
         thread = ghc_follow(ghc, ghc_field(ghc, thread, GHC_TSO_GLOBAL_LINK))) {
        /* The list is one chain of cache misses, but it tends to cross blocks that are laid out alike. */
        uintptr_t ahead = (uintptr_t)ghc->heap_bytes + (thread - ghc->heap.start);
        for (uint64_t line = 0; line < 2; line++)
            __builtin_prefetch(
                (const void *)(ahead + 64 * line + 4 * GHC_BLOCK * (thread > before ? 1 : -1)));
        before = thread;
        if (!hw_ghc_is_finished(ghc, thread))
            HW_TRY(hw_ghc_add_thread(ghc, thread));
    }
    return NULL;
}

/* The key holds the weak pointer, its value and its finalizer. A static key, even a CAF, never dies, so there
 * it is the weak pointer that holds the key. */
hw_error *hw_ghc_add_weak_pointer(ghc_runtime *ghc, uint64_t weak) {
    uint64_t key = ghc_follow(ghc, ghc_field(ghc, weak, GHC_WEAK_KEY));
    key = hw_range_has(ghc->heap, key) ? hw_ghc_resolve(ghc, key) : key;
    uint64_t holder = hw_range_has(ghc->heap, key) ? key : 0;
    uint64_t held[] = {weak, ghc_field(ghc, weak, GHC_WEAK_VALUE), ghc_field(ghc, weak, GHC_WEAK_FINALIZER),
                       key};
    for (size_t i = 0; i < HW_COUNT(held); i++)
        if (ghc_follow(ghc, held[i]) != holder)
            HW_TRY(add_root(ghc, (hw_root){.address = held[i], .holder = holder, .kind = HW_ROOT_WEAK}));
    return NULL;
}

static hw_error *add_weak_pointers(lister *lists, uint64_t first) {
    ghc_runtime *ghc = lists->ghc;
    for (uint64_t weak = ghc_follow(ghc, first); is_unlisted(lists, weak);
         weak = ghc_follow(ghc, ghc_field(ghc, weak, GHC_WEAK_LINK))) {
        ghc_closure_type type = ghc_type_of(ghc, weak);
        if (type == GHC_WEAK)
            HW_TRY(hw_ghc_add_weak_pointer(ghc, weak));
        else if (type != GHC_CONSTR) /* which a finalized one is */
            break;
    }
    return NULL;
}

/* A collection makes a second copy of a thread before it forwards the first. */
static bool is_copy_of_root(const ghc_runtime *ghc, uint64_t thread, uint64_t stack) {
    HW_EACH(root, &ghc->base.roots) {
        if (root->kind == HW_ROOT_THREAD &&
            (root->detail == hw_ghc_thread_id(ghc, thread) ||
             ghc_follow(ghc, ghc_field(ghc, root->address, GHC_TSO_STACK)) == stack))
            return true;
    }
    return false;
}

static hw_error *add_list_in_hand(lister *lists, uint64_t word) {
    const ghc_runtime *ghc = lists->ghc;
    uint64_t closure = ghc_follow(ghc, word);
    if (!hw_range_has(ghc->heap, closure) || hw_bit(lists->listed, granule_of(ghc, closure)))
        return NULL;
    ghc_closure_type type = ghc_type_of(ghc, closure);
    if (type == GHC_WEAK && ghc->collecting)
        return add_weak_pointers(lists, closure);
    if (type != GHC_TSO || hw_ghc_is_finished(ghc, closure) || !hw_ghc_awaits_object(ghc, closure))
        return NULL;
    uint64_t stack = ghc_follow(ghc, ghc_field(ghc, closure, GHC_TSO_STACK));
    return ghc_type_of(ghc, stack) == GHC_STACK && !is_copy_of_root(ghc, closure, stack)
               ? add_threads(lists, closure)
               : NULL;
}

/* The collector keeps the threads that it finds deadlocked in a local variable until its very end, and has
 * each thread and weak pointer in hand between two lists. A stale word does no harm, since only a finished
 * thread is ever dropped. */
static hw_error *add_lists_in_hand(lister *lists, uint64_t capability) {
    const ghc_runtime *ghc = lists->ghc;
    const hw_os_thread *scheduler;
    HW_TRY(hw_ghc_scheduler_of(ghc, capability, NULL, &scheduler));
    if (!scheduler)
        return NULL;
    HW_SCOPED_ARRAY ghc_guesses held = {.ghc = lists->ghc};
    hw_range stack = hw_ghc_native_stack(ghc, scheduler);
    HW_TRY(hw_ghc_guess_registers(&held, &scheduler->registers));
    HW_TRY(hw_ghc_guess_words(&held, stack.start, stack.end));
    HW_EACH(word, &held.words) { HW_TRY(add_list_in_hand(lists, *word)); }
    return NULL;
}

static hw_error *add_stable_pointers(ghc_runtime *ghc) {
    hw_range table = {ghc->stable_pointers, ghc->stable_pointers + ghc->stable_pointer_count * GHC_WORD};
    for (uint64_t index = 0; index < ghc->stable_pointer_count; index++) {
        uint64_t entry = ghc_word(ghc, table.start + index * GHC_WORD);
        /* Where entry 0 is unused, it holds whatever malloc left there. */
        if (!entry || hw_range_has(table, entry) || (!index && !ghc_type_of(ghc, entry & ~GHC_TAG_MASK)))
            continue;
        HW_TRY(add_root(ghc, (hw_root){.address = entry, .detail = index, .kind = HW_ROOT_HANDLE}));
    }
    return NULL;
}

/* A spark may yet run, but the next collection drops it unless something else holds its thunk. */
static hw_error *add_sparks(ghc_runtime *ghc, uint64_t capability, uint64_t number) {
    ghc_sparks sparks;
    if (!hw_ghc_sparks(ghc, capability, &sparks))
        return NULL;
    for (uint64_t i = 0; i < sparks.count; i++) {
        uint64_t spark =
            ghc_follow(ghc, ghc_word(ghc, sparks.elements + (sparks.first + i) % sparks.capacity * GHC_WORD));
        if (hw_ghc_closure_types[ghc_type_of(ghc, spark)].role == HW_ROLE_THUNK)
            HW_TRY(add_root(
                ghc,
                (hw_root){.address = spark, .detail = number, .kind = HW_ROOT_SPARK, .strength = HW_SPARE}));
    }
    return NULL;
}

static hw_error *add_capability(lister *lists, uint64_t number) {
    ghc_runtime *ghc = lists->ghc;
    uint64_t capability = ghc->capabilities.at[number];
    HW_TRY(add_weak_pointers(lists, ghc_word(ghc, capability + ghc->release->capability_weak_pointers)));
    /* A collection may have this thread in hand, between two lists. */
    if (ghc->collecting)
        HW_TRY(add_threads(lists, ghc_word(ghc, capability + GHC_CAP_RUN_QUEUE)));
    if (!ghc->threaded)
        return NULL;
    uint64_t inbox = hw_ghc_inbox(ghc, capability);
    HW_TRY(add_root(ghc, (hw_root){.address = inbox, .detail = number, .kind = HW_ROOT_MESSAGE}));
    return add_sparks(ghc, capability, number);
}

/* GHCi and the compiler keep their CAFs for good, on lists whose links have both of the lowest bits set. */
static hw_error *add_kept_cafs(ghc_runtime *ghc) {
    HW_SCOPED_MAP hw_map seen = {0};
    const hw_segment *code = NULL;
    for (uint64_t head = ghc->globals.start; head < ghc->globals.end; head += GHC_WORD) {
        ghc_info info;
        for (uint64_t link = ghc_word(ghc, head), caf;
             link % GHC_WORD == GHC_STATIC_UNTRACED && !hw_map_get(&seen, caf = link & ~GHC_TAG_MASK, NULL) &&
             ghc_info_of(ghc, &code, caf, &info) && info.type == GHC_IND_STATIC;
             link = ghc_field(ghc, caf, GHC_CAF_LINK)) {
            HW_TRY(hw_map_put(&seen, caf, 0));
            if (hw_range_has(ghc->heap, ghc_field(ghc, caf, GHC_CAF_VALUE)))
                HW_TRY(add_root(ghc, (hw_root){.address = caf, .detail = caf, .kind = HW_ROOT_STATIC}));
        }
    }
    return NULL;
}

/* The non-moving collector's lists of threads and weak pointers hang from variables that have no shape to
 * find them by. */
static hw_error *add_nonmoving_lists(lister *lists, const hw_segment *data) {
    ghc_runtime *ghc = lists->ghc;
    for (uint64_t at = 0; at + GHC_WORD <= data->end - data->start; at += GHC_WORD) {
        uint64_t pointer = hw_load64(data->bytes + at);
        if (!hw_range_has(ghc->heap, pointer) || pointer % GHC_WORD ||
            !(ghc_block_flags(ghc, pointer) & GHC_BF_NONMOVING))
            continue;
        ghc_closure_type type = ghc_type_of(ghc, pointer);
        if (type == GHC_TSO)
            HW_TRY(add_threads(lists, pointer));
        /* A finalized weak pointer is a constructor. */
        else if (type == GHC_WEAK || (type == GHC_CONSTR && hw_range_has(ghc->globals, data->start + at)))
            HW_TRY(add_weak_pointers(lists, pointer));
    }
    return NULL;
}

hw_error *hw_ghc_list_roots(ghc_runtime *ghc) {
    const hw_segment *code =
        hw_ghc_code_segment(ghc, ghc_word(ghc, ghc->capabilities.at[0] + GHC_CAP_GC_ENTER));
    ghc->usual_code = code ? *code : (hw_segment){0};
    uint64_t words = hw_bit_words((ghc->heap.end - ghc->heap.start) / LISTED_GRANULE);
    HW_SCOPED_MEMORY lister lists = {calloc(words, sizeof(uint64_t)), ghc};
    if (!lists.listed)
        return HW_NO_MEMORY;
    for (uint64_t number = 0; number < ghc->generation_count; number++) {
        HW_TRY(add_threads(&lists, ghc_generation_word(ghc, number, GHC_GEN_THREADS)));
        HW_TRY(add_weak_pointers(&lists, ghc_generation_word(ghc, number, GHC_GEN_WEAK_POINTERS)));
        HW_TRY(add_threads(&lists, ghc_generation_word(ghc, number, GHC_GEN_OLD_THREADS)));
        /* This list is stale unless its generation is being collected. */
        if (ghc->collecting && (!number || ghc_generation_word(ghc, number, GHC_GEN_OLD_BLOCKS)))
            HW_TRY(add_weak_pointers(&lists, ghc_generation_word(ghc, number, GHC_GEN_OLD_WEAK_POINTERS)));
    }
    for (uint64_t number = 0; number < ghc->capabilities.count; number++)
        HW_TRY(add_capability(&lists, number));
    HW_TRY(add_kept_cafs(ghc));
    bool may_be_nonmoving = hw_ghc_may_be_nonmoving(ghc);
    HW_EACH(data, &ghc->base.statics) {
        if (may_be_nonmoving && hw_mapping_at(ghc->base.image, data->start)->writable)
            HW_TRY(add_nonmoving_lists(&lists, data));
    }
    HW_EACH(capability, &ghc->capabilities) { HW_TRY(add_lists_in_hand(&lists, *capability)); }
    return add_stable_pointers(ghc);
}
