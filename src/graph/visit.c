#include "graph/visit.h"

typedef struct pass {
    hw_readers readers;
    const hw_marks *marks;
    hw_chunk_visitor *visit;
    void *context;
} pass;

static hw_error *visit_chunk(void *context, size_t index, unsigned worker) {
    pass *self = context;
    hw_reader *reader = &self->readers.at[worker];
    HW_TRY(
        self->visit(self->context, (hw_chunk){index, hw_chunk_places(self->marks, index), worker, reader}));
    return reader->out_of_memory ? HW_NO_MEMORY : NULL;
}

hw_error *hw_visit_chunks(const hw_marks *marks, hw_chunk_visitor *visit, void *context) {
    pass self = {.marks = marks, .visit = visit, .context = context};
    hw_error *error = hw_readers_open(&self.readers, marks->heap);
    if (!error)
        error = hw_parallel(marks->heap->work->jobs, hw_chunk_count(marks), visit_chunk, &self);
    hw_readers_release(&self.readers);
    return error;
}
