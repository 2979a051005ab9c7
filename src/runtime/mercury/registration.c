#include "runtime/mercury/mercury.h"

#include <capstone/capstone.h>

enum {
    LONGEST_LOAD = 7,
    LEAD = 96,        /* bytes before a load in which the layout is usually loaded */
    LONG_LEAD = 8192, /* for a layout that is counted from a register, which the function set at its start */
    TRAIL = 1024,     /* bytes after a load in which its call may come */
    RESYNC = 16,      /* starts to try, of which one begins an instruction */
    MAX_LOADS_TRIED = 256,
};

/* lea reg, [rip + d] and mov reg, [rip + d] in position-independent code; mov reg, imm32 in other. */
static uint64_t loaded_value(const hw_image *image, const hw_module *module, const uint8_t *at,
                             uint64_t address) {
    if ((at[0] & 0xfb) == 0x48 && (at[2] & 0xc7) == 0x05 && (at[1] == 0x8d || at[1] == 0x8b)) {
        uint64_t operand = address + LONGEST_LOAD + (uint64_t)(int32_t)hw_load32(at + 3);
        return at[1] == 0x8d ? operand : at[2] == 0x35 ? hw_image_word(image, operand) : 0;
    }
    return !module->bias && (at[0] & 0xf8) == 0xb8 ? hw_load32(at + 1) : 0;
}

static int compare_loads(const void *a, const void *b) {
    const mercury_load *left = a, *right = b;
    return left->value != right->value ? hw_compare(left->value, right->value)
                                       : hw_compare(right->instruction, left->instruction);
}

static hw_error *index_loads(const hw_image *image, const hw_module *module, mercury_registrations *index) {
    index->is_indexed = true;
    HW_EACH(mapping, &image->mappings) {
        const hw_segment *segment = hw_segment_at(image, mapping->start);
        if (!segment || !mapping->executable || !hw_range_has(module->range, mapping->start))
            continue;
        hw_range code = {mapping->start, hw_min(mapping->end, segment->end)};
        for (uint64_t address = code.start; address + LONGEST_LOAD <= code.end; address++) {
            const uint8_t *at = segment->bytes + (address - segment->start);
            uint64_t value = loaded_value(image, module, at, address);
            /* r8d to r15d take a prefix. */
            bool is_prefixed = at[0] >= 0xb8 && address > code.start && at[-1] == 0x41;
            if (hw_range_has(code, value))
                HW_TRY(HW_APPEND(&index->loads, (mercury_load){value, address - is_prefixed}));
        }
    }
    HW_SORT(&index->loads, compare_loads);
    return NULL;
}

/* Follows constants through straight-line code. A register that is not known holds 0. */
typedef struct tracker {
    mercury_runtime *mercury;
    csh decoder;
    cs_insn *instruction;
    uint64_t values[HW_PC + 1]; /* the last stands for all other registers */
} tracker;

static void release_tracker(tracker *track) {
    if (track->instruction)
        cs_free(track->instruction, 1);
    if (track->decoder)
        cs_close(&track->decoder);
}

static hw_register register_of(x86_reg name) {
#define OLD(r)                                                                                               \
    { X86_REG_R##r, X86_REG_E##r }
#define NEW(n)                                                                                               \
    { X86_REG_R##n, X86_REG_R##n##D }
    static const x86_reg NAMES[HW_PC][2] = {OLD(AX), OLD(DX), OLD(CX), OLD(BX), OLD(SI), OLD(DI),
                                            OLD(BP), OLD(SP), NEW(8),  NEW(9),  NEW(10), NEW(11),
                                            NEW(12), NEW(13), NEW(14), NEW(15)};
#undef OLD
#undef NEW
    hw_register number = 0;
    while (number < HW_PC && NAMES[number][0] != name && NAMES[number][1] != name)
        number++;
    return number;
}

static uint64_t value_of(const tracker *track, const cs_x86_op *source, bool wants_address) {
    const cs_insn *instruction = track->instruction;
    if (source->type != X86_OP_MEM)
        return source->type == X86_OP_IMM ? (uint64_t)source->imm : track->values[register_of(source->reg)];
    bool is_relative = source->mem.base == X86_REG_RIP;
    uint64_t base =
        is_relative ? instruction->address + instruction->size : track->values[register_of(source->mem.base)];
    if (!base || source->mem.index != X86_REG_INVALID)
        return 0;
    uint64_t address = base + (uint64_t)source->mem.disp;
    return wants_address ? address : is_relative ? mercury_word(track->mercury, address) : 0;
}

static void execute(tracker *track) {
    unsigned id = track->instruction->id;
    const cs_x86 *detail = &track->instruction->detail->x86;
    const cs_x86_op *target = detail->operands, *source = target + 1;
    if (id == X86_INS_CALL || id == X86_INS_JMP || id == X86_INS_RET) {
        for (hw_register number = 0; number < HW_PC; number++)
            if (id != X86_INS_CALL || !(HW_CALLEE_SAVED >> number & 1))
                track->values[number] = 0;
    } else if (detail->op_count && target->type == X86_OP_REG && target->access & CS_AC_WRITE) {
        uint64_t *value = &track->values[register_of(target->reg)];
        if (id == X86_INS_MOV || id == X86_INS_MOVABS || id == X86_INS_LEA)
            *value = value_of(track, source, id == X86_INS_LEA);
        else if ((id == X86_INS_ADD || id == X86_INS_SUB) && source->type == X86_OP_IMM && *value)
            *value += id == X86_INS_ADD ? (uint64_t)source->imm : -(uint64_t)source->imm;
        else
            *value = 0;
        track->values[HW_PC] = 0;
    }
}

typedef enum outcome { OUT_OF_STEP, NO_CALL, UNKNOWN_LAYOUT, FOUND } outcome;

static outcome follow(tracker *track, const hw_segment *code, uint64_t from, mercury_load load,
                      uint64_t *layout) {
    memset(track->values, 0, sizeof track->values);
    const uint8_t *at = code->bytes + (from - code->start);
    size_t left = hw_min(code->end, load.instruction + TRAIL) - from;
    bool reached = false;
    while (cs_disasm_iter(track->decoder, &at, &left, &from, track->instruction)) {
        const cs_insn *instruction = track->instruction;
        /* What looked like a prefix may be the end of the instruction before. */
        reached |= instruction->address - load.instruction <= 1;
        if (!reached && instruction->address > load.instruction)
            break;
        bool leaves = instruction->id == X86_INS_JMP || instruction->id == X86_INS_RET;
        if (reached && (leaves || instruction->id == X86_INS_CALL) && track->values[HW_RSI] == load.value) {
            *layout = track->values[HW_RDX];
            uint64_t procedure = mercury_word(track->mercury, *layout + MR_LABEL_PROCEDURE);
            return hw_mercury_procedure(track->mercury, procedure) ? FOUND : UNKNOWN_LAYOUT;
        }
        if (reached && leaves)
            break;
        execute(track);
    }
    return reached ? NO_CALL : OUT_OF_STEP;
}

static outcome follow_from_before(tracker *track, const hw_segment *code, uint64_t lead, mercury_load load,
                                  uint64_t *layout) {
    uint64_t first = load.instruction - hw_min(lead, load.instruction - code->start);
    outcome result = OUT_OF_STEP;
    for (uint64_t from = first; result == OUT_OF_STEP && from < first + RESYNC && from <= load.instruction;
         from++)
        result = follow(track, code, from, load, layout);
    return result;
}

static bool is_registration(tracker *track, mercury_load load, uint64_t *layout) {
    const hw_segment *code = hw_segment_at(track->mercury->base.image, load.instruction);
    outcome result = follow_from_before(track, code, LEAD, load, layout);
    if (result == OUT_OF_STEP)
        result = follow(track, code, load.instruction, load, layout);
    if (result == UNKNOWN_LAYOUT)
        result = follow_from_before(track, code, LONG_LEAD, load, layout);
    return result == FOUND;
}

hw_error *hw_mercury_last_registered(mercury_runtime *mercury, mercury_registrations *registrations,
                                     hw_range range, mercury_pair *label) {
    const hw_image *image = mercury->base.image;
    if (!registrations->is_indexed)
        HW_TRY(index_loads(image, hw_module_at(image, range.end - 1), registrations));
    size_t end = HW_COUNT_BELOW(&registrations->loads, range.end);
    size_t first =
        hw_max(HW_COUNT_BELOW(&registrations->loads, range.start), end - hw_min(end, MAX_LOADS_TRIED));
    if (first >= end)
        return NULL;
    HW_SCOPED(release_tracker) tracker track = {.mercury = mercury};
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &track.decoder) ||
        cs_option(track.decoder, CS_OPT_DETAIL, CS_OPT_ON) || !(track.instruction = cs_malloc(track.decoder)))
        return HW_NO_MEMORY;
    /* Of two labels at one address the runtime keeps the first, and so does this order. */
    for (uint64_t layout; end-- > first;) {
        if (is_registration(&track, registrations->loads.at[end], &layout)) {
            *label = (mercury_pair){registrations->loads.at[end].value, layout};
            break;
        }
    }
    return NULL;
}
