#include "runtime/ghc/tasks.h"

#include "runtime/ghc/threads.h"
#include "runtime/native.h"

enum {
    UNTHREADED_TASK_CALL = 8,
    MAX_CALLS = 1 << 16,
    MAX_THREAD_ID = 1 << 22,
};

enum { GLIBC_SELF = 16, GLIBC_ID = 720, MUSL_ID = 48, AARCH64_GLIBC_ID = 208 };

/* The words of an InCall. */
enum { CALL_THREAD = 1, CALL_TASK = 5, CALL_NEXT = 8, CALL_WORDS };

static hw_error *consult(const ghc_runtime *ghc, hw_plan *plan, uint64_t address, uint64_t size) {
    return plan ? hw_plan_add(plan, ghc->base.image, address, size) : NULL;
}

static bool is_thread_record(const ghc_runtime *ghc, uint64_t address) {
    return address && ghc_word(ghc, address) == address;
}

/* Seen from outside its pid namespace, a thread has another id than the one it knows. But its record is the
 * first above its stack, unless it is the main thread. */
static int owner_of_record(const ghc_runtime *ghc, uint64_t record) {
    enum { ALIGNMENT = 64, REACH = 256 * 1024 };
    const hw_image *image = ghc->base.image;
    const hw_mapping *mapping = hw_mapping_at(image, record);
    uint64_t nearest = 0;
    int owner = image->pid;
    HW_EACH(thread, &image->threads) {
        uint64_t sp = thread->registers.value[HW_RSP];
        if (mapping && sp >= hw_max(mapping->start, nearest) && sp < record) {
            nearest = sp;
            owner = thread->id;
        }
    }
    for (uint64_t at = record - ALIGNMENT; nearest && at > nearest && record - at < REACH; at -= ALIGNMENT)
        if (is_thread_record(ghc, at) && ghc_word(ghc, at + GLIBC_SELF) == at)
            return image->pid;
    return owner;
}

/* A task begins with its pthread_t, which is the address of the C library's own record. That begins with its
 * own address, which musl follows by a link in a ring and glibc by the same address again. */
static hw_error *os_thread_of(const ghc_runtime *ghc, uint64_t task, hw_plan *plan, int *os_thread) {
    *os_thread = ghc->threaded ? 0 : ghc->base.image->pid;
    if (!ghc->threaded || !task)
        return NULL;
    uint64_t record = ghc_word(ghc, task);
    uint32_t id = (uint32_t)ghc_word(ghc, record + GLIBC_ID);
    if (ghc_word(ghc, record + GLIBC_SELF) != record || !id || id > MAX_THREAD_ID)
        id = (uint32_t)ghc_word(ghc, record + MUSL_ID);
    bool is_known = is_thread_record(ghc, record);
    /* On AArch64 only glibc's is read, which does not begin that way. */
    if (ghc_is_aarch64(ghc)) {
        id = (uint32_t)ghc_word(ghc, record + AARCH64_GLIBC_ID);
        is_known = !is_known;
    }
    if (is_known && id <= MAX_THREAD_ID)
        *os_thread = (int)id;
    if (*os_thread && !ghc->base.image->process && !hw_os_thread_of(ghc->base.image, *os_thread))
        *os_thread = owner_of_record(ghc, record);
    HW_TRY(consult(ghc, plan, task, GHC_WORD));
    return consult(ghc, plan, record, GLIBC_ID + GHC_WORD);
}

hw_error *hw_ghc_capability_owner(const ghc_runtime *ghc, uint64_t capability, hw_plan *plan,
                                  int *os_thread) {
    return os_thread_of(ghc, ghc_word(ghc, capability + GHC_CAP_RUNNING_TASK), plan, os_thread);
}

/* Without threads, a task keeps the capability during a safe call. That call is then its innermost one. */
hw_error *hw_ghc_scheduler_of(const ghc_runtime *ghc, uint64_t capability, hw_plan *plan,
                              const hw_os_thread **scheduler) {
    int owner;
    HW_TRY(hw_ghc_capability_owner(ghc, capability, plan, &owner));
    uint64_t call = ghc->threaded ? 0 : ghc_word(ghc, capability + GHC_CAP_SUSPENDED_CALLS);
    uint64_t innermost = ghc_word(ghc, capability + GHC_CAP_RUNNING_TASK) + UNTHREADED_TASK_CALL;
    bool is_elsewhere = hw_ghc_is_in_haskell(ghc, capability) || (call && ghc_word(ghc, innermost) == call);
    *scheduler = is_elsewhere ? NULL : hw_os_thread_of(ghc->base.image, owner);
    return call ? consult(ghc, plan, innermost, GHC_WORD) : NULL;
}

hw_error *hw_ghc_foreign_calls(const ghc_runtime *ghc, hw_plan *plan, ghc_foreign_calls *calls) {
    HW_EACH(capability, &ghc->capabilities) {
        uint64_t words[CALL_WORDS];
        for (uint64_t call = ghc_word(ghc, *capability + GHC_CAP_SUSPENDED_CALLS);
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
