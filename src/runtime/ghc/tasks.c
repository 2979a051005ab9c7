/* Which OS thread runs a capability or a foreign call. The runtime calls its record of one a task. */
#include "runtime/ghc/stacks.h"

enum {
    CAP_RUNNING_TASK = 952,
    CAP_SUSPENDED_CALLS = 1000,
    MAX_CALLS = 1 << 16,
    MAX_THREAD_ID = 1 << 22,
};

/* The words of an InCall. */
enum { CALL_THREAD = 1, CALL_TASK = 5, CALL_NEXT = 8, CALL_WORDS };

static hw_error *consult(const ghc_runtime *ghc, hw_plan *plan, uint64_t address, uint64_t size) {
    return plan ? hw_plan_add(plan, ghc->base.image, address, size) : NULL;
}

/* A task begins with its pthread_t, which is the address of the C library's own record. That begins with its
 * own address, which musl follows by a link in a ring and glibc by the same address again. */
static hw_error *os_thread_of(const ghc_runtime *ghc, uint64_t task, hw_plan *plan, int *os_thread) {
    enum { GLIBC_SELF = 16, GLIBC_ID = 720, MUSL_ID = 48 };
    *os_thread = ghc->threaded ? 0 : ghc->base.image->pid;
    if (!ghc->threaded || !task)
        return NULL;
    uint64_t record = ghc_word(ghc, task);
    uint32_t id = (uint32_t)ghc_word(ghc, record + GLIBC_ID);
    if (ghc_word(ghc, record + GLIBC_SELF) != record || !id || id > MAX_THREAD_ID)
        id = (uint32_t)ghc_word(ghc, record + MUSL_ID);
    if (record && ghc_word(ghc, record) == record && id <= MAX_THREAD_ID)
        *os_thread = (int)id;
    HW_TRY(consult(ghc, plan, task, GHC_WORD));
    return consult(ghc, plan, record, GLIBC_ID + GHC_WORD);
}

hw_error *hw_ghc_capability_owner(const ghc_runtime *ghc, uint64_t capability, hw_plan *plan,
                                  int *os_thread) {
    return os_thread_of(ghc, ghc_word(ghc, capability + CAP_RUNNING_TASK), plan, os_thread);
}

hw_error *hw_ghc_foreign_calls(const ghc_runtime *ghc, hw_plan *plan, ghc_foreign_calls *calls) {
    HW_EACH(capability, &ghc->capabilities) {
        uint64_t words[CALL_WORDS];
        for (uint64_t call = ghc_word(ghc, *capability + CAP_SUSPENDED_CALLS);
             call && calls->count < MAX_CALLS && hw_image_read(ghc->base.image, call, words, sizeof words);
             call = words[CALL_NEXT]) {
            ghc_foreign_call found = {.thread = words[CALL_THREAD]};
            HW_TRY(consult(ghc, plan, call, sizeof words));
            HW_TRY(os_thread_of(ghc, words[CALL_TASK], plan, &found.os_thread));
            HW_TRY(HW_APPEND(calls, found));
        }
    }
    return NULL;
}
