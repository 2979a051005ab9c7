#include "analysis/selection.h"

#include <ctype.h>
#include <fnmatch.h>

enum { SUGGESTIONS = 4, MAX_COMPARED = 128 };

void hw_selection_release(hw_selection *selection) {
    free(selection->types);
    free(selection->places.at);
}

static bool is_object(const hw_target *target, uint64_t place) {
    return place < target->heap.heap_places && hw_bit(target->marks.marked, place);
}

/* An address within an object means that object. */
static hw_error *select_address(hw_target *target, const char *what, uint64_t address,
                                hw_selection *selection) {
    uint64_t place = hw_heap_place(&target->heap, address);
    if (is_object(target, place))
        return HW_APPEND(&selection->places, place);
    if (place >= target->heap.heap_places)
        return hw_fail(HW_ERROR_USAGE, "%s is not an address in the heap", what);
    while (place && !is_object(target, place))
        place -= target->marks.marked[place / 64] ? 1 : hw_min(place, place % 64 + 1);

    HW_SCOPED(hw_reader_release) hw_reader reader = {.heap = &target->heap};
    HW_TRY(hw_reader_reset(&reader));
    if (is_object(target, place) && hw_read_object(&reader, place) &&
        address - hw_heap_address(&target->heap, place) < reader.scan.size)
        return HW_APPEND(&selection->places, place);
    return hw_fail(HW_ERROR_USAGE, "no live object is at %s; a running program's collector moves its objects",
                   what);
}

static hw_error *select_threads(hw_target *target, const char *id_or_label, hw_selection *selection) {
    HW_SCOPED_ARRAY hw_u64s addresses = {0};
    if (target->runtime->ops->find_threads)
        HW_TRY(target->runtime->ops->find_threads(target->runtime, id_or_label, &addresses));
    HW_EACH(address, &addresses) {
        uint64_t place = hw_heap_place(&target->heap, *address);
        if (is_object(target, place))
            HW_TRY(HW_APPEND(&selection->places, place));
    }
    return selection->places.count
               ? NULL
               : hw_fail(HW_ERROR_USAGE, "no thread has the id or label '%s'", id_or_label);
}

static const char *unqualified(const hw_type_names *names) {
    size_t length = names->module ? strlen(names->module) : 0;
    return length && !strncmp(names->name, names->module, length) && names->name[length] == '.'
               ? names->name + length + 1
               : names->name;
}

static int compare_as_glob(const char *pattern, const char *name) { return fnmatch(pattern, name, 0); }

static bool select_types(hw_target *target, const char *what, int (*compare)(const char *, const char *),
                         hw_selection *selection) {
    bool any = false;
    for (uint32_t type = 0; type < target->marks.by_type.count; type++) {
        if (!target->marks.by_type.at[type].objects)
            continue;
        const hw_type_names *names = hw_target_names(target, type);
        const char *all[] = {names->name, unqualified(names), names->kind, names->closure_type,
                             hw_target_type(target, type)->type.container};
        for (size_t i = 0; i < HW_COUNT(all); i++)
            selection->types[type] |= all[i] && !compare(what, all[i]);
        any |= selection->types[type];
    }
    return any;
}

static size_t edit_distance(const char *a, const char *b) {
    size_t length = strnlen(b, MAX_COMPARED), row[MAX_COMPARED + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < MAX_COMPARED; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = hw_min(replaced, 1 + hw_min(row[j], row[j - 1]));
        }
    }
    return row[length];
}

typedef struct suggestion {
    uint64_t distance;
    const char *name;
} suggestion;

static int compare_suggestions(const void *a, const void *b) {
    int order = hw_compare_keys(a, b);
    return order ? order : strcmp(((const suggestion *)a)->name, ((const suggestion *)b)->name);
}

static hw_error *suggest(hw_target *target, const char *what) {
    HW_SCOPED_ARRAY HW_ARRAY(suggestion) all = {0};
    for (uint32_t type = 0; type < target->marks.by_type.count; type++) {
        if (!target->marks.by_type.at[type].objects)
            continue;
        const hw_type_names *names = hw_target_names(target, type);
        size_t distance = hw_min(edit_distance(what, names->name), edit_distance(what, unqualified(names)));
        HW_TRY(HW_APPEND(
            &all, (suggestion){strcasestr(names->name, what) ? hw_min(distance, 2) : distance, names->name}));
    }
    HW_SORT(&all, compare_suggestions);
    HW_SCOPED_ARENA hw_arena arena = {0};
    const char *list = "";
    for (size_t i = 0, listed = 0; i < all.count && listed < SUGGESTIONS; i++)
        if (!i || compare_suggestions(&all.at[i], &all.at[i - 1]))
            list = hw_arena_format(&arena, "%s%s %s", list, listed++ ? "," : "; the nearest names are",
                                   all.at[i].name);
    return hw_fail(HW_ERROR_USAGE, "nothing alive matches '%s'%s", what, list);
}

hw_error *hw_select(hw_target *target, const char *typed, hw_selection *selection) {
    *selection = (hw_selection){.types = calloc(target->heap.types.count + 1, sizeof *selection->types)};
    HW_TRY(hw_target_traced(target));
    HW_SCOPED_MEMORY char *what = strdup(typed + strspn(typed, " \t\r\n"));
    if (!selection->types || !what)
        return HW_NO_MEMORY;
    size_t length = strlen(what);
    while (length && isspace((unsigned char)what[length - 1]))
        what[--length] = '\0';

    char *end;
    uint64_t address = strtoull(what, &end, 16);
    if (isdigit((unsigned char)*what) && !*end)
        return select_address(target, what, address, selection);
    if (!strncasecmp(what, "thread:", strlen("thread:")))
        return select_threads(target, what + strlen("thread:"), selection);
    /* An operator's name may look like a glob, so that comes last. */
    if (select_types(target, what, strcmp, selection) || select_types(target, what, strcasecmp, selection) ||
        select_types(target, what, compare_as_glob, selection))
        return NULL;
    if (length > 2 && *what == '(' && what[length - 1] == ')') {
        what[length - 1] = '\0';
        if (select_types(target, what + 1, strcmp, selection))
            return NULL;
        what[length - 1] = ')';
    }
    return suggest(target, what);
}
