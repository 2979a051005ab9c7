/* Many small allocations that are freed together. All zeros is an empty arena.
 *
 * Failure is sticky: a string that cannot be allocated comes back empty and sets `failed`, so that code
 * which builds names checks once, at its end. */
#ifndef HW_BASE_ARENA_H
#define HW_BASE_ARENA_H

#include "base/cleanup.h"
#include "base/error.h"

typedef struct hw_arena {
    struct hw_arena_block *newest;
    bool failed;
} hw_arena;

#define HW_SCOPED_ARENA HW_SCOPED(hw_arena_release)

void hw_arena_release(hw_arena *arena);

/* Zeroed memory, or NULL. */
void *hw_arena_allocate(hw_arena *arena, size_t count, size_t size);
#define HW_NEW(arena, type, count) ((type *)hw_arena_allocate(arena, count, sizeof(type)))

void *hw_arena_copy(hw_arena *arena, const void *elements, size_t count, size_t size);

const char *hw_arena_format(hw_arena *arena, const char *format, ...) HW_PRINTF(2, 3);

/* Copies a trusted string. NULL stays NULL. */
const char *hw_arena_string(hw_arena *arena, const char *text);

/* Copies text from outside, made safe to print. */
const char *hw_arena_escaped(hw_arena *arena, const char *text, size_t length);

/* Moves everything in `other` into `arena`. */
void hw_arena_adopt(hw_arena *arena, hw_arena *other);

#endif
