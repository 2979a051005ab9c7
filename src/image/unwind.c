#include "image/unwind.h"

#include "image/module.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <malloc.h>

enum { MAX_CACHED = 1 << 16, MAX_RULES_BYTES = 1 << 13 };

static Dwarf_Frame *rules_at(const hw_image *image, uint64_t pc) {
    hw_module *module = hw_module_at(image, pc);
    if (!module || module->has_damaged_cfi || !hw_module_elf(module))
        return NULL;
    errno = 0;
    module->cfi = module->cfi ? module->cfi : dwarf_getcfi_elf(module->elf);
    Dwarf_Frame *rules = NULL;
    bool found = module->cfi && !dwarf_cfi_addrframe(module->cfi, pc - module->bias, &rules);
    hw_module_note_shortage(module);
    /* libdw makes room for whatever register a table names, up to 2 GB each time. */
    module->has_damaged_cfi = found && malloc_usable_size(rules) > MAX_RULES_BYTES;
    if (module->has_damaged_cfi)
        free(HW_TAKE(rules));
    return found ? rules : NULL;
}

/* Knows the forms that compilers and signal trampolines use: a base, then offsets and loads. A rule for a
 * register gives the address of its value, unless it says otherwise. */
static bool evaluate(const hw_image *image, const hw_registers *registers, uint64_t frame_address,
                     const Dwarf_Op *operations, size_t count, bool is_location, uint64_t *value) {
    *value = frame_address;
    for (const Dwarf_Op *op = operations; op < operations + count; op++) {
        bool short_form = op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31;
        if (short_form || op->atom == DW_OP_bregx || op->atom == DW_OP_regx) {
            uint64_t number = short_form ? (uint64_t)op->atom - DW_OP_breg0 : op->number;
            number = hw_renumber(hw_cpu_of(image), (unsigned)hw_min(number, HW_REGISTER_COUNT));
            if (!hw_register_known(registers, (unsigned)number))
                return false;
            *value = registers->value[number] + (short_form                ? op->number
                                                 : op->atom == DW_OP_bregx ? op->number2
                                                                           : 0);
            is_location &= op->atom != DW_OP_regx;
        } else if (op->atom == DW_OP_plus_uconst) {
            *value += op->number;
        } else if (op->atom == DW_OP_stack_value) {
            is_location = false;
        } else if (op->atom == DW_OP_deref) {
            if (!hw_image_read(image, *value, value, sizeof *value))
                return false;
        } else if (op->atom != DW_OP_call_frame_cfa) {
            return false;
        }
    }
    return !is_location || hw_image_read(image, *value, value, sizeof *value);
}

static hw_unwound apply(const hw_image *image, Dwarf_Frame *rules, hw_registers *registers) {
    Dwarf_Op *operations, scratch[3];
    size_t count;
    uint64_t frame_address;
    bool is_signal = false;
    if (!rules || dwarf_frame_info(rules, NULL, NULL, &is_signal) < 0)
        return HW_UNWOUND_NO_TABLE;
    const hw_cpu *cpu = hw_cpu_of(image);
    bool has_no_rule =
        !dwarf_frame_register(rules, cpu->return_address, scratch, &operations, &count) && !count;
    /* A function that has called no other may leave its return address in a register. */
    bool is_leaf = has_no_rule && !operations && cpu->return_address != HW_PC;
    if (has_no_rule && !is_leaf)
        return HW_UNWOUND_OUTERMOST;
    if (dwarf_frame_cfa(rules, &operations, &count) || !count ||
        !evaluate(image, registers, 0, operations, count, false, &frame_address))
        return HW_UNWOUND_MISSING;

    hw_registers caller = {0};
    for (hw_register number = 0; number < cpu->register_count; number++) {
        uint64_t value;
        if (dwarf_frame_register(rules, (int)hw_renumber(cpu, number), scratch, &operations, &count))
            continue;
        /* No rule means "unchanged" for what a callee must preserve. libdw's defaults leave out rbx. */
        if (!count && cpu->callee_saved >> number & 1 && hw_register_known(registers, number))
            hw_register_set(&caller, number, registers->value[number]);
        else if (count && evaluate(image, registers, frame_address, operations, count, true, &value))
            hw_register_set(&caller, number, value);
    }
    if (!hw_register_known(&caller, HW_RSP))
        hw_register_set(&caller, HW_RSP, frame_address);
    const hw_registers *linked = is_leaf ? registers : &caller;
    if (!is_signal && hw_register_known(linked, cpu->return_address))
        hw_register_set(&caller, HW_PC, linked->value[cpu->return_address] & cpu->address_mask);
    /* The call overwrote that register, so no leaf can follow, and the walk moves on. */
    if (!is_signal && cpu->return_address != HW_PC)
        caller.known &= ~((uint64_t)1 << cpu->return_address);
    /* A signal handler may have a stack of its own, anywhere. */
    if (!hw_register_known(&caller, HW_PC) ||
        (!is_signal && caller.value[HW_RSP] + is_leaf <= registers->value[HW_RSP]))
        return HW_UNWOUND_MISSING;
    if (!caller.value[HW_PC] && !is_signal)
        return HW_UNWOUND_OUTERMOST;
    *registers = caller;
    return is_signal ? HW_UNWOUND_SIGNAL : HW_UNWOUND_CALL;
}

hw_unwound hw_unwind(hw_unwinder *cache, const hw_image *image, hw_registers *registers, bool innermost) {
    uint64_t pc = registers->value[HW_PC] - !innermost, cached = 0;
    bool is_cached = cache && hw_map_get(&cache->rules, pc, &cached);
    Dwarf_Frame *rules = is_cached ? (Dwarf_Frame *)(uintptr_t)cached : rules_at(image, pc);
    errno = 0;
    hw_unwound result = apply(image, rules, registers);
    if (rules && errno)
        hw_module_note_shortage(hw_module_at(image, pc));
    if (!is_cached &&
        (!cache || cache->rules.count >= MAX_CACHED || hw_map_put(&cache->rules, pc, (uintptr_t)rules)))
        free(rules);
    return result;
}

void hw_unwinder_release(hw_unwinder *cache) {
    for (size_t i = 0; i < cache->rules.capacity; i++)
        if (cache->rules.entries[i].successor)
            free((void *)(uintptr_t)(cache->rules.entries[i].successor - 1));
    hw_map_clear(&cache->rules);
}

static uint64_t find_unwind_index(const hw_image *image, const hw_module *module) {
    hw_headers headers;
    if (!hw_read_headers(image, module->range.start, &headers))
        return 0;
    for (const Elf64_Phdr *part = headers.at; part < headers.at + headers.count; part++)
        if (part->p_type == PT_GNU_EH_FRAME)
            return module->bias + part->p_vaddr;
    return 0;
}

/* libdw does not give an entry's bounds, but .eh_frame_hdr lists them in order. */
uint64_t hw_unwind_entry_before(const hw_image *image, const hw_module *module, uint64_t pc) {
    enum { COUNT_AT = 8, TABLE_AT = 12, ENTRY = 8 };
    static const uint8_t USUAL[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    uint64_t index = find_unwind_index(image, module), found = 0;
    const uint8_t *header = hw_image_at(image, index, TABLE_AT);
    if (!header || memcmp(header, USUAL, sizeof USUAL) != 0)
        return 0;
    uint64_t count = hw_load32(header + COUNT_AT);
    const uint8_t *table = hw_image_at(image, index + TABLE_AT, count * ENTRY);
    for (uint64_t low = 0, high = table ? count : 0; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        uint64_t start = index + (uint64_t)(int32_t)hw_load32(table + middle * ENTRY);
        if (start <= pc) {
            found = start;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

uint64_t hw_function_start(const hw_image *image, uint64_t pc) {
    HW_SCOPED_MEMORY Dwarf_Frame *rules = rules_at(image, pc);
    uint64_t start = rules ? hw_unwind_entry_before(image, hw_module_at(image, pc), pc) : 0;
    return start ? start : pc;
}
