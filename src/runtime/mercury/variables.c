#include "runtime/mercury/variables.h"

#include "runtime/mercury/mercury.h"

static unsigned slot_kind(const mercury_position *position) {
    return position->site.procedure->is_nondet ? MR_IN_NONDET_SLOT : MR_IN_DET_SLOT;
}

static bool fetch_slot(const mercury_locator *locator, unsigned kind, uint64_t number, uint64_t *word) {
    const mercury_position *position = locator->context;
    uint64_t address = kind == slot_kind(position) ? hw_mercury_slot_address(position, number) : 0;
    return address && hw_image_read(locator->scope.mercury->base.image, address, word, sizeof *word);
}

/* The long locations come first. A short one is given in the long form. */
static uint64_t location_of(const mercury_runtime *mercury, uint64_t label, unsigned index,
                            unsigned long_count) {
    static const uint8_t KINDS[] = {MR_IN_REGISTER, MR_IN_DET_SLOT, MR_IN_NONDET_SLOT, MR_IN_REGISTER};
    if (index < long_count)
        return mercury_word(mercury,
                            mercury_word(mercury, label + MR_LABEL_LONG_LOCATIONS) + index * MR_WORD);
    uint64_t code = mercury_unsigned(
        mercury, mercury_word(mercury, label + MR_LABEL_SHORT_LOCATIONS) + index - long_count, 1);
    return code >> 2 << MR_LOCATION_BITS | KINDS[code & 3];
}

bool hw_mercury_next_variable(mercury_runtime *mercury, const mercury_frame *frame, unsigned *index,
                              mercury_variable *variable) {
    const mercury_position *position = &frame->position;
    uint64_t label = frame->is_absent ? 0 : position->site.label;
    int64_t counts = label ? mercury_signed(mercury, label + MR_LABEL_VARIABLE_COUNT, MR_WORD) : 0;
    if (counts <= 0 || counts >> MR_SHORT_COUNT_BITS > INT16_MAX)
        return false;
    unsigned long_count = (unsigned)(counts >> MR_SHORT_COUNT_BITS);
    mercury_locator locator = {{hw_mercury_parameter, mercury},
                               mercury_word(mercury, label + MR_LABEL_TYPE_PARAMETERS),
                               fetch_slot,
                               position};
    while (*index < long_count + counts % (1 << MR_SHORT_COUNT_BITS)) {
        unsigned i = (*index)++;
        uint64_t location = location_of(mercury, label, i, long_count), word;
        if (!hw_mercury_locate(&locator, location, &word))
            continue;
        uint64_t numbers = mercury_word(mercury, label + MR_LABEL_VARIABLE_NUMBERS);
        uint64_t type = mercury_word(mercury, mercury_word(mercury, label + MR_LABEL_TYPES) + i * MR_WORD);
        bool in_slot = location % (1 << MR_LOCATION_BITS) == slot_kind(position);
        *variable = (mercury_variable){numbers ? (unsigned)mercury_unsigned(mercury, numbers + 2 * i, 2) : 0,
                                       in_slot ? (unsigned)(location >> MR_LOCATION_BITS) : 0,
                                       {hw_mercury_type(mercury, type, &locator.scope), word}};
        return true;
    }
    return false;
}
