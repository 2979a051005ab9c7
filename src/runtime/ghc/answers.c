#include "runtime/ghc/answers.h"

#include "runtime/ghc/layout.h"
#include "runtime/import.h"

#include <inttypes.h>

typedef enum request {
    VERSION = 1,
    ROOTS = 4,
    OBJECT,
    TABLE,
    FRAME,
    SAVED_OBJECTS = 9,
    CONSTRUCTOR = 11,
    SOURCE,
    BLOCKS = 14,
    BLOCK,
    ARGUMENTS,
    SRT,
    COST_CENTRE_STACK,
    COST_CENTRE,
    INDEX_TABLE,
    ROOT_COST_CENTRE_STACK,
} request;

enum { MAX_REQUEST = 32, STACK_WORDS = 12, SOURCE_FIELDS = 6 };

/* The format has no magic number: it starts with version 0, a count, and a request's length and number. */
bool hw_is_ghc_debug_snapshot(const hw_input *input) {
    hw_cursor in = hw_cursor_over(input->bytes, input->size, HW_BIG_ENDIAN);
    uint64_t version = hw_cursor_u32(&in), count = hw_cursor_u64(&in), length = hw_cursor_u32(&in),
             id = hw_cursor_u32(&in);
    return !version && count && count <= UINT32_MAX && length >= sizeof(uint32_t) && length <= MAX_REQUEST &&
           id && id <= ROOT_COST_CENTRE_STACK;
}

/* Pointers alone are in the target's order. */
static uint64_t take_pointer(hw_cursor *in) { return __builtin_bswap64(hw_cursor_u64(in)); }

/* The client never asks for more than one. */
static uint64_t take_only_pointer(hw_cursor *in) { return hw_cursor_u16(in) == 1 ? take_pointer(in) : 0; }

size_t hw_ghc_take_characters(hw_cursor *in, char *out, size_t size) {
    size_t length = 0;
    for (uint64_t count = hw_cursor_u64(in); count-- && !in->overrun;) {
        unsigned character = hw_cursor_u8(in);
        for (unsigned lead = character; lead >= 0xc0; lead = lead << 1 & 0xff)
            character = character << 6 | (hw_cursor_u8(in) & 0x3f);
        if (length < size)
            out[length++] = (char)character;
    }
    return length;
}

static hw_error *add(ghc_answer_list *list, uint64_t key, hw_cursor bytes) {
    return HW_APPEND(list, (ghc_answer){key, bytes});
}

static hw_cursor since(const hw_cursor *in, uint64_t start) {
    return hw_cursor_over(in->bytes + start, in->offset - start, in->order);
}

static hw_error *read_blocks(hw_cursor *in, uint64_t count, ghc_answers *answers) {
    while (count-- && !in->overrun) {
        hw_cursor_u16(in); /* flags */
        uint64_t start = take_pointer(in);
        HW_TRY(add(&answers->blocks, start, ghc_take_blob(in)));
    }
    return NULL;
}

static void read_version(hw_cursor *in, ghc_answers *answers) {
    answers->series = hw_cursor_u32(in);
    answers->patch = hw_cursor_u32(in);
    answers->has_tables_next_to_code = true;
    /* Release 0.5 ends the answer here. The next request then begins: 0, 0, 0 and its length. */
    hw_cursor ahead = *in;
    uint32_t next = hw_cursor_u32(&ahead);
    if (!hw_cursor_left(in) || (next && next <= MAX_REQUEST))
        return;
    answers->profiled = hw_cursor_u8(in);
    answers->has_tables_next_to_code = hw_cursor_u8(in);
}

static bool skip_answer(hw_cursor *in, request id) {
    switch (id) {
    case SRT:
        hw_cursor_take(in, hw_cursor_u8(in) ? GHC_WORD : 0);
        return true;
    case COST_CENTRE:
        hw_cursor_take(in, GHC_WORD);
        for (int i = 0; i < 3; i++)
            ghc_take_blob(in);
        hw_cursor_take(in, 4 * GHC_WORD);
        return true;
    case COST_CENTRE_STACK:
    case INDEX_TABLE:
    case ROOT_COST_CENTRE_STACK:
        hw_cursor_take(in, id == COST_CENTRE_STACK ? STACK_WORDS * GHC_WORD
                           : id == INDEX_TABLE     ? 3 * GHC_WORD + 1
                                                   : GHC_WORD);
        return true;
    default:
        return false;
    }
}

static hw_error *read_answer(hw_cursor *in, request id, hw_cursor *asked, ghc_answers *answers,
                             bool *is_known) {
    uint64_t start = in->offset;
    switch (id) {
    case VERSION:
        read_version(in, answers);
        return NULL;
    case ROOTS:
    case SAVED_OBJECTS:
        for (hw_cursor list = hw_cursor_part(in, hw_cursor_u64(in), GHC_WORD); hw_cursor_left(&list);)
            HW_TRY(HW_APPEND(&answers->roots, take_pointer(&list) & ~GHC_TAG_MASK));
        return NULL;
    case OBJECT:
        return add(&answers->objects, take_only_pointer(asked), ghc_take_blob(in));
    case TABLE:
        return add(&answers->tables, take_only_pointer(asked), ghc_take_blob(in));
    case FRAME: {
        uint64_t stack_pointer = take_pointer(asked);
        return add(&answers->frames, stack_pointer + hw_cursor_u32(asked), ghc_take_blob(in));
    }
    case ARGUMENTS:
        return add(&answers->arguments, take_pointer(asked), ghc_take_blob(in));
    case CONSTRUCTOR:
        for (int i = 0; i < 3; i++)
            hw_ghc_take_characters(in, NULL, 0);
        return add(&answers->constructors, take_pointer(asked), since(in, start));
    case SOURCE: {
        uint32_t count = hw_cursor_u32(in);
        for (uint32_t i = 0; i < count && !in->overrun; i++)
            ghc_take_blob(in);
        return count == SOURCE_FIELDS && !in->overrun
                   ? add(&answers->sources, take_pointer(asked), since(in, start + sizeof count))
                   : NULL;
    }
    case BLOCKS:
    case BLOCK:
        return read_blocks(in, id == BLOCK ? 1 : hw_cursor_u64(in), answers);
    default:
        *is_known = skip_answer(in, id);
        return NULL;
    }
}

hw_error *hw_ghc_read_answers(const hw_input *input, ghc_answers *answers) {
    hw_cursor in = hw_cursor_over(input->bytes, input->size, HW_BIG_ENDIAN);
    hw_cursor_u32(&in);
    for (uint64_t done = 0, count = hw_cursor_u64(&in); done < count; done++) {
        uint64_t start = in.offset;
        hw_cursor asked = ghc_take_blob(&in);
        uint32_t id = hw_cursor_u32(&asked);
        bool is_known = true;
        HW_TRY(read_answer(&in, (request)id, &asked, answers, &is_known));
        if (in.overrun)
            return hw_fail(HW_ERROR_TARGET,
                           "%s is a truncated ghc-debug snapshot: it ends in record %" PRIu64 " of %" PRIu64
                           ", which starts at byte %" PRIu64,
                           input->name, done + 1, count, start);
        if (!is_known)
            return hw_fail(HW_ERROR_TARGET,
                           "%s is damaged, or from a later ghc-debug: it has the unknown request %" PRIu32
                           " at byte %" PRIu64,
                           input->name, id, start);
    }
    return NULL;
}

void hw_ghc_release_answers(ghc_answers *answers) {
    free(answers->roots.at);
    ghc_answer_list *lists[] = {&answers->blocks,       &answers->objects, &answers->tables,
                                &answers->constructors, &answers->sources, &answers->frames,
                                &answers->arguments};
    for (size_t i = 0; i < HW_COUNT(lists); i++)
        free(lists[i]->at);
}
