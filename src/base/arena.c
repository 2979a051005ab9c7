#include "base/arena.h"

#include "base/bytes.h"
#include "base/headroom.h"
#include "base/text.h"

#include <stdarg.h>

struct hw_arena_block {
    struct hw_arena_block *older;
    size_t used, size;
    max_align_t bytes[];
};

/* For fuzzing, each allocation is a block of its own, so that the sanitizer sees an overrun. */
#ifndef HW_EXACT_ARENAS
#define HW_EXACT_ARENAS false
#endif

void hw_arena_release(hw_arena *arena) {
    while (arena->newest) {
        struct hw_arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}

static bool add_block(hw_arena *arena, size_t bytes) {
    size_t size = hw_max(bytes, arena->newest ? hw_min(2 * arena->newest->size, 16 * HW_MIB) : 4 * HW_KIB);
    size = HW_EXACT_ARENAS ? bytes : size;
    struct hw_arena_block *block = hw_headroom_allows(size) ? calloc(1, sizeof *block + size) : NULL;
    if (!block)
        return false;
    block->older = arena->newest;
    block->size = size;
    arena->newest = block;
    return true;
}

void *hw_arena_allocate(hw_arena *arena, size_t count, size_t size) {
    size_t bytes;
    bool possible = !__builtin_mul_overflow(count, size, &bytes) && bytes < SIZE_MAX / 2;
    bytes = hw_round_up(bytes, HW_EXACT_ARENAS ? 1 : _Alignof(max_align_t));
    bool fits = !HW_EXACT_ARENAS && arena->newest && bytes <= arena->newest->size - arena->newest->used;
    if (!possible || !(fits || add_block(arena, bytes))) {
        arena->failed = true;
        return NULL;
    }
    void *memory = (char *)arena->newest->bytes + arena->newest->used;
    arena->newest->used += bytes;
    return memory;
}

void *hw_arena_copy(hw_arena *arena, const void *elements, size_t count, size_t size) {
    void *copy = hw_arena_allocate(arena, count, size);
    return copy && count ? memcpy(copy, elements, count * size) : copy;
}

const char *hw_arena_format(hw_arena *arena, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        arena->failed = true;
        return "";
    }
    const char *copy = hw_arena_string(arena, text);
    free(text);
    return copy;
}

const char *hw_arena_string(hw_arena *arena, const char *text) {
    if (!text)
        return NULL;
    const char *copy = hw_arena_copy(arena, text, strlen(text) + 1, 1);
    return copy ? copy : "";
}

const char *hw_arena_escaped(hw_arena *arena, const char *text, size_t length) {
    HW_SCOPED_MEMORY char *escaped = malloc(HW_ESCAPED_SIZE(length));
    if (!escaped) {
        arena->failed = true;
        return "";
    }
    hw_escape(escaped, text, length);
    return hw_arena_string(arena, escaped);
}

void hw_arena_adopt(hw_arena *arena, hw_arena *other) {
    struct hw_arena_block **end = &arena->newest;
    while (*end)
        end = &(*end)->older;
    *end = other->newest;
    arena->failed |= other->failed;
    *other = (hw_arena){0};
}
