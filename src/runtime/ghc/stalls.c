/* The scheduler stops a thread by making its next heap check fail. Code that makes none ignores that: a loop
 * that never allocates, or an unsafe foreign call. The request is normally served within microseconds. */
#include "runtime/ghc/stacks.h"

#include "base/clock.h"
#include "base/file.h"
#include "runtime/ghc/threads.h"

#define WATCH_SECONDS 0.25
#define WATCH_INTERVAL 0.0005

enum { FLAGS_AFTER_WEAK_POINTERS = 16 };

/* Two ints: the timer's request to switch threads, and another capability's request to collect or to take a
 * message. */
static uint64_t requests(const ghc_runtime *ghc, uint64_t capability) {
    return hw_ghc_is_in_haskell(ghc, capability)
               ? ghc_word(ghc,
                          capability + ghc->release->capability_weak_pointers + FLAGS_AFTER_WEAK_POINTERS)
               : 0;
}

/* Changes when the capability has been back to the scheduler; 0 if it has not been asked to. */
static uint64_t progress(const ghc_runtime *ghc, uint64_t capability) {
    if (!requests(ghc, capability))
        return 0;
    return ghc_word(ghc, capability + GHC_CAP_CURRENT_THREAD) +
           (ghc_word(ghc, capability + GHC_CAP_CURRENT_NURSERY) << 12) +
           ((uint64_t)(uint16_t)ghc_generation_word(ghc, 0, GHC_GEN_COLLECTIONS) << 47);
}

hw_error *hw_ghc_watch_for_stalls(ghc_runtime *ghc) {
    /* A process that a signal has stopped shows one instant, as a core does. */
    char status[512];
    hw_read_text(status, sizeof status, "/proc/%d/status", ghc->base.image->pid);
    char state = hw_status_state(status);
    ghc->was_watched = state && state != 'T';
    if (!ghc->was_watched)
        return NULL;
    HW_EACH(capability, &ghc->capabilities) {
        HW_TRY(hw_map_put(&ghc->unyielding, *capability, progress(ghc, *capability) / 2));
    }
    for (double until = hw_now() + WATCH_SECONDS; hw_now() < until; hw_sleep(WATCH_INTERVAL)) {
        bool any = false;
        HW_EACH(capability, &ghc->capabilities) {
            uint64_t before = 0;
            hw_map_get(&ghc->unyielding, *capability, &before);
            if (before && before == progress(ghc, *capability) / 2)
                any = true;
            else
                HW_TRY(hw_map_put(&ghc->unyielding, *capability, 0));
        }
        if (!any)
            break;
    }
    return NULL;
}

bool hw_ghc_is_in_c(const ghc_runtime *ghc, const hw_os_thread *thread) {
    hw_registers registers = thread->registers;
    return thread->system_call >= 0 ||
           hw_unwind(NULL, ghc->base.image, &registers, true) != HW_UNWOUND_NO_TABLE;
}

/* Whether a thread of the program's needs this capability to go on, now or as soon as its wait ends. */
static bool is_wanted(const ghc_runtime *ghc, uint64_t capability) {
    uint64_t current = ghc_word(ghc, capability + GHC_CAP_CURRENT_THREAD);
    HW_SCOPED_ARENA hw_arena labels = {0};
    HW_EACH(root, &ghc->base.roots) {
        if (root->kind != HW_ROOT_THREAD || root->holder || root->address == current ||
            ghc_field(ghc, root->address, ghc_tso_capability(ghc->release)) != capability)
            continue;
        hw_thread thread = {.address = root->address};
        hw_ghc_thread_state(ghc, &thread);
        if (!thread.is_blocked &&
            !hw_ghc_is_manager(ghc, root->detail, hw_ghc_thread_label(ghc, root->address, &labels)))
            return true;
    }
    return false;
}

static hw_hog describe_hog(const ghc_runtime *ghc, const hw_os_thread *os_thread, bool holds_up_collection) {
#define HOG(kind, cause, remedy)                                                                             \
    (hw_hog) {                                                                                               \
        {0}, kind,                                                                                           \
            holds_up_collection ? cause ", while the others wait to collect"                                 \
                                : cause ", so no other thread can run on its capability",                    \
            remedy, false                                                                                    \
    }
    if (!os_thread)
        return HOG("unyielding", "does not return to the scheduler",
                   "Look for a loop that never allocates, or an unsafe foreign call.");
    if (!hw_ghc_is_in_c(ghc, os_thread))
        return HOG("non-allocating-loop", "is in a loop that never allocates",
                   "Compile the loop's module with -fno-omit-yields.");
    return HOG("unsafe-foreign-call", "is in an unsafe foreign call",
               ghc->threaded
                   ? "Import a function that can block or take long as safe."
                   : "Import a function that can block or take long as safe, and link with -threaded.");
#undef HOG
}

/* One that waits to collect keeps its capability. */
static hw_error *find_any_scheduler(const ghc_runtime *ghc, const hw_os_thread **scheduler) {
    *scheduler = NULL;
    for (size_t i = 0; i < ghc->capabilities.count && !*scheduler; i++)
        HW_TRY(hw_ghc_scheduler_of(ghc, ghc->capabilities.at[i], NULL, scheduler));
    return NULL;
}

hw_error *hw_ghc_hogs(hw_runtime *runtime, hw_hogs *hogs) {
    const ghc_runtime *ghc = ghc_of(runtime);
    const hw_os_thread *collector;
    HW_TRY(find_any_scheduler(ghc, &collector));
    HW_EACH(capability, &ghc->capabilities) {
        uint64_t before = 0;
        hw_map_get(&ghc->unyielding, *capability, &before);
        bool is_confirmed = before && before == progress(ghc, *capability) / 2;
        bool is_interrupted = requests(ghc, *capability) >> 32;
        bool holds_up_collection =
            is_interrupted && (collector || !hw_range_has(ghc->heap, hw_ghc_inbox(ghc, *capability)));
        if (!requests(ghc, *capability) || (ghc->was_watched && !is_confirmed) ||
            (!is_interrupted && !is_wanted(ghc, *capability)))
            continue;
        int owner;
        HW_TRY(hw_ghc_capability_owner(ghc, *capability, NULL, &owner));
        hw_hog hog = describe_hog(ghc, hw_os_thread_of(runtime->image, owner), holds_up_collection);
        uint64_t thread = ghc_word(ghc, *capability + GHC_CAP_CURRENT_THREAD);
        hog.thread = (hw_thread_key){hw_ghc_thread_id(ghc, thread), thread};
        hog.is_confirmed = is_confirmed;
        HW_TRY(HW_APPEND(hogs, hog));
    }
    return NULL;
}
