/* Finds the stack maps of an ELF file, relocates them and names their functions.
 *
 * What the section holds for an address cannot be trusted where a relocation covers it: object files have 0
 * there, and so do position-independent files from lld, and exported functions of shared libraries. */
#include "runtime/statepoint/maps.h"

#include "base/map.h"

#include <gelf.h>
#include <inttypes.h>
#include <limits.h>

#define SECTION_NAME ".llvm_stackmaps"

/* Addresses in an object file start again in each section, so a place has the section's index above them. */
enum { SECTION_SHIFT = 40 };

enum { MAX_NAME = 4096 };

/* Sections of stack maps, and of their relocations. A file has one of each; damaged headers can make any
 * number of them cover the same bytes. */
enum { MAX_SECTIONS = 256 };

typedef struct symbol_table {
    Elf_Data *symbols, *large_indexes;
    size_t strings;
} symbol_table;

typedef struct reader {
    hw_map places;    /* by the offset of a relocated address in the section */
    hw_map functions; /* indexes in `names`, by place */
    symbol_table names;
    stackmaps *maps;
    Elf *elf;
    bool is_object;
    unsigned sections; /* that have been read */

    GElf_Shdr section;
    const uint8_t *bytes;
    uint8_t *patched; /* a copy of them, once one is needed */
} reader;

static void release_reader(reader *self) {
    hw_map_clear(&self->places);
    hw_map_clear(&self->functions);
}

static hw_error *damaged(const reader *self, const char *reason) {
    return hw_fail(HW_ERROR_TARGET, "%s is truncated or damaged: %s", self->maps->view.file, reason);
}

static hw_error *count_section(reader *self) {
    return ++self->sections > MAX_SECTIONS ? damaged(self, "it has too many sections of stack maps") : NULL;
}

static Elf_Scn *next_of_type(Elf *elf, Elf_Scn *section, unsigned type, GElf_Shdr *header) {
    while ((section = elf_nextscn(elf, section)))
        if (gelf_getshdr(section, header) && header->sh_type == type)
            break;
    return section;
}

static Elf_Scn *next_stackmaps(Elf *elf, Elf_Scn *section, GElf_Shdr *header) {
    size_t strings;
    if (elf_getshdrstrndx(elf, &strings))
        return NULL;
    while ((section = next_of_type(elf, section, SHT_PROGBITS, header))) {
        const char *name = elf_strptr(elf, strings, header->sh_name);
        if (name && !strcmp(name, SECTION_NAME))
            break;
    }
    return section;
}

bool hw_elf_has_stackmaps(Elf *elf) { return next_stackmaps(elf, NULL, &(GElf_Shdr){0}); }

static symbol_table open_symbols(Elf *elf, Elf_Scn *section) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return (symbol_table){0};
    symbol_table table = {elf_getdata(section, NULL), NULL, header.sh_link};
    for (Elf_Scn *other = NULL; (other = next_of_type(elf, other, SHT_SYMTAB_SHNDX, &header));)
        if (header.sh_link == elf_ndxscn(section))
            table.large_indexes = elf_getdata(other, NULL);
    return table;
}

static bool read_symbol(const reader *self, const symbol_table *table, uint64_t index, GElf_Sym *symbol,
                        uint64_t *place) {
    Elf32_Word large_index;
    if (index > INT_MAX ||
        !gelf_getsymshndx(table->symbols, table->large_indexes, (int)index, symbol, &large_index))
        return false;
    uint64_t section = symbol->st_shndx == SHN_XINDEX ? large_index : symbol->st_shndx;
    *place = symbol->st_value + (self->is_object ? section << SECTION_SHIFT : 0);
    return true;
}

static hw_error *index_functions(reader *self) {
    GElf_Shdr header;
    Elf_Scn *section = next_of_type(self->elf, NULL, SHT_SYMTAB, &header);
    self->names =
        open_symbols(self->elf, section ? section : next_of_type(self->elf, NULL, SHT_DYNSYM, &header));
    GElf_Sym symbol;
    /* Global names come last, and win. */
    for (uint64_t i = 0, place; read_symbol(self, &self->names, i, &symbol, &place); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
            HW_TRY(hw_map_put(&self->functions, place, i));
    return NULL;
}

static hw_error *add_to_word(reader *self, uint64_t offset, uint32_t amount) {
    if (self->section.sh_size - offset < sizeof amount)
        return damaged(self, "a relocation runs past the stack maps");
    if (!self->patched)
        self->patched = hw_arena_copy(&self->maps->arena, self->bytes, self->section.sh_size, 1);
    if (!self->patched)
        return HW_NO_MEMORY;
    amount += hw_load32(self->patched + offset);
    memcpy(self->patched + offset, &amount, sizeof amount);
    return NULL;
}

static hw_error *apply(reader *self, const symbol_table *symbols, const GElf_Rela *relocation) {
    uint64_t offset = relocation->r_offset - (self->is_object ? 0 : self->section.sh_addr);
    uint64_t type = GELF_R_TYPE(relocation->r_info), index = GELF_R_SYM(relocation->r_info), place = 0;
    if (offset >= self->section.sh_size || !type)
        return NULL;
    if (index && !read_symbol(self, symbols, index, &(GElf_Sym){0}, &place))
        return damaged(self, "a relocation names a symbol that is not there");
    place += (uint64_t)relocation->r_addend;

    const stackmap_cpu *cpu = self->maps->cpu;
    if (cpu && (type == cpu->absolute || type == cpu->relative))
        return hw_map_put(&self->places, offset, hw_min(place, UINT64_MAX - 1));
    if (cpu && (type == cpu->add32 || type == cpu->subtract32))
        return add_to_word(self, offset, (uint32_t)(type == cpu->add32 ? place : -place));
    return hw_fail(HW_ERROR_UNSUPPORTED,
                   "the stack maps of %s need a relocation of type %" PRIu64
                   " for %s; cut the section out with "
                   "llvm-objcopy --dump-section to read it as it is",
                   self->maps->view.file, type, cpu ? cpu->name : "an unsupported CPU");
}

static hw_error *relocate(reader *self, size_t section_index) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = next_of_type(self->elf, section, SHT_RELA, &header));) {
        /* A linked file may keep relocations that are applied already; the loader's are allocated. */
        if (self->is_object ? header.sh_info != section_index : !(header.sh_flags & SHF_ALLOC))
            continue;
        HW_TRY(count_section(self));
        Elf_Data *data = elf_getdata(section, NULL);
        if (!data)
            return damaged(self, "its relocations cannot be read");
        symbol_table symbols = open_symbols(self->elf, elf_getscn(self->elf, header.sh_link));
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(data, i, &relocation); i++)
            HW_TRY(apply(self, &symbols, &relocation));
    }
    return NULL;
}

static void place_function(reader *self, hw_stackmap_function *function, uint64_t entry_offset) {
    uint64_t place = function->address, index;
    if (hw_map_get(&self->places, entry_offset, &place))
        function->address = self->is_object ? place & (((uint64_t)1 << SECTION_SHIFT) - 1) : place;
    GElf_Sym symbol;
    if (!hw_map_get(&self->functions, place, &index) ||
        !read_symbol(self, &self->names, index, &symbol, &place))
        return;
    const char *name = elf_strptr(self->elf, self->names.strings, symbol.st_name);
    function->name =
        name && *name ? hw_arena_escaped(&self->maps->arena, name, strnlen(name, MAX_NAME)) : NULL;
    function->code_bytes = symbol.st_size;
}

static hw_error *read_section(reader *self, Elf_Scn *section) {
    stackmaps *maps = self->maps;
    HW_TRY(count_section(self));
    Elf_Data *data = elf_rawdata(section, NULL);
    if (!data || data->d_size != self->section.sh_size || (data->d_size && !data->d_buf))
        return damaged(self, "its stack maps run past the end of the file");
    self->bytes = data->d_buf;
    self->patched = NULL;
    hw_map_clear(&self->places);
    HW_TRY(relocate(self, elf_ndxscn(section)));

    size_t table = maps->tables.count, function = maps->functions.count;
    HW_TRY(hw_stackmaps_parse(maps, self->patched ? self->patched : self->bytes, data->d_size));
    for (; table < maps->tables.count; table++)
        for (size_t i = 0; i < maps->tables.at[table].function_count; i++)
            place_function(self, &maps->functions.at[function++],
                           maps->tables.at[table].offset + STACKMAP_HEADER_BYTES +
                               i * STACKMAP_FUNCTION_BYTES);
    return maps->arena.failed ? HW_NO_MEMORY : NULL;
}

static bool is_executable(Elf *elf, const GElf_Ehdr *header) {
    GElf_Phdr part;
    for (int i = 0; gelf_getphdr(elf, i, &part); i++)
        if (part.p_type == PT_INTERP)
            return true;
    return header->e_type == ET_EXEC;
}

hw_error *hw_stackmaps_from_elf(stackmaps *maps, Elf *elf) {
    HW_SCOPED(release_reader) reader self = {.maps = maps, .elf = elf};
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return damaged(&self, "its ELF header cannot be read");
    if (header.e_type == ET_CORE)
        return hw_fail(HW_ERROR_TARGET,
                       "%s is a core; give its executable, or try heapwright threads --locals",
                       maps->view.file);
    if (header.e_shoff && !elf_nextscn(elf, NULL))
        return damaged(&self, "its section headers are missing");
    self.is_object = header.e_type == ET_REL;
    maps->cpu = hw_stackmap_cpu_of(header.e_machine);
    maps->view.big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
    maps->view.format = self.is_object                ? "ELF object"
                        : is_executable(elf, &header) ? "ELF executable"
                                                      : "ELF shared library";
    HW_TRY(index_functions(&self));
    for (Elf_Scn *section = NULL; (section = next_stackmaps(elf, section, &self.section));)
        HW_TRY(read_section(&self, section));
    return NULL;
}
