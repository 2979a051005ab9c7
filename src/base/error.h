/* Errors are returned objects. NULL is success. */
#ifndef HW_BASE_ERROR_H
#define HW_BASE_ERROR_H

#include "heapwright/target.h"

#define HW_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* The message is made safe to print, so it may quote the target. "%m" gives errno's text. */
hw_error *hw_fail(hw_error_kind kind, const char *format, ...) HW_PRINTF(2, 3)
    __attribute__((returns_nonnull));

/* Allocates nothing, so it may be dropped without being freed. */
hw_error *hw_no_memory(void) __attribute__((returns_nonnull, const, cold));
#define HW_NO_MEMORY hw_no_memory()

/* Gives `first`, or `second` if there is no first, and frees the other. */
hw_error *hw_first_error(hw_error *first, hw_error *second);

/* For a step that may fail without harm: drops any error but a lack of resources. */
hw_error *hw_only_shortage(hw_error *error);

#define HW_TRY(call)                                                                                         \
    do {                                                                                                     \
        hw_error *hw_try_error = (call);                                                                     \
        if (hw_try_error)                                                                                    \
            return hw_try_error;                                                                             \
    } while (0)

#endif
