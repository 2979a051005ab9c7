#include "heapwright/snapshot.h"

#include "report/json.h"
#include "report/text.h"

#include <string.h>

hw_error *hw_print_saved(const hw_saved *saved, const hw_output *output) {
    if (output->json) {
        hw_json json;
        HW_TRY(hw_json_begin(&json, output->stream, &saved->about));
        hw_json_totals(&json, &saved->about);
        hw_json_string(&json, "path", saved->path);
        hw_json_number(&json, "bytes", saved->bytes);
        hw_json_bool(&json, "redacted", saved->redacted);
        return hw_json_end(&json);
    }
    hw_put_heading(output, &saved->about);
    hw_put_notes(output, &saved->about);
    hw_put(output, HW_PLAIN, "Wrote %s to %s. %s\n", hw_size_text(saved->bytes).text,
           strcmp(saved->path, "-") ? saved->path : "standard output",
           saved->redacted ? "It holds names and structure, but no values."
                           : "It holds the program's data: guard it as you would a core.");
    return hw_finish_output(output->stream);
}
