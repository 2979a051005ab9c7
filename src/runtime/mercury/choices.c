/* The nondet stack, from the newest frame down.
 *
 * An ordinary frame is on the main branch if the call chain runs through it. Any other belongs to a call that
 * has succeeded and can be retried: it stands at the call that made a higher such frame, or else is the top
 * of a side branch. Temporary frames hold only a place to resume at, in some other frame. */
#include "runtime/mercury/mercury.h"

#include <inttypes.h>

typedef struct standing {
    mercury_position position;
    uint64_t branch;
} standing;

typedef struct branches {
    HW_ARRAY(standing) standings;
    hw_map by_frame;
} branches;

static void release_branches(branches *known) {
    free(known->standings.at);
    hw_map_clear(&known->by_frame);
}

static hw_error *note_standing(branches *known, const mercury_position *position, uint64_t branch) {
    if (!position->site.procedure->is_nondet || hw_map_get(&known->by_frame, position->curfr, NULL))
        return NULL;
    HW_TRY(hw_map_put(&known->by_frame, position->curfr, known->standings.count));
    return HW_APPEND(&known->standings, (standing){*position, branch});
}

static bool is_bottom(const mercury_runtime *mercury, uint64_t previous) {
    const mercury_zone *zone = hw_mercury_zone(&mercury->nondet, previous);
    return zone && !zone->number && previous - zone->base <= MR_FIRST_NONDET_WORDS * MR_WORD;
}

static hw_error *note_main_branch(mercury_runtime *mercury, branches *known) {
    mercury_position position = mercury->top.position;
    const char *broken;
    do
        HW_TRY(note_standing(known, &position, mercury->top.position.curfr));
    while (!is_bottom(mercury, hw_mercury_fixed(mercury, position.curfr, MR_PREVFR)) &&
           hw_mercury_step(mercury, &position, &broken));
    return NULL;
}

/* A position whose procedure is NULL unless the frame can be that label's. */
static mercury_position resumed_at(mercury_runtime *mercury, uint64_t ip, uint64_t sp, uint64_t curfr) {
    mercury_position position = {hw_mercury_site_at(mercury, ip), ip, sp, curfr};
    /* Not every label has a layout: that of a commit has none. */
    if (!position.site.procedure)
        position.site = (mercury_site){hw_mercury_site_near(mercury, ip).procedure, 0};
    if (!hw_mercury_frame_fits(mercury, &position))
        position.site = (mercury_site){0};
    return position;
}

static hw_error *classify_ordinary(mercury_runtime *mercury, branches *known, mercury_frame *cursor,
                                   hw_frame *frame) {
    uint64_t address = cursor->address, index;
    if (hw_map_get(&known->by_frame, address, &index)) {
        cursor->position = known->standings.at[index].position;
        cursor->branch = known->standings.at[index].branch;
        cursor->is_top = cursor->position.sp && cursor->position.ip == mercury->top.position.ip &&
                         address == mercury->top.position.curfr;
        frame->remark = cursor->position.sp ? "on the main branch" : "within a side branch";
    } else {
        uint64_t redoip = hw_mercury_fixed(mercury, address, MR_REDOIP);
        cursor->position = resumed_at(mercury, redoip, 0, address);
        cursor->branch = address;
        /* The stubs that only fail are the runtime's. Other code without a layout may have more to try. */
        bool is_terminal = !cursor->position.site.procedure &&
                           hw_module_at(mercury->base.image, redoip) == mercury->runtime_module;
        frame->procedure = is_terminal ? MERCURY_EXHAUSTED : MERCURY_UNNAMED;
        frame->remark = is_terminal ? "terminal top of a side branch" : "top of a side branch";
    }
    if (cursor->position.sp)
        return NULL;
    mercury_position caller = resumed_at(mercury, hw_mercury_fixed(mercury, address, MR_SUCCIP), 0,
                                         hw_mercury_fixed(mercury, address, MR_SUCCFR));
    return caller.site.procedure ? note_standing(known, &caller, cursor->branch) : NULL;
}

static void classify_temporary(mercury_runtime *mercury, mercury_frame *cursor, hw_frame *frame) {
    uint64_t address = cursor->address;
    bool is_det = cursor->words == MR_DET_TEMP_WORDS;
    cursor->position = resumed_at(mercury, hw_mercury_fixed(mercury, address, MR_REDOIP),
                                  is_det ? hw_mercury_fixed(mercury, address, MR_DETFR) : 0,
                                  hw_mercury_fixed(mercury, address, MR_REDOFR));
    frame->procedure = MERCURY_STUB;
    frame->remark = is_det ? "temporary, of det code" : "temporary";
}

hw_error *hw_mercury_walk_choices(mercury_runtime *mercury, hw_walk *walk) {
    HW_SCOPED(release_branches) branches known = {0};
    HW_TRY(note_main_branch(mercury, &known));
    for (uint64_t address = mercury->top.maxfr, previous; !walk->enough; address = previous) {
        previous = hw_mercury_fixed(mercury, address, MR_PREVFR);
        mercury_frame cursor = {.address = address, .words = (address - previous) / MR_WORD};
        bool is_sentinel =
            hw_mercury_zone(&mercury->nondet, previous) != hw_mercury_zone(&mercury->nondet, address);
        if (!hw_mercury_is_older(&mercury->nondet, previous, address) ||
            (!is_sentinel && cursor.words < MR_TEMP_WORDS)) {
            walk->broken = "a nondet frame does not lead to an older one";
            break;
        }
        hw_frame frame = {.procedure = MERCURY_UNNAMED, .flags = HW_FRAME_NO_CLIQUE, .cursor = &cursor};
        if (is_sentinel) {
            frame.procedure = MERCURY_SENTINEL;
            cursor.words = 0;
        } else if (is_bottom(mercury, previous)) {
            frame.procedure = MERCURY_BOTTOM;
        } else if (cursor.words <= MR_DET_TEMP_WORDS) {
            classify_temporary(mercury, &cursor, &frame);
        } else {
            HW_TRY(classify_ordinary(mercury, &known, &cursor, &frame));
        }
        cursor.is_absent = !cursor.position.site.procedure;
        if (!cursor.is_absent) {
            frame.procedure = cursor.position.site.procedure->layout;
            frame.place = cursor.position.site.label;
        }
        HW_TRY(walk->visit(walk, &frame));
        if (frame.procedure == MERCURY_BOTTOM)
            break;
    }
    return NULL;
}

/* As the runtime writes it, but without a comma: words from the start of the segment. */
static const char *name_pointer(const mercury_stack *stack, const char *kind, uint64_t pointer,
                                hw_arena *arena) {
    const mercury_zone *zone = hw_mercury_zone(stack, pointer);
    if (!zone)
        return hw_arena_format(arena, "0x%" PRIx64, pointer);
    const char *name = hw_arena_format(arena, "%s %" PRIu64, kind, (pointer - zone->base) / MR_WORD);
    return zone->number ? hw_arena_format(arena, "%s of segment %" PRIu64, name, zone->number) : name;
}

const char *hw_mercury_describe_choice(const mercury_runtime *mercury, const mercury_frame *frame,
                                       hw_arena *arena) {
    uint64_t words[MR_NONDET_FIXED];
    const char *frames[MR_NONDET_FIXED];
    for (unsigned i = 0; i < MR_NONDET_FIXED; i++) {
        words[i] = hw_mercury_fixed(mercury, frame->address, i);
        frames[i] = name_pointer(&mercury->nondet, "non", words[i], arena);
    }
    const char *text = name_pointer(&mercury->nondet, "non", frame->address, arena);
    if (!frame->words)
        return hw_arena_format(arena, "%s, maxfr %s, curfr %s", text, frames[MR_PREVFR], frames[MR_SUCCFR]);
    text = hw_arena_format(arena, "%s, %" PRIu64 " words, redoip 0x%" PRIx64 ", redofr %s", text,
                           frame->words, words[MR_REDOIP], frames[MR_REDOFR]);
    if (frame->words == MR_DET_TEMP_WORDS)
        return hw_arena_format(arena, "%s, detfr %s", text,
                               name_pointer(&mercury->det, "det", words[MR_DETFR], arena));
    if (frame->words > MR_DET_TEMP_WORDS)
        text = hw_arena_format(arena, "%s, succip 0x%" PRIx64 ", succfr %s", text, words[MR_SUCCIP],
                               frames[MR_SUCCFR]);
    if (frame->branch)
        text = hw_arena_format(arena, "%s, branch %s", text,
                               name_pointer(&mercury->nondet, "non", frame->branch, arena));
    return text;
}
