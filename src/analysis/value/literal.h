/* Strings and characters as their language writes them, and safe to print. */
#ifndef HW_ANALYSIS_VALUE_LITERAL_H
#define HW_ANALYSIS_VALUE_LITERAL_H

#include "runtime/value.h"

const char *hw_quote(hw_arena *arena, hw_syntax syntax, char quote, const uint32_t *characters, size_t count);

/* Appends at most `most` of a string's characters, and says how many of its bytes they took. */
hw_error *hw_decode_string(const hw_view *string, uint64_t most, hw_u32s *characters, uint64_t *used);

#endif
