#include "runtime/mercury/boehm.h"

#include "runtime/mercury/data.h"

enum { NODE_PAGES = 1024, NODE_SHIFT = 22, MAX_NODES = 1 << 18, USER_ADDRESS_BITS = 47 };

typedef struct index_node {
    uint64_t headers[NODE_PAGES]; /* below BOEHM_BLOCK: none, or how far back a large block starts */
    uint64_t higher, lower, key;
} index_node;

typedef struct block_header {
    uint64_t next, previous, block;
    uint8_t kind, flags;
    uint64_t size; /* of a cell, or of a free block */
} block_header;

enum { FREE_FLAG = 4 };

/* Of the structure with the collector's tables; the top level of the index alone has this size. */
enum { LEAST_TABLES_SIZE = 16384 };

static uint64_t page_address(const index_node *node, unsigned page) {
    return (node->key << NODE_SHIFT) + page * (uint64_t)BOEHM_BLOCK;
}

static bool read_node(const hw_image *image, uint64_t address, index_node *node) {
    return address && hw_image_read(image, address, node, sizeof *node) &&
           !(node->key >> (USER_ADDRESS_BITS - NODE_SHIFT));
}

/* The header of a block in use points back at it, which confirms both layouts. */
static bool is_node(const hw_image *image, uint64_t address) {
    enum { TRIES = 8 };
    uint64_t key = hw_image_word(image, address + offsetof(index_node, key));
    index_node node;
    if (key >> (USER_ADDRESS_BITS - NODE_SHIFT) || !read_node(image, address, &node))
        return false;
    for (unsigned page = 0, tries = 0; page < NODE_PAGES && tries < TRIES; page++) {
        block_header header;
        if (node.headers[page] < BOEHM_BLOCK)
            continue;
        tries++;
        if (hw_image_read(image, node.headers[page], &header, sizeof header) && header.block &&
            header.block == page_address(&node, page) && header.size && !(header.size % 8))
            return true;
    }
    return false;
}

static hw_error *search_module(const hw_image *image, const hw_module *module, boehm_heap *heap) {
    MERCURY_SCOPED_DATA mercury_data data = {0};
    HW_TRY(hw_mercury_read_data(image, module, &data));
    for (size_t i = 0; i < data.count && !heap->node; i++)
        if ((!i || data.words[i] != data.words[i - 1]) && hw_mercury_is_allocated(image, data.words[i]) &&
            is_node(image, data.words[i]))
            *heap = (boehm_heap){.node = data.words[i], .module = module};
    return NULL;
}

hw_error *hw_boehm_find(const hw_image *image, const hw_module *likely, boehm_heap *heap) {
    HW_EACH(module, &image->modules) {
        const char *name = strrchr(module->path, '/');
        if (!heap->node && name && !strncmp(name, "/lib", 4) && strstr(name, "gc"))
            HW_TRY(search_module(image, module, heap));
    }
    return heap->node ? NULL : search_module(image, likely, heap);
}

static bool is_within(hw_range range, hw_range outer) {
    return outer.start <= range.start && range.start < range.end && range.end <= outer.end;
}

static hw_range range_at(const mercury_data *data, size_t index) {
    return index < data->count && index + 1 < data->count
               ? (hw_range){data->words[index], data->words[index + 1]}
               : (hw_range){0};
}

/* The sorted list of exclusions is itself among the tables, so one of its entries surrounds itself. So does
 * an entry of the list of roots, but that is of all the module's data. */
hw_error *hw_boehm_exclusions(const hw_image *image, const boehm_heap *heap, hw_ranges *excluded) {
    MERCURY_SCOPED_DATA mercury_data data = {0};
    HW_TRY(hw_mercury_read_data(image, heap->module, &data));
    hw_range rest = {data.start, data.start + data.count * sizeof(uint64_t)};
    size_t entry = data.count;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < data.count; i++) {
        hw_range range = range_at(&data, i);
        uint64_t size = range.end - range.start;
        if (size >= LEAST_TABLES_SIZE && size < least && is_within(range, rest) &&
            hw_range_has(range, data.start + i * sizeof(uint64_t))) {
            entry = i;
            least = size;
        }
    }
    while (is_within(range_at(&data, entry - 2), (hw_range){rest.start, range_at(&data, entry).start}))
        entry -= 2;
    for (; is_within(range_at(&data, entry), rest); entry += 2) {
        HW_TRY(HW_APPEND(excluded, range_at(&data, entry)));
        rest.start = range_at(&data, entry).end;
    }
    return NULL;
}

/* Visits the nodes in ascending order. Keys must rise, so a damaged list ends too. */
typedef struct node_cursor {
    index_node node;
    uint64_t address, next, count;
} node_cursor;

static void begin_nodes(const hw_image *image, const boehm_heap *heap, node_cursor *each) {
    *each = (node_cursor){.next = heap->node};
    for (unsigned steps = 0; steps < MAX_NODES; steps++) {
        uint64_t lower = hw_image_word(image, each->next + offsetof(index_node, lower));
        if (!lower || hw_image_word(image, lower + offsetof(index_node, higher)) != each->next)
            break;
        each->next = lower;
    }
}

static bool next_node(const hw_image *image, node_cursor *each) {
    uint64_t previous = each->node.key;
    if (each->count == MAX_NODES || !read_node(image, each->next, &each->node) ||
        (each->count++ && each->node.key <= previous))
        return false;
    each->address = each->next;
    each->next = each->node.higher;
    return true;
}

static hw_error *want_mapping(const hw_image *image, uint64_t address, hw_range *recent, hw_ranges *wanted) {
    const hw_mapping *mapping = hw_range_has(*recent, address) ? NULL : hw_mapping_at(image, address);
    if (!mapping || mapping->path)
        return NULL;
    *recent = (hw_range){mapping->start, mapping->end};
    return mapping->readable ? HW_APPEND(wanted, *recent) : NULL;
}

/* Whole mappings, which the index alone gives: reading each block's header would lengthen the pause. */
hw_error *hw_boehm_plan(const hw_image *image, const boehm_heap *heap, hw_plan *plan) {
    hw_range blocks = {0}, headers = {0};
    node_cursor each;
    for (begin_nodes(image, heap, &each); next_node(image, &each);) {
        HW_TRY(want_mapping(image, each.address, &headers, &plan->windows));
        for (unsigned page = 0; page < NODE_PAGES; page++) {
            if (each.node.headers[page])
                HW_TRY(want_mapping(image, page_address(&each.node, page), &blocks, &plan->windows));
            if (each.node.headers[page] >= BOEHM_BLOCK)
                HW_TRY(want_mapping(image, each.node.headers[page], &headers, &plan->windows));
        }
    }
    hw_ranges_merge(&plan->windows);
    HW_EACH(window, &plan->windows) {
        HW_TRY(hw_plan_add(plan, image, window->start, window->end - window->start));
    }
    return NULL;
}

static bool read_block(const hw_image *image, uint64_t address, uint64_t start, boehm_block *block) {
    block_header header;
    if (!hw_image_read(image, address, &header, sizeof header) || !header.size ||
        header.size >> USER_ADDRESS_BITS)
        return false;
    *block = (boehm_block){{start, start + hw_round_up(header.size, BOEHM_BLOCK)},
                           header.size,
                           header.flags & FREE_FLAG      ? BOEHM_FREE
                           : header.kind <= BOEHM_NORMAL ? header.kind
                                                         : BOEHM_UNCOLLECTABLE,
                           !(header.flags & FREE_FLAG) && header.kind == BOEHM_UNCOLLECTABLE};
    return block->kind == BOEHM_FREE || header.block == start;
}

hw_error *hw_boehm_open(const hw_image *image, boehm_heap *heap, bool *whole) {
    *whole = true;
    uint64_t covered = 0;
    node_cursor each;
    for (begin_nodes(image, heap, &each); next_node(image, &each);) {
        HW_TRY(hw_map_put(&heap->first_pages, each.node.key, heap->pages.count));
        for (unsigned page = 0; page < NODE_PAGES; page++) {
            uint64_t header = each.node.headers[page], start = page_address(&each.node, page);
            boehm_block block;
            bool starts = header >= BOEHM_BLOCK && start >= covered;
            bool sound = starts && read_block(image, header, start, &block);
            *whole &= sound || !starts;
            if (sound) {
                HW_TRY(HW_APPEND(&heap->blocks, block));
                covered = block.range.end;
            }
            HW_TRY(HW_APPEND(&heap->pages, sound ? (uint32_t)heap->blocks.count : 0));
        }
    }
    *whole &= !each.next;
    return NULL;
}

void hw_boehm_claim_stack(boehm_heap *heap, uint64_t address) {
    size_t after = HW_COUNT_BELOW(&heap->blocks, address + 1);
    if (after && hw_range_has(heap->blocks.at[after - 1].range, address))
        heap->blocks.at[after - 1].kind = BOEHM_STACK;
}

hw_error *hw_boehm_list_spaces(const hw_image *image, const boehm_heap *heap, hw_spaces *spaces) {
    const hw_segment *previous = NULL;
    HW_EACH(block, &heap->blocks) {
        const hw_segment *segment =
            block->kind < BOEHM_STACK ? hw_segment_at(image, block->range.start) : NULL;
        if (!segment)
            continue;
        uint64_t start = block->range.start, end = hw_min(block->range.end, segment->end);
        if (segment == previous && spaces->count)
            spaces->at[spaces->count - 1].end = end;
        else
            HW_TRY(HW_APPEND(spaces, (hw_segment){start, end, segment->bytes + (start - segment->start)}));
        previous = segment;
    }
    return NULL;
}

hw_error *hw_boehm_parcels(const boehm_heap *heap, hw_parcels *parcels) {
    static const hw_use USES[] = {[BOEHM_POINTER_FREE] = HW_USE_OBJECTS,
                                  [BOEHM_NORMAL] = HW_USE_OBJECTS,
                                  [BOEHM_UNCOLLECTABLE] = HW_USE_BOOKKEEPING,
                                  [BOEHM_STACK] = HW_USE_STACKS,
                                  [BOEHM_FREE] = HW_USE_FREE};
    HW_EACH(block, &heap->blocks) {
        hw_parcel parcel = {.range = block->range, .use = USES[block->kind]};
        if (parcel.use == HW_USE_OBJECTS)
            parcel.unfilled = (block->range.end - block->range.start) % block->cell_size;
        HW_TRY(HW_APPEND(parcels, parcel));
    }
    return NULL;
}

static bool find_page(const boehm_heap *heap, uint64_t address, uint64_t *page) {
    uint64_t first = 0;
    bool found = hw_map_get(&heap->first_pages, address >> NODE_SHIFT, &first);
    *page = first + address / BOEHM_BLOCK % NODE_PAGES;
    return found;
}

uint64_t hw_boehm_number(const boehm_heap *heap, uint64_t cell) {
    uint64_t page;
    find_page(heap, cell, &page);
    return (page * BOEHM_BLOCK + cell % BOEHM_BLOCK) >> BOEHM_GRANULE_SHIFT;
}

const boehm_block *hw_boehm_cell(const boehm_heap *heap, uint64_t address) {
    uint64_t page;
    if (!find_page(heap, address, &page))
        return NULL;
    uint32_t number = heap->pages.at[page];
    const boehm_block *block = number ? &heap->blocks.at[number - 1] : NULL;
    uint32_t offset = address % BOEHM_BLOCK;
    if (!block || block->kind >= BOEHM_STACK || block->cell_size > block->range.end - address)
        return NULL;
    return !offset || (block->cell_size < BOEHM_BLOCK && !(offset % (uint32_t)block->cell_size)) ? block
                                                                                                 : NULL;
}

void hw_boehm_release(boehm_heap *heap) {
    free(heap->blocks.at);
    free(heap->pages.at);
    hw_map_clear(&heap->first_pages);
}
