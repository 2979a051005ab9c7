#include "analysis/answer.h"

typedef struct package {
    hw_arena arena;
    max_align_t answer[];
} package;

hw_about hw_copy_about(const hw_about *about, hw_arena *arena) {
    hw_about copy = *about;
    const char **notes = HW_NEW(arena, const char *, about->note_count);
    for (size_t i = 0; notes && i < about->note_count; i++)
        notes[i] = hw_arena_string(arena, about->notes[i]);
    copy.notes = notes;
    copy.name = hw_arena_string(arena, about->name);
    copy.program = hw_arena_string(arena, about->program);
    copy.version = hw_arena_string(arena, about->version);
    return copy;
}

void hw_describe_target(hw_target *target, hw_arena *arena, hw_about *about) {
    const hw_runtime *runtime = target->runtime;
    *about = (hw_about){.name = target->name,
                        .program = target->image.program,
                        .pid = target->image.pid,
                        .runtime = runtime->ops->name,
                        .title = runtime->ops->title,
                        .version = runtime->version,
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
                        .notes = runtime->notes.at,
                        .note_count = runtime->notes.count};
    *about = hw_copy_about(about, arena);
    arena->failed |= target->arena.failed || runtime->arena.failed || hw_image_ran_out(&target->image);
}

void hw_answer_lacks(hw_about *about, const char *note, hw_arena *arena) {
    const char **notes = HW_NEW(arena, const char *, about->note_count + 1);
    if (arena->failed)
        return;
    /* Reports give the first note as the cause. */
    size_t own = about->complete ? 0 : about->note_count;
    for (size_t i = 0; i <= about->note_count; i++)
        notes[i] = i == own ? note : about->notes[i - (i > own)];
    about->notes = notes;
    about->note_count++;
    about->complete = false;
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

hw_error *hw_ask_about(hw_target *target, hw_about **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_about about;
    hw_describe_target(target, &arena, &about);
    return hw_finish_answer(&arena, &about, sizeof about, out);
}
