/* ELF notes: reading them from bytes that may be anything, and writing the contents of ours. */
#ifndef HW_IMAGE_NOTES_H
#define HW_IMAGE_NOTES_H

#include "base/bytes.h"

#include <elf.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct hw_notes {
    const uint8_t *at;
    uint64_t left;
} hw_notes;

typedef struct hw_note {
    const char *owner;
    uint32_t owner_size, type;
    const uint8_t *bytes;
    uint64_t size;
} hw_note;

static inline bool hw_next_note(hw_notes *notes, hw_note *note) {
    Elf64_Nhdr header;
    if (notes->left < sizeof header)
        return false;
    memcpy(&header, notes->at, sizeof header);
    uint64_t start = sizeof header + hw_round_up(header.n_namesz, 4), end = start + header.n_descsz;
    if (end > notes->left)
        return false;
    *note = (hw_note){(const char *)notes->at + sizeof header, header.n_namesz, header.n_type,
                      notes->at + start, header.n_descsz};
    end = hw_min(hw_round_up(end, 4), notes->left);
    *notes = (hw_notes){notes->at + end, notes->left - end};
    return true;
}

static inline bool hw_note_is(const hw_note *note, const char *owner) {
    return note->owner_size == strlen(owner) + 1 && !memcmp(note->owner, owner, note->owner_size);
}

/* NULL becomes the empty string. */
static inline void hw_put_string(FILE *out, const char *text) { fprintf(out, "%s%c", text ? text : "", 0); }

#define HW_PUT_WORDS(out, ...) fwrite((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}), 1, out)

#endif
