/* Memory outside the heap, where it is a large part of the resident set. */
#include "analysis/leaks/kinds/kinds.h"

/* A runtime takes a few megabytes from malloc for itself. */
enum { LEAST_FOREIGN_BYTES = 16 * 1000 * 1000, MANY_OWNERS = 200 };

hw_error *hw_find_foreign_memory(hw_inquiry *inquiry) {
    const hw_memory *memory = &inquiry->evidence->memory;
    uint64_t bytes = memory->rows[HW_MALLOC].bytes, weak = hw_count_role(inquiry, HW_ROLE_WEAK).objects;
    if (!memory->measured || bytes < LEAST_FOREIGN_BYTES ||
        bytes < (memory->resident - memory->rows[HW_MAPPED_FILES].bytes) / 3)
        return NULL;
    inquiry->foreign_bytes = bytes;
    const char *owners =
        weak < MANY_OWNERS
            ? ""
            : hw_arena_format(inquiry->arena, "; %s live objects with finalizers or weak pointers may own it",
                              hw_count_text(weak).text);
    return hw_report(inquiry, HW_FOREIGN_MEMORY, bytes, &(hw_trail){.holder = "malloc"},
                     hw_arena_format(inquiry->arena,
                                     "malloc and mmap hold %s of the resident set, outside the heap%s",
                                     hw_share_text(bytes, memory->resident).text, owners));
}
