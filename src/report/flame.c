/* flame.html, with a profile in the place of the word PROFILE. */
#include "heapwright/profile.h"

#include "report/embed.h"
#include "report/json.h"
#include "report/text.h"

#include <inttypes.h>
#include <string.h>

HW_EMBED(hw_flame_page, HW_FLAME_PAGE);

/* Within a script element, a string must not spell a tag either. */
static void put_string(FILE *stream, const char *text) {
    fputc('"', stream);
    hw_json_put_escaped(stream, text, "\"\\<>&");
    fputc('"', stream);
}

hw_error *hw_write_flame_graph(const hw_profile *profile, FILE *stream) {
    static const char PLACE[] = "PROFILE";
    const char *place = strstr(hw_flame_page, PLACE);
    fprintf(stream, "%.*s{\"program\": ", (int)(place - hw_flame_page), hw_flame_page);
    put_string(stream, profile->about.program);
    fprintf(stream, ", \"clock\": \"%s\", \"rows\": [", profile->wall ? "wall" : "CPU");
    for (size_t i = 0; i < profile->row_count; i++) {
        fputs(i ? ",\n[" : "\n[", stream);
        put_string(stream, profile->rows[i].name);
        fputc(',', stream);
        put_string(stream, profile->rows[i].file);
        fprintf(stream, ",%" PRIu32 "]", profile->rows[i].line);
    }
    fputs("], \"stacks\": [", stream);
    for (size_t i = 0; i < profile->stack_count; i++) {
        fprintf(stream, "%s\n[%" PRIu64, i ? "," : "", profile->stacks[i].samples);
        for (size_t j = profile->stacks[i].row_count; j--;)
            fprintf(stream, ",%" PRIu32, profile->stacks[i].rows[j]);
        fputc(']', stream);
    }
    fprintf(stream, "]}%s", place + strlen(PLACE));
    return hw_finish_output(stream);
}
