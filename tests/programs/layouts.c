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
/* Offsets in a closure are given for a header of one word. */
#define EXTRA_HEADER (sizeof(StgHeader) - sizeof(StgWord))
#define IN(ours, type, field) SAME(ours, offsetof(type, field) - EXTRA_HEADER)
#define FROM_END(type, field) ((long)offsetof(type, field) - (long)sizeof(type))
#define WIDTH(type, field) sizeof(((type *)NULL)->field)

static void compare_release(const ghc_release *release) {
    SAME(release->closure_types, N_CLOSURE_TYPES);
#ifdef PROFILING
    SAME(release->thread.size + GHC_PROFILING_HEADER + GHC_WORD, sizeof(StgTSO));
#else
    SAME(release->thread.size, sizeof(StgTSO));
#endif
    IN(release->thread.why_blocked, StgTSO, why_blocked);
    SAME(release->thread.why_blocked_width, WIDTH(StgTSO, why_blocked));
    IN(release->thread.block_info, StgTSO, block_info);
    SAME(release->thread.id_width, WIDTH(StgTSO, id));
    IN(release->thread.bound, StgTSO, bound);
    IN(release->thread.block_info + GHC_WORD, StgTSO, id);
    IN(ghc_tso_capability(release), StgTSO, cap);
    IN(ghc_tso_transaction(release), StgTSO, trec);
    IN(release->thread.exceptions + GHC_WORD, StgTSO, bq);
    IN(release->thread.exceptions + 3 * GHC_WORD, StgTSO, tot_stack_size);
    IN(release->thread.exceptions, StgTSO, blocked_exceptions);
#if __GLASGOW_HASKELL__ >= 906
    IN(release->thread.label, StgTSO, label);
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
    AT(release->flags_generations + GHC_FLAG_NONMOVING, RTS_FLAGS, GcFlags.useNonmoving);
    AT(release->flags_generations + GHC_FLAG_COMPACTING, RTS_FLAGS, GcFlags.compact);
    AT(release->flags_heap_profile, RTS_FLAGS, ProfFlags.doHeapProfile);
}

static void compare_flags(void) {
    AT(GHC_FLAG_STATISTICS, GC_FLAGS, giveStats);
    AT(GHC_FLAG_INITIAL_STACK, GC_FLAGS, initialStkSize);
    AT(GHC_FLAG_STACK_CHUNK, GC_FLAGS, stkChunkSize);
    AT(GHC_FLAG_MAX_HEAP, GC_FLAGS, maxHeapSize);
    AT(GHC_FLAG_NURSERY, GC_FLAGS, minAllocAreaSize);
    AT(GHC_FLAG_SUGGESTED_HEAP, GC_FLAGS, heapSizeSuggestion);
    AT(GHC_FLAG_OLD_GENERATION_FACTOR, GC_FLAGS, oldGenFactor);
}

static void compare_capability(void) {
    SAME(GHC_CAP_REGISTERS, sizeof(StgFunTable));
    AT(GHC_CAP_BLACKHOLE_INFO, StgFunTable, stgEagerBlackholeInfo);
    AT(GHC_CAP_GC_ENTER, StgFunTable, stgGCEnter1);
    AT(GHC_CAP_GC_FUN, StgFunTable, stgGCFun);
    AT(GHC_CAP_CURRENT_THREAD - GHC_CAP_REGISTERS, StgRegTable, rCurrentTSO);
    AT(GHC_CAP_NURSERY - GHC_CAP_REGISTERS, StgRegTable, rNursery);
    AT(GHC_CAP_CURRENT_NURSERY - GHC_CAP_REGISTERS, StgRegTable, rCurrentNursery);
    SAME(GHC_CAP_NUMBER - GHC_CAP_REGISTERS, sizeof(StgRegTable));
}

static void compare_info_tables(void) {
    SAME(-GHC_INFO_SRT, FROM_END(StgInfoTable, srt));
    SAME(-GHC_INFO_TYPE, FROM_END(StgInfoTable, type));
    SAME(-GHC_INFO_LAYOUT, FROM_END(StgInfoTable, layout));
    SAME(-GHC_INFO_CONSTRUCTOR_NAME - EXTRA_HEADER, FROM_END(StgConInfoTable, con_desc));
    SAME(-GHC_INFO_ARGUMENT_PATTERN - EXTRA_HEADER, FROM_END(StgFunInfoTable, f.fun_type));
    SAME(-GHC_INFO_ARGUMENT_BITMAP - EXTRA_HEADER, FROM_END(StgFunInfoTable, f.b));
    SAME(GHC_ARG_GEN, ARG_GEN);
    SAME(GHC_ARG_GEN_BIG, ARG_GEN_BIG);
}

static void compare_storage(void) {
    SAME(GHC_BLOCK, BLOCK_SIZE);
    SAME(GHC_MEGABLOCK, MBLOCK_SIZE);
    SAME(GHC_DESCRIPTOR_SIZE, sizeof(bdescr));
    AT(GHC_BD_FREE, bdescr, free);
    AT(GHC_BD_LINK, bdescr, link);
    AT(GHC_BD_GENERATION, bdescr, gen);
    AT(GHC_BD_GENERATION_NUMBER, bdescr, gen_no);
    AT(GHC_BD_NODE, bdescr, node);
    AT(GHC_BD_FLAGS, bdescr, flags);
    AT(GHC_BD_BLOCKS, bdescr, blocks);
    SAME(GHC_BF_LARGE, BF_LARGE);
    SAME(GHC_BF_PINNED, BF_PINNED);
    SAME(GHC_BF_COMPACT, BF_COMPACT);
    SAME(GHC_BF_NONMOVING, BF_NONMOVING);
    AT(GHC_GEN_LARGE_OBJECTS, generation, large_objects);
    AT(GHC_GEN_BLOCK_COUNT, generation, n_blocks);
    AT(GHC_GEN_LARGE_BLOCK_COUNT, generation, n_large_blocks);
    AT(GHC_GEN_COMPACT_BLOCKS, generation, n_compact_blocks);
    SAME(GHC_GEN_SCAVENGED_LARGE_OBJECTS, FROM_END(generation, scavenged_large_objects));
    AT(GHC_WORD, nursery, n_blocks);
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
    IN(GHC_TSO_GLOBAL_LINK, StgTSO, global_link);
    IN(GHC_TSO_STACK, StgTSO, stackobj);
    IN(GHC_TSO_WHAT_NEXT, StgTSO, what_next);
    IN(GHC_TSO_FLAGS, StgTSO, flags);
    IN(GHC_MVAR_VALUE, StgMVar, value);
    IN(GHC_STACK_SP, StgStack, sp);
    IN(GHC_STACK_SLOTS, StgStack, stack);
    IN(GHC_WEAK_KEY, StgWeak, key);
    IN(GHC_WEAK_LINK, StgWeak, link);
    IN(GHC_BCO_WORDS, StgBCO, size);
    IN(GHC_BCO_BITMAP, StgBCO, bitmap);
    IN(GHC_TREC_ENTRIES, StgTRecChunk, entries);
    IN(GHC_TREC_USED, StgTRecChunk, next_entry_idx);
    IN(GHC_WEAK_VALUE, StgWeak, value);
    IN(GHC_WEAK_FINALIZER, StgWeak, finalizer);
    IN(GHC_CAF_LINK, StgIndStatic, static_link);
    IN(GHC_CAF_SAVED_INFO, StgIndStatic, saved_info);
    IN(GHC_THUNK_PAYLOAD, StgThunk, payload);
    SAME(GHC_THREAD_KILLED, ThreadKilled);
    SAME(GHC_THREAD_COMPLETE, ThreadComplete);
    SAME(GHC_BLOCKED_ON_MVAR, BlockedOnMVar);
    SAME(GHC_BLOCKED_ON_MVAR_READ, BlockedOnMVarRead);
    SAME(GHC_BLOCKED_ON_BLACKHOLE, BlockedOnBlackHole);
    SAME(GHC_BLOCKED_ON_THROW_TO, BlockedOnMsgThrowTo);
#ifdef THREADED_RTS
    SAME(4 * GHC_WORD, sizeof(TRecEntry));
#else
    SAME(3 * GHC_WORD, sizeof(TRecEntry));
#endif
    SAME(GHC_TREC_CAPACITY, TREC_CHUNK_NUM_ENTRIES);
}

int main(void) {
    const ghc_release *release =
        hw_ghc_release(__GLASGOW_HASKELL__ / 100, __GLASGOW_HASKELL__ % 100, __GLASGOW_HASKELL_PATCHLEVEL1__);
    if (!release)
        return 1;
    compare_release(release);
    compare_flags();
    compare_capability();
    compare_info_tables();
    compare_storage();
    compare_closures();
    return 0;
}
