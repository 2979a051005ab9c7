/* The table of frames. A row is a run of frames at one place. A cursor holds one thread's at a time. */
#include "analysis/sql/table.h"

#include "analysis/threads/procedures.h"

enum { THREAD, LEVEL, COUNT, NAME, SOURCE_FILE, LINE, NATIVE };

typedef struct run {
    uint64_t level, count, procedure, place;
    uint32_t flags;
} run;

typedef struct named_run {
    uint64_t procedure, place;
    uint32_t flags;
    hw_frame_names names;
} named_run;

typedef struct cursor {
    hw_rows rows;
    hw_walk walk;
    size_t next_thread, end_thread, next_run;
    HW_ARRAY(run) runs;
    HW_ARRAY(named_run) names;
    hw_map named; /* by a hash of the procedure and the place, or the next free number */
    hw_arena arena;
} cursor;

static hw_error *add_frame(hw_walk *walk, const hw_frame *frame) {
    cursor *self = (cursor *)((char *)walk - offsetof(cursor, walk));
    run *last = self->runs.count ? &self->runs.at[self->runs.count - 1] : NULL;
    run added = {last ? last->level + last->count : 0, 1 + frame->reuses + frame->repeats, frame->procedure,
                 frame->place, frame->flags};
    if (!last || last->procedure != added.procedure || last->place != added.place)
        return HW_APPEND(&self->runs, added);
    last->count += added.count;
    return NULL;
}

static hw_error *start(hw_rows *rows, const hw_sql_search *search) {
    cursor *self = (cursor *)rows;
    HW_TRY(hw_sql_need_crowd(rows->sql));
    const hw_thread_list *threads = &rows->sql->crowd.threads;
    self->runs.count = self->next_run = self->next_thread = 0;
    self->end_thread = search->lookup ? 0 : threads->count;
    uint64_t id;
    if (search->lookup && hw_sql_word(search->key, &id)) {
        self->next_thread = HW_COUNT_BELOW(threads, id);
        self->end_thread = HW_COUNT_BELOW(threads, id + 1);
    }
    return NULL;
}

static hw_error *next(hw_rows *rows) {
    cursor *self = (cursor *)rows;
    hw_sql *sql = rows->sql;
    hw_runtime *runtime = sql->target->runtime;
    while (self->next_run == self->runs.count) {
        if ((rows->is_over = self->next_thread >= self->end_thread))
            return NULL;
        self->runs.count = self->next_run = 0;
        self->walk = (hw_walk){.visit = add_frame, .takes_repeats = true};
        HW_TRY(runtime->ops->stacks->walk(runtime, &sql->crowd.threads.at[self->next_thread++], HW_CALLS,
                                          &self->walk));
        sql->has_broken_stack |= !!self->walk.broken;
    }
    self->next_run++;
    return NULL;
}

static hw_error *name_run(cursor *self, const run *named, hw_frame_names *names) {
    uint64_t hash = hw_hash(named->procedure) ^ named->place;
    for (uint64_t index; hw_map_get(&self->named, hash, &index); hash++) {
        const named_run *known = &self->names.at[index];
        *names = known->names;
        if (known->procedure == named->procedure && known->place == named->place &&
            known->flags == named->flags)
            return NULL;
    }
    hw_frame frame = {.procedure = named->procedure, .place = named->place, .flags = named->flags};
    *names = (hw_frame_names){0};
    hw_name_frame(self->rows.sql->target->runtime, &frame, &self->arena, names);
    HW_TRY(HW_APPEND(&self->names, (named_run){named->procedure, named->place, named->flags, *names}));
    return hw_map_put(&self->named, hash, self->names.count - 1);
}

static hw_error *column(hw_rows *rows, int index, sqlite3_context *out) {
    cursor *self = (cursor *)rows;
    const run *current = &self->runs.at[self->next_run - 1];
    if (index < NAME || index == NATIVE) {
        uint64_t numbers[] = {rows->sql->crowd.threads.at[self->next_thread - 1].id, current->level,
                              current->count, [NATIVE] = current->flags & HW_FRAME_NATIVE};
        hw_sql_number(out, numbers[index]);
        return NULL;
    }
    hw_frame_names names;
    HW_TRY(name_run(self, current, &names));
    if (index != LINE)
        return hw_sql_passing_text(out, index == NAME ? names.name : names.file, &self->arena);
    hw_sql_optional(out, names.line);
    return NULL;
}

static bool can_order(const hw_sql_search *search) { return search->order == THREAD; }

static uint64_t row_id(hw_rows *rows) {
    const cursor *self = (const cursor *)rows;
    return (uint64_t)self->next_thread << 32 | self->next_run;
}

static void release(hw_rows *rows) {
    cursor *self = (cursor *)rows;
    free(self->runs.at);
    free(self->names.at);
    hw_map_clear(&self->named);
    hw_arena_release(&self->arena);
}

const hw_table hw_frames_table = {
    .name = "frames",
    .columns = "thread INTEGER, level INTEGER, count INTEGER, name TEXT, file TEXT, line INTEGER, "
               "native INTEGER",
    .cursor_size = sizeof(cursor),
    .rows_per_object = 0.01,
    .lookups = {{THREAD, SQLITE_INDEX_CONSTRAINT_EQ, 10, false}},
    .can_order = can_order,
    .start = start,
    .next = next,
    .column = column,
    .row_id = row_id,
    .release = release,
};
