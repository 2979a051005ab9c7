#include "base/error.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <stdarg.h>
#include <string.h>

hw_error *hw_no_memory(void) {
    static const hw_error error = {HW_ERROR_RESOURCES, "not enough free memory"};
    return (hw_error *)&error;
}

hw_error *hw_fail(hw_error_kind kind, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    size_t length = strlen(message);
    hw_error *error = malloc(sizeof *error + HW_ESCAPED_SIZE(length));
    if (!error)
        return HW_NO_MEMORY;
    char *escaped = (char *)(error + 1);
    hw_escape(escaped, message, length);
    *error = (hw_error){kind, escaped};
    return error;
}

void hw_error_free(hw_error *error) {
    if (error != HW_NO_MEMORY)
        free(error);
}

hw_error *hw_first_error(hw_error *first, hw_error *second) {
    hw_error_free(first ? second : NULL);
    return first ? first : second;
}

hw_error *hw_only_shortage(hw_error *error) {
    if (error && error->kind == HW_ERROR_RESOURCES)
        return error;
    hw_error_free(error);
    return NULL;
}

const char *hw_version(void) { return HW_VERSION; }
