#include "image/copy.h"

#include "base/headroom.h"
#include "image/module.h"
#include "image/pages.h"

/* One system call's worth: large enough to be cheap, small enough to share out and to give up quickly. */
#define BATCH_BYTES HW_MIB
enum { BATCH_PIECES = 256 };

/* With this much wanted of a huge page, clearing it is quicker than taking small pages one by one. */
#define DENSE_BYTES (HW_HUGE_PAGE / 8)

typedef struct transfer {
    const hw_process *process;
    const hw_hold *hold;
    HW_ARRAY(struct iovec) local, remote;
    HW_ARRAY(size_t) batch_starts;
    uint64_t batch_bytes;
} transfer;

static void release_transfer(transfer *pieces) {
    free(pieces->local.at);
    free(pieces->remote.at);
    free(pieces->batch_starts.at);
}

static hw_error *add_piece(transfer *pieces, hw_range range, uint8_t *bytes) {
    for (uint64_t size; range.start < range.end; range.start += size, bytes += size) {
        size_t batches = pieces->batch_starts.count;
        if (!batches || pieces->batch_bytes >= BATCH_BYTES ||
            pieces->local.count - pieces->batch_starts.at[batches - 1] == BATCH_PIECES) {
            HW_TRY(HW_APPEND(&pieces->batch_starts, pieces->local.count));
            pieces->batch_bytes = 0;
        }
        size = hw_min(range.end - range.start, BATCH_BYTES);
        pieces->batch_bytes += size;
        HW_TRY(HW_APPEND(&pieces->local, (struct iovec){bytes, size}));
        HW_TRY(HW_APPEND(&pieces->remote, (struct iovec){(void *)range.start, size}));
    }
    return NULL;
}

static hw_error *copy_batch(void *context, size_t batch, unsigned worker) {
    (void)worker;
    const transfer *pieces = context;
    if (pieces->hold && hw_hold_is_broken(pieces->hold))
        return NULL;
    size_t first = pieces->batch_starts.at[batch];
    size_t end =
        batch + 1 < pieces->batch_starts.count ? pieces->batch_starts.at[batch + 1] : pieces->local.count;
    return hw_process_gather(pieces->process, pieces->local.at + first, pieces->remote.at + first,
                             end - first);
}

/* Reading a page that the process never wrote would only make it resident there. */
static hw_error *add_written_pages(transfer *pieces, const hw_segment *segment, hw_range within) {
    HW_SCOPED_ARRAY hw_ranges pages = {0};
    HW_TRY(hw_process_private_pages(pieces->process, within, &pages));
    HW_EACH(run, &pages) { HW_TRY(add_piece(pieces, *run, segment->bytes + (run->start - segment->start))); }
    return NULL;
}

static hw_error *add_module_mapping(hw_image *image, hw_work *work, const hw_module *module,
                                    const hw_mapping *mapping, transfer *pieces) {
    hw_segment segment = {mapping->start, mapping->end, NULL};
    hw_range range = {mapping->start, mapping->end};
    if (module->fd >= 0 && !mapping->writable) {
        HW_TRY(hw_module_map(image, module, mapping, &segment));
        /* Code is written to only by text relocations and debuggers, and a large one is slow to check. */
        if (!mapping->executable)
            HW_TRY(add_written_pages(pieces, &segment, (hw_range){segment.start, segment.end}));
        return segment.bytes ? hw_image_add_segment(image, segment) : NULL;
    }
    /* Data is read, not mapped: much of it will be overwritten in the pause, a fault for each page. */
    hw_region region;
    HW_TRY(hw_region_allocate(work, range.end - range.start, &region));
    segment.bytes = region.bytes;
    HW_TRY(hw_image_keep(image, &region));
    ssize_t length = pread(module->fd, segment.bytes, range.end - range.start, (off_t)mapping->file_offset);
    range.start += length > 0 ? hw_round_up((uint64_t)length, HW_PAGE) : 0;
    HW_TRY(add_piece(pieces, range, segment.bytes + (range.start - segment.start)));
    return hw_image_add_segment(image, segment);
}

hw_error *hw_copy_modules(hw_image *image, hw_work *work) {
    HW_SCOPED(release_transfer) transfer pieces = {.process = image->process};
    HW_EACH(mapping, &image->mappings) {
        const hw_module *module = hw_module_at(image, mapping->start);
        if (module && mapping->readable && hw_module_owns(module, mapping))
            HW_TRY(add_module_mapping(image, work, module, mapping, &pieces));
    }
    return hw_parallel(work->jobs, pieces.batch_starts.count, copy_batch, &pieces);
}

static void release_windows(hw_copy *copy) {
    HW_EACH(window, &copy->windows) {
        hw_region_release(&window->region);
        free(window->ready);
    }
    copy->windows.count = 0;
}

void hw_copy_release(hw_copy *copy) {
    release_windows(copy);
    free(copy->windows.at);
    hw_region_release(&copy->loose);
    free(copy->loose_segments.at);
}

/* Visits the plan's ranges within `bounds`, cut at huge pages, as offsets from its start. */
typedef struct parts {
    const hw_ranges *ranges;
    hw_range bounds;
    size_t index;
    hw_range part;
} parts;

static bool next_part(parts *each) {
    for (; each->index < each->ranges->count; each->index++) {
        hw_range range = each->ranges->at[each->index];
        uint64_t from = hw_max(range.start, each->bounds.start + each->part.end);
        uint64_t to = hw_min(range.end, each->bounds.end);
        if (from >= to)
            continue;
        from -= each->bounds.start;
        each->part = (hw_range){from, hw_min(to - each->bounds.start, hw_round_up(from + 1, HW_HUGE_PAGE))};
        return true;
    }
    return false;
}

/* For each huge page's worth of a window, the memory that the plan will take there. */
static uint32_t *measure_demand(const hw_plan *plan, hw_range bounds, uint64_t capacity, uint64_t *total) {
    uint32_t *demand = calloc(capacity / HW_HUGE_PAGE + 1, sizeof *demand);
    *total = 0;
    for (parts each = {.ranges = &plan->ranges, .bounds = bounds}; demand && next_part(&each);) {
        uint32_t *bytes = &demand[each.part.start / HW_HUGE_PAGE];
        uint64_t more = *bytes + each.part.end - each.part.start;
        more = more < DENSE_BYTES ? more : HW_HUGE_PAGE;
        *total += more - *bytes;
        *bytes = (uint32_t)more;
    }
    return demand;
}

static void ask_for_huge_pages(const hw_region *region, const uint32_t *demand) {
    for (uint64_t page = 0, run = 0; page <= region->size / HW_HUGE_PAGE; page++) {
        if (demand[page] == HW_HUGE_PAGE)
            continue;
        if (run < page)
            hw_region_expect_dense(region, run * HW_HUGE_PAGE, (page - run) * HW_HUGE_PAGE);
        run = page + 1;
    }
}

typedef struct preparation {
    hw_ranges parts;
    const hw_region *region;
} preparation;

static hw_error *prepare_part(void *context, size_t index, unsigned worker) {
    (void)worker;
    const preparation *work = context;
    hw_range part = work->parts.at[index];
    return hw_region_prepare(work->region, part.start, part.end - part.start);
}

static hw_error *prepare_window(hw_copy *copy, const hw_plan *plan, hw_window *window) {
    /* The heap may grow before the pause. Address space costs nothing. */
    uint64_t capacity =
        hw_round_up(2 * (window->range.end - window->range.start) + 64 * HW_MIB, HW_HUGE_PAGE);
    uint64_t total;
    window->ready = measure_demand(plan, window->range, capacity, &total);
    if (!window->ready)
        return HW_NO_MEMORY;
    HW_TRY(hw_region_reserve(copy->work, capacity, total, &window->region));
    ask_for_huge_pages(&window->region, window->ready);

    HW_SCOPED_ARRAY preparation work = {.region = &window->region};
    for (parts each = {.ranges = &plan->ranges, .bounds = window->range}; next_part(&each);) {
        if (window->ready[each.part.start / HW_HUGE_PAGE] == HW_HUGE_PAGE)
            each.part = (hw_range){hw_round_down(each.part.start, HW_HUGE_PAGE),
                                   hw_round_up(each.part.end, HW_HUGE_PAGE)};
        HW_TRY(HW_APPEND(&work.parts, each.part));
    }
    return hw_parallel(copy->work->jobs, work.parts.count, prepare_part, &work);
}

hw_error *hw_copy_prepare(hw_copy *copy, const hw_plan *plan) {
    release_windows(copy);
    HW_EACH(range, &plan->windows) {
        HW_TRY(HW_APPEND(&copy->windows, (hw_window){.range = *range}));
        HW_TRY(prepare_window(copy, plan, &copy->windows.at[copy->windows.count - 1]));
    }
    return NULL;
}

hw_error *hw_copy_readiness(hw_copy *copy, const hw_plan *plan, hw_readiness *readiness) {
    *readiness = HW_NOT_READY;
    if (plan->windows.count != copy->windows.count)
        return NULL;
    uint64_t wanted = 0, unprepared = 0, in_memory = 0;
    for (size_t i = 0; i < plan->windows.count; i++) {
        hw_window *window = &copy->windows.at[i];
        hw_range range = plan->windows.at[i];
        if (range.start != window->range.start || range.end - range.start > window->region.size)
            return NULL;
        window->range = range;
        uint64_t total;
        HW_SCOPED_MEMORY uint32_t *demand = measure_demand(plan, range, window->region.size, &total);
        if (!demand)
            return HW_NO_MEMORY;
        wanted += total;
        for (uint64_t page = 0; page < window->region.size / HW_HUGE_PAGE; page++) {
            uint64_t lacking = demand[page] - hw_min(demand[page], window->ready[page]);
            unprepared += lacking;
            in_memory += window->region.on_disk ? 0 : lacking;
            demand[page] = window->ready[page] ? 0 : demand[page];
        }
        ask_for_huge_pages(&window->region, demand);
    }
    if (hw_headroom_allows(in_memory))
        *readiness = unprepared > hw_max(wanted / 3, 64 * HW_MIB) ? HW_READY_BUT_SLOW : HW_READY;
    return NULL;
}

/* Cuts the front off `range`: up to where a window or a module's segment begins or ends. */
static hw_error *place_front(hw_copy *copy, hw_range *range, transfer *pieces) {
    hw_range front = *range;
    uint8_t *bytes = NULL;
    size_t after = HW_COUNT_BELOW(&copy->windows, front.start + 1);
    const hw_window *window = after ? &copy->windows.at[after - 1] : NULL;
    const hw_segment *segment = hw_segment_at(copy->image, front.start);
    if (window && hw_range_has(window->range, front.start)) {
        front.end = hw_min(front.end, window->range.end);
        bytes = (uint8_t *)window->region.bytes + (front.start - window->range.start);
    } else if (segment) {
        range->start = hw_min(front.end, segment->end);
        return NULL;
    } else {
        if (copy->windows.at && after < copy->windows.count)
            front.end = hw_min(front.end, copy->windows.at[after].range.start);
        size_t next = HW_COUNT_BELOW(&copy->image->segments, front.start);
        if (next < copy->image->segments.count)
            front.end = hw_min(front.end, copy->image->segments.at[next].start);
    }
    range->start = front.end;
    return bytes ? add_piece(pieces, front, bytes)
                 : HW_APPEND(&copy->loose_segments, (hw_segment){front.start, front.end, NULL});
}

static hw_error *place_loose_segments(hw_copy *copy, transfer *pieces) {
    uint64_t size = 0;
    HW_EACH(segment, &copy->loose_segments) { size += segment->end - segment->start; }
    hw_region_release(&copy->loose);
    HW_TRY(hw_region_allocate(copy->work, size, &copy->loose));
    uint8_t *bytes = copy->loose.bytes;
    HW_EACH(segment, &copy->loose_segments) {
        segment->bytes = bytes;
        HW_TRY(add_piece(pieces, (hw_range){segment->start, segment->end}, bytes));
        bytes += segment->end - segment->start;
    }
    return NULL;
}

hw_error *hw_copy_run(hw_copy *copy, const hw_plan *plan, const hw_hold *hold) {
    hw_image *image = copy->image;
    HW_SCOPED(release_transfer) transfer pieces = {.process = image->process, .hold = hold};
    HW_EACH(mapping, &image->mappings) {
        const hw_segment *segment = mapping->writable ? hw_segment_at(image, mapping->start) : NULL;
        if (segment)
            HW_TRY(add_written_pages(&pieces, segment,
                                     (hw_range){mapping->start, hw_min(mapping->end, segment->end)}));
    }
    copy->loose_segments.count = 0;
    HW_EACH(range, &plan->ranges) {
        for (hw_range rest = *range; rest.start < rest.end;)
            HW_TRY(place_front(copy, &rest, &pieces));
    }
    HW_TRY(place_loose_segments(copy, &pieces));
    return hw_parallel(copy->work->jobs, pieces.batch_starts.count, copy_batch, &pieces);
}

hw_error *hw_copy_finish(hw_copy *copy) {
    hw_image *image = copy->image;
    HW_EACH(window, &copy->windows) {
        hw_segment segment = {window->range.start, window->range.end, window->region.bytes};
        image->spooled |= window->region.on_disk;
        HW_TRY(hw_image_keep(image, &window->region));
        HW_TRY(hw_image_add_segment(image, segment));
    }
    HW_TRY(hw_image_keep(image, &copy->loose));
    HW_EACH(segment, &copy->loose_segments) { HW_TRY(hw_image_add_segment(image, *segment)); }
    return NULL;
}
