/* Lists the threads. There may be millions, and each is three cache misses that depend on one another, so
 * they are read in batches, on all cores. */
#include "runtime/ghc/stacks.h"

#include "base/sort.h"
#include "runtime/ghc/threads.h"

static void prefetch(const ghc_runtime *ghc, uint64_t address, unsigned lines) {
    for (unsigned line = 0; line < lines; line++)
        __builtin_prefetch(
            (const void *)((uintptr_t)ghc->heap_bytes + (address - ghc->heap.start) + 64UL * line));
}

void hw_ghc_prefetch_threads(const hw_runtime *runtime, const hw_thread *threads, size_t count) {
    const ghc_runtime *ghc = ghc_of_const(runtime);
    for (size_t i = 0; i < count; i++)
        prefetch(ghc, threads[i].address, 3);
    for (size_t i = 0; i < count; i++)
        prefetch(ghc, ghc_field(ghc, threads[i].address, GHC_TSO_STACK), 1);
    for (size_t i = 0; i < count; i++)
        prefetch(ghc, ghc_field(ghc, ghc_field(ghc, threads[i].address, GHC_TSO_STACK), GHC_STACK_SP), 3);
}

/* Maps each thread that has an OS thread to it. */
static hw_error *find_os_threads(const ghc_runtime *ghc, hw_map *os_threads) {
    HW_SCOPED_ARRAY ghc_foreign_calls calls = {0};
    HW_TRY(hw_ghc_foreign_calls(ghc, NULL, &calls));
    HW_EACH(call, &calls) {
        HW_TRY(hw_map_put(os_threads, ghc_follow(ghc, call->thread), (uint64_t)call->os_thread));
    }
    HW_EACH(capability, &ghc->capabilities) {
        int owner;
        HW_TRY(hw_ghc_capability_owner(ghc, *capability, NULL, &owner));
        if (hw_ghc_is_in_haskell(ghc, *capability))
            HW_TRY(
                hw_map_put(os_threads, ghc_word(ghc, *capability + GHC_CAP_CURRENT_THREAD), (uint64_t)owner));
    }
    return NULL;
}

static void note_os_thread(const ghc_runtime *ghc, hw_thread *thread, int id) {
    const hw_os_thread *os_thread = hw_os_thread_of(ghc->base.image, id);
    thread->os_thread = os_thread ? id : 0;
    if (!strcmp(thread->state, "foreign"))
        return;
    thread->state = "running";
    thread->doing = os_thread && hw_ghc_is_in_c(ghc, os_thread)
                        ? "running C code: a primitive or an unsafe foreign call"
                        : "running";
    thread->is_blocked = false;
    thread->handle = 0;
}

typedef struct lister {
    const ghc_runtime *ghc;
    hw_pairs order; /* ids and addresses */
    hw_map os_threads;
    hw_thread *threads;
    uint64_t stack_bytes;
    hw_arena labels[HW_MAX_JOBS];
} lister;

static void release_lister(lister *self) {
    free(self->order.at);
    hw_map_clear(&self->os_threads);
}

static void describe_thread(const lister *self, hw_thread *thread, hw_arena *labels) {
    const ghc_runtime *ghc = self->ghc;
    thread->label = hw_ghc_thread_label(ghc, thread->address, labels);
    thread->is_internal = hw_ghc_is_manager(ghc, thread->id, thread->label);
    if (!thread->label && thread->address == ghc->main_thread)
        thread->label = GHC_MAIN_LABEL;
    hw_ghc_thread_state(ghc, thread);
    uint64_t os_thread;
    if (hw_map_get(&self->os_threads, thread->address, &os_thread))
        note_os_thread(ghc, thread, (int)os_thread);
}

static hw_error *describe_batch(void *context, size_t batch, unsigned worker) {
    lister *self = context;
    const ghc_runtime *ghc = self->ghc;
    size_t first = batch * HW_THREAD_BATCH, count = hw_min(self->order.count - first, HW_THREAD_BATCH);
    hw_thread *threads = self->threads + first;
    for (size_t i = 0; i < count; i++)
        threads[i] =
            (hw_thread){.id = self->order.at[first + i].key, .address = self->order.at[first + i].value};
    hw_ghc_prefetch_threads(&ghc->base, threads, count);

    const hw_segment *code = NULL;
    uint64_t heap_bytes = ghc->heap.end - ghc->heap.start, bytes = 0;
    for (size_t i = 0; i < count && bytes <= heap_bytes; i++) {
        describe_thread(self, &threads[i], &self->labels[worker]);
        bytes += threads[i].stack_bytes = hw_ghc_stack_bytes(ghc, &code, threads[i].address, heap_bytes);
    }
    /* This bounds every later pass over all stacks by the size of the heap. */
    if (__atomic_add_fetch(&self->stack_bytes, bytes, __ATOMIC_RELAXED) > heap_bytes)
        return hw_fail(HW_ERROR_TARGET, "the stacks of %s are damaged: they add up to more than its heap",
                       ghc->base.image->program);
    return NULL;
}

hw_error *hw_ghc_list_threads(hw_runtime *runtime, hw_arena *arena, hw_thread_list *threads) {
    HW_SCOPED(release_lister) lister self = {.ghc = ghc_of(runtime)};
    HW_TRY(find_os_threads(self.ghc, &self.os_threads));
    if (!HW_RESERVE(&self.order, runtime->thread_count))
        return HW_NO_MEMORY;
    HW_EACH(root, &runtime->roots) {
        if (root->kind == HW_ROOT_THREAD && !root->holder)
            HW_TRY(HW_APPEND(&self.order, (hw_pair){root->detail, root->address}));
    }
    HW_TRY(hw_sort_pairs(&self.order));
    if (!HW_RESERVE(threads, self.order.count))
        return HW_NO_MEMORY;
    self.threads = threads->at + threads->count;
    hw_error *error = hw_parallel(runtime->jobs, (self.order.count + HW_THREAD_BATCH - 1) / HW_THREAD_BATCH,
                                  describe_batch, &self);
    for (size_t worker = 0; worker < HW_MAX_JOBS; worker++)
        hw_arena_adopt(arena, &self.labels[worker]);
    threads->count += error ? 0 : self.order.count;
    return error;
}
