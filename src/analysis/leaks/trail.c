/* A whole tree of shortest paths would cost as much again as the dominators. Holders are nearly always
 * close to a root, so a short search finds the real pointers, and dominators stand in for the rest. */
#include "analysis/leaks/trail.h"

#include "analysis/leaks/search.h"
#include "analysis/why/path.h"

enum { SEARCH_LIMIT = 20000, CONTEXTS = 2, LONG_HOLDER = 50 };

static hw_verdict judge_object(hw_search *search, const hw_visit *visit) {
    return visit->object == search->sought ? HW_FOUND : HW_GO_ON;
}

static hw_verdict judge_group(hw_search *search, const hw_visit *visit) {
    const hw_inquiry *inquiry = search->inquiry;
    bool is_like = hw_cohort_of(inquiry->groups, visit->object) ==
                   hw_cohort_of(inquiry->groups, (uint32_t)search->sought);
    return is_like ? HW_FOUND : HW_GO_ON;
}

static hw_error *find_chain(const hw_inquiry *inquiry, uint32_t object, bool any_of_group, hw_u32s *chain,
                            uint32_t *root) {
    HW_SCOPED(hw_search_release)
    hw_search search = {.limit = SEARCH_LIMIT,
                        .judge = any_of_group ? judge_group : judge_object,
                        .inquiry = inquiry,
                        .sought = object};
    uint32_t found;
    HW_TRY(hw_search_from_roots(&search));
    HW_TRY(hw_search_on(&search, &found));
    const hw_cohort *cohort = hw_cohort_of(inquiry->groups, object);
    uint64_t from = found;
    if (found == HW_NONE) {
        for (; !(object & HW_ROOTED) && !hw_map_get(&search.seen, object, &from);
             object = inquiry->tree->parents[object]) {
            chain->count = any_of_group && hw_cohort_of(inquiry->groups, object) == cohort ? 0 : chain->count;
            HW_TRY(HW_APPEND(chain, object));
        }
        from = object & HW_ROOTED ? object : from;
    }
    for (; !(from & HW_ROOTED); from = search.visits.at[from].from)
        HW_TRY(HW_APPEND(chain, search.visits.at[from].object));
    *root = from == HW_MANY_ROOTS ? HW_MANY_ROOTS : (uint32_t)from & ~HW_ROOTED;
    return NULL;
}

static const char *everyday_name(const hw_inquiry *inquiry, uint32_t type) {
    const char *container = hw_type_at(inquiry, type)->container;
    return container ? container : inquiry->advisor->everyday_name(hw_target_names(inquiry->target, type));
}

static const char *noun_of(const hw_inquiry *inquiry, uint32_t type) {
    const char *name = everyday_name(inquiry, type);
    if (name) /* a capital that is spelt out, as in MVar, may start with a vowel */
        return hw_arena_format(
            inquiry->arena, "%s %s",
            strchr(name[1] >= 'A' && name[1] <= 'Z' ? "AEFHILMNORSX" : "AEIOU", *name) ? "an" : "a", name);
    hw_role role = hw_type_at(inquiry, type)->role;
    return role == HW_ROLE_ARRAY ? "an array"
           : role == HW_ROLE_BYTES
               ? "a byte array"
               : hw_arena_string(inquiry->arena, hw_target_names(inquiry->target, type)->name);
}

const char *hw_count_of(const hw_inquiry *inquiry, uint32_t type, uint64_t count) {
    if (count == 1)
        return noun_of(inquiry, type);
    const char *name = everyday_name(inquiry, type);
    hw_role role = hw_type_at(inquiry, type)->role;
    name = name ? name : role == HW_ROLE_ARRAY ? "array" : role == HW_ROLE_BYTES ? "byte array" : NULL;
    return name ? hw_arena_format(inquiry->arena, "%s %ss", hw_count_text(count).text, name)
                : hw_arena_format(inquiry->arena, "%s × %s", hw_count_text(count).text,
                                  hw_target_names(inquiry->target, type)->name);
}

const char *hw_name_line(const hw_stack_line *line, hw_arena *arena) {
    if (!line->name)
        return hw_arena_format(arena, "%s and %zu more that call each other", *line->clique,
                               line->clique_count - 1);
    return line->file ? hw_arena_format(arena, "%s (%s:%u)", line->name, line->file, line->line) : line->name;
}

const char *hw_origin(const hw_inquiry *inquiry, uint32_t type) {
    const hw_type_names *names = hw_target_names(inquiry->target, type);
    if (names->binding && names->source)
        return hw_arena_format(inquiry->arena, " (%s, %s)", names->binding, names->source);
    if (names->binding || names->source)
        return hw_arena_format(inquiry->arena, " (%s)", names->binding ? names->binding : names->source);
    return names->module ? hw_arena_format(inquiry->arena, " (%sfrom %s)", names->guessed ? "probably " : "",
                                           names->module)
                         : "";
}

/* Wrappers, closures and the runtime's own objects say little about where a thing is. */
static bool is_landmark(const hw_type *type, bool is_nearest) {
    return type->container || type->role == HW_ROLE_CELL || type->role == HW_ROLE_LOCK ||
           (type->role == HW_ROLE_DATA && (is_nearest || !type->element_slots)) ||
           (type->role == HW_ROLE_ARRAY && is_nearest);
}

static void name_holder(const hw_inquiry *inquiry, const hw_u32s *chain, bool is_shared, hw_trail *trail) {
    hw_arena *arena = inquiry->arena;
    uint32_t last_family = HW_NONE;
    unsigned named = 0;
    bool is_on_stack = false;
    trail->holder_role = HW_ROLE_STACK;
    for (size_t i = 1; i < chain->count && named <= CONTEXTS; i++) {
        const hw_known_type *known =
            hw_target_type(inquiry->target, hw_type_of_object(inquiry, chain->at[i]));
        const hw_type *type = &known->type;
        is_on_stack |= type->role == HW_ROLE_STACK || type->role == HW_ROLE_THREAD;
        bool is_node = type->role == HW_ROLE_ARRAY && i + 1 < chain->count &&
                       hw_type_at(inquiry, hw_type_of_object(inquiry, chain->at[i + 1]))->container &&
                       !hw_cohort_of(inquiry->groups, chain->at[i])->is_head;
        bool is_thread_id =
            i == 1 && type->shape.pointer_count == 1 && type->role == HW_ROLE_DATA &&
            hw_type_at(inquiry, hw_type_of_object(inquiry, *chain->at))->role == HW_ROLE_THREAD;
        if (is_on_stack || is_node || is_thread_id || known->family == last_family ||
            !is_landmark(type, !named))
            continue;
        last_family = known->family;
        const char *noun = noun_of(inquiry, known->id);
        if (named++) {
            if (strlen(trail->holder) < LONG_HOLDER)
                trail->holder = hw_arena_format(arena, "%s in %s", trail->holder, noun);
            continue;
        }
        trail->subject = everyday_name(inquiry, known->id);
        trail->holder_role = type->role;
        trail->is_element = type->container || type->role == HW_ROLE_ARRAY;
        trail->holder =
            trail->subject || trail->is_element ? noun : hw_arena_format(arena, "a field of %s", noun);
    }
    const char *root = trail->path.root.name;
    if (!named)
        trail->holder = is_on_stack ? hw_arena_format(arena, "the stack of %s", root) : root;
    else if (named == 1 && !is_shared)
        trail->holder = hw_arena_format(arena, "%s of %s", trail->holder, root);
}

hw_error *hw_find_trail(const hw_inquiry *inquiry, uint32_t object, bool any_of_group, hw_trail *trail) {
    HW_SCOPED_ARRAY hw_u32s chain = {0};
    uint32_t root;
    *trail = (hw_trail){0};
    HW_TRY(find_chain(inquiry, object, any_of_group, &chain, &root));
    HW_TRY(hw_build_path(inquiry->groups, &chain, root, inquiry->arena, &trail->path));
    name_holder(inquiry, &chain, root == HW_MANY_ROOTS, trail);
    return NULL;
}

/* The first container or constructor of the program's on the heaviest way down; failing that, its end. */
const char *hw_describe_bulk(const hw_inquiry *inquiry, uint32_t top) {
    uint32_t group = top;
    while (inquiry->of[group].heaviest) {
        const hw_group *at = hw_group_at(inquiry, group = inquiry->of[group].heaviest);
        const hw_type *type = hw_type_at(inquiry, at->type);
        if (type->container ? at->own.objects > at->heads
                            : type->role == HW_ROLE_DATA && !type->element_slots &&
                                  hw_purpose_of(inquiry, at->type) != HW_BUFFER_OWNER)
            break;
    }
    const hw_group *bulk = hw_group_at(inquiry, group);
    if (group == top)
        return "other objects";
    const char *noun = hw_count_of(inquiry, bulk->type, bulk->heads);
    if (bulk->entries)
        return hw_arena_format(inquiry->arena, "%s of %s entries%s", noun, hw_count_text(bulk->entries).text,
                               bulk->heads > 1 ? " in all" : "");
    return bulk->own.objects < 2 * bulk->heads ? noun
                                               : hw_arena_format(inquiry->arena, "%s with %s nodes", noun,
                                                                 hw_count_text(bulk->own.objects).text);
}
