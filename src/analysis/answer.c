#include "analysis/answer.h"

typedef struct package {
    hw_arena arena;
    max_align_t answer[];
} package;

void hw_describe_target(hw_target *target, hw_arena *arena, hw_about *about) {
    const hw_runtime *runtime = target->runtime;
    const char **notes = HW_NEW(arena, const char *, runtime->notes.count);
    for (size_t i = 0; notes && i < runtime->notes.count; i++)
        notes[i] = hw_arena_string(arena, runtime->notes.at[i]);
    *about = (hw_about){.name = hw_arena_string(arena, target->name),
                        .program = hw_arena_string(arena, target->image.program),
                        .pid = target->image.pid,
                        .runtime = runtime->ops->name,
                        .title = runtime->ops->title,
                        .version = hw_arena_string(arena, runtime->version),
                        .state = runtime->state ? runtime->state : "idle",
                        .pause_ms = target->image.pause_seconds * 1e3,
                        .time = target->image.time,
                        .spooled = target->image.spooled,
                        .traced = target->marks.heap,
                        .all = target->all,
                        .signal = target->image.signal,
                        .complete = !runtime->incomplete,
                        .total = target->marks.total,
                        .guessed = target->marks.guessed,
                        .notes = notes,
                        .note_count = runtime->notes.count};
    arena->failed |= target->arena.failed || runtime->arena.failed || hw_image_ran_out(&target->image);
}

hw_error *hw_finish_answer(hw_arena *arena, const void *answer, size_t size, void *out) {
    package *whole = hw_arena_allocate(arena, 1, sizeof *whole + size);
    if (arena->failed)
        return HW_NO_MEMORY;
    void *copy = memcpy(whole->answer, answer, size);
    whole->arena = *arena;
    *arena = (hw_arena){0};
    memcpy(out, (const void *)&copy, sizeof copy);
    return NULL;
}

void hw_free(void *answer) {
    if (!answer)
        return;
    hw_arena arena = ((package *)((char *)answer - offsetof(package, answer)))->arena;
    hw_arena_release(&arena);
}
