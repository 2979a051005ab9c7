#include "analysis/questions.h"

typedef HW_ARRAY(hw_census_row) rows;

static const struct grouping {
    const char *name;
    size_t field; /* in hw_type_names */
} GROUPINGS[] = {
    {"constructor", offsetof(hw_type_names, name)},          {"kind", offsetof(hw_type_names, kind)},
    {"closure-type", offsetof(hw_type_names, closure_type)}, {"module", offsetof(hw_type_names, module)},
    {"package", offsetof(hw_type_names, package)},
};

static int compare_names(const void *a, const void *b) {
    const hw_census_row *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order : strcmp(left->package ? left->package : "", right->package ? right->package : "");
}

static int compare_sizes(const void *a, const void *b) {
    int order =
        hw_compare(((const hw_census_row *)b)->amount.bytes, ((const hw_census_row *)a)->amount.bytes);
    return order ? order : compare_names(a, b);
}

static hw_error *tally(hw_target *target, const struct grouping *by, rows *all) {
    for (uint32_t type = 0; type < target->marks.by_type.count; type++) {
        if (!target->marks.by_type.at[type].objects)
            continue;
        const hw_type_names *names = hw_target_names(target, type);
        const char *name = *(const char *const *)((const char *)names + by->field);
        HW_TRY(
            HW_APPEND(all, (hw_census_row){name ? name : "(unknown)", by == GROUPINGS ? names->package : NULL,
                                           target->marks.by_type.at[type]}));
    }
    HW_SORT(all, compare_names);
    size_t kept = 0;
    HW_EACH(row, all) {
        if (kept && !compare_names(row, &all->at[kept - 1]))
            hw_amount_add(&all->at[kept - 1].amount, row->amount);
        else
            all->at[kept++] = *row;
    }
    all->count = kept;
    HW_SORT(all, compare_sizes);
    return NULL;
}

typedef struct meter {
    hw_meter base;
    const hw_marks *marks;
} meter;

static hw_error *measure(const hw_meter *self, const hw_ranges *ranges, uint64_t *bytes) {
    return hw_marks_measure(((const meter *)self)->marks, ranges, bytes);
}

static hw_error *account(hw_target *target, hw_arena *arena, hw_census *census) {
    HW_SCOPED_ARRAY hw_figures figures = {0};
    meter marks = {{measure, target->marks.total.bytes}, &target->marks};
    HW_TRY(target->runtime->ops->account(target->runtime, &marks.base, &figures));
    census->accounting = hw_arena_copy(arena, figures.at, figures.count, sizeof *figures.at);
    census->accounting_count = figures.count;
    return NULL;
}

hw_error *hw_build_census(hw_target *target, const hw_census_query *query, hw_arena *arena,
                          hw_census *census) {
    HW_TRY(hw_target_traced(target));
    const struct grouping *by = GROUPINGS;
    while (query->by && strcasecmp(query->by, by->name) != 0)
        if (++by == GROUPINGS + HW_COUNT(GROUPINGS))
            return hw_fail(HW_ERROR_USAGE,
                           "cannot group by '%s'; choose constructor, kind, closure-type, module or package",
                           query->by);
    HW_SCOPED_ARRAY rows all = {0};
    HW_TRY(tally(target, by, &all));

    *census =
        (hw_census){.by = by->name, .row_count = query->limit ? hw_min(query->limit, all.count) : all.count};
    census->omitted_rows = all.count - census->row_count;
    HW_EACH(row, &all) {
        if (row >= all.at + census->row_count)
            hw_amount_add(&census->omitted, row->amount);
        else
            *row = (hw_census_row){hw_arena_string(arena, row->name), hw_arena_string(arena, row->package),
                                   row->amount};
    }
    census->rows = hw_arena_copy(arena, all.at, census->row_count, sizeof *all.at);
    hw_describe_target(target, arena, &census->about);
    return query->accounting && target->runtime->ops->account ? account(target, arena, census) : NULL;
}

hw_error *hw_ask_census(hw_target *target, const hw_census_query *query, hw_census **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_census census;
    HW_TRY(hw_build_census(target, query, &arena, &census));
    return hw_finish_answer(&arena, &census, sizeof census, out);
}
