/* Numbers, strings and arrays of the common libraries. */
#include "runtime/ghc/values/values.h"

#include <fnmatch.h>
#include <inttypes.h>

/* Writing a number in decimal takes quadratic time. */
enum { FEWEST_LIMBS = 64, MOST_LIMBS = 1 << 14, LIMB_DIGITS = 19 };
#define LIMB_POWER 10000000000000000000U

typedef struct subject {
    const ghc_closure *closure;
    enum ghc_aspect aspect;
    int detail;
    hw_view *view;
} subject;

static bool set_atom(const subject *self, const char *text) {
    self->view->form = HW_FORM_ATOM;
    self->view->name = text;
    return true;
}

/* The detail is the width in bits, negative if signed. From 9.2 the rest of the word is padding. */
static bool view_integer(const subject *self) {
    unsigned spare = 64 - (unsigned)abs(self->detail);
    uint64_t bits = ghc_unboxed(self->closure, 0) << spare;
    return set_atom(self, self->detail < 0
                              ? hw_arena_format(self->view->arena, "%" PRId64, (int64_t)bits >> spare)
                              : hw_arena_format(self->view->arena, "%" PRIu64, bits >> spare));
}

static bool view_float(const subject *self) {
    float single;
    double number;
    memcpy(&single, self->closure->fields, sizeof single);
    memcpy(&number, self->closure->fields, sizeof number);
    bool is_single = self->detail == sizeof single;
    return set_atom(self, hw_float_text(self->view->arena, is_single ? single : number, is_single));
}

static bool view_address(const subject *self) {
    return set_atom(self, hw_arena_format(self->view->arena, "0x%016" PRIx64, ghc_unboxed(self->closure, 0)));
}

static bool view_character(const subject *self) {
    self->view->form = HW_FORM_CHARACTER;
    self->view->character = (uint32_t)ghc_unboxed(self->closure, 0);
    return true;
}

/* The detail is the sign. */
static bool view_bignum(const subject *self) {
    hw_arena *arena = self->view->arena;
    ghc_array array;
    if (!hw_ghc_array(self->closure->ghc, ghc_pointer(self->closure, 0), HW_ROLE_BYTES, &array))
        return false;
    uint64_t count = array.count / GHC_WORD, size = (count + 1) * (LIMB_DIGITS + 1) + LIMB_DIGITS;
    if (count > hw_min(hw_max(self->view->width, FEWEST_LIMBS), MOST_LIMBS))
        return set_atom(self, hw_arena_format(arena, "<a number of %" PRIu64 " words>", count));
    uint64_t *limbs = hw_arena_copy(arena, array.at, count, GHC_WORD);
    char *digits = HW_NEW(arena, char, size);
    if (!limbs || !digits)
        return false;
    char *first = digits + size - 1;
    do {
        __uint128_t rest = 0;
        for (uint64_t i = count; i--; rest %= LIMB_POWER) {
            rest = rest << 64 | limbs[i];
            limbs[i] = (uint64_t)(rest / LIMB_POWER);
        }
        while (count && !limbs[count - 1])
            count--;
        uint64_t group = (uint64_t)rest;
        for (int i = 0; count ? i < LIMB_DIGITS : group || !i; i++, group /= 10)
            *--first = (char)('0' + group % 10);
    } while (count);
    return set_atom(self, hw_arena_format(arena, "%s%s", self->detail < 0 ? "-" : "", first));
}

/* The detail is the form. */
static bool view_plainly(const subject *self) {
    self->view->form = (hw_form)self->detail;
    self->view->name = self->closure->name[0] == ':' && self->closure->name[1] == '%' ? "%" : NULL;
    for (uint32_t i = 0; i < self->closure->pointers; i++)
        hw_view_add_word(self->view, ghc_pointer(self->closure, i));
    return true;
}

static bool set_string(hw_view *view, hw_encoding encoding, const uint8_t *bytes, uint64_t count) {
    view->form = HW_FORM_STRING;
    view->encoding = encoding;
    view->bytes = bytes;
    view->byte_count = count;
    return true;
}

/* A slice's last two words are its offset and its length. */
static bool slice_of(const ghc_closure *closure, uint64_t units, uint64_t *offset, uint64_t *length) {
    *offset = ghc_unboxed(closure, closure->words - 2);
    *length = ghc_unboxed(closure, closure->words - 1);
    return *offset <= units && *length <= units - *offset;
}

static bool view_text(const subject *self) {
    const ghc_closure *closure = self->closure;
    bool is_utf16 = ghc_is_utf16_text(closure->full_name);
    uint64_t unit = is_utf16 ? 2 : 1, offset, length;
    ghc_array array;
    return hw_ghc_array(closure->ghc, ghc_pointer(closure, 0), HW_ROLE_BYTES, &array) &&
           slice_of(closure, array.count / unit, &offset, &length) &&
           set_string(self->view, is_utf16 ? HW_UTF16 : HW_UTF8, array.at + offset * unit, length * unit);
}

/* An address, an offset before bytestring 0.11, and a length. */
static bool view_byte_string(const subject *self) {
    const ghc_closure *closure = self->closure;
    uint64_t start = ghc_unboxed(closure, 0) + (closure->words > 2 ? ghc_unboxed(closure, 1) : 0);
    uint64_t length = ghc_unboxed(closure, closure->words - 1);
    const uint8_t *bytes = length ? ghc_at(closure->ghc, start, length) : (const uint8_t *)"";
    if (bytes)
        return set_string(self->view, HW_BINARY, bytes, length);
    return set_atom(self,
                    hw_arena_format(self->view->arena,
                                    "<%" PRIu64 " bytes outside the heap, at 0x%" PRIx64 ">", length, start));
}

static bool view_short_string(const subject *self) {
    ghc_array array;
    return hw_ghc_array(self->closure->ghc, ghc_pointer(self->closure, 0), HW_ROLE_BYTES, &array) &&
           set_string(self->view, HW_BINARY, array.at, array.count);
}

static bool view_empty_string(const subject *self) {
    return set_string(self->view, HW_BINARY, (const uint8_t *)"", 0);
}

/* A chunk has a strict string unpacked into it, and then the rest. The detail says whether it is Text. */
static bool view_chunks(const subject *self) {
    hw_view *view = self->view;
    if (self->aspect == GHC_ONE_CHUNK)
        return self->detail ? view_text(self) : view_byte_string(self);
    ghc_closure chunk = *self->closure;
    uint64_t rest = chunk.address;
    bool is_chunk = true;
    view->form = HW_FORM_SEQUENCE;
    view->name = "fromChunks";
    /* `cycle` makes a ring of chunks, which comes back to a mark that is moved on ever more rarely. */
    for (uint64_t mark = 0;
         is_chunk && chunk.address != mark && view->parts.count < view->width && !view->arena->failed;) {
        if (!(view->parts.count & (view->parts.count + 1)))
            mark = chunk.address;
        hw_view_add(view, (hw_part){.value = {rest, GHC_ONE_CHUNK}});
        rest = ghc_pointer(&chunk, 1);
        is_chunk =
            ghc_closure_behind(chunk.ghc, rest, &chunk) && chunk.info.address == self->closure->info.address;
    }
    view->omitted = is_chunk ? HW_UNCOUNTED : 0;
    if (is_chunk || self->aspect == GHC_READY_CHUNKS || ghc_is(&chunk, "Empty", 0))
        return true;
    view->form = HW_FORM_INFIX;
    view->name = "<>";
    view->parts.count = 0;
    hw_view_add(view, (hw_part){.value = {self->closure->address, GHC_READY_CHUNKS}});
    hw_view_add_word(view, rest);
    return true;
}

/* The width of unboxed elements is not recorded. If the array is full, this is what it must be. */
static uint64_t element_width(ghc_array bytes, uint64_t count) {
    uint64_t width = count && !(bytes.count % count) ? bytes.count / count : 0;
    return width <= GHC_WORD && !(width & (width - 1)) ? width : 0;
}

static bool set_unboxed_elements(ghc_array bytes, uint64_t count, hw_view *view) {
    uint64_t width = element_width(bytes, count);
    view->form = HW_FORM_SEQUENCE;
    view->omitted = count - hw_min(count, view->width);
    for (uint64_t i = 0; i < count - view->omitted; i++) {
        uint64_t word = 0;
        memcpy(&word, bytes.at + i * width, width);
        hw_view_add(view, hw_ghc_unboxed_part(view->arena, word));
    }
    return true;
}

/* Two bounds, the elements and their number. The detail is the role of the elements' array. */
static bool view_indexed_array(const subject *self) {
    const ghc_closure *closure = self->closure;
    hw_view *view = self->view;
    ghc_array array;
    uint64_t count = ghc_unboxed(closure, 0);
    if (!hw_ghc_array(closure->ghc, ghc_pointer(closure, 2), (hw_role)self->detail, &array))
        return false;
    /* A word of packed Bools may look like a few wider elements. */
    if (self->detail == HW_ROLE_BYTES && (!element_width(array, count) || array.count <= GHC_WORD))
        return false;
    if (self->aspect == GHC_ELEMENTS && self->detail == HW_ROLE_BYTES)
        return set_unboxed_elements(array, count, view);
    if (self->aspect == GHC_ELEMENTS) {
        hw_ghc_view_elements(array, view);
    } else if (self->aspect == GHC_BOUNDS) {
        view->form = HW_FORM_TUPLE;
        hw_view_add_word(view, ghc_pointer(closure, 0));
        hw_view_add_word(view, ghc_pointer(closure, 1));
    } else {
        view->form = HW_FORM_APPLY;
        view->name = closure->name[0] == 'S' ? "newListArray" : "listArray";
        hw_view_add(view, (hw_part){.value = {closure->address, GHC_BOUNDS}});
        hw_view_add(view, (hw_part){.value = {closure->address, GHC_ELEMENTS}});
    }
    return true;
}

/* A slice of an array whose role is the detail. */
static bool view_vector(const subject *self) {
    const ghc_closure *closure = self->closure;
    hw_view *view = self->view;
    ghc_array array;
    uint64_t offset, length;
    if (!hw_ghc_array(closure->ghc, ghc_pointer(closure, 0), (hw_role)self->detail, &array) ||
        !slice_of(closure, array.count, &offset, &length))
        return false;
    if (self->detail == HW_ROLE_ARRAY) {
        view->name = closure->name[0] == 'M' ? "MVector" : "Vector";
        hw_ghc_view_elements((ghc_array){array.at + offset * GHC_WORD, length}, view);
        return true;
    }
    if (offset || !element_width(array, length))
        return false;
    view->name = hw_arena_format(view->arena, "%sVector {-%" PRIu64 "-byte elements?-}",
                                 closure->name[0] == 'M' ? "M" : "", element_width(array, length));
    return set_unboxed_elements(array, length, view);
}

static bool view_collection(const subject *self) {
    return hw_ghc_view_collection(self->closure, (ghc_collection)self->detail, self->view);
}

/* clang-format off */
static const struct known_constructor {
    const char *module; /* a pattern for the qualified name */
    const char *name;
    uint32_t pointers, least_words;
    bool (*view)(const subject *self);
    int detail;
} KNOWN[] = {
    {"GHC.*Types.*", ":", 2, 0, view_plainly, HW_FORM_CONS},
    {"GHC.*Types.*", "[]", 0, 0, view_plainly, HW_FORM_NIL},
    {"GHC.*Real.*", ":%", 2, 0, view_plainly, HW_FORM_INFIX},
    {"GHC.*", "C#", 0, 1, view_character, 0},
    {"GHC.*", "D#", 0, 1, view_float, sizeof(double)},
    {"GHC.*", "F#", 0, 1, view_float, sizeof(float)},
    {"GHC.*", "I#", 0, 1, view_integer, -64},    {"GHC.*", "W#", 0, 1, view_integer, 64},
    {"GHC.*", "I8#", 0, 1, view_integer, -8},    {"GHC.*", "W8#", 0, 1, view_integer, 8},
    {"GHC.*", "I16#", 0, 1, view_integer, -16},  {"GHC.*", "W16#", 0, 1, view_integer, 16},
    {"GHC.*", "I32#", 0, 1, view_integer, -32},  {"GHC.*", "W32#", 0, 1, view_integer, 32},
    {"GHC.*", "I64#", 0, 1, view_integer, -64},  {"GHC.*", "W64#", 0, 1, view_integer, 64},
    {"GHC.*Integer.*", "IS", 0, 1, view_integer, -64},    {"GHC.*Integer.*", "S#", 0, 1, view_integer, -64},
    {"GHC.*Integer.*", "IP", 1, 0, view_bignum, 1},       {"GHC.*Integer.*", "Jp#", 1, 0, view_bignum, 1},
    {"GHC.*Integer.*", "IN", 1, 0, view_bignum, -1},      {"GHC.*Integer.*", "Jn#", 1, 0, view_bignum, -1},
    {"GHC.*Natural.*", "NS", 0, 1, view_integer, 64},     {"GHC.*Natural.*", "NatS#", 0, 1, view_integer, 64},
    {"GHC.*Natural.*", "NB", 1, 0, view_bignum, 1},       {"GHC.*Natural.*", "NatJ#", 1, 0, view_bignum, 1},
    {"GHC.*Ptr.*", "Ptr", 0, 1, view_address, 0},         {"GHC.*Ptr.*", "FunPtr", 0, 1, view_address, 0},

    {"Data.Text.Internal.*", "Text", 1, 2, view_text, 0},
    {"Data.Text.Internal.Lazy.*", "Chunk", 2, 2, view_chunks, true},
    {"Data.Text.Internal.Lazy.*", "Empty", 0, 0, view_empty_string, 0},
    {"Data.ByteString.Internal.*", "PS", 1, 3, view_byte_string, 0},
    {"Data.ByteString.Internal.*", "BS", 1, 2, view_byte_string, 0},
    {"Data.ByteString.Lazy.Internal.*", "Chunk", 2, 2, view_chunks, false},
    {"Data.ByteString.Lazy.Internal.*", "Empty", 0, 0, view_empty_string, 0},
    {"Data.ByteString.Short.*", "SBS", 1, 0, view_short_string, 0},
    {"Data.*", "ByteArray", 1, 0, view_short_string, 0},

    {"GHC.*Arr.*", "Array", 3, 1, view_indexed_array, HW_ROLE_ARRAY},
    {"GHC.*Arr.*", "STArray", 3, 1, view_indexed_array, HW_ROLE_ARRAY},
    {"Data.Array.Base.*", "UArray", 3, 1, view_indexed_array, HW_ROLE_BYTES},
    {"Data.Array.Base.*", "STUArray", 3, 1, view_indexed_array, HW_ROLE_BYTES},
    {"Data.Vector.Primitive.*", "Vector", 1, 2, view_vector, HW_ROLE_BYTES},
    {"Data.Vector.Primitive.*", "MVector", 1, 2, view_vector, HW_ROLE_BYTES},
    {"Data.Vector.*", "Vector", 1, 2, view_vector, HW_ROLE_ARRAY},
    {"Data.Vector.*", "MVector", 1, 2, view_vector, HW_ROLE_ARRAY},

    {"Data.Map.Internal.*", "Bin", 4, 1, view_collection, GHC_MAP},
    {"Data.Map.Internal.*", "Tip", 0, 0, view_collection, GHC_MAP},
    {"Data.Set.Internal.*", "Bin", 3, 1, view_collection, GHC_SET},
    {"Data.Set.Internal.*", "Tip", 0, 0, view_collection, GHC_SET},
    {"Data.IntMap.Internal.*", "Bin", 2, 1, view_collection, GHC_INT_MAP},
    {"Data.IntMap.Internal.*", "Tip", 1, 1, view_collection, GHC_INT_MAP},
    {"Data.IntMap.Internal.*", "Nil", 0, 0, view_collection, GHC_INT_MAP},
    {"Data.IntSet.Internal.*", "Bin", 2, 1, view_collection, GHC_INT_SET},
    {"Data.IntSet.Internal.*", "Tip", 0, 2, view_collection, GHC_INT_SET},
    {"Data.IntSet.Internal.*", "Nil", 0, 0, view_collection, GHC_INT_SET},
    {"Data.Sequence.Internal.*", "Deep", 3, 1, view_collection, GHC_SEQ},
    {"Data.Sequence.Internal.*", "Single", 1, 0, view_collection, GHC_SEQ},
    {"Data.Sequence.Internal.*", "EmptyT", 0, 0, view_collection, GHC_SEQ},
    {"Data.HashMap.*", "BitmapIndexed", 1, 1, view_collection, GHC_HASH_MAP},
    {"Data.HashMap.*", "Full", 1, 0, view_collection, GHC_HASH_MAP},
    {"Data.HashMap.*", "Collision", 1, 1, view_collection, GHC_HASH_MAP},
    {"Data.HashMap.*", "Leaf", 2, 1, view_collection, GHC_HASH_MAP},
    {"Data.HashMap.*", "Leaf", 1, 1, view_collection, GHC_HASH_MAP},
    {"Data.HashMap.*", "Empty", 0, 0, view_collection, GHC_HASH_MAP},
};
/* clang-format on */

bool hw_ghc_view_library(const ghc_closure *closure, enum ghc_aspect aspect, hw_view *view) {
    for (const struct known_constructor *known = KNOWN; known < KNOWN + HW_COUNT(KNOWN); known++)
        if (ghc_is(closure, known->name, known->pointers) && closure->words >= known->least_words &&
            !fnmatch(known->module, closure->qualified_name, 0))
            return known->view(&(subject){closure, aspect, known->detail, view});
    return false;
}
