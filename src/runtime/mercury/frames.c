#include "runtime/mercury/mercury.h"

enum { MAX_SEGMENTS = 1 << 20 };

/* More than any run has made, and few enough that levels cannot overflow. */
#define MAX_REUSES ((uint64_t)1 << 48)

/* The context names the newest zone, and beside it a list of the older ones, newest first. */
static hw_error *read_zones(mercury_runtime *mercury, uint64_t field, mercury_stack *stack) {
    uint64_t zone = mercury_word(mercury, field), older = mercury_word(mercury, field + MR_OLDER_ZONES);
    for (bool more = true; more; older = mercury_word(mercury, older + MR_WORD)) {
        mercury_zone found = {
            {mercury_word(mercury, zone + MR_ZONE_BOTTOM), mercury_word(mercury, zone + MR_ZONE_TOP)},
            mercury_word(mercury, zone + MR_ZONE_MIN),
            stack->count};
        if (found.range.start > found.base || found.base >= found.range.end || stack->count == MAX_SEGMENTS)
            return hw_fail(HW_ERROR_TARGET, "the list of stack segments of %s is damaged",
                           mercury->base.image->program);
        HW_TRY(HW_APPEND(stack, found));
        hw_boehm_claim_stack(&mercury->heap, found.base);
        more = older;
        zone = mercury_word(mercury, older);
    }
    HW_EACH(each, stack) { each->number = stack->count - 1 - each->number; }
    HW_SORT(stack, hw_compare_keys);
    return NULL;
}

hw_error *hw_mercury_read_stacks(mercury_runtime *mercury) {
    HW_TRY(read_zones(mercury, mercury->engine + MR_ENGINE_DET_ZONE, &mercury->det));
    return read_zones(mercury, mercury->engine + MR_ENGINE_NONDET_ZONE, &mercury->nondet);
}

const mercury_zone *hw_mercury_zone(const mercury_stack *stack, uint64_t pointer) {
    size_t after = HW_COUNT_BELOW(stack, pointer + 1);
    const mercury_zone *zone = after && !(pointer % MR_WORD) ? &stack->at[after - 1] : NULL;
    return zone && pointer >= zone->base && pointer < zone->range.end ? zone : NULL;
}

bool hw_mercury_is_older(const mercury_stack *stack, uint64_t frame, uint64_t other) {
    const mercury_zone *zone = hw_mercury_zone(stack, frame), *other_zone = hw_mercury_zone(stack, other);
    return zone && other_zone && (zone == other_zone ? frame < other : zone->number < other_zone->number);
}

/* Each later segment keeps the pointer into the one before, `link` words in. */
static hw_error *list_used(const mercury_runtime *mercury, const mercury_stack *stack, uint64_t pointer,
                           unsigned link, hw_ranges *used) {
    for (const mercury_zone *zone; (zone = hw_mercury_zone(stack, pointer));) {
        HW_TRY(HW_APPEND(used, (hw_range){zone->base + MR_WORD, pointer + MR_WORD}));
        pointer = mercury_word(mercury, zone->base + link * MR_WORD);
        if (!zone->number || !hw_mercury_is_older(stack, pointer, zone->base))
            break;
    }
    return NULL;
}

hw_error *hw_mercury_used_stacks(const mercury_runtime *mercury, hw_ranges *det, hw_ranges *nondet) {
    HW_TRY(list_used(mercury, &mercury->det, mercury->top.position.sp, MR_LATER_DET_WORDS, det));
    return list_used(mercury, &mercury->nondet, mercury->top.maxfr, MR_SENTINEL_WORDS, nondet);
}

uint64_t hw_mercury_fixed(const mercury_runtime *mercury, uint64_t frame, unsigned word) {
    return mercury_word(mercury, frame - word * MR_WORD);
}

uint64_t hw_mercury_slot_address(const mercury_position *position, uint64_t slot) {
    const mercury_procedure *procedure = position->site.procedure;
    if (!slot || slot > procedure->slots)
        return 0;
    if (procedure->is_nondet)
        return position->curfr - (MR_NONDET_FIXED + slot - 1) * MR_WORD;
    return position->sp ? position->sp - (slot - 1) * MR_WORD : 0;
}

bool hw_mercury_frame_fits(const mercury_runtime *mercury, const mercury_position *position) {
    const mercury_procedure *procedure = position->site.procedure;
    if (!procedure)
        return false;
    if (procedure->is_nondet) {
        uint64_t previous = hw_mercury_fixed(mercury, position->curfr, MR_PREVFR);
        uint64_t size = position->curfr - previous,
                 described = (MR_NONDET_FIXED + procedure->slots) * MR_WORD;
        /* Hand-written code, such as an exception handler, keeps more in its frame than its layout says. */
        if (!procedure->trace && !procedure->slots)
            return size >= described && hw_mercury_is_older(&mercury->nondet, previous, position->curfr);
        return size == described && hw_mercury_zone(&mercury->nondet, position->curfr);
    }
    const mercury_zone *zone = hw_mercury_zone(&mercury->det, position->sp);
    return zone && position->sp - zone->base >= procedure->slots * MR_WORD;
}

static bool fail(const char **broken, const char *why) {
    *broken = why;
    return false;
}

/* The runtime calls main above a frame of its own, but initialisers on an empty stack, where the first frame
 * may be of just that size. */
static bool is_at_bottom(mercury_runtime *mercury, uint64_t words, uint64_t ip) {
    return !words || (words == MR_FIRST_DET_WORDS && !hw_mercury_site_at(mercury, ip).label);
}

static bool pop_det(mercury_runtime *mercury, mercury_position *position, const char **broken) {
    const mercury_procedure *procedure = position->site.procedure;
    const mercury_zone *zone = hw_mercury_zone(&mercury->det, position->sp);
    if (!zone || !procedure->return_slot)
        return fail(broken, "the last procedure does not say where its return address is");
    position->ip = mercury_word(mercury, hw_mercury_slot_address(position, procedure->return_slot));
    position->sp -= procedure->slots * MR_WORD;
    uint64_t words = (position->sp - zone->base) / MR_WORD;
    if (!zone->number && is_at_bottom(mercury, words, position->ip))
        return mercury_is_code(mercury->base.image, position->ip)
                   ? false
                   : fail(broken, "the bottom frame is damaged");
    if (zone->number && words == MR_LATER_DET_WORDS) {
        position->ip = mercury_word(mercury, position->sp - MR_WORD);
        position->sp = mercury_word(mercury, position->sp);
        if (!hw_mercury_is_older(&mercury->det, position->sp, zone->base))
            return fail(broken, "a stack segment does not lead to an older one");
    }
    return true;
}

static bool pop_nondet(mercury_runtime *mercury, mercury_position *position, const char **broken) {
    uint64_t frame = position->curfr;
    position->ip = hw_mercury_fixed(mercury, frame, MR_SUCCIP);
    position->curfr = hw_mercury_fixed(mercury, frame, MR_SUCCFR);
    return hw_mercury_is_older(&mercury->nondet, position->curfr, frame) ||
           fail(broken, "a nondet frame does not lead to an older one");
}

/* Every step moves down one of the stacks, so a walk ends. */
bool hw_mercury_step(mercury_runtime *mercury, mercury_position *position, const char **broken) {
    const mercury_procedure *procedure = position->site.procedure;
    if (procedure->determinism < 0)
        return fail(broken, "the last procedure was compiled without stack layouts");
    if (!(procedure->is_nondet ? pop_nondet : pop_det)(mercury, position, broken))
        return false;
    position->site = hw_mercury_site_at(mercury, position->ip);
    if (!position->site.procedure)
        return fail(broken, "the last frame returns to code without a layout");
    return hw_mercury_frame_fits(mercury, position) || fail(broken, "the next frame does not fit its stack");
}

static hw_error *visit(const mercury_runtime *mercury, const mercury_frame *cursor, hw_walk *walk) {
    const mercury_procedure *procedure = cursor->position.site.procedure;
    hw_frame frame = {.procedure = procedure->layout, .place = cursor->position.site.label, .cursor = cursor};
    if (procedure->tail_call_slot && !cursor->is_absent) {
        uint64_t reuses =
            mercury_word(mercury, hw_mercury_slot_address(&cursor->position, procedure->tail_call_slot));
        frame.reuses = reuses < MAX_REUSES ? reuses : 0;
    }
    if (procedure->is_higher_order || !procedure->trace)
        frame.flags |= HW_FRAME_NO_CLIQUE;
    if (cursor->is_top && mercury->top.is_uncertain)
        frame.flags |= HW_FRAME_UNCERTAIN;
    if (!frame.place || cursor->is_absent)
        frame.flags |= HW_FRAME_UNKNOWN_SLOTS;
    return walk->visit(walk, &frame);
}

hw_error *hw_mercury_walk_calls(mercury_runtime *mercury, hw_walk *walk) {
    const mercury_top *top = &mercury->top;
    if (top->frameless.procedure)
        HW_TRY(visit(mercury,
                     &(mercury_frame){.position.site = top->frameless, .is_top = true, .is_absent = true},
                     walk));
    mercury_frame cursor = {.position = top->position, .is_top = true};
    for (bool more = !walk->enough; more; cursor.is_top = false) {
        HW_TRY(visit(mercury, &cursor, walk));
        more = !walk->enough && hw_mercury_step(mercury, &cursor.position, &walk->broken);
    }
    return NULL;
}
