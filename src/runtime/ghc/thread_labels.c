/* Before 9.6 a label is a C string in one of the runtime's hash tables, under its thread's id. */
#include "runtime/ghc/threads.h"

enum { SEGMENT = 1024, DIRECTORY = 1024, CACHED_PAGES = 32, MAX_LABELS = 1 << 24 };

typedef struct table {
    uint32_t split, max, small_mask, large_mask, keys, buckets;
} table;

typedef struct cell {
    uint64_t key, data, next;
} cell;

/* A running process is read by the page, since a system call for each label would prolong its pause. */
typedef struct reader {
    const ghc_runtime *ghc;
    hw_ranges pages;
    hw_map seen;
    bool failed;
    uint64_t page[CACHED_PAGES];
    uint8_t bytes[CACHED_PAGES][HW_PAGE];
} reader;

static bool read_word(reader *self, uint64_t address, uint64_t *word) {
    uint64_t page = hw_round_down(address, HW_PAGE), slot = page / HW_PAGE % CACHED_PAGES;
    if (!page || address % GHC_WORD)
        return false;
    if (self->page[slot] != page) {
        self->page[slot] = 0;
        if (!hw_image_read(self->ghc->base.image, page, self->bytes[slot], HW_PAGE))
            return false;
        self->page[slot] = page;
        if (!hw_map_get(&self->seen, page, NULL))
            self->failed |=
                hw_map_put(&self->seen, page, 0) || HW_APPEND(&self->pages, (hw_range){page, page + HW_PAGE});
    }
    *word = hw_load64(self->bytes[slot] + address % HW_PAGE);
    return true;
}

/* Other tables have small keys too: that of locked files maps a descriptor to a device, an inode and a count
 * of readers. */
static bool is_label(reader *self, const cell *entry) {
    uint64_t first, word;
    if (entry->key >= self->ghc->heap.start || !read_word(self, entry->data, &first))
        return false;
    for (uint64_t at = 0; at < GHC_MAX_LABEL; at += GHC_WORD)
        if (!read_word(self, entry->data + at, &word) || memchr(&word, 0, sizeof word))
            break;
    uint64_t inode, readers;
    return first >> 32 || !read_word(self, entry->data + GHC_WORD, &inode) ||
           !read_word(self, entry->data + 2 * GHC_WORD, &readers) || !inode || !(uint32_t)readers ||
           (uint32_t)readers + 1 > SEGMENT;
}

static hw_error *read_table(reader *self, uint64_t address, const table *header, hw_map *labels) {
    uint64_t segment = 0, met = 0;
    for (uint64_t bucket = 0; bucket < header->buckets; bucket++) {
        cell entry = {0};
        if (!(bucket % SEGMENT) &&
            !read_word(self, address + sizeof *header + bucket / SEGMENT * GHC_WORD, &segment))
            break;
        read_word(self, segment + bucket % SEGMENT * GHC_WORD, &entry.next);
        for (uint64_t at; (at = entry.next) && met++ < header->keys;) {
            if (!read_word(self, at, &entry.key) || !read_word(self, at + GHC_WORD, &entry.data) ||
                !read_word(self, at + 2 * GHC_WORD, &entry.next) ||
                (!labels->count && !is_label(self, &entry)))
                return NULL;
            if (is_label(self, &entry))
                HW_TRY(hw_map_put(labels, entry.key, entry.data));
        }
    }
    return NULL;
}

static bool is_table(const ghc_runtime *ghc, uint64_t address, table *header) {
    const hw_mapping *mapping = address && !(address % 16) ? hw_mapping_at(ghc->base.image, address) : NULL;
    return mapping && mapping->writable && !mapping->path && !hw_range_has(ghc->heap, address) &&
           hw_image_read(ghc->base.image, address, header, sizeof *header) && header->max >= SEGMENT &&
           header->max <= SEGMENT * DIRECTORY && header->split < header->max &&
           header->small_mask == header->max - 1 && header->large_mask == 2 * header->max - 1 &&
           header->buckets == header->max + header->split && header->keys && header->keys < MAX_LABELS;
}

static hw_error *search(reader *self, ghc_runtime *ghc, hw_plan *plan) {
    /* The runtime's variables come last. */
    enum { REACH = 1 << 20 };
    for (uint64_t at = ghc->globals.end - hw_min(ghc->globals.end - ghc->globals.start, REACH);
         at < ghc->globals.end && !ghc->labels.count; at += GHC_WORD) {
        uint64_t address;
        table header;
        if (read_word(self, hw_round_down(at, GHC_WORD), &address) && is_table(ghc, address, &header))
            HW_TRY(read_table(self, address, &header, &ghc->labels));
    }
    if (self->failed)
        return HW_NO_MEMORY;
    HW_EACH(page, &self->pages) {
        if (plan)
            HW_TRY(hw_plan_add(plan, ghc->base.image, page->start, HW_PAGE));
    }
    return NULL;
}

hw_error *hw_ghc_find_labels(ghc_runtime *ghc, hw_plan *plan) {
    hw_map_clear(&ghc->labels);
    if (ghc->release->thread.label || !hw_ghc_keeps_labels(ghc))
        return NULL;
    HW_SCOPED_MEMORY reader *self = calloc(1, sizeof *self);
    if (!self)
        return HW_NO_MEMORY;
    self->ghc = ghc;
    hw_error *error = search(self, ghc, plan);
    free(self->pages.at);
    hw_map_clear(&self->seen);
    return error;
}
