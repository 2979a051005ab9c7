/* From an address to its procedure and line. Only the compilation unit that holds it is read. */
#include "image/debug.h"

#include "image/lookups.h"
#include "image/module.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <setjmp.h>

/* A linker gives the code that it has discarded addresses from 0 on. */
enum { LOWEST_CODE = 256 };

/* When its own pool cannot grow, libdw calls a function that must not return. Its default ends the process.
 */
static _Thread_local jmp_buf shortage;
static __attribute__((noreturn)) void give_up(void) { longjmp(shortage, 1); }

static Dwarf *dwarf_of(hw_image *image, hw_module *module, hw_module_lookups *lookups) {
    if (lookups->has_opened_dwarf)
        return lookups->dwarf;
    lookups->has_opened_dwarf = true;
    Elf *elf = hw_module_debug_elf(image, module);
    elf = elf ? elf : hw_module_elf(module);
    if (!hw_elf_has_dwarf(elf))
        return NULL;
    Dwarf_Aranges *ranges;
    errno = 0;
    lookups->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (lookups->dwarf)
        dwarf_new_oom_handler(lookups->dwarf, give_up);
    if (lookups->dwarf && !dwarf_getaranges(lookups->dwarf, &ranges, NULL))
        return lookups->dwarf;
    hw_module_note_shortage(module);
    dwarf_end(HW_TAKE(lookups->dwarf));
    lookups->complaint = hw_arena_format(&image->arena, "The DWARF of %s is damaged, and was passed over.",
                                         hw_arena_escaped(&image->arena, module->path, strlen(module->path)));
    return NULL;
}

static const char *string_of(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static const char *exported_symbol(Dwarf_Die *procedure) {
    Dwarf_Attribute attribute;
    bool is_external;
    if (dwarf_formflag(dwarf_attr(procedure, DW_AT_external, &attribute), &is_external) || !is_external)
        return NULL;
    const char *symbol = string_of(procedure, DW_AT_linkage_name);
    return symbol ? symbol : string_of(procedure, DW_AT_MIPS_linkage_name);
}

static hw_error *index_unit(Dwarf_Die *top, hw_debug_unit *unit) {
    Dwarf_Die entry;
    int status = dwarf_child(top, &entry);
    for (; !status; status = dwarf_siblingof(&entry, &entry)) {
        if (dwarf_tag(&entry) != DW_TAG_subprogram)
            continue;
        unit->linkage_name = unit->linkage_name ? unit->linkage_name : exported_symbol(&entry);
        Dwarf_Addr base, start, end;
        if (!dwarf_lowpc(&entry, &start))
            HW_TRY(HW_APPEND(&unit->procedures, (hw_pair){start, dwarf_dieoffset(&entry)}));
        else
            for (ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;)
                HW_TRY(HW_APPEND(&unit->procedures, (hw_pair){start, dwarf_dieoffset(&entry)}));
    }
    /* With a part missing, the last procedure that was read would take the blame for the rest. */
    if (status < 0)
        unit->procedures.count = 0;
    return hw_sort_pairs(&unit->procedures);
}

/* NULL if memory has run out. */
static const hw_debug_unit *unit_of(hw_module_lookups *lookups, Dwarf_Die *top) {
    uint64_t index = lookups->units.count;
    if (hw_map_get(&lookups->unit_indexes, dwarf_dieoffset(top), &index))
        return &lookups->units.at[index];
    if (HW_APPEND(&lookups->units, (hw_debug_unit){0}) || index_unit(top, &lookups->units.at[index]) ||
        hw_map_put(&lookups->unit_indexes, dwarf_dieoffset(top), index))
        return NULL;
    return &lookups->units.at[index];
}

/* LLVM leaves its units out of .debug_aranges. Those that are in it are passed over, since with split
 * sections GHC's own bounds for a unit take in the code of others. */
static hw_error *index_unlisted(hw_module_lookups *lookups, Dwarf_Aranges *ranges) {
    HW_SCOPED_MAP hw_map listed = {0};
    Dwarf_Off offset;
    for (size_t i = 0; !dwarf_getarangeinfo(dwarf_onearange(ranges, i), NULL, NULL, &offset); i++)
        HW_TRY(hw_map_put(&listed, offset, 0));
    Dwarf_Off next;
    size_t header_size;
    for (offset = 0; !dwarf_nextcu(lookups->dwarf, offset, &next, &header_size, NULL, NULL, NULL);
         offset = next) {
        Dwarf_Die top;
        Dwarf_Addr base, start, end;
        if (hw_map_get(&listed, offset + header_size, NULL) ||
            !dwarf_offdie(lookups->dwarf, offset + header_size, &top))
            continue;
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&top, at, &base, &start, &end)) > 0;)
            if (start >= LOWEST_CODE)
                HW_TRY(HW_APPEND(&lookups->unlisted, (hw_unit_range){start, end, offset + header_size}));
    }
    HW_SORT(&lookups->unlisted, hw_compare_keys);
    return NULL;
}

static bool find_unit(hw_module *module, hw_module_lookups *lookups, uint64_t address, Dwarf_Die *top) {
    Dwarf_Aranges *ranges;
    Dwarf_Addr start;
    Dwarf_Off offset;
    if (dwarf_getaranges(lookups->dwarf, &ranges, NULL))
        return false;
    if (!dwarf_getarangeinfo(dwarf_getarange_addr(ranges, address), &start, NULL, &offset) &&
        start >= LOWEST_CODE)
        return dwarf_offdie(lookups->dwarf, offset, top);
    if (!lookups->has_indexed_unlisted && index_unlisted(lookups, ranges)) {
        module->out_of_memory = true;
        return false;
    }
    lookups->has_indexed_unlisted = true;
    size_t after = HW_COUNT_BELOW(&lookups->unlisted, address + 1);
    return after && address < lookups->unlisted.at[after - 1].end &&
           dwarf_offdie(lookups->dwarf, lookups->unlisted.at[after - 1].offset, top);
}

/* As the compiler was given it. */
static const char *relative_path(Dwarf_Die *top, const char *file) {
    const char *folder = string_of(top, DW_AT_comp_dir);
    size_t length = folder ? strlen(folder) : 0;
    if (!file || !length || strncmp(file, folder, length) != 0 || file[length] != '/')
        return file;
    return file + length + strspn(file + length, "/");
}

static void find_line(Dwarf_Die *top, uint64_t procedure_start, uint64_t address, hw_source *source) {
    Dwarf_Line *row = dwarf_getsrc_die(top, address);
    Dwarf_Addr row_start;
    int line, column;
    if (!row || dwarf_lineaddr(row, &row_start) || row_start < procedure_start || dwarf_lineno(row, &line) ||
        dwarf_linecol(row, &column) || line <= 0)
        return;
    source->file = relative_path(top, dwarf_linesrc(row, NULL, NULL));
    source->line = (unsigned)line;
    source->column = column > 0 ? (unsigned)column : 0;
}

static bool find_source(hw_image *image, hw_module *module, uint64_t address, hw_source *source) {
    hw_module_lookups *lookups = hw_lookups_of(image, module);
    Dwarf *dwarf = lookups ? dwarf_of(image, module, lookups) : NULL;
    if (!dwarf)
        return false;
    address -= module->bias;
    Dwarf_Die top, procedure;
    if (!find_unit(module, lookups, address, &top))
        return false;
    const hw_debug_unit *unit = unit_of(lookups, &top);
    module->out_of_memory |= !unit;
    size_t after = unit ? HW_COUNT_BELOW(&unit->procedures, address + 1) : 0;
    if (!after || !dwarf_offdie(dwarf, unit->procedures.at[after - 1].value, &procedure))
        return false;
    *source = (hw_source){.procedure = string_of(&procedure, DW_AT_name), .unit_symbol = unit->linkage_name};
    find_line(&top, unit->procedures.at[after - 1].key, address, source);
    return true;
}

bool hw_source_at(hw_image *image, uint64_t address, hw_source *source) {
    hw_module *volatile module = hw_module_at(image, address);
    if (!module || module->out_of_memory)
        return false;
    if (setjmp(shortage)) {
        module->out_of_memory = true;
        return false;
    }
    errno = 0;
    bool found = find_source(image, module, address, source);
    hw_module_note_shortage(module);
    return found;
}
