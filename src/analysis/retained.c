/* Turns groups into rows, largest first. Sibling groups of one name become one row, unless they are large
 * enough to matter by themselves. */
#include "analysis/retained.h"

#include "analysis/naming.h"
#include "analysis/value/preview.h"
#include "base/queue.h"

#include <inttypes.h>

/* A sibling with this part of the whole keeps a row of its own. */
enum { SIGNIFICANT_PART = 20 };

typedef struct member {
    const char *key;
    uint64_t retained;
    uint32_t group, example;
} member;

typedef struct draft {
    size_t parent;
    size_t first_member, member_count; /* the largest first */
    uint64_t retained;
    size_t child_count;
    hw_retained_row *children;
} draft;

typedef struct builder {
    hw_target *target;
    const hw_group *groups;
    const hw_tree *tree;
    struct family {
        uint32_t first_child, next_sibling;
    } * of;
    HW_ARRAY(member) members;
    HW_ARRAY(draft) drafts;
    hw_queue candidates;
    hw_u64s chosen; /* drafts, each after its parent and its larger siblings */
    hw_arena scratch;
} builder;

static void release_builder(builder *self) {
    free(self->of);
    free(self->members.at);
    free(self->drafts.at);
    free(self->candidates.at);
    free(self->chosen.at);
    hw_arena_release(&self->scratch);
}

static const char *key_of(builder *self, const hw_group *group) {
    const hw_target *target = self->target;
    if (group->type == HW_NONE)
        return hw_target_root_kind(target, group->root);
    const char *container = hw_target_type(target, group->type)->type.container;
    return container ? container : hw_row_key(self->target, group->type, &self->scratch);
}

static int compare_members(const void *a, const void *b) {
    const member *left = a, *right = b;
    int order = strcmp(left->key, right->key);
    order = order ? order : hw_compare(right->retained, left->retained);
    return order ? order : hw_compare(left->example, right->example);
}

static hw_error *offer_children(builder *self, size_t parent) {
    size_t first = self->members.count;
    draft above = self->drafts.at[parent];
    for (size_t i = above.first_member; i < above.first_member + above.member_count; i++)
        for (uint32_t id = self->of[self->members.at[i].group].first_child; id;
             id = self->of[id].next_sibling)
            HW_TRY(
                HW_APPEND(&self->members, (member){key_of(self, &self->groups[id]), self->groups[id].retained,
                                                   id, self->groups[id].example}));
    member *members = self->members.at;
    qsort(members + first, self->members.count - first, sizeof *members, compare_members);

    while (first < self->members.count) {
        draft row = {
            .parent = parent, .first_member = first, .member_count = 1, .retained = members[first].retained};
        bool is_alone = self->groups[members[first].group].heads <= 1 &&
                        row.retained >= self->groups->retained / SIGNIFICANT_PART;
        for (first++;
             !is_alone && first < self->members.count && !strcmp(members[first].key, members[first - 1].key);
             first++) {
            row.member_count++;
            row.retained += members[first].retained;
        }
        HW_TRY(hw_queue_push(&self->candidates, ~row.retained, self->drafts.count));
        HW_TRY(HW_APPEND(&self->drafts, row));
    }
    return NULL;
}

static hw_error *choose_rows(builder *self, size_t group_count, size_t limit, uint64_t least_bytes) {
    for (uint32_t id = (uint32_t)group_count - 1; id; id--) {
        struct family *parent = &self->of[self->groups[id].parent];
        if (self->groups[id].is_hidden)
            continue;
        self->of[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    HW_TRY(HW_APPEND(&self->members, (member){0}));
    HW_TRY(HW_APPEND(&self->drafts, (draft){.member_count = 1}));
    HW_TRY(offer_children(self, 0));
    while (self->candidates.count && (!limit || self->chosen.count < limit) &&
           ~self->candidates.at->priority >= least_bytes) {
        uint64_t next = hw_queue_pop(&self->candidates).value;
        self->drafts.at[self->drafts.at[next].parent].child_count++;
        HW_TRY(HW_APPEND(&self->chosen, next));
        HW_TRY(offer_children(self, next));
    }
    return NULL;
}

static hw_retained_row write_row(builder *self, const draft *from, hw_arena *arena) {
    const member *members = self->members.at + from->first_member;
    const hw_group *largest = &self->groups[members->group];
    hw_retained_row row = {.retained = from->retained,
                           .has_field = from->parent && largest->slot <= HW_LAST_SLOT,
                           .field = largest->slot};
    for (const member *each = members; each < members + from->member_count; each++) {
        row.has_field &= self->groups[each->group].slot == largest->slot;
        row.heads += self->groups[each->group].heads;
        row.entries += self->groups[each->group].entries;
        hw_amount_add(&row.own, self->groups[each->group].own);
    }
    row.address = largest->example == HW_NONE ? 0 : hw_tree_address(self->tree, largest->example);
    if (largest->type != HW_NONE) {
        row.name = hw_arena_string(arena, hw_target_names(self->target, largest->type)->name);
        row.container = hw_target_type(self->target, largest->type)->type.container;
        return row;
    }
    row.root = hw_target_root_name(self->target, largest->root, arena);
    row.name = row.heads > 1 ? hw_arena_format(arena, "%s and %" PRIu64 " more", row.root.name, row.heads - 1)
                             : row.root.name;
    return row;
}

static hw_error *write_rows(builder *self, hw_arena *arena, hw_retained *retained) {
    draft *top = self->drafts.at;
    retained->rows = top->children = HW_NEW(arena, hw_retained_row, top->child_count);
    retained->row_count = top->child_count;
    retained->omitted_rows = self->candidates.count;
    retained->retained = self->groups->retained;
    HW_EACH(index, &self->chosen) {
        draft *each = &self->drafts.at[*index];
        each->children = HW_NEW(arena, hw_retained_row, each->child_count);
        if (arena->failed)
            return HW_NO_MEMORY;
        hw_retained_row *row = self->drafts.at[each->parent].children++;
        *row = write_row(self, each, arena);
        row->children = each->children;
        row->child_count = each->child_count;
    }
    return NULL;
}

hw_error *hw_build_holders(const hw_groups *groups, size_t limit, uint64_t least_bytes, hw_arena *arena,
                           hw_retained *retained) {
    HW_SCOPED(release_builder)
    builder self = {.target = groups->target, .groups = groups->groups.at, .tree = groups->tree};
    if (!(self.of = calloc(groups->groups.count, sizeof *self.of)) || !HW_RESERVE(&self.drafts, 1))
        return HW_NO_MEMORY;
    HW_TRY(choose_rows(&self, groups->groups.count, limit, least_bytes));
    arena->failed |= self.scratch.failed;
    HW_TRY(write_rows(&self, arena, retained));
    hw_describe_target(groups->target, arena, &retained->about);
    return NULL;
}

static hw_error *add_previews(hw_target *target, hw_arena *arena, const hw_retained *retained) {
    HW_SCOPED_ARRAY HW_ARRAY(const hw_retained_row *) pending = {0};
    for (size_t i = 0; i < retained->row_count; i++)
        HW_TRY(HW_APPEND(&pending, &retained->rows[i]));
    while (pending.count) {
        hw_retained_row *row = (hw_retained_row *)pending.at[--pending.count];
        if (!row->root.kind)
            row->value = hw_preview_object(target, row->address, HW_PREVIEW_COLUMNS, arena);
        for (size_t i = 0; i < row->child_count; i++)
            HW_TRY(HW_APPEND(&pending, &row->children[i]));
    }
    return NULL;
}

hw_error *hw_build_retained(hw_target *target, const hw_retained_query *query, hw_arena *arena,
                            hw_retained *retained) {
    HW_SCOPED(hw_selection_release) hw_selection selection = {0};
    HW_SCOPED(hw_groups_release) hw_groups below_matches = {0};
    const hw_groups *groups = &below_matches;
    HW_TRY(query->what ? hw_group_matches(target, query->what, &selection, &below_matches)
                       : hw_target_holders(target, &groups));
    HW_TRY(hw_build_holders(groups, query->limit, 0, arena, retained));
    return query->with_values ? add_previews(target, arena, retained) : NULL;
}

hw_error *hw_ask_retained(hw_target *target, const hw_retained_query *query, hw_retained **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_retained retained = {0};
    HW_TRY(hw_build_retained(target, query, &arena, &retained));
    return hw_finish_answer(&arena, &retained, sizeof retained, out);
}
