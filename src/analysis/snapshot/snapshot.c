#include "heapwright/snapshot.h"

#include "analysis/answer.h"
#include "analysis/snapshot/redact.h"
#include "image/snapshot.h"

static bool has_suffix(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    return dot && !strcmp(dot, suffix);
}

hw_error *hw_check_save(const hw_save_query *query) {
    const char *path = query->path;
    if (!path || !*path)
        return hw_fail(HW_ERROR_USAGE, "say where the snapshot goes: -o FILE, or -o - for standard output");
    if (has_suffix(path, ".gz") || has_suffix(path, ".xz") || has_suffix(path, ".lz4"))
        return hw_fail(
            HW_ERROR_USAGE,
            "snapshots are compressed with zstd; end the name in .zst, or pipe -o - to another compressor");
    return hw_sink_check(path);
}

static hw_error *write_target(hw_target *target, bool redact, hw_sink *sink) {
    HW_SCOPED(hw_image_release) hw_image redacted = {0};
    if (redact)
        HW_TRY(hw_redact(target, &redacted));
    hw_image *image = redact ? &redacted : &target->image;
    HW_SCOPED_ARRAY hw_ranges heap = {0};
    HW_EACH(space, &target->runtime->heap) { HW_TRY(HW_APPEND(&heap, (hw_range){space->start, space->end})); }
    hw_snapshot_contents contents = {target->in_use.count && !redact ? &target->in_use : &image->captured,
                                     &heap};
    return hw_snapshot_write(image, &contents, &target->work, sink);
}

hw_error *hw_save(hw_target *target, const hw_save_query *query, hw_saved **out) {
    hw_needs needs = target->runtime->needs;
    if (!needs.values || !needs.stacks || !needs.ledger)
        return hw_fail(HW_ERROR_USAGE, "to save a target, open it with values, stacks and the ledger");
    HW_TRY(hw_check_save(query));
    HW_SCOPED(hw_sink_close) hw_sink sink;
    HW_TRY(hw_sink_open(query->path, query->compress || has_suffix(query->path, ".zst"), target->work.jobs,
                        &sink));
    HW_TRY(write_target(target, query->redact, &sink));

    /* The answer comes first, so that nothing can fail once an older file has gone. */
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_saved saved = {.path = hw_arena_escaped(&arena, query->path, strlen(query->path)),
                      .redacted = query->redact || target->image.redacted};
    hw_describe_target(target, &arena, &saved.about);
    hw_saved *answer;
    HW_TRY(hw_finish_answer(&arena, &saved, sizeof saved, &answer));
    hw_error *error = hw_sink_commit(&sink);
    answer->bytes = sink.size;
    if (error)
        hw_free(answer);
    else
        *out = answer;
    return error;
}
