/* Two kinds of deadlock. In a cycle each thread waits for something that only the next can give. And a
 * blocked thread that no other root reaches can never be woken, whatever it waits for. */
#include "analysis/threads/crowd.h"

typedef struct node {
    uint32_t visitor;  /* the search that met it, plus one */
    uint32_t deadlock; /* the one that it is in or behind, plus one */
} node;

typedef struct finder {
    node *nodes;
    hw_crowd *crowd;
    size_t members;
    hw_arena *arena;
    HW_ARRAY(hw_deadlock) found;
    hw_u32s threads; /* of the deadlock being added */
} finder;

static void release_finder(finder *self) {
    free(self->nodes);
    free(self->found.at);
    free(self->threads.at);
}

static hw_error *add_deadlock(finder *self, bool is_cycle) {
    size_t count = self->threads.count, listed = self->members ? hw_min(count, self->members) : count;
    hw_thread_info *threads = HW_NEW(self->arena, hw_thread_info, listed);
    if (!threads)
        return HW_NO_MEMORY;
    for (size_t i = 0; i < listed; i++)
        HW_TRY(hw_crowd_describe(self->crowd, self->threads.at[i], self->arena, &threads[i]));
    HW_EACH(index, &self->threads) { self->nodes[*index].deadlock = (uint32_t)self->found.count + 1; }
    self->threads.count = 0;
    return HW_APPEND(&self->found, (hw_deadlock){is_cycle, count, threads, listed, 0});
}

static hw_error *follow(finder *self, uint32_t first) {
    node *nodes = self->nodes;
    const uint32_t *next = self->crowd->blockers;
    uint32_t at = first;
    for (; at != HW_NOBODY && !nodes[at].visitor; at = next[at])
        nodes[at].visitor = first + 1;
    if (at == HW_NOBODY)
        return NULL;
    if (nodes[at].visitor == first + 1) {
        for (uint32_t member = at; !self->threads.count || member != at; member = next[member])
            HW_TRY(HW_APPEND(&self->threads, member));
        HW_TRY(add_deadlock(self, true));
    }
    for (uint32_t deadlock = nodes[at].deadlock; deadlock && self->found.at && first != at;
         first = next[first]) {
        nodes[first].deadlock = deadlock;
        self->found.at[deadlock - 1].behind++;
    }
    return NULL;
}

static hw_error *find_unreachable(finder *self) {
    hw_crowd *crowd = self->crowd;
    hw_target *target = crowd->target;
    HW_SCOPED_ARRAY hw_roots roots = {0};
    HW_EACH(root, &target->runtime->roots) {
        uint32_t index = root->kind == HW_ROOT_THREAD && !root->holder
                             ? hw_crowd_find(crowd, (hw_thread_key){root->detail, root->address})
                             : HW_NOBODY;
        if (index == HW_NOBODY || !crowd->threads.at[index].is_blocked)
            HW_TRY(HW_APPEND(&roots, *root));
    }
    if (roots.count == target->runtime->roots.count)
        return NULL;
    HW_TRY(hw_begin_step(&target->work, "looking for deadlocks"));
    HW_SCOPED(hw_marks_release) hw_marks marks;
    HW_TRY(hw_mark(&target->heap, &roots, &marks));
    for (uint32_t i = 0; i < crowd->threads.count; i++) {
        uint64_t place = hw_heap_place(&target->heap, crowd->threads.at[i].address);
        if (!self->nodes[i].deadlock && place != HW_NOWHERE && !hw_bit(marks.marked, place))
            HW_TRY(HW_APPEND(&self->threads, i));
    }
    return self->threads.count ? add_deadlock(self, false) : NULL;
}

hw_error *hw_find_deadlocks(hw_crowd *crowd, size_t members, hw_arena *arena, hw_threads *answer) {
    HW_SCOPED(release_finder)
    finder self = {calloc(crowd->threads.count + 1, sizeof(node)), crowd, members, arena, {0}, {0}};
    if (!self.nodes)
        return HW_NO_MEMORY;
    for (uint32_t i = 0; i < crowd->threads.count; i++)
        if (crowd->blockers[i] != HW_NOBODY)
            HW_TRY(follow(&self, i));
    /* What could not be read may be just what would wake a thread. */
    if (!crowd->target->runtime->incomplete && !crowd->target->marks.can_wake_all)
        HW_TRY(find_unreachable(&self));
    for (size_t i = 0; i < crowd->threads.count; i++)
        crowd->is_stuck[i] = self.nodes[i].deadlock;
    answer->deadlocks = hw_arena_copy(arena, self.found.at, self.found.count, sizeof *self.found.at);
    answer->deadlock_count = self.found.count;
    return NULL;
}
