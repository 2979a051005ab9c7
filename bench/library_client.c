/* library_client TARGET QUESTION WHAT: opens the target, asks one question and closes it, through the public
 * interface alone. Prints how long that took, and the pause. */
#include "heapwright.h"

#include <string.h>
#include <time.h>

enum { ROWS = 20 };

static hw_error *ask(hw_target *target, const char *question, const char *what, void *answer) {
    if (!strcmp(question, "census"))
        return hw_ask_census(target, &(hw_census_query){.limit = ROWS}, answer);
    if (!strcmp(question, "retained"))
        return hw_ask_retained(target, &(hw_retained_query){.limit = ROWS}, answer);
    if (!strcmp(question, "why"))
        return hw_ask_why(target, &(hw_why_query){.what = what, .limit = ROWS}, answer);
    if (!strcmp(question, "threads"))
        return hw_ask_threads(
            target, &(hw_threads_query){.limit = ROWS, .members = ROWS, .stack.max_lines = ROWS}, answer);
    if (!strcmp(question, "show"))
        return hw_ask_show(
            target, &(hw_show_query){.what = what, .limit = 1, .depth = 8, .width = ROWS, .parts = 1000},
            answer);
    if (!strcmp(question, "memory"))
        return hw_ask_memory(target, answer);
    if (!strcmp(question, "leaks"))
        return hw_ask_leaks(target, ROWS, answer);
    return hw_ask_overview(target, ROWS, answer);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
    if (count != 4)
        return 2;
    const char *question = arguments[2];
    bool is_broad = !strcmp(question, "overview") || !strcmp(question, "leaks");
    hw_options options = {.with_values = !strcmp(question, "show") || !strcmp(question, "leaks"),
                          .with_stacks = is_broad || !strcmp(question, "threads"),
                          .with_ledger = is_broad || !strcmp(question, "memory")};
    hw_target *target = NULL;
    void *answer = NULL;
    double began = now();
    hw_error *error = hw_open(arguments[1], &options, &target);
    if (!error)
        error = ask(target, question, arguments[3], (void *)&answer);
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    double pause_ms = ((const hw_about *)answer)->pause_ms;
    hw_free(answer);
    hw_close(target);
    printf("{\"library_seconds\": %f, \"target\": {\"pause_ms\": %f}}\n", now() - began, pause_ms);
    return 0;
}
