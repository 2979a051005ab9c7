/* Lays out every answer as rows of one shape, which Heapwright.Call reads. A value comes as a stable pointer
 * to its Box. */
#include "Rts.h"

#include <heapwright/self.h>
#include <stdlib.h>

typedef struct row {
    uint64_t numbers[3];
    const char *texts[2];
} row;

typedef struct reply {
    const char *failure;
    uint64_t count;
    row *rows;
    hw_error *error;
    void *answer;
} reply;

/* An evaluated thunk points to its value, but one under evaluation to the thread that has it. */
static const StgClosure *resolve(const StgClosure *closure) {
    for (;;) {
        closure = UNTAG_CONST_CLOSURE(closure);
        StgHalfWord type = get_itbl(closure)->type;
        if (type != IND && type != IND_STATIC && type != BLACKHOLE)
            return closure;
        const StgClosure *next = __atomic_load_n(&((StgInd *)closure)->indirectee, __ATOMIC_ACQUIRE);
        StgHalfWord owner = type == BLACKHOLE && !GET_CLOSURE_TAG(next) ? get_itbl(next)->type : CONSTR;
        if (owner == TSO || owner == BLOCKING_QUEUE)
            return closure;
        /* A queue that was woken since `next` was read has become an IND, which leads nowhere. */
        if (owner != IND)
            closure = next;
    }
}

static const void *unbox(HsStablePtr box) { return resolve((StgClosure *)deRefStablePtr(box))->payload[0]; }

static bool succeeds(reply *out, hw_error *error) {
    out->error = error;
    out->failure = error ? error->message : NULL;
    return !error;
}

static bool make_room(reply *out, size_t count) {
    out->rows = calloc(count + 1, sizeof *out->rows);
    out->failure = out->rows ? NULL : "out of memory";
    return out->rows;
}

static void add(reply *out, row next) { out->rows[out->count++] = next; }

reply *heapwright_new(void) { return calloc(1, sizeof(reply)); }

void heapwright_release(reply *out) {
    if (out->error)
        hw_error_free(out->error);
    hw_free(out->answer);
    free(out->rows);
    free(out);
}

void heapwright_inspect(HsInt depth, HsInt width, HsInt parts, HsStablePtr box, reply *out) {
    hw_show_query query = {.depth = depth, .width = width, .parts = parts, .columns = 100};
    hw_show *show = NULL;
    if (succeeds(out, hw_self_show(unbox(box), &query, &show)) && make_room(out, 1))
        add(out, (row){.texts = {show->values->text}});
    out->answer = show;
}

/* The object, and then its fields. A child is kept by a stable pointer, which the reader frees. */
void heapwright_closure(HsStablePtr box, reply *out) {
    hw_show *show = NULL;
    if (!succeeds(out, hw_self_show(unbox(box), &(hw_show_query){.mode = HW_SHOW_RAW, .depth = 1}, &show)))
        return;
    out->answer = show;
    const hw_raw_object *object = show->objects;
    if (!show->object_count || !make_room(out, 1 + object->field_count))
        return;
    add(out, (row){{object->bytes}, {object->name, object->kind}});
    for (const hw_raw_field *field = object->fields; field < object->fields + object->field_count; field++) {
        row next = {{field->kind, field->number}, {field->name, field->text}};
        if (field->kind == HW_DATUM_BYTES)
            next.numbers[2] = (uintptr_t)field->bytes;
        else if (field->kind == HW_DATUM_POINTER && field->text)
            next.numbers[2] = (uintptr_t)getStablePtr((StgPtr)field->number);
        else if (field->kind == HW_DATUM_POINTER) /* to no object */
            next.numbers[0] = HW_DATUM_WORD;
        add(out, next);
    }
}

HsBool heapwright_same(HsStablePtr left, HsStablePtr right) {
    return resolve(unbox(left)) == resolve(unbox(right));
}

void heapwright_size(HsStablePtr box, reply *out) {
    hw_amount size;
    if (succeeds(out, hw_self_size(unbox(box), &size)) && make_room(out, 1))
        add(out, (row){.numbers = {size.bytes}});
}

void heapwright_census(HsStablePtr box, reply *out) {
    hw_census *census = NULL;
    if (succeeds(out, hw_self_census(unbox(box), &(hw_census_query){0}, &census)) &&
        make_room(out, census->row_count))
        for (const hw_census_row *each = census->rows; each < census->rows + census->row_count; each++)
            add(out, (row){{each->amount.objects, each->amount.bytes}, {each->name}});
    out->answer = census;
}

/* The hops, and then the thunks, which repeat 0 times. Each starts with 1 + the index of the hop before it.
 */
void heapwright_thunks(HsStablePtr box, reply *out) {
    hw_thunks *found = NULL;
    if (!succeeds(out, hw_self_thunks(unbox(box), &found)))
        return;
    out->answer = found;
    if (!make_room(out, found->hop_count + found->thunk_count))
        return;
    for (const hw_hop *hop = found->hops; hop < found->hops + found->hop_count; hop++)
        add(out, (row){{hop->previous ? 1 + hop->previous - found->hops : 0, hop->repeat, hop->field},
                       {hop->holder}});
    for (const hw_thunk *thunk = found->thunks; thunk < found->thunks + found->thunk_count; thunk++)
        add(out, (row){{thunk->last ? 1 + thunk->last - found->hops : 0}, {thunk->name}});
}

hw_fork_fn heapwright_fork;

void heapwright_save(const char *path, reply *out) {
    hw_saving *saving;
    if (succeeds(out, hw_self_save_by(heapwright_fork, &(hw_save_query){.path = path}, &saving)))
        succeeds(out, hw_self_save_wait(saving));
}
