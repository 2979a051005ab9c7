#include "image/symbol_table.h"

#include <ctype.h>
#include <errno.h>
#include <gelf.h>
#include <xxhash.h>

/* Hashing every name costs about as much as this many searches. */
enum { SEARCHES_BEFORE_INDEX = 8 };
/* How far back to look for a large symbol that has labels inside it. */
enum { MAX_NESTED = 16 };
enum { BUCKETS = 4096 };

/* A table of half a million symbols is asked for a few dozen. So one pass only chains the entries of each
 * bucket of addresses, and a bucket is sorted when it is first looked at. */
typedef struct bucket {
    uint32_t chain; /* the successor of an entry's index; 0 at the end, and once they are in `sorted` */
    uint32_t first, count;
} bucket;

struct hw_address_index {
    bucket buckets[BUCKETS];
    uint32_t *sorted, sorted_count;
    uint32_t chains[]; /* by entry */
};

static Elf_Data *section_data(Elf_Scn *section) {
    Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    return data && data->d_buf && data->d_size ? data : NULL;
}

bool hw_symbol_table_from_elf(hw_symbol_table *table, Elf *elf, unsigned type) {
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr copy, *header = gelf_getshdr(section, &copy); /* in place, it may be unaligned */
        if (!header || gelf_getclass(elf) != ELFCLASS64 || header->sh_type != type)
            continue;
        Elf_Data *entries = section_data(section), *strings = section_data(elf_getscn(elf, header->sh_link));
        if (!entries || !strings || ((const char *)strings->d_buf)[strings->d_size - 1])
            return false;
        table->entries = entries->d_buf;
        table->count = entries->d_size / sizeof(Elf64_Sym);
        table->strings = strings->d_buf;
        table->strings_size = strings->d_size;
        return true;
    }
    return false;
}

static bool take_hexadecimal(char **text, uint64_t *number) {
    if (!isxdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, text, 16);
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return blanks && !errno;
}

static char *trimmed(char *line) {
    size_t length = strlen(line);
    while (length && isspace((unsigned char)line[length - 1]))
        line[--length] = '\0';
    return line + strspn(line, " \t");
}

hw_error *hw_symbol_table_from_map(hw_symbol_table *table, const char *map, size_t size, const char *path,
                                   hw_arena *arena) {
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    if (size >= UINT32_MAX)
        return hw_fail(HW_ERROR_TARGET, "%s is too large to be a map of symbols", path);
    /* The names stay where they are, in a copy of the text. */
    char *strings = hw_arena_allocate(arena, size + 1, 1), *end = strings + size, *line = strings;
    if (!strings)
        return HW_NO_MEMORY;
    if (size)
        memcpy(strings, map, size);
    if (!strncmp(line, "\xff\xfe", 2) || !strncmp(line, "\xfe\xff", 2))
        return hw_fail(HW_ERROR_TARGET, "%s is in UTF-16; save it as UTF-8", path);
    if (!strncmp(line, BYTE_ORDER_MARK, sizeof BYTE_ORDER_MARK - 1))
        line += sizeof BYTE_ORDER_MARK - 1;

    HW_SCOPED_ARRAY HW_ARRAY(Elf64_Sym) entries = {0};
    for (size_t number = 1; line < end; number++) {
        char *stop = line + strcspn(line, "\r\n");
        stop += stop[0] == '\r' && stop[1] == '\n';
        bool is_text = *stop || stop == end;
        *stop = '\0';
        char *text = trimmed(line);
        line = stop + 1;
        if (is_text && !*text)
            continue;
        Elf64_Sym entry = {.st_shndx = 1};
        if (!is_text || !take_hexadecimal(&text, &entry.st_value) || !take_hexadecimal(&text, &entry.st_size))
            return hw_fail(HW_ERROR_TARGET,
                           "%s, line %zu: expected START SIZE NAME, the first two in hexadecimal", path,
                           number);
        entry.st_name = (uint32_t)(text - strings);
        table->span.start = entries.count ? hw_min(table->span.start, entry.st_value) : entry.st_value;
        table->span.end = hw_max(table->span.end, entry.st_value);
        HW_TRY(HW_APPEND(&entries, entry));
    }
    table->entries = hw_arena_copy(arena, entries.at, entries.count, sizeof *entries.at);
    table->strings = strings;
    if (arena->failed)
        return HW_NO_MEMORY;
    table->count = entries.count;
    table->strings_size = size + 1;
    return NULL;
}

void hw_symbol_table_release(hw_symbol_table *table) {
    free(table->by_address);
    free(table->by_name.entries);
    *table = (hw_symbol_table){0};
}

static Elf64_Sym entry_at(const hw_symbol_table *table, size_t index) {
    Elf64_Sym entry;
    memcpy(&entry, table->entries + index * sizeof entry, sizeof entry);
    return entry;
}

bool hw_symbol_table_get(const hw_symbol_table *table, size_t index, hw_symbol *symbol) {
    Elf64_Sym entry = entry_at(table, index);
    unsigned type = ELF64_ST_TYPE(entry.st_info);
    if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS || !entry.st_name ||
        entry.st_name >= table->strings_size || (type > STT_FUNC && type != STT_GNU_IFUNC))
        return false;
    *symbol = (hw_symbol){entry.st_value + table->bias, entry.st_size, table->strings + entry.st_name};
    return true;
}

static uint64_t hash_of(const char *name) { return XXH3_64bits(name, strlen(name)); }

static void index_names(hw_symbol_table *table) {
    hw_symbol symbol;
    for (size_t index = 0; index < table->count; index++)
        if (hw_symbol_table_get(table, index, &symbol) &&
            hw_map_put(&table->by_name, hash_of(symbol.name), index)) {
            hw_map_clear(&table->by_name);
            return;
        }
}

bool hw_symbol_table_named(hw_symbol_table *table, const char *name, hw_symbol *symbol) {
    if (table->searches++ == SEARCHES_BEFORE_INDEX)
        index_names(table);
    uint64_t end = table->count;
    if (table->by_name.count) {
        if (!hw_map_get(&table->by_name, hash_of(name), &end))
            return false;
        end++;
    }
    /* Backwards, because ELF lists the global symbols last. */
    for (hw_symbol found; end--;)
        if (hw_symbol_table_get(table, end, &found) && !strcmp(found.name, name)) {
            *symbol = found;
            return true;
        }
    return false;
}

static uint64_t address_of(const hw_symbol_table *table, size_t index) {
    return hw_load64(table->entries + index * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_value)) +
           table->bias;
}

static size_t bucket_of(const hw_symbol_table *table, uint64_t address) {
    return address < table->span.start
               ? 0
               : hw_min((address - table->span.start) >> table->bucket_shift, BUCKETS - 1);
}

static bool index_addresses(hw_symbol_table *table) {
    if (table->by_address || !table->count || table->count >= UINT32_MAX)
        return table->by_address;
    struct hw_address_index *index = calloc(1, sizeof *index + 2 * table->count * sizeof(uint32_t));
    *table->out_of_memory |= !index;
    if (!(table->by_address = index))
        return false;
    index->sorted = index->chains + table->count;
    while ((table->span.end - table->span.start) >> table->bucket_shift >= BUCKETS)
        table->bucket_shift++;
    const hw_symbol_table fixed = *table;
    for (uint32_t i = 0; i < fixed.count; i++) {
        bucket *own = &index->buckets[bucket_of(&fixed, address_of(&fixed, i))];
        index->chains[i] = own->chain;
        own->chain = i + 1;
    }
    return true;
}

static int compare_addresses(const void *a, const void *b, void *table) {
    int order = hw_compare(address_of(table, hw_load32(a)), address_of(table, hw_load32(b)));
    return order ? order : hw_compare(hw_load32(a), hw_load32(b));
}

static const bucket *sorted_bucket(hw_symbol_table *table, size_t number) {
    struct hw_address_index *index = table->by_address;
    bucket *own = &index->buckets[number];
    if (!own->chain)
        return own;
    own->first = index->sorted_count;
    for (hw_symbol symbol; own->chain; own->chain = index->chains[own->chain - 1])
        if (hw_symbol_table_get(table, own->chain - 1, &symbol))
            index->sorted[own->first + own->count++] = own->chain - 1;
    index->sorted_count += own->count;
    qsort_r(index->sorted + own->first, own->count, sizeof *index->sorted, compare_addresses, table);
    return own;
}

/* Between two symbols, in order of address. */
typedef struct position {
    size_t bucket, rank;
} position;

/* After all that start at or before `address`. */
static position position_of(hw_symbol_table *table, uint64_t address) {
    position at = {bucket_of(table, address), 0};
    const bucket *own = sorted_bucket(table, at.bucket);
    for (size_t high = own->count; at.rank < high;) {
        size_t middle = at.rank + (high - at.rank) / 2;
        if (address_of(table, table->by_address->sorted[own->first + middle]) <= address)
            at.rank = middle + 1;
        else
            high = middle;
    }
    return at;
}

static bool symbol_after(hw_symbol_table *table, position at, hw_symbol *symbol) {
    for (; at.bucket < BUCKETS; at = (position){at.bucket + 1, 0}) {
        const bucket *own = sorted_bucket(table, at.bucket);
        if (at.rank < own->count)
            return hw_symbol_table_get(table, table->by_address->sorted[own->first + at.rank], symbol);
    }
    return false;
}

static bool step_back(hw_symbol_table *table, position *at, hw_symbol *symbol) {
    while (!at->rank && at->bucket)
        at->rank = sorted_bucket(table, --at->bucket)->count;
    if (!at->rank)
        return false;
    at->rank--;
    return symbol_after(table, *at, symbol);
}

bool hw_symbol_table_around(hw_symbol_table *table, uint64_t address, hw_symbol around[2]) {
    if (!index_addresses(table))
        return false;
    position at = position_of(table, address);
    return symbol_after(table, at, &around[1]) && step_back(table, &at, &around[0]);
}

bool hw_symbol_table_at(hw_symbol_table *table, uint64_t address, hw_symbol *symbol) {
    if (!index_addresses(table))
        return false;
    position at = position_of(table, address);
    hw_symbol found;
    for (int back = 0; back < MAX_NESTED && step_back(table, &at, &found); back++)
        if (address - found.address < hw_max(found.size, 1)) {
            *symbol = found;
            return true;
        }
    return false;
}
