/* Every resident byte of every mapping goes to exactly one account, so the ledger adds up by construction:
 * first what the runtime's parcels cover, then the rest by the kind of mapping. */
#include "analysis/memory/survey.h"

#include "analysis/answer.h"

/* A thread's stack may share a mapping with what lies above it. Its own top is at most this far off. */
#define STACK_TOP (256 * HW_KIB)

static const hw_memory_row ROWS[HW_ACCOUNTS] = {
    [HW_LIVE_OBJECTS] = {"live objects", "reachable, so no collection can free them", 0},
    [HW_UNUSED_STACK] = {"unused stack", "in live threads' stacks, but holding no frames", 0},
    [HW_GARBAGE] = {"garbage", "unreachable, and not yet collected", 0},
    [HW_NURSERY] = {"nursery", "kept for new objects", 0},
    [HW_PINNED_WASTE] = {"pinned waste", "dead space in blocks that a live pinned object keeps", 0},
    [HW_BLOCK_ENDS] = {"block ends", "left over where the next object did not fit", 0},
    [HW_FREE_BLOCKS] = {"free blocks", "kept by the runtime for later use", 0},
    [HW_GIVEN_BACK] = {"given back lazily", "the kernel takes it when memory is short", 0},
    [HW_BOOKKEEPING] = {"bookkeeping", "the allocator's own tables", 0},
    [HW_RUNTIME_STACKS] = {"runtime stacks", "stacks that the runtime manages", 0},
    [HW_MALLOC] = {"malloc", "and other anonymous memory outside the heap", 0},
    [HW_NATIVE_STACKS] = {"native stacks", "of the operating system's threads", 0},
    [HW_MAPPED_FILES] = {"mapped files", "code, static data and shared memory", 0},
};

typedef struct bookkeeper {
    hw_ranges held;         /* stands in for the resident pages where those are unknown */
    hw_u64s stack_pointers; /* sorted */
    const hw_ranges *pages;
    const hw_image *image;
    const hw_survey *survey;
    hw_memory *memory;
} bookkeeper;

static void release_bookkeeper(bookkeeper *self) {
    free(self->held.at);
    free(self->stack_pointers.at);
}

static uint64_t overlap(hw_range a, hw_range b) {
    uint64_t start = hw_max(a.start, b.start), end = hw_min(a.end, b.end);
    return start < end ? end - start : 0;
}

/* `*next` is the first run of pages that may matter; ranges must be asked for in order. */
static uint64_t resident_within(const hw_ranges *pages, size_t *next, hw_range range) {
    uint64_t bytes = 0;
    while (*next < pages->count && pages->at[*next].end <= range.start)
        ++*next;
    for (size_t i = *next; i < pages->count && pages->at[i].start < range.end; i++)
        bytes += overlap(pages->at[i], range);
    return bytes;
}

static size_t last_at_or_below(size_t count_below) { return count_below - !!count_below; }

static uint64_t resident_in(const hw_ranges *pages, hw_range range) {
    size_t next = last_at_or_below(HW_COUNT_BELOW(pages, range.start));
    return resident_within(pages, &next, range);
}

static uint64_t take(uint64_t *from, uint64_t wanted) {
    wanted = hw_min(wanted, *from);
    *from -= wanted;
    return wanted;
}

/* Pages that were never touched are taken to be those with nothing alive in them. */
static void book_parcel(const hw_parcel *parcel, const hw_contents *contents, uint64_t resident,
                        uint64_t *accounts) {
    static const hw_account REST[HW_USES] = {
        [HW_USE_OBJECTS] = HW_GARBAGE,  [HW_USE_NURSERY] = HW_NURSERY,
        [HW_USE_PINNED] = HW_GARBAGE,   [HW_USE_STACKS] = HW_RUNTIME_STACKS,
        [HW_USE_FREE] = HW_FREE_BLOCKS, [HW_USE_BOOKKEEPING] = HW_BOOKKEEPING};
    uint64_t unfilled = parcel->unfilled, absent = parcel->range.end - parcel->range.start - resident;
    take(&unfilled, absent);
    accounts[HW_LIVE_OBJECTS] += take(&resident, contents->live - contents->unused_stack);
    accounts[HW_UNUSED_STACK] += take(&resident, contents->unused_stack);
    if (parcel->use == HW_USE_OBJECTS && contents->live)
        accounts[HW_BLOCK_ENDS] += take(&resident, unfilled);
    accounts[parcel->use == HW_USE_PINNED && contents->live ? HW_PINNED_WASTE : REST[parcel->use]] +=
        resident;
}

static uint64_t native_stack_in(const bookkeeper *self, const hw_mapping *mapping) {
    if (mapping->label && !strcmp(mapping->label, "[stack]"))
        return UINT64_MAX;
    size_t below = HW_COUNT_BELOW(&self->stack_pointers, mapping->end);
    uint64_t highest = below ? self->stack_pointers.at[below - 1] : 0;
    if (!below || highest < mapping->start)
        return 0;
    return resident_in(self->pages, (hw_range){mapping->start, hw_min(mapping->end, highest + STACK_TOP)});
}

static void book_mapping(const bookkeeper *self, const hw_mapping *mapping) {
    static const hw_account DOUBTFUL_FIRST[] = {HW_NURSERY,        HW_FREE_BLOCKS,  HW_GARBAGE,
                                                HW_RUNTIME_STACKS, HW_UNUSED_STACK, HW_PINNED_WASTE,
                                                HW_BLOCK_ENDS,     HW_BOOKKEEPING,  HW_LIVE_OBJECTS};
    const hw_parcels *parcels = &self->survey->parcels;
    const hw_range range = {mapping->start, mapping->end};
    uint64_t accounts[HW_ACCOUNTS] = {0};
    size_t next = last_at_or_below(HW_COUNT_BELOW(self->pages, range.start));
    /* A parcel that runs on into the next mapping brings its contents in proportion. */
    for (size_t i = last_at_or_below(HW_COUNT_BELOW(parcels, range.start));
         i < parcels->count && parcels->at[i].range.start < range.end; i++) {
        hw_parcel part = parcels->at[i];
        hw_contents contents = self->survey->contents[i];
        uint64_t size = part.range.end - part.range.start, inside = overlap(part.range, range);
        if (inside < size) {
            part.range = (hw_range){hw_max(part.range.start, range.start), hw_min(part.range.end, range.end)};
            contents = (hw_contents){(uint64_t)((__uint128_t)contents.live * inside / size), 0};
        }
        if (inside)
            book_parcel(&part, &contents, resident_within(self->pages, &next, part.range), accounts);
    }
    /* The kernel's figure for the mapping rules, should its pages have changed since. */
    uint64_t rest = self->memory->measured ? mapping->resident : resident_in(self->pages, range);
    self->memory->resident += rest;
    for (size_t i = HW_COUNT(DOUBTFUL_FIRST); i--;)
        accounts[DOUBTFUL_FIRST[i]] = take(&rest, accounts[DOUBTFUL_FIRST[i]]);
    uint64_t lazy = mapping->lazy;
    accounts[HW_GIVEN_BACK] = take(&lazy, take(&accounts[HW_FREE_BLOCKS], mapping->lazy));
    accounts[HW_GIVEN_BACK] += take(&rest, lazy);
    bool is_file = mapping->path || mapping->shared || (mapping->executable && mapping->label) ||
                   hw_module_at(self->image, mapping->start);
    accounts[HW_NATIVE_STACKS] = is_file || !rest ? 0 : take(&rest, native_stack_in(self, mapping));
    accounts[is_file ? HW_MAPPED_FILES : HW_MALLOC] = rest;

    for (int account = 0; account < HW_ACCOUNTS; account++)
        self->memory->rows[account].bytes += accounts[account];
    self->memory->swapped += mapping->swapped;
    self->memory->reserved += mapping->readable || mapping->executable ? 0 : range.end - range.start;
}

static void count_units(hw_occupancy *occupancy, uint64_t units, uint64_t used, uint64_t size) {
    const uint64_t quarters = HW_OCCUPANCY_CLASSES - 1;
    occupancy->counts[used ? hw_min(quarters, (used - 1) * quarters / size + 1) : 0] += units;
}

static void count_blocks(const hw_survey *survey, hw_arena *arena, hw_memory *memory) {
    hw_generation generations[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < survey->parcels.count; i++) {
        const hw_parcel *parcel = &survey->parcels.at[i];
        uint64_t size = parcel->range.end - parcel->range.start, live = survey->contents[i].live;
        if (parcel->use > HW_USE_PINNED)
            continue;
        generations[parcel->generation].bytes += size;
        generations[parcel->generation].live += live;
        memory->movable += parcel->is_movable ? live : 0;
        memory->generation_count = hw_max(memory->generation_count, parcel->generation + 1U);
        hw_occupancy *blocks = parcel->use == HW_USE_PINNED ? &memory->pinned_blocks : &memory->blocks;
        if (blocks->unit && parcel->use != HW_USE_NURSERY)
            count_units(blocks, (size + blocks->unit - 1) / blocks->unit, live, size);
    }
    memory->generations = hw_arena_copy(arena, generations, memory->generation_count, sizeof *generations);
}

/* One that is neither in use nor resident has gone back to the system. */
static void count_megablocks(const bookkeeper *self, hw_occupancy *megablocks) {
    const uint64_t unit = megablocks->unit;
    const hw_parcel *first = self->survey->parcels.at, *end = first + self->survey->parcels.count;
    for (uint64_t at = 0; unit && first < end && at < at + unit; at += unit) {
        at = hw_max(at, hw_round_down(first->range.start, unit));
        hw_range range = {at, at + unit};
        uint64_t used = 0;
        for (const hw_parcel *parcel = first; parcel < end && parcel->range.start < range.end; parcel++) {
            used += parcel->use == HW_USE_FREE ? 0 : overlap(parcel->range, range);
            first += parcel->range.end <= range.end;
        }
        if (used || resident_in(self->pages, range) > unit / 2)
            count_units(megablocks, 1, used, unit);
    }
}

hw_error *hw_build_memory(hw_target *target, const hw_survey *survey, hw_arena *arena, hw_memory *memory) {
    const hw_image *image = &target->image;
    static const hw_ledger_ops SILENT;
    const hw_ledger_ops *ops = target->runtime->ops->ledger ? target->runtime->ops->ledger : &SILENT;
    *memory = (hw_memory){.measured = image->has_residency,
                          .blocks.unit = ops->block_size,
                          .pinned_blocks.unit = ops->block_size,
                          .megablocks.unit = ops->megablock_size};
    memcpy(memory->rows, ROWS, sizeof ROWS);
    if (!ops->parcels)
        memory->rows[HW_GARBAGE].meaning = "or free: the rest of the heap's spaces";
    HW_SCOPED(release_bookkeeper)
    bookkeeper self = {.pages = &image->resident_pages, .image = image, .survey = survey, .memory = memory};
    if (!memory->measured) {
        HW_EACH(segment, &image->segments) {
            HW_TRY(HW_APPEND(&self.held, (hw_range){segment->start, segment->end}));
        }
        self.pages = &self.held;
    }
    HW_EACH(thread, &image->threads) {
        HW_TRY(HW_APPEND(&self.stack_pointers, thread->registers.value[HW_RSP]));
    }
    HW_SORT(&self.stack_pointers, hw_compare_keys);
    HW_EACH(mapping, &image->mappings) { book_mapping(&self, mapping); }
    count_blocks(survey, arena, memory);
    count_megablocks(&self, &memory->megablocks);
    hw_describe_target(target, arena, &memory->about);

    HW_SCOPED_ARRAY hw_sentences sentences = {0};
    if (ops->explain && !arena->failed)
        HW_TRY(ops->explain(target->runtime, memory, arena, &sentences));
    memory->explanations = hw_arena_copy(arena, (const void *)sentences.at, sentences.count, sizeof(char *));
    memory->explanation_count = sentences.count;
    return NULL;
}

hw_error *hw_ask_memory(hw_target *target, hw_memory **out) {
    if (!hw_has_ledger(target))
        return hw_fail(HW_ERROR_UNSUPPORTED,
                       "%s records objects, not memory; `census` shows what is alive in it", target->name);
    HW_SCOPED(hw_survey_release) hw_survey survey;
    HW_TRY(hw_survey_heap(target, HW_ALL_PARCELS, &survey));
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_memory memory;
    HW_TRY(hw_build_memory(target, &survey, &arena, &memory));
    return hw_finish_answer(&arena, &memory, sizeof memory, out);
}
