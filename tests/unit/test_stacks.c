/* Folding and its limits, on stacks that the test draws. */
#include "analysis/threads/backtrace.h"
#include "analysis/threads/crowd.h"
#include "support/unit.h"

#include <inttypes.h>

typedef struct drawn {
    hw_runtime runtime;
    const hw_frame *frames;
    size_t count;
} drawn;

static hw_error *walk_drawn(hw_runtime *runtime, const hw_thread *thread, hw_stack_kind kind, hw_walk *walk) {
    (void)thread;
    (void)kind;
    const drawn *self = (const drawn *)runtime;
    for (size_t i = 0; i < self->count && !walk->enough; i++)
        HW_TRY(walk->visit(walk, &self->frames[i]));
    return NULL;
}

static void name_drawn(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_frame_names *names) {
    (void)runtime;
    names->name = hw_arena_format(arena, "p%" PRIu64, frame->procedure);
}

static const hw_stack_ops STACKS = {.walk = walk_drawn, .name_frame = name_drawn};
static const hw_runtime_ops OPS = {.stacks = &STACKS};

static hw_stack fold(const hw_frame *frames, size_t count, hw_stack_query query, hw_arena *arena) {
    drawn runtime = {{.ops = &OPS}, frames, count};
    hw_target target = {.runtime = &runtime.runtime};
    HW_SCOPED(hw_procedures_release) hw_procedures procedures = {.runtime = &runtime.runtime};
    hw_stack stack;
    assert_succeeds(hw_build_stack(&target, &procedures, &(hw_thread){0}, &query, arena, &stack));
    return stack;
}

enum { DEPTH = 3000, PHASE = 300 };

/* A clique ends at the first frame below which none of the procedures so far comes again. */
static size_t block_end(const hw_frame *frames, size_t first) {
    size_t end = first + 1;
    for (size_t i = first; i < end; i++)
        for (size_t later = end; later < DEPTH; later++)
            end = frames[later].procedure == frames[i].procedure ? later + 1 : end;
    return end;
}

static void cliques_are_those_of_the_definition(void **state) {
    (void)state;
    static hw_frame frames[DEPTH];
    for (uint64_t round = 0, seed = 0; round < 20; round++) {
        for (uint64_t i = 0, base = 0; i < DEPTH; i++) {
            base += i % PHASE ? 0 : 3 + random_below(&seed, 4);
            frames[i] = (hw_frame){.procedure = base + random_below(&seed, 4)};
        }
        HW_SCOPED_ARENA hw_arena arena = {0};
        hw_stack stack = fold(frames, DEPTH, (hw_stack_query){0}, &arena);
        size_t level = 0;
        for (size_t i = 0; i < stack.line_count; level = block_end(frames, level), i++) {
            assert_int_equal(stack.lines[i].level, level);
            assert_int_equal(stack.lines[i].count, block_end(frames, level) - level);
        }
        assert_int_equal(level, DEPTH);
    }
}

static void frames_are_limited_but_tail_calls_are_not(void **state) {
    (void)state;
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_frame frames[] = {{.procedure = 1, .reuses = 2 * HW_MAX_FRAMES},
                         {.procedure = 2, .repeats = HW_MAX_FRAMES - 2},
                         {.procedure = 3}};
    assert_null(fold(frames, 2, (hw_stack_query){0}, &arena).broken);
    assert_non_null(fold(frames, 3, (hw_stack_query){0}, &arena).broken);
}

static void too_many_threads_are_refused_before_they_are_listed(void **state) {
    (void)state;
    hw_target target = {.runtime = &(hw_runtime){.ops = &OPS, .thread_count = HW_MAX_THREADS + 1}};
    HW_SCOPED(hw_crowd_release) hw_crowd crowd;
    hw_error *error = hw_crowd_open(&target, &crowd);
    assert_int_equal(error ? error->kind : HW_ERROR_USAGE, HW_ERROR_RESOURCES);
    hw_error_free(error);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cliques_are_those_of_the_definition),
        cmocka_unit_test(frames_are_limited_but_tail_calls_are_not),
        cmocka_unit_test(too_many_threads_are_refused_before_they_are_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
