/* The libraries that Haskell programs leak through, and what to do about each. */
#include "runtime/ghc/ledger.h"

#include "base/glob.h"
#include "runtime/ghc/closures.h"
#include "runtime/ghc/frames.h"
#include "runtime/ghc/names.h"
#include "runtime/ghc/slices.h"

static const struct known_type {
    const char *pattern, *everyday_name;
    hw_purpose purpose;
} KNOWN_TYPES[] = {
    {"MUT_VAR", "IORef", HW_OTHER_PURPOSE},
    {"TVAR", "TVar", HW_OTHER_PURPOSE},
    {"MVAR", "MVar", HW_OTHER_PURPOSE},
    {"GHC.*Tuple.*,*", "tuple", HW_OTHER_PURPOSE},
    {"GHC.*Maybe.Just", "Maybe", HW_OTHER_PURPOSE},
    {"GHC.*Types.:", "list", HW_LIST_CELL},
    {"Control.Concurrent.Chan.ChItem", "Chan", HW_CHANNEL_ITEM},
    {"Control.Concurrent.STM.TChan.TCons", "TChan", HW_CHANNEL_ITEM},
    {"Data.ByteString.Internal@(.Type|).[PB]S", "ByteString", HW_SLICE},
    {"Data.ByteString.Lazy.Internal.Chunk", "ByteString", HW_SLICE},
    {"Data.Text.Internal.@(Text|Lazy.Chunk)", "Text", HW_SLICE},
    {"GHC.*ForeignPtr.@(Plain|Malloc)Ptr", NULL, HW_BUFFER_OWNER},
    {"Data.*.@(STUArray|MVector|MutableByteArray|MutablePrimArray)", NULL, HW_MUTABLE_BYTES},
};

static const struct known_type *look_up(const hw_type_names *names) {
    for (size_t i = 0; i < HW_COUNT(KNOWN_TYPES); i++)
        if (hw_fits_known(KNOWN_TYPES[i].pattern, names->name))
            return &KNOWN_TYPES[i];
    return NULL;
}

static const char *everyday_name(const hw_type_names *names) {
    const struct known_type *known = look_up(names);
    return known ? known->everyday_name : NULL;
}

static hw_purpose purpose(const hw_type_names *names) {
    const struct known_type *known = look_up(names);
    return known ? known->purpose : HW_OTHER_PURPOSE;
}

typedef enum queue_part { NO_PART, QUEUE_END, NATURAL_COUNT, INT_COUNT, QUEUE_PARTS } queue_part;

/* Once a queue has been read from, its read end may be a lazy selection of the rest. */
static queue_part queue_part_of(const ghc_runtime *ghc, uint64_t variable) {
    ghc_info info;
    if (ghc_type_of(ghc, variable) != GHC_TVAR ||
        !ghc_info_of(ghc, NULL, hw_ghc_resolve(ghc, ghc_field(ghc, variable, GHC_PAYLOAD)), &info))
        return NO_PART;
    const char *name = ghc_is_constructor(info.type) ? hw_ghc_constructor_name(ghc, &info) : NULL;
    name = name ? hw_ghc_without_package(name) : "";
    if (info.type == GHC_THUNK_SELECTOR || hw_fits_known("GHC.*Types.@(:|\\[\\])", name))
        return QUEUE_END;
    return hw_fits_known("GHC.*Natural.@(NS|NatS#)", name) ? NATURAL_COUNT
           : hw_fits_known("GHC.*Types.I#", name)          ? INT_COUNT
                                                           : NO_PART;
}

/* A queue is two TVars of lists, and a bounded one has two more that count its room. The optimiser usually
 * takes the constructor away, and leaves them side by side in a frame or a closure. */
static const char *queue_of(const hw_runtime *runtime, const hw_scan *holder, uint64_t cell,
                            bool *is_bounded) {
    const ghc_runtime *ghc = ghc_of_const(runtime);
    enum { NEARBY = 4, MOST_POINTERS = 1024 };
    uint64_t pointers[MOST_POINTERS];
    size_t count = 0, at = 0;
    HW_EACH(span, &holder->spans) {
        for (uint64_t i = 0; i < span->count && count < MOST_POINTERS; i++)
            pointers[count++] = hw_load64(span->at + i * GHC_WORD);
    }
    while (at < count && ghc_follow(ghc, pointers[at]) != cell)
        at++;
    if (at == count || ghc_type_of(ghc, cell) != GHC_TVAR)
        return NULL;
    unsigned parts[QUEUE_PARTS] = {0};
    for (size_t i = at - hw_min(at, NEARBY); i < count && i <= at + NEARBY; i++) {
        uint64_t other = ghc_follow(ghc, pointers[i]);
        parts[other == cell ? NO_PART : queue_part_of(ghc, other)]++;
    }
    /* One Int may be any counter of the program's. */
    *is_bounded |= parts[QUEUE_END] && (parts[NATURAL_COUNT] || parts[INT_COUNT] > 1);
    return parts[QUEUE_END] ? "TQueue" : NULL;
}

/* Without optimisation, what follows (>>) is a thunk that holds all that the rest of the program uses. Its
 * frame does nothing but pop it and jump. */
static bool is_next_action(const hw_runtime *runtime, uint64_t stack, uint64_t thunk) {
    static const uint8_t POP_AND_JUMP[] = {0x48, 0x8b, 0x5d, 0x08, 0x48, 0x83, 0xc5, 0x10, 0xe9};
    const ghc_runtime *ghc = ghc_of_const(runtime);
    ghc_chunk chunk;
    if (!hw_ghc_chunk(ghc, stack, &chunk))
        return false;
    const uint8_t *at = ghc_at(ghc, stack, chunk.size) + (chunk.top - stack),
                  *end = at + (chunk.slots.end - chunk.top);
    for (ghc_frame frame; hw_ghc_frame(ghc, NULL, at, end, &frame); at += frame.words * GHC_WORD) {
        const uint8_t *code = frame.words == 2 && ghc_follow(ghc, ghc_last_slot(&frame)) == thunk
                                  ? hw_image_at(runtime->image, frame.info.address, sizeof POP_AND_JUMP)
                                  : NULL;
        if (code && !memcmp(code, POP_AND_JUMP, sizeof POP_AND_JUMP))
            return true;
    }
    return false;
}

/* The first that fits applies. */
static const struct remedy {
    hw_cause cause;
    const char *subject, *text;
} REMEDIES[] = {
    {HW_LAZY_CELL, "TVar", "Update it with modifyTVar', or with writeTVar v $! x."},
    {HW_LAZY_CELL, "MVar", "Evaluate the new value before it goes in: modifyMVar_ v (\\x -> pure $! f x)."},
    {HW_LAZY_CELL, NULL, "Update it with modifyIORef' or atomicModifyIORef', or with writeIORef r $! x."},
    {HW_LAZY_FIELD, NULL,
     "Make the field strict (!Int, or StrictData), and evaluate the record at each update. For a tuple or "
     "a Maybe, evaluate the part first with a bang pattern."},
    {HW_LAZY_ELEMENTS, "Map",
     "Import Data.Map.Strict, whose insertWith, adjust and alter evaluate each value."},
    {HW_LAZY_ELEMENTS, "IntMap", "Import Data.IntMap.Strict, whose updates evaluate each value."},
    {HW_LAZY_ELEMENTS, "HashMap", "Import Data.HashMap.Strict, whose updates evaluate each value."},
    {HW_LAZY_ELEMENTS, NULL, "Evaluate each element before storing it, with $! or a bang pattern."},
    {HW_LAZY_SPINE, NULL,
     "An update evaluates only its first cell. Evaluate all of it (length xs `seq` xs, or force), or use a "
     "Seq."},
    {HW_LAZY_ACCUMULATOR, NULL,
     "Evaluate the accumulator at each step: a bang pattern on the loop's argument, foldl' for foldl, "
     "modify' with State.Strict, Writer.CPS for any other Writer."},
    {HW_HOLDING_THUNK, NULL,
     "Evaluate it where it is made (a bang pattern, a strict field, evaluate), so that it lets go of its "
     "inputs."},
    {HW_HOLDING_CLOSURE, NULL,
     "Compute what the function needs before making it (let !n = ... in \\x -> ...), so that it captures "
     "only that."},
    {HW_GENERATIONS, NULL,
     "Each version refers lazily to the one before. Evaluate that field when the new version is made (a "
     "strict field, or force)."},
    {HW_CLOSURE_CHAIN, NULL,
     "Each step wraps the function before it, or a parser's continuation. Accumulate strict data instead, or "
     "run "
     "the action as you go."},
    {HW_TOP_LEVEL_VALUE, NULL,
     "Make it depend on an argument, or compile its module with -fno-full-laziness: the optimiser turns "
     "constant expressions such as [1..] into top-level values."},
    {HW_UNREAD_CHANNEL, "TChan",
     "See that its reader is alive and keeps up, or bound it with TBQueue. If only duplicates are read, "
     "create it with newBroadcastTChan."},
    {HW_UNREAD_CHANNEL, "Chan",
     "See that its reader is alive and keeps up, or bound it with TBQueue. After dupChan, the original "
     "must be read too."},
    {HW_UNREAD_CHANNEL, NULL, "See that its reader is alive and keeps up, or bound it with TBQueue."},
    {HW_BLOCKED_THREADS, NULL,
     "End each thread with its task (withAsync, bracket with killThread, timeout), or use a fixed pool."},
    {HW_FINISHED_THREADS, NULL,
     "A ThreadId or an Async keeps its thread's stack. Remove it when the thread ends (forkFinally), or "
     "keep mkWeakThreadId instead."},
    {HW_DEEP_STACK, "catch frame",
     "A loop calls itself inside catch, try, finally or bracket, so no handler is ever popped. Put the "
     "handler "
     "around one turn: forever (step `catch` handler)."},
    {HW_DEEP_STACK, NULL,
     "Make the recursion a tail call with a strict accumulator: foldl' for foldr, mapM_ or foldM for mapM "
     "and replicateM. +RTS -K1m makes a test catch it."},
    {HW_FORCED_CHAIN, NULL,
     "The mistake is where the thunks were made. Evaluate that accumulator at each step: foldl', "
     "modifyIORef', a strict field or a bang pattern."},
    {HW_SLICES, "Text", "Apply Data.Text.copy to each piece that is kept, and evaluate the copy."},
    {HW_SLICES, NULL, "Apply Data.ByteString.copy or toShort to each piece that is kept, and evaluate it."},
    {HW_PINNED_BLOCKS, NULL,
     "Keep small, long-lived bytes as ShortByteString or Text, which the collector can move."},
    {HW_EQUAL_VALUES, NULL, "Intern them: look each new one up in a Map, and keep the copy that is there."},
    {HW_WEAK_POINTERS, NULL,
     "A weak pointer and its finalizer live as long as the key. Make one for each key and not for each "
     "use, or call finalize when done."},
    {HW_HANDLES, NULL,
     "Pair each newStablePtr with freeStablePtr, and each \"wrapper\" import with freeHaskellFunPtr."},
    {HW_FOREIGN_MEMORY, NULL,
     "Look for a malloc or C object that is never freed; heaptrack finds the caller. Finalizers wait for a "
     "collection, which foreign memory does not trigger."},
};

static const char *remedy(hw_cause cause, const char *subject) {
    for (const struct remedy *each = REMEDIES; each < REMEDIES + HW_COUNT(REMEDIES); each++)
        if (each->cause == cause && (!each->subject || (subject && !strcmp(each->subject, subject))))
            return each->text;
    return "";
}

const hw_advisor hw_ghc_advisor = {
    .handles = "stable pointers",
    .everyday_name = everyday_name,
    .purpose = purpose,
    .queue_of = queue_of,
    .is_next_action = is_next_action,
    .read_slices = hw_ghc_read_slices,
    .payload = hw_ghc_payload,
    .remedy = remedy,
};
