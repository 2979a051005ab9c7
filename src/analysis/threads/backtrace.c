/* One walk finds the runs and the cliques. Others find where to start, and fetch details and locals for
 * the lines that are shown, if those were asked for. */
#include "analysis/threads/backtrace.h"

#include "analysis/fold.h"
#include "analysis/value/preview.h"

enum {
    /* A clique of more runs than this is recursion, however many members it has. */
    MAX_COINCIDENCE = 64,
    /* Procedures that start no clique do after all, once they have come again this often. */
    MAX_STRAYS = 256,
};

typedef struct run {
    uint64_t level, count;
    uint64_t procedure;
    hw_frame first;
    bool other_places, reused;
} run;

/* The runs of one block of the fold. Only its first ones are kept, and the rest may go uncounted. */
typedef struct span {
    size_t first;
    uint64_t count;
} span;

typedef struct folder {
    hw_walk walk;
    hw_target *target;
    hw_procedures *procedures;
    const hw_thread *thread;
    const hw_stack_query *query;
    hw_arena *arena;
    bool makes_runs, makes_cliques, is_too_deep;
    uint64_t start, end; /* the levels that are wanted */
    uint64_t level;
    uint64_t frames; /* as `level`, without the tail calls */

    run current;
    HW_ARRAY(run) runs;
    HW_ARRAY(span) spans; /* one for each block */
    hw_fold fold;

    HW_ARRAY(hw_stack_line *) shown; /* the lines that are no clique, in order */
    size_t filled;
} folder;

static void forget(folder *self) {
    hw_fold_release(&self->fold);
    self->fold = (hw_fold){0};
    self->runs.count = self->spans.count = 0;
}

static void release_folder(folder *self) {
    forget(self);
    free(self->runs.at);
    free(self->spans.at);
    free((void *)self->shown.at);
}

static const hw_stack_ops *ops_of(const folder *self) { return self->target->runtime->ops->stacks; }

static hw_error *walk_with(folder *self, hw_error *(*visit)(hw_walk *, const hw_frame *),
                           bool takes_repeats) {
    self->walk = (hw_walk){.visit = visit, .takes_repeats = takes_repeats};
    self->level = self->frames = 0;
    return ops_of(self)->walk(self->target->runtime, self->thread, hw_stack_kind_of(self->query),
                              &self->walk);
}

static size_t runs_kept(const folder *self) { return hw_max(self->query->clique_lines, MAX_COINCIDENCE); }

static hw_error *end_run(folder *self) {
    const run *ended = &self->current;
    if (!ended->count)
        return NULL;
    if (!self->makes_cliques)
        return HW_APPEND(&self->runs, *ended);
    hw_fold *fold = &self->fold;
    bool may_recur = !(ended->first.flags & HW_FRAME_NO_CLIQUE) ||
                     fold->members.count > fold->member_of_key.count + MAX_STRAYS;
    HW_TRY(hw_fold_add(fold, ended->procedure, 0, ended->count, may_recur));
    HW_TRY(HW_APPEND(&self->spans, (span){self->runs.count, 1}));
    HW_TRY(HW_APPEND(&self->runs, *ended));
    for (; self->spans.count > fold->blocks.count; self->spans.count--)
        self->spans.at[self->spans.count - 2].count += self->spans.at[self->spans.count - 1].count;
    size_t first = self->spans.at[self->spans.count - 1].first;
    self->runs.count = first + hw_min(self->runs.count - first, runs_kept(self));
    return NULL;
}

static hw_error *fold_frame(hw_walk *walk, const hw_frame *frame) {
    folder *self = (folder *)walk;
    uint64_t level = self->level, procedure;
    if ((self->frames += 1 + frame->repeats) > HW_MAX_FRAMES) {
        walk->enough = self->is_too_deep = true;
        return NULL;
    }
    self->level += 1 + frame->reuses + frame->repeats;
    if (self->level <= self->start || level >= self->end)
        return NULL;
    uint64_t count = self->level - level;
    if (frame->repeats) {
        level = hw_max(level, self->start);
        count = hw_min(self->level, self->end) - level;
    }
    HW_TRY(hw_number_procedure(self->procedures, frame, &procedure));
    run *current = &self->current;
    if (!self->makes_runs || !current->count || current->procedure != procedure ||
        current->first.remark != frame->remark) {
        if (current->count)
            HW_TRY(end_run(self));
        current->count = 0;
        /* Deep in a clique, runs are no longer told apart. */
        if (self->spans.count && self->spans.at[self->spans.count - 1].count > runs_kept(self) &&
            !(frame->flags & HW_FRAME_NO_CLIQUE) && hw_fold_extend(&self->fold, procedure, count))
            return NULL;
        if (!self->makes_cliques && self->query->max_lines && self->runs.count == self->query->max_lines) {
            self->end = 0;
            return NULL;
        }
        *current = (run){.level = level, .procedure = procedure, .first = *frame};
    }
    current->count += count;
    current->other_places |= frame->place != current->first.place;
    current->reused |= frame->reuses > 0;
    return NULL;
}

static hw_error *fold_stack(folder *self) {
    HW_TRY(walk_with(self, fold_frame, self->makes_runs));
    HW_TRY(end_run(self));
    self->current.count = 0;
    return NULL;
}

/* Whether a block is better shown as its runs. */
static bool is_dissolved(const folder *self, size_t block) {
    uint64_t members = hw_fold_member_count(&self->fold, &self->fold.blocks.at[block]);
    uint64_t runs = self->spans.at[block].count;
    return runs <= MAX_COINCIDENCE &&
           (members == 1 || (ops_of(self)->hides_higher_order && runs < 2 * members));
}

static hw_error *find_number(hw_walk *walk, const hw_frame *frame) {
    folder *self = (folder *)walk;
    const hw_stack_query *query = self->query;
    HW_SCOPED_ARENA hw_arena scratch = {0};
    hw_frame_detail detail = {0};
    if (self->level + frame->reuses >= self->start && !(frame->flags & HW_FRAME_NATIVE) &&
        ops_of(self)->detail)
        ops_of(self)->detail(self->target->runtime, frame, &scratch, &detail);
    walk->enough = (!query->event || (detail.event && detail.event <= query->event)) &&
                   (!query->call || (detail.call && detail.call <= query->call));
    self->level += walk->enough ? 0 : 1 + frame->reuses;
    return NULL;
}

static hw_error *find_clique_entry(folder *self) {
    uint64_t within = self->start;
    self->start = 0;
    self->makes_runs = self->makes_cliques = true;
    HW_TRY(fold_stack(self));
    self->start = within;
    for (size_t i = 0; i < self->fold.blocks.count; i++) {
        const hw_fold_block *block = &self->fold.blocks.at[i];
        if (within - block->level >= block->count)
            continue;
        self->start = block->level + block->count - 1;
        const run *runs = self->runs.at + self->spans.at[i].first;
        for (size_t j = 0; is_dissolved(self, i) && j < self->spans.at[i].count; j++)
            if (within - runs[j].level < runs[j].count)
                self->start = runs[j].level + runs[j].count - 1;
    }
    forget(self);
    return NULL;
}

/* Beyond the bottom if there is no such frame. */
static hw_error *find_start(folder *self) {
    self->start = self->query->ancestor;
    self->end = UINT64_MAX;
    if (self->query->event || self->query->call) {
        HW_TRY(walk_with(self, find_number, false));
        self->start = self->level;
    }
    return self->query->clique_entry ? find_clique_entry(self) : NULL;
}

static hw_error *write_run(folder *self, const run *from, hw_stack_line *line) {
    hw_frame_names names;
    hw_name_frame(self->target->runtime, &from->first, self->arena, &names);
    *line = (hw_stack_line){.level = from->level,
                            .count = from->count,
                            .name = hw_arena_string(self->arena, names.name),
                            .file = hw_arena_string(self->arena, names.file),
                            .line = names.line,
                            .other_places = from->other_places,
                            .reused = from->reused,
                            .is_native = from->first.flags & HW_FRAME_NATIVE,
                            .is_uncertain = from->first.flags & HW_FRAME_UNCERTAIN,
                            .remark = from->first.remark};
    return HW_APPEND(&self->shown, line);
}

static hw_error *write_clique(folder *self, size_t index, hw_stack_line *line) {
    const hw_fold_block *block = &self->fold.blocks.at[index];
    const run *runs = self->runs.at + self->spans.at[index].first;
    size_t member_count = hw_fold_member_count(&self->fold, block);
    size_t line_count = hw_min(self->query->clique_lines, self->spans.at[index].count);
    const char **members = HW_NEW(self->arena, const char *, member_count);
    hw_stack_line *lines = HW_NEW(self->arena, hw_stack_line, line_count);
    if (self->arena->failed)
        return HW_NO_MEMORY;
    for (size_t i = 0; i < member_count; i++)
        members[i] = hw_arena_string(
            self->arena, self->procedures->names.at[self->fold.members.at[block->first_member + i].key].name);
    for (size_t i = 0; i < line_count; i++)
        HW_TRY(write_run(self, &runs[i], &lines[i]));
    *line = (hw_stack_line){.level = runs->level,
                            .count = block->count,
                            .clique = members,
                            .clique_count = member_count,
                            .lines = lines,
                            .line_count = line_count};
    return NULL;
}

static hw_error *write_lines(folder *self, hw_stack *stack) {
    size_t room =
        self->query->max_lines ? hw_min(self->query->max_lines, self->runs.count) : self->runs.count;
    hw_stack_line *lines = HW_NEW(self->arena, hw_stack_line, room);
    if (self->arena->failed)
        return HW_NO_MEMORY;
    size_t count = 0, block = 0;
    for (size_t next = 0; next < self->runs.count && count < room; count++) {
        bool starts_block = block < self->spans.count && self->spans.at[block].first == next;
        block += starts_block;
        if (starts_block && !is_dissolved(self, block - 1)) {
            HW_TRY(write_clique(self, block - 1, &lines[count]));
            next = block < self->spans.count ? self->spans.at[block].first : self->runs.count;
        } else {
            HW_TRY(write_run(self, &self->runs.at[next++], &lines[count]));
        }
    }
    stack->lines = lines;
    stack->line_count = count;
    stack->omitted = count ? stack->depth - lines[count - 1].level - lines[count - 1].count : 0;
    return NULL;
}

static hw_error *add_locals(folder *self, const hw_frame *frame, hw_stack_line *line) {
    hw_arena *arena = self->arena;
    line->locals_unknown = frame->flags & HW_FRAME_UNKNOWN_SLOTS;
    if (line->locals_unknown || frame->flags & HW_FRAME_NATIVE || !ops_of(self)->slots)
        return NULL;
    HW_SCOPED_ARRAY hw_slots slots = {0};
    HW_TRY(ops_of(self)->slots(self->target->runtime, frame, arena, &slots));
    hw_local *local = HW_NEW(arena, hw_local, slots.count + 1);
    if (!local)
        return HW_NO_MEMORY;
    line->locals = local;
    line->local_count = slots.count;
    HW_EACH(slot, &slots) {
        *local = (hw_local){.name = hw_arena_string(arena, slot->name),
                            .type = hw_arena_string(arena, slot->type),
                            .location = hw_arena_string(arena, slot->location),
                            .note = hw_arena_string(arena, slot->note),
                            .is_known = !slot->is_unknown,
                            .word = slot->word};
        if (!slot->is_raw && !slot->is_unknown)
            local->preview =
                hw_preview(self->target, (hw_value){slot->word, slot->hint}, 2 * HW_PREVIEW_COLUMNS, arena);
        local++;
    }
    return NULL;
}

static hw_error *fill_line(hw_walk *walk, const hw_frame *frame) {
    folder *self = (folder *)walk;
    hw_stack_line *line = self->shown.at[self->filled];
    self->level += 1 + frame->reuses;
    if (self->level <= line->level)
        return NULL;
    walk->enough = ++self->filled == self->shown.count;
    if (self->query->detailed) {
        hw_frame_detail detail = {0};
        if (frame->flags & HW_FRAME_NATIVE)
            detail.address = frame->place;
        else if (ops_of(self)->detail)
            ops_of(self)->detail(self->target->runtime, frame, self->arena, &detail);
        line->address = detail.address;
        line->event = detail.event;
        line->call = detail.call;
        line->depth = detail.depth;
        line->goal_path = hw_arena_string(self->arena, detail.goal_path);
        line->note = hw_arena_string(self->arena, detail.note);
    }
    return self->query->locals ? add_locals(self, frame, line) : NULL;
}

hw_error *hw_build_stack(hw_target *target, hw_procedures *procedures, const hw_thread *thread,
                         const hw_stack_query *query, hw_arena *arena, hw_stack *stack) {
    HW_SCOPED(release_folder)
    folder self = {
        .target = target, .procedures = procedures, .thread = thread, .query = query, .arena = arena};
    HW_TRY(find_start(&self));
    if (query->max_frames && __builtin_add_overflow(self.start, query->max_frames, &self.end))
        self.end = UINT64_MAX;
    self.makes_runs = !query->unfold && !query->detailed;
    self.makes_cliques = self.makes_runs && !query->no_cliques && !query->choice_points;
    HW_TRY(fold_stack(&self));
    *stack =
        (hw_stack){.depth = self.level,
                   .broken = self.is_too_deep ? "it is past the limit of 2^32 frames" : self.walk.broken};
    HW_TRY(write_lines(&self, stack));
    return self.shown.count && (query->locals || query->detailed) ? walk_with(&self, fill_line, false) : NULL;
}
