/* Thunks or closures that each wait for an earlier one of the same code.
 *
 * The tree shows a chain as a group with more objects than heads. It hides one whose links are shared, or
 * run through a record, so a few thunks of each likely type are also followed along their real pointers. */
#include "analysis/leaks/kinds/kinds.h"

enum {
    FEWEST_LINKS = 8,
    SAMPLES = 16,
    HOPS = 32,
    HOP_LIMIT = 96, /* objects looked at between one link and the next */
    ENCLOSING_LEVELS = 3,
    LONG_CHAIN = 100,
    MANY_LINKS = 1000,
    CYCLE_TYPES = 16,
    /* With this much on each link, the trouble is what the thunks hold, not their number. */
    GENERATION_BYTES = 2048,
    HEAVY_LINK_BYTES = 16384,
    /* A few thunks with more than this each are ordinary laziness, not an accumulator. */
    SHORT_CHAIN_LINK_BYTES = 512,
};

typedef struct candidate {
    uint64_t weight; /* inverted, to sort the heaviest first */
    uint32_t type;
    uint64_t links, heads;
    uint32_t cycle[CYCLE_TYPES]; /* the families on the way from one link to the next */
    unsigned cycle_count;
    bool runs_through_data, is_long;
} candidate;
typedef HW_ARRAY(candidate) candidates;

/* No healthy heap, however small, is mostly chains. */
static bool is_most_of_heap(const hw_inquiry *inquiry, uint64_t bytes) {
    return bytes > inquiry->target->marks.total.bytes / 2;
}

/* The chain may be the recursion of a record that the thunks are fields of. */
static uint64_t weight_of(const hw_inquiry *inquiry, uint32_t group) {
    uint64_t weight = inquiry->of[group].open, links = hw_group_at(inquiry, group)->own.objects;
    for (int level = 0; level < ENCLOSING_LEVELS; level++) {
        const hw_group *above = hw_group_at(inquiry, group = hw_group_at(inquiry, group)->parent);
        if (above->type == HW_NONE)
            break;
        if (above->own.objects > above->heads && links >= FEWEST_LINKS)
            weight = inquiry->of[group].open;
    }
    return weight;
}

static hw_error *list_candidates(const hw_inquiry *inquiry, candidates *all) {
    size_t types = inquiry->target->heap.types.count;
    if (!(all->at = calloc(types + 1, sizeof *all->at)))
        return HW_NO_MEMORY;
    HW_EACH(cohort, &inquiry->groups->cohorts) {
        uint32_t type = hw_label_type(cohort->label);
        hw_role role = hw_type_at(inquiry, type)->role;
        if ((role != HW_ROLE_THUNK && role != HW_ROLE_FUNCTION) || !hw_open_bytes(inquiry, cohort->group))
            continue;
        all->at[type].links += cohort->amount.objects;
        all->at[type].heads += cohort->is_head ? cohort->amount.objects : 0;
        all->at[type].weight += cohort->is_head ? weight_of(inquiry, cohort->group) : 0;
    }
    for (uint32_t type = 0; type < types; type++) {
        candidate each = all->at[type];
        each.type = type;
        each.weight = ~each.weight;
        if (each.links >= FEWEST_LINKS &&
            (hw_matters(inquiry, ~each.weight, 2) || is_most_of_heap(inquiry, ~each.weight)))
            all->at[all->count++] = each;
    }
    HW_SORT(all, hw_compare_keys);
    return NULL;
}

static hw_error *sample_candidates(const hw_inquiry *inquiry, const candidates *all, hw_u64s *samples) {
    const hw_groups *groups = inquiry->groups;
    HW_SCOPED_MEMORY float *chances = calloc(groups->cohorts.count + 1, sizeof *chances);
    HW_SCOPED_MAP hw_map links = {0};
    if (!chances)
        return HW_NO_MEMORY;
    HW_EACH(each, all) { HW_TRY(hw_map_put(&links, each->type, each->links)); }
    HW_EACH(cohort, &groups->cohorts) {
        uint64_t count;
        if (hw_map_get(&links, hw_label_type(cohort->label), &count) && hw_open_bytes(inquiry, cohort->group))
            chances[cohort - groups->cohorts.at] = (float)SAMPLES / (float)count;
    }
    return hw_sample_cohorts(inquiry, chances, samples);
}

static bool is_on_cycle(const candidate *suspect, uint32_t family) {
    for (unsigned i = 0; i < suspect->cycle_count; i++)
        if (suspect->cycle[i] == family)
            return true;
    return false;
}

static hw_verdict judge_link(hw_search *search, const hw_visit *visit) {
    uint32_t type = hw_type_of_object(search->inquiry, visit->object);
    if (type == search->sought && !(visit->from & HW_ROOTED))
        return HW_FOUND;
    return hw_is_mutable(hw_type_at(search->inquiry, type)->role) ? HW_LEAVE : HW_GO_ON;
}

static void note_cycle(const hw_search *search, uint32_t visit, candidate *suspect) {
    for (; !(visit & HW_ROOTED); visit = search->visits.at[visit].from) {
        const hw_known_type *type = hw_target_type(
            search->inquiry->target, hw_type_of_object(search->inquiry, search->visits.at[visit].object));
        if (is_on_cycle(suspect, type->family) || suspect->cycle_count == CYCLE_TYPES)
            continue;
        suspect->cycle[suspect->cycle_count++] = type->family;
        suspect->runs_through_data |= type->type.role == HW_ROLE_DATA;
    }
}

/* Nothing is visited twice, so thunks that merely share a table that holds them make no chain. */
static hw_error *follow(const hw_inquiry *inquiry, uint32_t object, candidate *suspect, unsigned *hops) {
    HW_SCOPED(hw_search_release)
    hw_search search = {.limit = HOP_LIMIT, .judge = judge_link, .inquiry = inquiry, .sought = suspect->type};
    HW_TRY(hw_search_from(&search, hw_tree_place(inquiry->tree, object), HW_ROOTED));
    candidate learned = *suspect;
    for (*hops = 0; *hops < HOPS; ++*hops) {
        uint32_t found;
        HW_TRY(hw_search_on(&search, &found));
        if (found == HW_NONE)
            break;
        note_cycle(&search, found, &learned);
        search.visits.at[0] =
            (hw_visit){search.visits.at[found].place, search.visits.at[found].object, HW_ROOTED};
        search.visits.count = 1;
        search.next = 0;
    }
    if (*hops >= FEWEST_LINKS / 2)
        *suspect = learned;
    return NULL;
}

/* The mean number of links behind one of the type's objects, up to HOPS. */
static hw_error *probe(const hw_inquiry *inquiry, const hw_u64s *samples, candidate *suspect,
                       uint64_t *mean) {
    uint64_t taken = 0, total = 0;
    HW_EACH(sample, samples) {
        unsigned hops;
        if (hw_type_of_object(inquiry, (uint32_t)*sample) != suspect->type)
            continue;
        HW_TRY(follow(inquiry, (uint32_t)*sample, suspect, &hops));
        total += hops;
        taken++;
    }
    *mean = taken ? total / taken : 0;
    return NULL;
}

static uint32_t top_of_cycle(const hw_inquiry *inquiry, const candidate *suspect, uint32_t group) {
    for (;;) {
        uint32_t parent = hw_group_at(inquiry, group)->parent;
        const hw_group *above = hw_group_at(inquiry, parent);
        if (above->type == HW_NONE ||
            !is_on_cycle(suspect, hw_target_type(inquiry->target, above->type)->family))
            return group;
        group = parent;
    }
}

typedef struct chain {
    hw_suspects tops;
    uint32_t largest; /* the group with the most links */
    uint64_t links;
} chain;

static bool is_link(const hw_inquiry *inquiry, const candidate *suspect, const hw_cohort *cohort) {
    return hw_label_type(cohort->label) == suspect->type && hw_open_bytes(inquiry, cohort->group);
}

/* Where the tree shows long chains, far shorter ones of that code are not of them: some code is the
 * runtime's, and serves every application. */
static hw_error *delimit(const hw_inquiry *inquiry, const candidate *suspect, chain *found) {
    HW_SCOPED_ARRAY hw_u64s tops = {0};
    uint64_t most = 0;
    HW_EACH(cohort, &inquiry->groups->cohorts) {
        if (cohort->amount.objects > most && is_link(inquiry, suspect, cohort)) {
            found->largest = cohort->group;
            most = cohort->amount.objects;
        }
    }
    const hw_group *largest = hw_group_at(inquiry, found->largest);
    uint64_t length = largest->own.objects / hw_max(largest->heads, 1);
    uint64_t shortest = length >= LONG_CHAIN ? hw_max(FEWEST_LINKS, length / LONG_CHAIN) : 1;
    HW_EACH(cohort, &inquiry->groups->cohorts) {
        const hw_group *group = hw_group_at(inquiry, cohort->group);
        if (!is_link(inquiry, suspect, cohort) || group->own.objects < shortest * group->heads)
            continue;
        found->links += cohort->amount.objects;
        if (cohort->is_head)
            HW_TRY(HW_APPEND(&tops, top_of_cycle(inquiry, suspect, cohort->group)));
    }
    HW_SORT(&tops, hw_compare_keys);
    HW_EACH(top, &tops) { HW_TRY(hw_suspect(inquiry, &found->tops, (uint32_t)*top)); }
    return NULL;
}

static hw_cause cause_of(const hw_inquiry *inquiry, const candidate *suspect, const chain *found,
                         const hw_trail *trail) {
    const hw_group *top = hw_group_at(inquiry, found->largest);
    uint64_t each = found->tops.bytes / hw_max(found->links, 1);
    if (hw_type_at(inquiry, suspect->type)->role == HW_ROLE_FUNCTION)
        return HW_CLOSURE_CHAIN;
    if (each >= (suspect->runs_through_data ? GENERATION_BYTES : HEAVY_LINK_BYTES))
        return suspect->runs_through_data ? HW_GENERATIONS : HW_HOLDING_THUNK;
    if (trail->is_element &&
        hw_purpose_of(inquiry, hw_group_at(inquiry, top->parent)->type) == HW_LIST_CELL && !top->is_contents)
        return HW_LAZY_SPINE;
    return trail->is_element                     ? HW_LAZY_ELEMENTS
           : trail->holder_role == HW_ROLE_DATA  ? HW_LAZY_FIELD
           : trail->holder_role == HW_ROLE_STACK ? HW_LAZY_ACCUMULATOR
                                                 : HW_LAZY_CELL;
}

static const char *count_chains(const hw_inquiry *inquiry, const candidate *suspect, const chain *found) {
    const char *what = hw_type_at(inquiry, suspect->type)->role == HW_ROLE_THUNK ? "thunks" : "closures";
    hw_short_text links = hw_count_text(found->links), heads = hw_count_text(found->tops.heads);
    if (found->tops.heads == 1)
        return hw_arena_format(inquiry->arena, "a chain of %s %s", links.text, what);
    if (found->tops.heads * (suspect->is_long ? FEWEST_LINKS : 1) < found->links)
        return hw_arena_format(inquiry->arena, "%s chains of %s %s in all", heads.text, links.text, what);
    return hw_arena_format(inquiry->arena, "%s %s that each need an earlier one", links.text, what);
}

/* The other lazy fields of one record are the same mistake. */
static hw_finding *earlier_finding(const hw_inquiry *inquiry, const hw_trail *trail, hw_cause cause) {
    HW_EACH(finding, &inquiry->findings) {
        if (!strcmp(finding->holder, trail->holder) &&
            finding->remedy == inquiry->advisor->remedy(cause, trail->subject))
            return finding;
    }
    return NULL;
}

static hw_amount open_thunks(const hw_inquiry *inquiry) {
    hw_amount thunks = {0};
    HW_EACH(cohort, &inquiry->groups->cohorts) {
        if (hw_type_at(inquiry, hw_label_type(cohort->label))->role == HW_ROLE_THUNK &&
            hw_open_bytes(inquiry, cohort->group))
            hw_amount_add(&thunks, cohort->amount);
    }
    return thunks;
}

/* Where links seem heavy only for the thunks of other code that hang from them, those are links too. */
static void claim(hw_inquiry *inquiry, chain *found) {
    hw_amount before = open_thunks(inquiry);
    hw_claim_suspects(inquiry, &found->tops);
    hw_amount after = open_thunks(inquiry);
    if (found->tops.bytes / found->links >= GENERATION_BYTES &&
        before.bytes - after.bytes > found->tops.bytes / 3)
        found->links = hw_max(found->links, before.objects - after.objects);
}

static hw_error *report(hw_inquiry *inquiry, const candidate *suspect, chain *found) {
    hw_arena *arena = inquiry->arena;
    hw_trail trail;
    HW_TRY(hw_trail_to_group(inquiry, found->largest, &trail));
    claim(inquiry, found);
    hw_cause cause = cause_of(inquiry, suspect, found, &trail);
    const char *chains = hw_arena_format(arena, "%s%s", count_chains(inquiry, suspect, found),
                                         hw_origin(inquiry, suspect->type));
    hw_finding *earlier = earlier_finding(inquiry, &trail, cause);
    if (earlier) {
        earlier->bytes += found->tops.bytes;
        earlier->summary = hw_arena_format(arena, "%s, and another holds %s", earlier->summary, chains);
        return NULL;
    }
    const char *each = cause != HW_GENERATIONS && cause != HW_HOLDING_THUNK
                           ? ""
                           : hw_arena_format(arena, ", each of which keeps %s%s",
                                             cause == HW_GENERATIONS ? "an older version alive, of " : "",
                                             hw_size_text(found->tops.bytes / found->links).text);
    return hw_report(inquiry, cause, found->tops.bytes, &trail,
                     hw_arena_format(arena, "%s holds %s%s", trail.holder, chains, each));
}

static hw_error *examine(hw_inquiry *inquiry, const hw_u64s *samples, candidate *suspect) {
    uint64_t behind;
    HW_TRY(probe(inquiry, samples, suspect, &behind));
    bool is_long = suspect->is_long = behind >= HOPS * 3 / 4 || suspect->links >= LONG_CHAIN * suspect->heads;
    bool is_chain = behind >= FEWEST_LINKS / 2 || 5 * suspect->links >= 9 * suspect->heads;
    bool is_thunk = hw_type_at(inquiry, suspect->type)->role == HW_ROLE_THUNK;
    /* Closures that refer to their like through data are just objects with methods. */
    if (is_thunk ? !is_chain : !is_long || suspect->runs_through_data)
        return NULL;
    HW_SCOPED_ARRAY chain found = {0};
    HW_TRY(delimit(inquiry, suspect, &found));
    bool is_the_heap = found.links >= MANY_LINKS && is_most_of_heap(inquiry, found.tops.bytes);
    if (found.links < FEWEST_LINKS ||
        !(is_the_heap || hw_matters(inquiry, found.tops.bytes, is_long && is_thunk ? 2 : 10)))
        return NULL;
    bool is_short = behind < FEWEST_LINKS / 2 && suspect->links < FEWEST_LINKS / 2 * suspect->heads;
    bool is_at_work = !is_long && hw_is_fixed_to_root(inquiry, found.tops.largest, HW_ROOT_THREAD);
    if ((is_short || is_at_work) && found.tops.bytes / found.links > SHORT_CHAIN_LINK_BYTES)
        return NULL;
    return report(inquiry, suspect, &found);
}

hw_error *hw_find_chains(hw_inquiry *inquiry) {
    HW_SCOPED_ARRAY candidates all = {0};
    HW_SCOPED_ARRAY hw_u64s samples = {0};
    HW_TRY(list_candidates(inquiry, &all));
    HW_TRY(sample_candidates(inquiry, &all, &samples));
    HW_EACH(suspect, &all) { HW_TRY(examine(inquiry, &samples, suspect)); }
    return NULL;
}
