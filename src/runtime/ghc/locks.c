/* The runtime does not know who has taken an MVar. The handler that would put it back does. */
#include "runtime/ghc/stacks.h"

#include "runtime/ghc/threads.h"

/* The handler of withMVar and its kin holds just the MVar and the value to put back. One that reports a
 * result, as those of async and `finally` do, has no such value. */
static uint64_t lock_of_handler(const ghc_runtime *ghc, uint64_t handler) {
    ghc_info info;
    if (!ghc_info_of(ghc, NULL, handler, &info) || !ghc_is_function(info.type) || info.layout != 2)
        return 0;
    uint64_t first = ghc_pointer_at(ghc, handler, GHC_PAYLOAD),
             second = ghc_pointer_at(ghc, handler, GHC_PAYLOAD + GHC_WORD);
    bool is_first = hw_ghc_closure_types[ghc_type_of(ghc, first)].role == HW_ROLE_LOCK;
    bool is_second = hw_ghc_closure_types[ghc_type_of(ghc, second)].role == HW_ROLE_LOCK;
    return is_first == is_second ? 0 : is_first ? first : second;
}

hw_error *hw_ghc_locks(hw_runtime *runtime, const hw_thread *thread, hw_u64s *locks) {
    const ghc_runtime *ghc = ghc_of(runtime);
    ghc_stack stack;
    hw_ghc_stack_open(&stack, ghc, thread->address, NULL);
    for (uint64_t lock = 0; hw_ghc_stack_next(&stack);) {
        /* The frame beneath the handler puts the value back if all goes well. */
        if (lock && hw_ghc_slot_of(ghc, &stack.frame, lock) < stack.frame.bitmap.count)
            HW_TRY(HW_APPEND(locks, lock));
        lock = stack.frame.info.type == GHC_CATCH_FRAME
                   ? lock_of_handler(ghc, ghc_follow(ghc, ghc_last_slot(&stack.frame)))
                   : 0;
        if (!lock)
            hw_ghc_stack_skip_plain(&stack);
    }
    return NULL;
}
