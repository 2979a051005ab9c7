/* Finds the runtime's global structures by their shapes. Works on a running process too. */
#include "runtime/ghc/ghc.h"

#include "runtime/ghc/blocks.h"

/* No more than a handful of variables pass for the one that is sought. The limit bounds a damaged image's
 * cost. */
enum { MAX_CANDIDATES = 256 };

/* The runtime registers more of its own static closures than this as it starts, and never frees them. */
enum { FIRST_STABLE_POINTERS = 9, INITIAL_STABLE_POINTERS = 64 };

#define RESERVATION ((uint64_t)1 << 40)
#define MAX_GLOBALS (256 * HW_MIB)

static bool is_plain_memory(const hw_mapping *mapping) {
    return !mapping->path && !mapping->shared && !mapping->executable;
}

/* Megablocks that have gone back to the system read as zeros, and they go lowest first. */
static bool has_megablocks(const hw_image *image, const hw_mapping *mapping) {
    if (!is_plain_memory(mapping) || !mapping->writable)
        return false;
    for (uint64_t megablock = hw_round_up(mapping->start, GHC_MEGABLOCK);
         megablock + GHC_MEGABLOCK <= mapping->end; megablock += GHC_MEGABLOCK) {
        uint64_t first_block = megablock + GHC_FIRST_BLOCK * GHC_BLOCK;
        uint64_t start = hw_image_word(image, ghc_descriptor(first_block) + GHC_BD_START);
        if (start == first_block)
            return true;
        /* Other memory is not worth a search. */
        if (mapping->start % GHC_MEGABLOCK || mapping->end % GHC_MEGABLOCK ||
            (start && megablock == mapping->start))
            break;
    }
    return false;
}

/* The heap is the used part of one reservation. A debugging runtime punches holes into it, which gcore leaves
 * out. */
bool hw_ghc_find_heap(ghc_runtime *ghc) {
    const hw_image *image = ghc->base.image;
    const hw_mapping *mapping = image->mappings.at, *end = mapping + image->mappings.count;
    while (mapping < end &&
           !(ghc->heap.start ? mapping->end > ghc->heap.start : has_megablocks(image, mapping)))
        mapping++;
    if (mapping == end)
        return false;
    if (!ghc->heap.start)
        ghc->heap.start = hw_round_up(mapping->start, GHC_MEGABLOCK);
    /* After an exec, the next mapping is another program's, and terabytes away. */
    if (mapping->start > ghc->heap.start + RESERVATION)
        return false;
    ghc->heap.end = hw_round_down(mapping->end, GHC_MEGABLOCK);
    for (mapping++;
         mapping < end && mapping->start - ghc->heap.start < RESERVATION && is_plain_memory(mapping);
         mapping++) {
        bool follows_hole = !mapping[-1].writable || mapping->start != mapping[-1].end;
        if (mapping->writable && follows_hole && !has_megablocks(image, mapping))
            break;
        if (mapping->writable)
            ghc->heap.end = hw_round_down(mapping->end, GHC_MEGABLOCK);
    }
    return ghc->heap.end > ghc->heap.start;
}

static bool is_c_data(const ghc_runtime *ghc, uint64_t address) {
    if (!address || address % GHC_WORD || hw_range_has(ghc->heap, address))
        return false;
    const hw_mapping *mapping = hw_mapping_at(ghc->base.image, address);
    return mapping && mapping->writable && !mapping->shared;
}

static bool is_code(const ghc_runtime *ghc, uint64_t address) {
    const hw_mapping *mapping = hw_mapping_at(ghc->base.image, address);
    return mapping && mapping->executable;
}

static bool is_capability(const ghc_runtime *ghc, uint64_t address, uint32_t number) {
    uint8_t bytes[GHC_CAP_COMMON_SIZE];
    return is_c_data(ghc, address) && hw_image_read(ghc->base.image, address, bytes, sizeof bytes) &&
           hw_load32(bytes + GHC_CAP_NUMBER) == number && is_code(ghc, hw_load64(bytes + GHC_CAP_GC_ENTER)) &&
           is_code(ghc, hw_load64(bytes + GHC_CAP_GC_FUN)) &&
           is_c_data(ghc, hw_load64(bytes + GHC_CAP_NURSERY)) &&
           ghc_is_descriptor(ghc, ghc_word(ghc, hw_load64(bytes + GHC_CAP_NURSERY)));
}

static hw_error *read_globals(const ghc_runtime *ghc, hw_range globals, hw_u64s *words) {
    size_t count = (globals.end - globals.start) / GHC_WORD;
    if (!HW_RESERVE(words, count))
        return HW_NO_MEMORY;
    words->count = hw_image_read(ghc->base.image, globals.start, words->at, count * GHC_WORD) ? count : 0;
    return NULL;
}

static hw_error *consult(ghc_runtime *ghc, uint64_t start, uint64_t size) {
    return HW_APPEND(&ghc->consulted, (hw_range){start, start + size});
}

/* Some releases keep the array of capabilities among their globals, others a pointer to it. Several other
 * variables look like an array of one, so the longest wins. */
static hw_error *find_capabilities_in(ghc_runtime *ghc, hw_range globals, const hw_u64s *words) {
    uint64_t best = 0;
    uint32_t best_count = 0, candidates = 0;
    HW_EACH(word, words) {
        if (!is_c_data(ghc, *word))
            continue;
        uint64_t first = ghc_word(ghc, *word);
        bool is_array = is_code(ghc, first); /* a capability begins with an info pointer */
        uint64_t array = is_array ? globals.start + (uint64_t)(word - words->at) * GHC_WORD : *word;
        first = is_array ? *word : first;
        /* Each look at a running process is a system call, and no capability ever moves. */
        uint32_t count =
            ghc->capabilities.count ? first == ghc->capabilities.at[0] : is_capability(ghc, first, 0);
        if (count && ++candidates > MAX_CANDIDATES)
            break;
        while (count && count < GHC_MAX_CAPABILITIES &&
               is_capability(ghc, ghc_word(ghc, array + count * GHC_WORD), count))
            count++;
        if (count > best_count) {
            best = array;
            best_count = count;
        }
    }
    if (!best_count)
        return NULL;
    ghc->globals = globals;
    ghc->capabilities.count = 0;
    HW_TRY(consult(ghc, best, best_count * GHC_WORD));
    for (uint32_t i = 0; i < best_count; i++) {
        HW_TRY(HW_APPEND(&ghc->capabilities, ghc_word(ghc, best + i * GHC_WORD)));
        HW_TRY(consult(ghc, ghc->capabilities.at[i], GHC_CAP_MAX_SIZE));
    }
    return NULL;
}

static hw_error *not_started(const ghc_runtime *ghc, const char *what) {
    return hw_fail(HW_ERROR_TARGET,
                   "cannot find the %s of %s; its GHC runtime may be starting or shutting down", what,
                   ghc->base.image->program);
}

hw_error *hw_ghc_find_capabilities(ghc_runtime *ghc) {
    HW_SCOPED_ARRAY hw_u64s words = {0};
    /* The name only sets the order: the executable may hold a copy of some of a shared runtime's data. */
    for (int shared_runtime = 1; shared_runtime >= 0; shared_runtime--) {
        HW_EACH(module, &ghc->base.image->modules) {
            hw_range globals = {hw_round_up(module->zeroed.start, GHC_WORD), module->zeroed.end};
            if (!!strstr(module->path, "libHSrts") != shared_runtime || globals.end <= globals.start)
                continue;
            /* The runtime is linked after the program's own C code. */
            globals.start =
                hw_max(globals.start, hw_round_up(globals.end - hw_min(globals.end, MAX_GLOBALS), GHC_WORD));
            words.count = 0;
            HW_TRY(read_globals(ghc, globals, &words));
            HW_TRY(find_capabilities_in(ghc, globals, &words));
            if (ghc->capabilities.count)
                return NULL;
        }
    }
    return not_started(ghc, "capabilities");
}

/* Each generation names the next, and the oldest itself. */
static bool take_generations(ghc_runtime *ghc, uint64_t youngest) {
    if (!is_c_data(ghc, youngest))
        return false;
    uint64_t size = ghc_word(ghc, youngest + GHC_GEN_TO) - youngest;
    uint64_t threaded_size =
        ghc->debugging ? GHC_GEN_THREADED_DEBUG_SIZE : ghc->release->threaded_generation_size;
    if (!size)
        size = ghc->threaded ? threaded_size : GHC_GEN_UNTHREADED_SIZE;
    if (size < GHC_GEN_UNTHREADED_SIZE || size > GHC_GEN_MAX_SIZE ||
        (size == GHC_GEN_UNTHREADED_SIZE) == ghc->threaded)
        return false;
    for (uint64_t count = 1, at = youngest; count <= GHC_MAX_GENERATIONS; count++, at += size) {
        if ((uint32_t)ghc_word(ghc, at + GHC_GEN_NUMBER) != count - 1)
            break;
        if (ghc_word(ghc, at + GHC_GEN_TO) == at) {
            ghc->generations = youngest;
            ghc->generation_size = size;
            ghc->generation_count = count;
            return true;
        }
    }
    return false;
}

/* A nursery's first block names the youngest generation, unless a collection is shrinking the nursery and has
 * just freed that block. */
static hw_error *find_generations(ghc_runtime *ghc, const hw_u64s *words) {
    uint64_t nursery = ghc_word(ghc, ghc->capabilities.at[0] + GHC_CAP_NURSERY);
    if (take_generations(ghc, ghc_word(ghc, ghc_word(ghc, nursery) + GHC_BD_GENERATION)))
        return NULL;
    for (size_t i = words->count; i > words->count - hw_min(words->count, HW_MIB / GHC_WORD); i--) {
        /* A list of threads ends in a static closure. Other structures point to themselves too. */
        uint64_t candidate = words->at[i - 1];
        uint64_t threads = is_c_data(ghc, candidate) ? ghc_word(ghc, candidate + GHC_GEN_THREADS) : 0;
        if ((hw_range_has(ghc->heap, threads) || hw_module_at(ghc->base.image, threads)) &&
            take_generations(ghc, candidate))
            return NULL;
    }
    return not_started(ghc, "generations");
}

static bool starts_like_stable_pointers(const ghc_runtime *ghc, uint64_t table) {
    uint64_t entries[FIRST_STABLE_POINTERS];
    if (!is_c_data(ghc, table) || !hw_image_read(ghc->base.image, table, entries, sizeof entries))
        return false;
    /* Some releases leave entry 0 unused. */
    for (size_t i = 1; i < HW_COUNT(entries); i++) {
        uint64_t closure = entries[i] & ~GHC_TAG_MASK;
        if (!hw_module_at(ghc->base.image, closure) || !is_code(ghc, ghc_word(ghc, closure)))
            return false;
    }
    return true;
}

static bool may_be_entry(const ghc_runtime *ghc, hw_range table, uint64_t entry) {
    const hw_mapping *mapping = hw_mapping_at(ghc->base.image, entry);
    return !entry || hw_range_has(table, entry) || hw_range_has(ghc->heap, entry) ||
           hw_module_at(ghc->base.image, entry) || (mapping && hw_ghc_is_linker_memory(ghc, mapping));
}

/* The table's size is a 32-bit power of two, kept beside the pointer to it. A free entry points into the
 * table, and only the last is null. A smaller table would end at one of the halvings, in something else. */
static bool may_have_size(const ghc_runtime *ghc, uint64_t table, uint64_t count) {
    enum { SAMPLES = 8 };
    if (count < INITIAL_STABLE_POINTERS || count & (count - 1))
        return false;
    for (uint64_t end = INITIAL_STABLE_POINTERS; end <= count; end *= 2) {
        uint64_t entries[SAMPLES], nulls = 0;
        if (!hw_image_read(ghc->base.image, table + (end < count ? end : end - SAMPLES) * GHC_WORD, entries,
                           sizeof entries))
            return false;
        for (size_t i = 0; i < SAMPLES; i++)
            if (!may_be_entry(ghc, (hw_range){table, table + count * GHC_WORD}, entries[i]) ||
                (nulls += !entries[i]) > SAMPLES / 2)
                return false;
    }
    return true;
}

/* Tables that have been outgrown stay about, so the largest wins. */
static hw_error *find_stable_pointers(ghc_runtime *ghc, const hw_u64s *words) {
    const size_t reach = 96; /* words: the variables of the source file that owns the table */
    uint64_t best = 0, best_count = 0;
    for (size_t i = 0, candidates = 0; i < words->count && candidates < MAX_CANDIDATES; i++) {
        if (!starts_like_stable_pointers(ghc, words->at[i]))
            continue;
        candidates++;
        for (size_t half = 2 * (i - hw_min(i, reach)); half < 2 * hw_min(words->count, i + reach); half++) {
            uint64_t count = hw_load32((const uint8_t *)words->at + half * 4);
            if (count > best_count && may_have_size(ghc, words->at[i], count)) {
                best = words->at[i];
                best_count = count;
            }
        }
    }
    if (!best)
        return not_started(ghc, "stable pointers");
    ghc->stable_pointers = best;
    ghc->stable_pointer_count = best_count;
    return consult(ghc, best, best_count * GHC_WORD);
}

hw_error *hw_ghc_locate(ghc_runtime *ghc) {
    if (!hw_ghc_find_heap(ghc))
        return not_started(ghc, "heap");
    HW_SCOPED_ARRAY hw_u64s words = {0};
    HW_TRY(read_globals(ghc, ghc->globals, &words));
    ghc->consulted.count = 0;
    HW_TRY(find_capabilities_in(ghc, ghc->globals, &words));
    if (!ghc->consulted.count)
        return not_started(ghc, "capabilities");
    HW_TRY(consult(ghc, ghc->globals.start, ghc->globals.end - ghc->globals.start));
    if (!ghc->generations)
        HW_TRY(find_generations(ghc, &words));
    HW_TRY(consult(ghc, ghc->generations, ghc->generation_count * ghc->generation_size));
    return find_stable_pointers(ghc, &words);
}
