#include "Rts.h"

#include <heapwright/self.h>
#include <string.h>

/* The last unboxed word of a copy of the closure's first `size` bytes; -1 if that is refused. Its table comes
 * from the snapshot at `path`, or from this process if that is empty. */
HsInt decoded_word(HsStablePtr held, HsInt size, const char *path) {
    char copy[64];
    memcpy(copy, UNTAG_CLOSURE((StgClosure *)deRefStablePtr(held)), size);
    hw_target *target = NULL;
    hw_show *show = NULL;
    hw_error *error = *path ? hw_open(path, &(hw_options){.with_values = true}, &target) : NULL;
    error = error ? error : hw_decode(target, copy, size, &show);
    hw_close(target);
    if (error) {
        hw_error_free(error);
        return -1;
    }
    HsInt word = -2;
    for (size_t i = 0; i < show->objects->field_count; i++)
        if (show->objects->fields[i].kind == HW_DATUM_WORD)
            word = (HsInt)show->objects->fields[i].number;
    hw_free(show);
    return word;
}

HsBool save_unstopped(const char *path) {
    hw_saving *saving;
    return !hw_self_save(&(hw_save_query){.path = path}, &saving) && !hw_self_save_wait(saving);
}
