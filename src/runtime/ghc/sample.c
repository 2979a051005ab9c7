/* Only a thread that is in Haskell code has its stack pointer in a register. Any other's stack is in the heap
 * as the scheduler left it, and can be read with no stop, so long as no collection moves it meanwhile. */
#include "runtime/ghc/stacks.h"

#include "runtime/ghc/threads.h"

static hw_error *refresh(hw_runtime *runtime) {
    ghc_runtime *ghc = ghc_of(runtime);
    HW_TRY(hw_process_mappings(runtime->image->process, runtime->image));
    HW_TRY(hw_ghc_locate(ghc));
    return hw_ghc_find_labels(ghc, NULL);
}

static bool is_collecting(hw_moment moment) { return moment.quality >= HW_MOMENT_COLLECTING; }

static bool has_moved(hw_runtime *runtime, hw_moment before) {
    hw_moment now = hw_ghc_moment(runtime);
    return is_collecting(now) || now.collections != before.collections;
}

static void add_label(const ghc_runtime *ghc, uint64_t thread, hw_sample *sample) {
    if (sample->wants_label)
        sample->label = hw_ghc_thread_label(ghc, thread, sample->arena);
}

static hw_error *walk_saved(const ghc_runtime *ghc, uint64_t thread, hw_sample *sample) {
    uint8_t window[GHC_STACK_WINDOW];
    ghc_stack stack;
    hw_ghc_stack_open(&stack, ghc, thread, window);
    return hw_ghc_walk_stack(&stack, 0, &sample->walk);
}

static hw_error *sample_running(const ghc_runtime *ghc, uint64_t capability, const hw_os_thread *stopped,
                                hw_sample *sample) {
    hw_native_walk native = {.cache = &sample->unwinder, .registers = stopped->registers};
    HW_TRY(hw_ghc_walk_machine(ghc, &native, &sample->walk));
    bool reaches_haskell = native.ended == HW_UNWOUND_NO_TABLE;
    bool is_in_c = native.visited || !hw_ghc_code_segment(ghc, stopped->registers.value[HW_PC]);
    /* C code that no Haskell code called is the interpreter, or the way in or out. */
    sample->activity = native.ended == HW_UNWOUND_OUTERMOST ? HW_IN_RUNTIME
                       : is_in_c                            ? HW_IN_FOREIGN_CODE
                                                            : HW_IN_PROGRAM;
    uint64_t thread = ghc_word(ghc, capability + GHC_CAP_CURRENT_THREAD);
    uint8_t window[GHC_STACK_WINDOW];
    ghc_stack stack;
    add_label(ghc, thread, sample);
    if (reaches_haskell && hw_register_known(&native.registers, ghc->pinned.sp) &&
        hw_ghc_stack_open_at(&stack, ghc, thread, native.registers.value[ghc->pinned.sp], window))
        return hw_ghc_walk_stack(&stack, 0, &sample->walk);
    return NULL;
}

/* An OS thread that the runtime does not know runs foreign code too. */
static hw_error *sample_foreign(hw_runtime *runtime, int os_thread, bool is_scheduler, hw_sample *sample) {
    const ghc_runtime *ghc = ghc_of(runtime);
    hw_moment moment = hw_ghc_moment(runtime);
    HW_SCOPED_ARRAY ghc_foreign_calls calls = {0};
    HW_TRY(hw_ghc_foreign_calls(ghc, NULL, &calls));
    HW_EACH(call, &calls) {
        if (call->os_thread != os_thread || (is_scheduler && (ghc->threaded || is_collecting(moment))))
            continue;
        sample->activity = HW_IN_FOREIGN_CODE;
        if (is_collecting(moment))
            return NULL;
        add_label(ghc, call->thread, sample);
        HW_TRY(walk_saved(ghc, call->thread, sample));
        sample->is_lost = has_moved(runtime, moment);
        return NULL;
    }
    sample->activity = !is_scheduler           ? HW_IN_FOREIGN_CODE
                       : is_collecting(moment) ? HW_IN_COLLECTOR
                                               : HW_IN_RUNTIME;
    return NULL;
}

static hw_error *sample_os_thread(hw_runtime *runtime, hw_os_ids ids, const hw_os_thread *stopped,
                                  hw_sample *sample) {
    const ghc_runtime *ghc = ghc_of(runtime);
    int os_thread = ghc->threaded ? ids.inner : ids.outer;
    bool is_scheduler = false;
    HW_EACH(capability, &ghc->capabilities) {
        int owner;
        HW_TRY(hw_ghc_capability_owner(ghc, *capability, NULL, &owner));
        if (owner != os_thread)
            continue;
        is_scheduler = true;
        if (!hw_ghc_is_in_haskell(ghc, *capability))
            continue;
        sample->needs_stop = !stopped;
        return stopped ? sample_running(ghc, *capability, stopped, sample) : NULL;
    }
    return sample_foreign(runtime, os_thread, is_scheduler, sample);
}

static hw_error *sample_thread(const ghc_runtime *ghc, uint64_t address, hw_sample *sample) {
    uint64_t capability = ghc_peek(ghc, address, ghc_tso_capability(ghc->release));
    if (hw_ghc_is_finished(ghc, address) || (ghc_word(ghc, capability + GHC_CAP_CURRENT_THREAD) == address &&
                                             hw_ghc_is_in_haskell(ghc, capability)))
        return NULL;
    hw_thread thread = {.address = address, .label = hw_ghc_thread_label(ghc, address, sample->arena)};
    if (hw_ghc_is_manager(ghc, hw_ghc_thread_id(ghc, address), thread.label))
        return NULL;
    hw_ghc_thread_state(ghc, &thread);
    sample->activity = strcmp(thread.state, "foreign") ? HW_WAITING : HW_IN_FOREIGN_CODE;
    sample->state = thread.state;
    sample->label = thread.label;
    HW_TRY(walk_saved(ghc, address, sample));
    return sample->keep(sample);
}

static hw_error *sample_waiting(hw_runtime *runtime, hw_sample *sample) {
    const ghc_runtime *ghc = ghc_of(runtime);
    hw_moment moment = hw_ghc_moment(runtime);
    HW_SCOPED_MAP hw_map seen = {0};
    for (uint64_t number = 0; number < ghc->generation_count && !is_collecting(moment); number++) {
        ghc_info info;
        for (uint64_t thread = ghc_generation_word(ghc, number, GHC_GEN_THREADS);
             ghc_info_at(ghc, NULL, ghc_word(ghc, thread), &info) && info.type == GHC_TSO &&
             !hw_map_get(&seen, thread, NULL);
             thread = ghc_peek(ghc, thread, GHC_TSO_GLOBAL_LINK)) {
            HW_TRY(hw_map_put(&seen, thread, 0));
            HW_TRY(sample_thread(ghc, thread, sample));
        }
    }
    sample->is_lost = is_collecting(moment) || has_moved(runtime, moment);
    return NULL;
}

const hw_sample_ops hw_ghc_samples = {refresh, sample_os_thread, sample_waiting};
