#include "analysis/target.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

#define DEFAULT_MAX_PAUSE 10.0
#define DEFAULT_MAX_WAIT 30.0

/* A locked closure or a half-made one is gone a moment later. */
enum { CAPTURES = 4 };

static void drop_contents(hw_target *target) {
    for (int kind = 0; kind < HW_TREE_KINDS; kind++)
        hw_tree_release(&target->trees[kind]);
    hw_marks_release(&target->marks);
    hw_heap_release(&target->heap);
    hw_runtime_destroy(HW_TAKE(target->runtime));
    hw_image_release(&target->image);
}

void hw_close(hw_target *target) {
    if (!target)
        return;
    drop_contents(target);
    hw_arena_release(&target->arena);
    free(target);
}

static void close_scoped(hw_target **target) { hw_close(*target); }

static hw_error *mark(hw_target *target) {
    hw_marks_release(&target->marks);
    hw_heap_release(&target->heap);
    HW_TRY(hw_heap_open(target->runtime, &target->work, &target->heap));
    return hw_mark(&target->heap, &target->runtime->roots, &target->marks);
}

static hw_error *trace(hw_target *target) {
    hw_runtime *runtime = target->runtime;
    HW_TRY(hw_begin_step(&target->work, "tracing"));
    HW_TRY(runtime->ops->open(runtime));
    HW_TRY(mark(target));
    /* The very start and end of a collection can look like any other instant. */
    if (target->marks.faults && runtime->ops->canonical && !runtime->forwards) {
        runtime->forwards = true;
        HW_TRY(mark(target));
    }
    if (!target->marks.faults)
        return NULL;
    runtime->transient = true;
    return hw_runtime_lacks(runtime,
                            hw_arena_format(&runtime->arena,
                                            "%" PRIu64 " objects could not be read, the first at 0x%" PRIx64
                                            ". What only they hold is missing.",
                                            target->marks.faults, target->marks.first_fault));
}

static hw_error *capture(hw_target *target, const hw_process *process, hw_needs needs,
                         const hw_limits *limits) {
    HW_TRY(hw_live_open(process, &target->work, &target->image));
    HW_TRY(hw_runtime_recognise(&target->image, needs, &target->runtime));
    HW_TRY(hw_runtime_capture(target->runtime, &target->work, limits));
    return trace(target);
}

static hw_error *open_process(hw_target *target, int pid, const hw_options *options) {
    HW_SCOPED(hw_process_close) hw_process process;
    HW_TRY(hw_process_open(pid, &process));
    hw_limits limits = {.max_pause = options->max_pause > 0 ? options->max_pause : DEFAULT_MAX_PAUSE,
                        .max_wait = options->max_wait != 0 ? options->max_wait : DEFAULT_MAX_WAIT};
    for (int tries = 1;; tries++) {
        HW_TRY(capture(target, &process,
                       (hw_needs){options->with_values, options->with_stacks, options->with_ledger},
                       &limits));
        limits.paused = target->image.pause_seconds;
        if (!target->runtime->transient || tries == CAPTURES || limits.paused > limits.max_pause / 3)
            return NULL;
        drop_contents(target);
    }
}

static hw_error *open_named(hw_target *target, const char *name, const hw_options *options) {
    char *end;
    long pid = strtol(name, &end, 10);
    while (isspace((unsigned char)*end))
        end++;
    if (!*name)
        return hw_fail(HW_ERROR_USAGE, "the target is empty; give a pid or a program's name");
    if (*end || end == name) {
        int found;
        HW_TRY(hw_find_process(name, &found));
        pid = found;
    }
    if (pid <= 0 || pid > INT_MAX)
        return hw_fail(HW_ERROR_TARGET, "no such process: %s", name);
    return open_process(target, (int)pid, options);
}

hw_error *hw_open(const char *name, const hw_options *options, hw_target **out) {
    HW_SCOPED(close_scoped) hw_target *target = calloc(1, sizeof *target);
    if (!target)
        return HW_NO_MEMORY;
    static const hw_options defaults;
    options = options ? options : &defaults;
    target->name = hw_arena_escaped(&target->arena, name, strlen(name));
    target->work = hw_work_from(options);
    HW_TRY(open_named(target, name, options));
    target->names = HW_NEW(&target->arena, hw_type_names, target->heap.types.count);
    if (target->arena.failed)
        return HW_NO_MEMORY;
    *out = HW_TAKE(target);
    return NULL;
}

hw_error *hw_target_tree(hw_target *target, hw_tree_kind kind, hw_tree **out) {
    hw_tree *tree = *out = &target->trees[kind];
    if (tree->marks)
        return NULL;
    HW_TRY(hw_begin_step(&target->work, kind == HW_DOMINATORS ? "finding what holds what" : "finding paths"));
    hw_error *error = hw_tree_build(&target->marks, kind, tree);
    if (error)
        hw_tree_release(tree);
    return error;
}

const hw_type_names *hw_target_names(hw_target *target, uint32_t type) {
    hw_type_names *names = &target->names[type];
    if (!names->name)
        target->runtime->ops->name_type(target->runtime, &hw_target_type(target, type)->type, &target->arena,
                                        names);
    return names;
}

hw_root_name hw_target_root_name(hw_target *target, uint32_t index, hw_arena *arena) {
    if (index == HW_MANY_ROOTS)
        return (hw_root_name){"shared", "shared by several roots"};
    const hw_runtime_ops *ops = target->runtime->ops;
    const hw_root *root = &target->marks.roots.at[index];
    return (hw_root_name){ops->root_kinds[root->kind], ops->name_root(target->runtime, root, arena)};
}
