#include "report/text.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

enum { SHORTEST_NAME = 16 };

void hw_put(const hw_output *output, hw_style style, const char *format, ...) {
    static const char *const CODES[] = {
        [HW_BOLD] = "1", [HW_DIM] = "2", [HW_NAME] = "36", [HW_WARNING] = "33"};
    bool is_styled = output->colour && style != HW_PLAIN;
    if (is_styled)
        fprintf(output->stream, "\033[%sm", CODES[style]);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(output->stream, format, arguments);
    va_end(arguments);
    if (is_styled)
        fputs("\033[0m", output->stream);
}

void hw_put_name(const hw_output *output, hw_style style, const char *name, size_t taken) {
    size_t width = hw_text_width(name),
           room = output->columns > taken + SHORTEST_NAME ? output->columns - taken : SHORTEST_NAME;
    bool is_cut = output->columns && width > room;
    while (is_cut && width >= room)
        width -= hw_take_character(&name);
    hw_put(output, style, "%s%s", is_cut ? "…" : "", name);
}

void hw_put_argument(const hw_output *output, const char *argument) {
    static const char SAFE[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:-+,=@";
    const char *quote = argument[strspn(argument, SAFE)] ? "'" : "";
    fputs(quote, output->stream);
    for (; *argument; argument++)
        if (*argument == '\'')
            fputs("'\\''", output->stream);
        else
            fputc(*argument, output->stream);
    fputs(quote, output->stream);
}

void hw_put_heading(const hw_output *output, const hw_about *about) {
    hw_put(output, HW_BOLD, "%s", about->program);
    const char *signal = about->signal ? sigabbrev_np(about->signal) : NULL;
    if (about->pid)
        hw_put(output, HW_PLAIN, " (pid %d%s%s)", about->pid, signal ? ", ended by SIG" : "",
               signal ? signal : "");
    hw_put(output, HW_PLAIN, ", %s%s%s", about->title, about->version ? " " : "",
           about->version ? about->version : "");
    if (about->traced) {
        hw_put(output, HW_PLAIN, ": ");
        hw_put(output, HW_BOLD, "%s %s", hw_size_text(about->total.bytes).text,
               about->all ? "live or dead" : "live");
        hw_put(output, HW_PLAIN, " in %s object%s", hw_count_text(about->total.objects).text,
               hw_plural(about->total.objects));
    }
    if (about->pause_ms > 0)
        hw_put(output, HW_DIM, "  (paused %.*f ms)", about->pause_ms < 10, about->pause_ms);
    hw_put(output, HW_PLAIN, "\n");
}

void hw_put_notes(const hw_output *output, const hw_about *about) {
    if (!strcmp(about->state, "collecting"))
        hw_put(output, HW_DIM, "Taken in the middle of a collection, and recovered from it.\n");
    if (about->guessed.objects)
        hw_put(
            output, HW_DIM,
            "Held only conservatively, by words that may be stale, such as running code's registers: %s.\n",
            hw_size_text(about->guessed.bytes).text);
    for (size_t i = 0; i < about->note_count; i++)
        hw_put(output, HW_WARNING, "%s%s\n", about->complete || i ? "" : "Incomplete. ", about->notes[i]);
}

hw_error *hw_finish_output(FILE *stream) {
    return fflush(stream) || ferror(stream) ? hw_fail(HW_ERROR_RESOURCES, "cannot write the answer: %m")
                                            : NULL;
}
