/* What a thread waits for. The runtime records that for its own primitives. All else shows only in the
 * exception handlers that library code has put on the stack. */
#include "runtime/ghc/stacks.h"

#include "runtime/ghc/closures.h"
#include "runtime/ghc/threads.h"

enum {
    NOT_BLOCKED = 0,
    BLOCKED_ON_READ = 3,
    BLOCKED_ON_WRITE = 4,
    BLOCKED_ON_DELAY = 5,
    BLOCKED_ON_STM = 6,
    BLOCKED_ON_CALL = 10,
    BLOCKED_ON_INTERRUPTIBLE_CALL = 11,
    MIGRATING = 13,
};

/* Fields of a message to a thunk's owner, a blocking queue, a throwTo message and a transaction. */
enum { MESSAGE_THUNK = 24, QUEUE_OWNER = 24, MESSAGE_TARGET = 24, TRANSACTION_LOG = 16 };
enum { MAX_CAPTURED = 32, MAX_INDIRECTIONS = 16 };

static bool peek_info(const ghc_runtime *ghc, uint64_t closure, ghc_info *info) {
    return ghc->heap_bytes ? ghc_info_of(ghc, NULL, closure, info)
                           : ghc_info_at(ghc, NULL, ghc_word(ghc, closure), info);
}

/* Looks through indirections, and through the selector thunks that atomicModifyIORef leaves. Sets `info`,
 * whose type is GHC_INVALID_OBJECT if there is no closure. */
static uint64_t value_at(const ghc_runtime *ghc, uint64_t closure, uint64_t offset, ghc_info *info) {
    uint64_t selected[MAX_INDIRECTIONS];
    for (int step = 0, pending = 0; step < MAX_INDIRECTIONS; step++) {
        closure = ghc_pointer_at(ghc, closure, offset);
        if (!peek_info(ghc, closure, info))
            break;
        if (info->type == GHC_THUNK_SELECTOR) {
            selected[pending++] = info->layout;
            offset = GHC_THUNK_PAYLOAD;
        } else if (hw_ghc_closure_types[info->type].role == HW_ROLE_INDIRECTION) {
            offset = GHC_PAYLOAD;
        } else if (pending && ghc_is_constructor(info->type)) {
            offset = GHC_PAYLOAD + selected[--pending] * GHC_WORD;
        } else {
            return closure;
        }
    }
    *info = (ghc_info){0};
    return 0;
}

static bool is_named(const ghc_runtime *ghc, const ghc_info *info, const char *part) {
    const char *name = ghc_is_constructor(info->type) ? hw_ghc_constructor_name(ghc, info) : NULL;
    return name && strstr(name, part);
}

typedef enum errand { NO_ERRAND, PUTTING, SLEEPING, AWAITING_FD } errand;

/* With the threaded runtime, a delay or a wait for input is a takeMVar right under a handler that would
 * cancel the request. That holds a ticket, and parts of the manager: its queue of timeouts, or its back end.
 */
static errand errand_of(const ghc_runtime *ghc, uint64_t thread, uint64_t *handler) {
    uint8_t window[GHC_STACK_WINDOW];
    ghc_stack stack;
    hw_ghc_stack_open(&stack, ghc, thread, window);
    if (!hw_ghc_stack_next(&stack))
        return NO_ERRAND;
    if (stack.frame.bitmap.count == 2)
        return PUTTING;
    if (!ghc->threaded || !hw_ghc_stack_next(&stack) || stack.frame.info.type != GHC_CATCH_FRAME)
        return NO_ERRAND;
    *handler = ghc_peek_pointer(ghc, ghc_last_slot(&stack.frame));
    ghc_info info, held;
    if (!peek_info(ghc, *handler, &info) || !ghc_is_function(info.type) || !ghc_other_words(&info))
        return NO_ERRAND;
    for (uint64_t i = 0; i < hw_min(ghc_pointer_words(&info), MAX_CAPTURED); i++) {
        uint64_t closure = value_at(ghc, *handler, GHC_PAYLOAD + i * GHC_WORD, &held);
        if (held.type == GHC_MUT_VAR_CLEAN || held.type == GHC_MUT_VAR_DIRTY)
            value_at(ghc, closure, GHC_PAYLOAD, &held);
        if (is_named(ghc, &held, ".Event.PSQ."))
            return SLEEPING;
        if (is_named(ghc, &held, ".Event.Internal.Backend") || is_named(ghc, &held, ".Event.EPoll.") ||
            is_named(ghc, &held, ".Event.Poll."))
            return AWAITING_FD;
    }
    return NO_ERRAND;
}

/* Whether a short way leads from the I/O manager's table to `mvar`, through the entries for `fd` alone. The
 * table and its stripes are arrays that are indexed by the descriptor, and their buckets are chains with it
 * as key. */
static bool is_registered(const ghc_runtime *ghc, uint64_t table, uint64_t fd, uint64_t mvar) {
    enum { ARRAY_ELEMENTS = 24, MAX_STEPS = 128 };
    uint64_t queue[MAX_STEPS] = {table};
    for (size_t next = 0, count = 1; next < count; next++) {
        uint64_t closure = hw_ghc_resolve(ghc, queue[next]), first = GHC_PAYLOAD, pointers = 1;
        ghc_info info;
        if (closure == mvar)
            return true;
        if (!hw_range_has(ghc->heap, closure) || !ghc_info_of(ghc, NULL, closure, &info))
            continue;
        hw_role role = hw_ghc_closure_types[info.type].role;
        if (role == HW_ROLE_ARRAY)
            first = ARRAY_ELEMENTS + fd % hw_max(ghc_field(ghc, closure, GHC_PAYLOAD), 1) * GHC_WORD;
        else if (role == HW_ROLE_LOCK)
            first = GHC_MVAR_VALUE;
        else if (role != HW_ROLE_CELL)
            pointers =
                ghc_is_constructor(info.type) || ghc_is_function(info.type) ? ghc_pointer_words(&info) : 0;
        if (is_named(ghc, &info, ".IntTable.Bucket") &&
            ghc_field(ghc, closure, first + pointers * GHC_WORD) != fd) {
            first += GHC_WORD;
            pointers = 1;
        }
        for (uint64_t i = 0; i < pointers && count < MAX_STEPS; i++)
            queue[count++] = ghc_field(ghc, closure, first + i * GHC_WORD);
    }
    return false;
}

/* It is one of the handler's unboxed words, but which depends on the release. */
static bool find_fd(const ghc_runtime *ghc, uint64_t handler, uint64_t mvar, uint64_t *fd) {
    ghc_info info = {0}, held;
    ghc_info_of(ghc, NULL, handler, &info);
    uint64_t pointers = hw_min(ghc_pointer_words(&info), MAX_CAPTURED);
    uint64_t halves = 2 * hw_min(ghc_other_words(&info), MAX_CAPTURED);
    for (uint64_t i = 0; i < pointers; i++) {
        uint64_t table = value_at(ghc, handler, GHC_PAYLOAD + i * GHC_WORD, &held);
        for (uint64_t half = 0; hw_ghc_closure_types[held.type].role == HW_ROLE_ARRAY && half < halves;
             half++) {
            *fd = (uint32_t)ghc_field(ghc, handler,
                                      GHC_PAYLOAD + pointers * GHC_WORD + half * sizeof(uint32_t));
            if (is_registered(ghc, table, *fd, mvar))
                return true;
        }
    }
    return false;
}

typedef struct state {
    const char *word, *doing;
    const char *primitive; /* that the top frame would resume, if its type does not say */
    bool is_blocked;
} state;

static const state ERRANDS[] = {
    [NO_ERRAND] = {"mvar", "waiting to take an MVar", "takeMVar#", true},
    [PUTTING] = {"mvar", "waiting to put an MVar", "putMVar#", true},
    [SLEEPING] = {"sleeping", "in a delay", "threadDelay", false},
    [AWAITING_FD] = {"io", "waiting for a file descriptor", "threadWait", false},
};
static const state STATES[] = {
    [NOT_BLOCKED] = {"runnable", "ready to run", NULL, false},
    [GHC_BLOCKED_ON_BLACKHOLE] = {"thunk", "waiting for a thunk that is being evaluated", NULL, true},
    [BLOCKED_ON_READ] = {"io", "waiting to read a file descriptor", NULL, false},
    [BLOCKED_ON_WRITE] = {"io", "waiting to write a file descriptor", NULL, false},
    [BLOCKED_ON_DELAY] = {"sleeping", "in a delay", NULL, false},
    [BLOCKED_ON_STM] = {"stm", "waiting to retry a transaction", NULL, true},
    [BLOCKED_ON_CALL] = {"foreign", "in a foreign call", NULL, false},
    [BLOCKED_ON_INTERRUPTIBLE_CALL] = {"foreign", "in an interruptible foreign call", NULL, false},
    [GHC_BLOCKED_ON_THROW_TO] = {"throwing", "waiting to deliver an exception", "killThread#", true},
    [MIGRATING] = {"runnable", "moving to another capability", NULL, false},
    [GHC_BLOCKED_ON_MVAR_READ] = {"mvar", "waiting to read an MVar", "readMVar#", true},
    [GHC_BLOCKED_ON_IO_COMPLETION] = {"io", "waiting for input or output to complete", NULL, false},
};

/* Another capability ends a wait by taking the thread out of an MVar's queue, or by cutting its message down
 * to a link. The thread's own state changes only when its capability hears of that. */
static uint32_t why_still_blocked(const ghc_runtime *ghc, uint64_t thread) {
    uint32_t why = hw_ghc_why_blocked(ghc, thread);
    ghc_info message;
    if (why == GHC_BLOCKED_ON_MVAR || why == GHC_BLOCKED_ON_MVAR_READ)
        return hw_range_has(ghc->heap, ghc_peek(ghc, thread, GHC_TSO_LINK)) ? why : NOT_BLOCKED;
    bool is_delivered =
        why == GHC_BLOCKED_ON_THROW_TO &&
        peek_info(ghc, ghc_pointer_at(ghc, thread, ghc->release->thread.block_info), &message) &&
        ghc_pointer_words(&message) == 1;
    return is_delivered ? NOT_BLOCKED : why;
}

static state state_of(const ghc_runtime *ghc, uint64_t thread) {
    uint32_t why = why_still_blocked(ghc, thread);
    if (why == GHC_BLOCKED_ON_MVAR) {
        uint64_t handler;
        return ERRANDS[errand_of(ghc, thread, &handler)];
    }
    return why < HW_COUNT(STATES) && STATES[why].word
               ? STATES[why]
               : (state){"unknown", "in a state that is not known", NULL, false};
}

bool hw_ghc_awaits_object(const ghc_runtime *ghc, uint64_t thread) {
    uint32_t why = why_still_blocked(ghc, thread);
    return why == GHC_BLOCKED_ON_MVAR || (why < HW_COUNT(STATES) && STATES[why].is_blocked);
}

void hw_ghc_thread_state(const ghc_runtime *ghc, hw_thread *thread) {
    state found = state_of(ghc, thread->address);
    thread->state = found.word;
    thread->doing = found.doing;
    thread->handle = (uintptr_t)found.primitive;
    thread->is_blocked = found.is_blocked;
}

static hw_error *add_tvars(const ghc_runtime *ghc, uint64_t thread, size_t most, hw_waits *waits) {
    uint64_t transaction = ghc_pointer_at(ghc, thread, ghc_tso_transaction(ghc->release));
    uint64_t log = ghc_pointer_at(ghc, transaction, TRANSACTION_LOG);
    for (uint64_t seen = 0; seen < most && ghc_type_of(ghc, log) == GHC_TREC_CHUNK;
         seen += GHC_TREC_CAPACITY) {
        for (uint64_t i = 0; i < hw_min(ghc_field(ghc, log, GHC_TREC_USED), GHC_TREC_CAPACITY); i++) {
            uint64_t tvar = ghc_pointer_at(ghc, log, GHC_TREC_ENTRIES + i * ghc_entry_words(ghc) * GHC_WORD);
            HW_TRY(HW_APPEND(waits, (hw_wait){"tvar", "TVar", .object = tvar}));
        }
        log = ghc_pointer_at(ghc, log, GHC_TREC_PREVIOUS);
    }
    return NULL;
}

static hw_thread_key key_of(const ghc_runtime *ghc, uint64_t thread) {
    return (hw_thread_key){hw_ghc_thread_id(ghc, thread), thread};
}

static hw_wait thunk_wait(const ghc_runtime *ghc, uint64_t message) {
    uint64_t thunk = ghc_pointer_at(ghc, message, MESSAGE_THUNK),
             owner = ghc_pointer_at(ghc, thunk, GHC_PAYLOAD);
    if (ghc_type_of(ghc, owner) == GHC_BLOCKING_QUEUE)
        owner = ghc_pointer_at(ghc, owner, QUEUE_OWNER);
    return (hw_wait){"thunk", "thunk", .object = thunk,
                     .holder = ghc_type_of(ghc, owner) == GHC_TSO ? key_of(ghc, owner) : (hw_thread_key){0}};
}

/* A blocked thread takes the exception soon, unless it has masked them uninterruptibly. */
static hw_wait throw_wait(const ghc_runtime *ghc, uint64_t message) {
    enum { MASKED = 4, INTERRUPTIBLE = 8 };
    uint64_t target = ghc_pointer_at(ghc, message, MESSAGE_TARGET);
    bool is_deaf = (ghc_field(ghc, target, GHC_TSO_FLAGS) & (MASKED | INTERRUPTIBLE)) == MASKED;
    return (hw_wait){"thread",
                     "thread",
                     .object = target,
                     .number = hw_ghc_thread_id(ghc, target),
                     .is_numbered = true,
                     .holder = is_deaf ? key_of(ghc, target) : (hw_thread_key){0}};
}

static hw_wait fd_wait(uint64_t fd) {
    return (hw_wait){"fd", "file descriptor", .number = fd, .is_numbered = true};
}

hw_error *hw_ghc_waits(hw_runtime *runtime, const hw_thread *thread, size_t most, hw_waits *waits) {
    const ghc_runtime *ghc = ghc_of(runtime);
    uint64_t word = ghc_field(ghc, thread->address, ghc->release->thread.block_info), handler, fd;
    /* Following a pointer is a cache miss. */
    uint64_t object = runtime->forwards ? ghc_follow(ghc, word) : word & ~GHC_TAG_MASK;
    switch (why_still_blocked(ghc, thread->address)) {
    case GHC_BLOCKED_ON_MVAR:
    case GHC_BLOCKED_ON_MVAR_READ:
        if (thread->is_blocked)
            return HW_APPEND(waits, (hw_wait){"mvar", "MVar", .object = object,
                                              .is_lock = thread->doing != ERRANDS[PUTTING].doing});
        return errand_of(ghc, thread->address, &handler) == AWAITING_FD && find_fd(ghc, handler, object, &fd)
                   ? HW_APPEND(waits, fd_wait(fd))
                   : NULL;
    case BLOCKED_ON_READ:
    case BLOCKED_ON_WRITE:
        return HW_APPEND(waits, fd_wait((uint32_t)word));
    case BLOCKED_ON_STM:
        return most ? add_tvars(ghc, thread->address, most, waits) : NULL;
    case GHC_BLOCKED_ON_BLACKHOLE:
        return HW_APPEND(waits, thunk_wait(ghc, object));
    case GHC_BLOCKED_ON_THROW_TO:
        return HW_APPEND(waits, throw_wait(ghc, object));
    default:
        return NULL;
    }
}
