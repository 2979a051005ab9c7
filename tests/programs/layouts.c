/* Prints each way in which heapwright's layouts differ from the headers of the GHC that compiles this. */
#include <Rts.h>
#include <stddef.h>
#include <stdio.h>

#include "runtime/ghc/layout.h"
#include "runtime/ghc/versions.h"

static void compare(const char *name, long ours, long theirs) {
    if (ours != theirs)
        printf("%s is %ld, but the headers say %ld\n", name, ours, theirs);
}

#define SAME(ours, theirs) compare(#ours, (long)(ours), (long)(theirs))
#define AT(ours, type, field) SAME(ours, offsetof(type, field))
#define FROM_END(type, field) ((long)offsetof(type, field) - (long)sizeof(type))
#define WIDTH(type, field) sizeof(((type *)NULL)->field)

static void compare_release(const ghc_release *release) {
    SAME(release->tested, true);
    SAME(release->closure_types, N_CLOSURE_TYPES);
    SAME(release->thread.size, sizeof(StgTSO));
    AT(release->thread.why_blocked, StgTSO, why_blocked);
    SAME(release->thread.why_blocked_width, WIDTH(StgTSO, why_blocked));
    AT(release->thread.block_info, StgTSO, block_info);
    SAME(release->thread.id_width, WIDTH(StgTSO, id));
    AT(release->thread.bound, StgTSO, bound);
    AT(release->thread.exceptions, StgTSO, blocked_exceptions);
#if __GLASGOW_HASKELL__ >= 906
    AT(release->thread.label, StgTSO, label);
#else
    SAME(release->thread.label, 0);
#endif
#ifdef THREADED_RTS
    SAME(release->threaded_generation_size, sizeof(generation));
    SAME(GHC_GEN_COMPACT, FROM_END(generation, compact));
#else
    SAME(GHC_GEN_UNTHREADED_SIZE, sizeof(generation));
    SAME(GHC_GEN_UNTHREADED_COMPACT, FROM_END(generation, compact));
#endif
    AT(release->flags_generations, RTS_FLAGS, GcFlags.generations);
}

static void compare_storage(void) {
    SAME(GHC_BLOCK, BLOCK_SIZE);
    SAME(GHC_MEGABLOCK, MBLOCK_SIZE);
    SAME(GHC_DESCRIPTOR_SIZE, sizeof(bdescr));
    AT(GHC_BD_FREE, bdescr, free);
    AT(GHC_BD_LINK, bdescr, link);
    AT(GHC_BD_GENERATION, bdescr, gen);
    AT(GHC_BD_FLAGS, bdescr, flags);
    AT(GHC_BD_BLOCKS, bdescr, blocks);
    SAME(GHC_BF_LARGE, BF_LARGE);
    SAME(GHC_BF_PINNED, BF_PINNED);
    SAME(GHC_BF_COMPACT, BF_COMPACT);
    SAME(GHC_BF_NONMOVING, BF_NONMOVING);
    AT(GHC_GEN_LARGE_OBJECTS, generation, large_objects);
    AT(GHC_GEN_THREADS, generation, threads);
    AT(GHC_GEN_WEAK_POINTERS, generation, weak_ptr_list);
    AT(GHC_GEN_TO, generation, to);
    AT(GHC_GEN_COLLECTIONS, generation, collections);
    SAME(GHC_GEN_OLD_BLOCKS, FROM_END(generation, old_blocks));
    SAME(GHC_GEN_OLD_THREADS, FROM_END(generation, old_threads));
    SAME(GHC_GEN_OLD_WEAK_POINTERS, FROM_END(generation, old_weak_ptr_list));
}

static void compare_closures(void) {
#ifndef CONTINUATION
#define CONTINUATION GHC_CONTINUATION
#endif
#ifndef ANN_FRAME
#define ANN_FRAME GHC_ANN_FRAME
#endif
#define SAME_NUMBER(name, kind, role) compare(#name, GHC_##name, name);
    GHC_CLOSURE_TYPES(SAME_NUMBER)
    AT(GHC_TSO_GLOBAL_LINK, StgTSO, global_link);
    AT(GHC_TSO_STACK, StgTSO, stackobj);
    AT(GHC_TSO_WHAT_NEXT, StgTSO, what_next);
    AT(GHC_STACK_SP, StgStack, sp);
    AT(GHC_STACK_SLOTS, StgStack, stack);
    AT(GHC_WEAK_KEY, StgWeak, key);
    AT(GHC_WEAK_LINK, StgWeak, link);
    AT(GHC_BCO_WORDS, StgBCO, size);
    AT(GHC_BCO_BITMAP, StgBCO, bitmap);
    AT(GHC_TREC_ENTRIES, StgTRecChunk, entries);
    SAME(GHC_TREC_CAPACITY, TREC_CHUNK_NUM_ENTRIES);
}

int main(void) {
    const ghc_release *release = hw_ghc_release(__GLASGOW_HASKELL__ / 100, __GLASGOW_HASKELL__ % 100);
    if (!release)
        return 1;
    compare_release(release);
    compare_storage();
    compare_closures();
    return 0;
}
