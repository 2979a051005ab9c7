#include "image/symbol_table.h"

#include <ctype.h>
#include <errno.h>
#include <xxhash.h>

/* Hashing every name costs about as much as this many searches. */
enum { SEARCHES_BEFORE_INDEX = 8 };
/* How far back to look for a large symbol that has labels inside it. */
enum { MAX_NESTED = 64 };

static Elf_Data *section_data(Elf_Scn *section) {
    Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    return data && data->d_buf && data->d_size ? data : NULL;
}

bool hw_symbol_table_from_elf(hw_symbol_table *table, Elf *elf, unsigned type) {
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_type != type)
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
    if (!strncmp(line, BYTE_ORDER_MARK, sizeof BYTE_ORDER_MARK - 1))
        line += sizeof BYTE_ORDER_MARK - 1;

    HW_SCOPED_ARRAY HW_ARRAY(Elf64_Sym) entries = {0};
    for (size_t number = 1; line < end; number++) {
        char *stop = strchrnul(line, '\n');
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
    free(table->by_address.at);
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

static hw_error *index_addresses(hw_symbol_table *table) {
    if (!HW_RESERVE(&table->by_address, table->count))
        return HW_NO_MEMORY;
    hw_symbol symbol;
    for (size_t index = 0; index < table->count; index++)
        if (hw_symbol_table_get(table, index, &symbol))
            table->by_address.at[table->by_address.count++] = (hw_pair){symbol.address, index};
    return hw_sort_pairs(&table->by_address);
}

static size_t count_up_to(hw_symbol_table *table, uint64_t address) {
    if (!table->by_address.at && index_addresses(table))
        table->by_address.count = 0;
    return HW_COUNT_BELOW(&table->by_address, address + 1);
}

bool hw_symbol_table_around(hw_symbol_table *table, uint64_t address, hw_symbol around[2]) {
    size_t after = count_up_to(table, address);
    return after && after < table->by_address.count &&
           hw_symbol_table_get(table, table->by_address.at[after - 1].value, &around[0]) &&
           hw_symbol_table_get(table, table->by_address.at[after].value, &around[1]);
}

bool hw_symbol_table_at(hw_symbol_table *table, uint64_t address, hw_symbol *symbol) {
    size_t after = count_up_to(table, address);
    hw_symbol found;
    for (size_t back = 1; back <= hw_min(after, MAX_NESTED); back++)
        if (hw_symbol_table_get(table, table->by_address.at[after - back].value, &found) &&
            address - found.address < hw_max(found.size, 1)) {
            *symbol = found;
            return true;
        }
    return false;
}
