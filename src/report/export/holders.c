/* The dominator tree as a heap profile. A stack is a chain of holders from a root, with recursion folded as
 * in `retained`, so that pprof's flat figure is a census and its cumulative one a retained size. */
#include "report/export/formats.h"

#include "analysis/groups/groups.h"
#include "analysis/selection/source_span.h"
#include "analysis/threads/procedures.h"
#include "report/pprof.h"

typedef struct converter {
    hw_target *target;
    const hw_groups *groups;
    hw_procedures names; /* a number for each name */
    uint32_t *of_group;  /* those numbers */
    hw_arena arena;
} converter;

static void release_converter(converter *self) {
    hw_procedures_release(&self->names);
    hw_arena_release(&self->arena);
}

static hw_error *number_name(converter *self, const char *name, const char *source, uint32_t *number) {
    hw_frame_names names = {.name = name};
    hw_source_span span = source ? hw_parse_span(source) : (hw_source_span){0};
    if (span.file_length)
        names.file = hw_arena_format(&self->arena, "%.*s", (int)span.file_length, source);
    names.line = (uint32_t)span.first_line;
    uint64_t wide;
    HW_TRY(hw_number_name(&self->names, &names, &wide));
    *number = (uint32_t)wide;
    return NULL;
}

static hw_error *number_type(converter *self, uint32_t type, uint32_t *number) {
    const hw_type_names *names = hw_target_names(self->target, type);
    return number_name(self, names->name, names->source, number);
}

static hw_error *number_group(converter *self, const hw_group *group, uint32_t *number) {
    if (group->type != HW_NONE)
        return number_type(self, group->type, number);
    hw_root_name root = hw_target_root_name(self->target, group->root, &self->arena);
    return number_name(
        self, group->heads > 1 ? hw_arena_format(&self->arena, "%s and others", root.name) : root.name, NULL,
        number);
}

static hw_error *make_stack(converter *self, const hw_cohort *cohort, hw_profile_stack *stack) {
    const hw_group *groups = self->groups->groups.at;
    size_t count = 1;
    for (uint32_t id = cohort->group; id; id = groups[id].parent)
        count++;
    uint32_t *rows = HW_NEW(&self->arena, uint32_t, count);
    if (!rows)
        return HW_NO_MEMORY;
    HW_TRY(number_type(self, hw_label_type(cohort->label), rows));
    count = 1;
    for (uint32_t id = cohort->group; id; id = groups[id].parent)
        if (id != cohort->group || self->of_group[id] != *rows)
            rows[count++] = self->of_group[id];
    *stack = (hw_profile_stack){cohort->amount.objects, rows, count};
    return NULL;
}

static hw_error *convert(converter *self, hw_pprof *profile) {
    const hw_groups *groups = self->groups;
    self->of_group = HW_NEW(&self->arena, uint32_t, groups->groups.count);
    hw_profile_stack *stacks = HW_NEW(&self->arena, hw_profile_stack, groups->cohorts.count);
    uint64_t *weights = HW_NEW(&self->arena, uint64_t, groups->cohorts.count);
    if (self->arena.failed)
        return HW_NO_MEMORY;
    for (size_t id = 1; id < groups->groups.count; id++)
        HW_TRY(number_group(self, &groups->groups.at[id], &self->of_group[id]));
    HW_EACH(cohort, &groups->cohorts) {
        if (!cohort->amount.objects)
            continue;
        weights[profile->stack_count] = cohort->amount.bytes;
        HW_TRY(make_stack(self, cohort, &stacks[profile->stack_count++]));
    }
    hw_profile_row *rows = HW_NEW(&self->arena, hw_profile_row, self->names.names.count);
    if (self->arena.failed)
        return HW_NO_MEMORY;
    HW_EACH(names, &self->names.names) {
        rows[profile->row_count++] =
            (hw_profile_row){.name = names->name, .file = names->file, .line = names->line};
    }
    profile->rows = rows;
    profile->stacks = stacks;
    profile->weights = weights;
    return NULL;
}

hw_error *hw_export_pprof(hw_target *target, const hw_export_query *query, FILE *stream) {
    (void)query;
    HW_SCOPED(release_converter) converter self = {.target = target};
    HW_TRY(hw_target_holders(target, &self.groups));
    /* The names that Go's heap profiles have, by which profile stores know them. */
    hw_pprof profile = {.program = target->image.program,
                        .counted = "inuse_objects",
                        .weight = "inuse_space",
                        .unit = "bytes",
                        .period = 1};
    HW_TRY(convert(&self, &profile));
    return hw_encode_pprof(&profile, stream);
}
