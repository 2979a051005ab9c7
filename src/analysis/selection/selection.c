#include "analysis/selection/selection.h"

#include "analysis/naming.h"
#include "analysis/selection/source_span.h"
#include "analysis/threads/procedures.h"
#include "base/glob.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <wchar.h>
#include <wctype.h>

enum { SUGGESTIONS = 4, MAX_COMPARED = 128 };
static const char BLANKS[] = " \t\r\n";

void hw_selection_release(hw_selection *selection) {
    free(selection->types);
    free(selection->places.at);
}

bool hw_parse_address(const char *text, uint64_t *address) {
    char *end;
    text += strspn(text, BLANKS);
    errno = 0;
    *address = strtoull(text, &end, 16);
    return isxdigit((unsigned char)*text) && !errno && !end[strspn(end, BLANKS)];
}

bool hw_is_plainly_address(const char *text, uint64_t *address) {
    return hw_parse_address(text, address) && isdigit((unsigned char)text[strspn(text, BLANKS)]);
}

/* An address within an object means that object. */
static hw_error *select_address(hw_target *target, const char *what, uint64_t address,
                                hw_selection *selection) {
    uint64_t place =
        hw_heap_place(&target->heap, hw_round_down(address, 1U << target->runtime->granule_shift));
    if (hw_is_live(&target->marks, place))
        return HW_APPEND(&selection->places, place);
    if (place >= target->heap.heap_places)
        return hw_fail(HW_ERROR_USAGE, "%s is not an address in the heap", what);
    while (place && !hw_is_live(&target->marks, place))
        place -= target->marks.marked[place / 64] ? 1 : hw_min(place, place % 64 + 1);

    HW_SCOPED(hw_reader_release) hw_reader reader = {.heap = &target->heap};
    HW_TRY(hw_reader_reset(&reader));
    if (hw_is_live(&target->marks, place) && hw_read_object(&reader, place) &&
        address - hw_heap_address(&target->heap, place) < reader.scan.size)
        return HW_APPEND(&selection->places, place);
    return hw_fail(HW_ERROR_USAGE, "no live object is at %s; a running program's collector moves its objects",
                   what);
}

static hw_error *select_threads(hw_target *target, const char *id_or_label, hw_selection *selection) {
    HW_SCOPED_ARRAY hw_u64s addresses = {0};
    if (!target->runtime->ops->find_threads)
        return hw_fail(HW_ERROR_UNSUPPORTED,
                       "%s threads are not objects in the heap; name a procedure, or try `threads --locals`",
                       target->runtime->ops->title);
    HW_TRY(target->runtime->ops->find_threads(target->runtime, id_or_label, &addresses));
    HW_EACH(address, &addresses) {
        uint64_t place = hw_heap_place(&target->heap, *address);
        if (hw_is_live(&target->marks, place))
            HW_TRY(HW_APPEND(&selection->places, place));
    }
    return selection->places.count
               ? NULL
               : hw_fail(HW_ERROR_USAGE, "no thread has the id or label '%s'", id_or_label);
}

/* A procedure stands for what its frames hold. */
static hw_error *select_variables(hw_target *target, const char *what, hw_selection *selection, bool *found) {
    HW_SCOPED_ARRAY hw_roots variables = {0};
    HW_SCOPED_MAP hw_map seen = {0};
    HW_TRY(hw_procedure_variables(target->runtime, what, &variables, found));
    HW_EACH(variable, &variables) {
        uint64_t place = hw_heap_place(&target->heap, variable->address);
        if (!hw_is_live(&target->marks, place) || hw_map_get(&seen, place, NULL))
            continue;
        HW_TRY(hw_map_put(&seen, place, 0));
        HW_TRY(HW_APPEND(&selection->places, place));
    }
    return *found && !selection->places.count
               ? hw_fail(HW_ERROR_USAGE, "the frames of %s hold nothing in the heap", what)
               : NULL;
}

static const char *unqualified(const char *name, const char *module) {
    size_t length = name && module ? strlen(module) : 0;
    return length && !strncmp(name, module, length) && name[length] == '.' ? name + length + 1 : name;
}

typedef bool matcher(const char *what, const char *name);

static bool is_same(const char *what, const char *name) { return !strcmp(what, name); }

/* A byte that starts no character stands for itself. */
static wint_t take_lowercase(const char **text) {
    wchar_t letter = (unsigned char)**text;
    size_t length = letter < 0x80 ? 1 : mbrtowc(&letter, *text, MB_CUR_MAX, &(mbstate_t){0});
    *text += length <= MB_CUR_MAX ? length : 1;
    return towlower((wint_t)letter);
}

static bool is_same_but_for_case(const char *what, const char *name) {
    while (*what && *name)
        if (take_lowercase(&what) != take_lowercase(&name))
            return false;
    return !*what && !*name;
}

static bool is_in_brackets(const char *what, const char *name) {
    size_t length = strlen(name);
    return *what == '(' && !strncmp(what + 1, name, length) && !strcmp(what + 1 + length, ")");
}

static bool select_by(hw_target *target, const char *what, matcher *matches, bool briefly,
                      hw_selection *selection) {
    bool any = false;
    for (uint32_t type = 0; type < target->marks.by_type.count; type++) {
        if (!target->marks.by_type.at[type].objects)
            continue;
        hw_type_names names = briefly ? hw_brief_names(target, type) : *hw_target_names(target, type);
        const char *all[] = {names.name,    unqualified(names.name, names.module),
                             names.kind,    names.closure_type,
                             names.binding, unqualified(names.binding, names.module),
                             names.label,   hw_target_type(target, type)->type.container};
        for (size_t i = 0; i < HW_COUNT(all); i++)
            selection->types[type] |= all[i] && matches(what, all[i]);
        any |= selection->types[type];
    }
    return any;
}

static bool select_by_source(hw_target *target, const char *what, hw_selection *selection) {
    unsigned best = 0;
    for (uint32_t type = 0; type < target->marks.by_type.count; type++) {
        const char *source =
            target->marks.by_type.at[type].objects ? hw_target_names(target, type)->source : NULL;
        unsigned its = source ? hw_span_closeness(what, source) : 0;
        if (its > best) {
            memset(selection->types, 0, type * sizeof *selection->types);
            best = its;
        }
        selection->types[type] = its && its == best;
    }
    return best;
}

/* Names that need no debug information are tried first. An operator's name may look like a glob. */
static bool select_types(hw_target *target, const char *what, hw_selection *selection) {
    static const struct {
        matcher *matches;
        bool briefly;
    } TRIES[] = {{is_same, true},         {is_in_brackets, true},        {is_same, false},
                 {is_in_brackets, false}, {is_same_but_for_case, false}, {hw_fits_glob, false}};
    /* Case is not ASCII's alone. */
    locale_t before = uselocale(hw_utf8_locale());
    bool found = false;
    for (size_t i = 0; !found && i < HW_COUNT(TRIES); i++)
        found = select_by(target, what, TRIES[i].matches, TRIES[i].briefly, selection);
    uselocale(before);
    return found || select_by_source(target, what, selection);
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
    bool is_place = hw_parse_span(what).first_line;
    for (uint32_t type = 0; type < target->marks.by_type.count; type++) {
        if (!target->marks.by_type.at[type].objects)
            continue;
        const hw_type_names *names = hw_target_names(target, type);
        const char *name = is_place ? names->source : names->binding ? names->binding : names->name;
        if (!name)
            continue;
        const char *slash = is_place ? strrchr(name, '/') : NULL;
        name = slash ? slash + 1 : name;
        size_t distance =
            hw_min(edit_distance(what, name), edit_distance(what, unqualified(name, names->module)));
        HW_TRY(HW_APPEND(&all, (suggestion){strcasestr(name, what) ? hw_min(distance, 2) : distance, name}));
    }
    HW_SORT(&all, compare_suggestions);
    HW_SCOPED_ARENA hw_arena arena = {0};
    const char *list = is_place && !all.count ? "; the program was built without source lines" : "";
    for (size_t i = 0, listed = 0; i < all.count && listed < SUGGESTIONS; i++)
        if (!i || compare_suggestions(&all.at[i], &all.at[i - 1]))
            list = hw_arena_format(&arena, "%s%s %s", list, listed++ ? "," : "; the nearest names are",
                                   all.at[i].name);
    if (target->arena.failed || hw_image_ran_out(&target->image))
        return HW_NO_MEMORY;
    return hw_fail(HW_ERROR_USAGE, "nothing alive matches '%s'%s", what, list);
}

hw_error *hw_select(hw_target *target, const char *typed, hw_selection *selection) {
    *selection = (hw_selection){.types = calloc(target->heap.types.count + 1, sizeof *selection->types)};
    HW_TRY(hw_target_traced(target));
    HW_SCOPED_MEMORY char *what = strdup(typed + strspn(typed, BLANKS));
    if (!selection->types || !what)
        return HW_NO_MEMORY;
    size_t length = strlen(what);
    while (length && isspace((unsigned char)what[length - 1]))
        what[--length] = '\0';

    if (!length)
        return hw_fail(HW_ERROR_USAGE, "give an address, a name, a glob, a kind, a source span or thread:ID");
    uint64_t address;
    if (hw_is_plainly_address(what, &address))
        return select_address(target, what, address, selection);
    if (!strncasecmp(what, "thread:", strlen("thread:"))) {
        const char *rest = what + strlen("thread:");
        return select_threads(target, rest + strspn(rest, BLANKS), selection);
    }
    if (select_types(target, what, selection))
        return NULL;
    bool is_procedure;
    HW_TRY(select_variables(target, what, selection, &is_procedure));
    if (is_procedure)
        return NULL;
    /* "Face" is a name before it is an address. */
    return hw_parse_address(what, &address) &&
                   hw_heap_place(&target->heap, address) < target->heap.heap_places
               ? select_address(target, what, address, selection)
               : suggest(target, what);
}
