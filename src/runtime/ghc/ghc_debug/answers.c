#include "runtime/ghc/ghc_debug/answers.h"

#include "runtime/import.h"

#include <inttypes.h>

enum { STACK_WORDS = 12, SOURCE_FIELDS = 6 };

/* The format has no magic number: it starts with version 0, a count, and a request's length and number. */
bool hw_is_ghc_debug_snapshot(const hw_input *input) {
    hw_cursor in = hw_cursor_over(input->bytes, input->size, HW_BIG_ENDIAN);
    uint64_t version = hw_cursor_u32(&in), count = hw_cursor_u64(&in), length = hw_cursor_u32(&in),
             id = hw_cursor_u32(&in);
    return !version && count && count <= UINT32_MAX && length >= sizeof(uint32_t) &&
           length <= GHC_MAX_REQUEST && id && id <= GHC_ASK_ROOT_COST_CENTRE_STACK;
}

/* The client never asks for more than one. */
static uint64_t take_only_pointer(hw_cursor *in) { return hw_cursor_u16(in) == 1 ? ghc_take_pointer(in) : 0; }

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
    while (count-- && !in->overrun)
        HW_TRY(HW_APPEND(&answers->blocks, ghc_take_block(in)));
    return NULL;
}

void hw_ghc_read_version(hw_cursor *in, ghc_answers *answers) {
    answers->series = hw_cursor_u32(in);
    answers->patch = hw_cursor_u32(in);
    answers->has_tables_next_to_code = true;
    /* Release 0.5 ends the answer here. The next request then begins: 0, 0, 0 and its length. */
    hw_cursor ahead = *in;
    uint32_t next = hw_cursor_u32(&ahead);
    if (!hw_cursor_left(in) || (next && next <= GHC_MAX_REQUEST))
        return;
    answers->profiled = hw_cursor_u8(in);
    answers->has_tables_next_to_code = hw_cursor_u8(in);
}

static bool skip_answer(hw_cursor *in, ghc_request id) {
    switch (id) {
    case GHC_ASK_SRT:
        hw_cursor_take(in, hw_cursor_u8(in) ? GHC_WORD : 0);
        return true;
    case GHC_ASK_COST_CENTRE:
        hw_cursor_take(in, GHC_WORD);
        for (int i = 0; i < 3; i++)
            ghc_take_blob(in);
        hw_cursor_take(in, 4 * GHC_WORD);
        return true;
    case GHC_ASK_COST_CENTRE_STACK:
    case GHC_ASK_INDEX_TABLE:
    case GHC_ASK_ROOT_COST_CENTRE_STACK:
        hw_cursor_take(in, id == GHC_ASK_COST_CENTRE_STACK ? STACK_WORDS * GHC_WORD
                           : id == GHC_ASK_INDEX_TABLE     ? 3 * GHC_WORD + 1
                                                           : GHC_WORD);
        return true;
    default:
        return false;
    }
}

static hw_error *read_answer(hw_cursor *in, ghc_request id, hw_cursor *asked, ghc_answers *answers,
                             bool *is_known) {
    uint64_t start = in->offset;
    switch (id) {
    case GHC_ASK_VERSION:
        hw_ghc_read_version(in, answers);
        return NULL;
    case GHC_ASK_ROOTS:
    case GHC_ASK_SAVED_OBJECTS:
        for (hw_cursor list = hw_cursor_part(in, hw_cursor_u64(in), GHC_WORD); hw_cursor_left(&list);)
            HW_TRY(HW_APPEND(&answers->roots, ghc_take_pointer(&list) & ~GHC_TAG_MASK));
        return NULL;
    case GHC_ASK_OBJECT:
        return add(&answers->objects, take_only_pointer(asked), ghc_take_blob(in));
    case GHC_ASK_TABLE:
        return add(&answers->tables, take_only_pointer(asked), ghc_take_blob(in));
    case GHC_ASK_FRAME: {
        uint64_t stack_pointer = ghc_take_pointer(asked);
        return add(&answers->frames, stack_pointer + hw_cursor_u32(asked), ghc_take_blob(in));
    }
    case GHC_ASK_ARGUMENTS:
        return add(&answers->arguments, ghc_take_pointer(asked), ghc_take_blob(in));
    case GHC_ASK_CONSTRUCTOR:
        for (int i = 0; i < 3; i++)
            hw_ghc_take_characters(in, NULL, 0);
        return add(&answers->constructors, ghc_take_pointer(asked), since(in, start));
    case GHC_ASK_SOURCE: {
        uint32_t count = hw_cursor_u32(in);
        for (uint32_t i = 0; i < count && !in->overrun; i++)
            ghc_take_blob(in);
        return count == SOURCE_FIELDS && !in->overrun
                   ? add(&answers->sources, ghc_take_pointer(asked), since(in, start + sizeof count))
                   : NULL;
    }
    case GHC_ASK_BLOCKS:
    case GHC_ASK_BLOCK:
        return read_blocks(in, id == GHC_ASK_BLOCK ? 1 : hw_cursor_u64(in), answers);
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
        HW_TRY(read_answer(&in, (ghc_request)id, &asked, answers, &is_known));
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

hw_error *hw_ghc_take_answered_build(ghc_runtime *ghc, const ghc_answers *answers, hw_arena *arena) {
    if (!answers->has_tables_next_to_code)
        return hw_fail(HW_ERROR_TARGET,
                       "%s is from a GHC without tables next to code, which is not supported",
                       ghc->base.image->program);
    const char *version =
        hw_arena_format(arena, "%u.%u.%u", answers->series / 100, answers->series % 100, answers->patch);
    return hw_ghc_take_build(ghc, version,
                             answers->profiled ? "rts_thr_p" : "rts_thr"); /* the stub needs threads */
}
