/* A profile in pprof's format: a protocol buffer in gzip. Each row is one function at one location. */
#include "report/pprof.h"

#include "base/arena.h"
#include "pprof.pb-c.h"
#include "report/text.h"

#include <zlib.h>

/* Each row's name and file follow these. */
enum { EMPTY, COUNTED, COUNT, WEIGHT, UNIT, PROGRAM, FIXED_STRINGS };

typedef struct row_messages {
    Pprof__Function function;
    Pprof__Location location;
    Pprof__Line line, *lines[1];
} row_messages;

typedef struct sample_messages {
    Pprof__Sample sample;
    int64_t values[2];
} sample_messages;

static void add_rows(const hw_pprof *profile, hw_arena *arena, Pprof__Profile *out) {
    const char *fixed[] = {"", profile->counted, "count", profile->weight, profile->unit, profile->program};
    out->n_function = out->n_location = profile->row_count;
    out->n_string_table = FIXED_STRINGS + 2 * profile->row_count;
    out->function = HW_NEW(arena, Pprof__Function *, out->n_function);
    out->location = HW_NEW(arena, Pprof__Location *, out->n_location);
    out->string_table = HW_NEW(arena, char *, out->n_string_table);
    row_messages *rows = HW_NEW(arena, row_messages, profile->row_count);
    if (arena->failed)
        return;
    memcpy((void *)out->string_table, (const void *)fixed, sizeof fixed);
    for (size_t i = 0; i < profile->row_count; i++) {
        row_messages *row = &rows[i];
        *row = (row_messages){PPROF__FUNCTION__INIT, PPROF__LOCATION__INIT, PPROF__LINE__INIT, {&row->line}};
        row->function.id = row->location.id = row->line.function_id = i + 1;
        row->function.name = (int64_t)(FIXED_STRINGS + 2 * i);
        row->function.filename = row->function.name + 1;
        out->string_table[row->function.name] = (char *)profile->rows[i].name;
        out->string_table[row->function.filename] =
            (char *)(profile->rows[i].file ? profile->rows[i].file : "");
        row->line.line = profile->rows[i].line;
        row->location.mapping_id = row->location.n_line = 1;
        row->location.line = row->lines;
        out->function[i] = &row->function;
        out->location[i] = &row->location;
    }
}

static void add_samples(const hw_pprof *profile, hw_arena *arena, Pprof__Profile *out) {
    out->n_sample = profile->stack_count;
    out->sample = HW_NEW(arena, Pprof__Sample *, out->n_sample);
    sample_messages *samples = HW_NEW(arena, sample_messages, out->n_sample);
    for (size_t i = 0; !arena->failed && i < profile->stack_count; i++) {
        const hw_profile_stack *stack = &profile->stacks[i];
        uint64_t weight = profile->weights ? profile->weights[i] : stack->samples * profile->period;
        samples[i] = (sample_messages){PPROF__SAMPLE__INIT, {(int64_t)stack->samples, (int64_t)weight}};
        Pprof__Sample *sample = out->sample[i] = &samples[i].sample;
        sample->n_value = 2;
        sample->value = samples[i].values;
        sample->n_location_id = stack->row_count;
        sample->location_id = HW_NEW(arena, uint64_t, stack->row_count);
        for (size_t j = 0; sample->location_id && j < stack->row_count; j++)
            sample->location_id[j] = stack->rows[j] + 1;
    }
}

static hw_error *write_gzip(const uint8_t *bytes, size_t size, FILE *stream) {
    enum { GZIP_WINDOW = MAX_WBITS + 16, MEMORY_LEVEL = 8 };
    if (size > INT32_MAX)
        return hw_fail(HW_ERROR_RESOURCES, "the profile is larger than the 2 GB that pprof can read");
    z_stream packer = {.next_in = (uint8_t *)bytes, .avail_in = (unsigned)size};
    if (deflateInit2(&packer, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY))
        return HW_NO_MEMORY;
    for (int status = Z_OK; status == Z_OK;) {
        uint8_t packed[1 << 14];
        packer.next_out = packed;
        packer.avail_out = sizeof packed;
        status = deflate(&packer, Z_FINISH);
        fwrite(packed, 1, sizeof packed - packer.avail_out, stream);
    }
    deflateEnd(&packer);
    return hw_finish_output(stream);
}

hw_error *hw_encode_pprof(const hw_pprof *profile, FILE *stream) {
    Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, weight = PPROF__VALUE_TYPE__INIT,
                     *types[] = {&count, &weight};
    count.type = COUNTED;
    count.unit = COUNT;
    weight.type = WEIGHT;
    weight.unit = UNIT;
    /* This tells pprof not to look for symbols itself. */
    Pprof__Mapping program = PPROF__MAPPING__INIT, *mappings[] = {&program};
    program.id = 1;
    program.filename = PROGRAM;
    program.has_functions = true;

    Pprof__Profile message = PPROF__PROFILE__INIT;
    message.n_sample_type = 2;
    message.sample_type = types;
    message.n_mapping = 1;
    message.mapping = mappings;
    message.period_type = &weight;
    message.period = (int64_t)profile->period;
    message.duration_nanos = (int64_t)(1e9 * profile->seconds);
    HW_SCOPED_ARENA hw_arena arena = {0};
    add_rows(profile, &arena, &message);
    add_samples(profile, &arena, &message);
    uint8_t *bytes = arena.failed ? NULL : HW_NEW(&arena, uint8_t, pprof__profile__get_packed_size(&message));
    return bytes ? write_gzip(bytes, pprof__profile__pack(&message, bytes), stream) : HW_NO_MEMORY;
}

hw_error *hw_write_pprof(const hw_profile *profile, FILE *stream) {
    hw_pprof general = {.program = profile->about.program,
                        .counted = "samples",
                        .weight = profile->wall ? "wall" : "cpu",
                        .unit = "nanoseconds",
                        .period = (uint64_t)(1e9 / profile->rate),
                        .seconds = profile->seconds,
                        .rows = profile->rows,
                        .row_count = profile->row_count,
                        .stacks = profile->stacks,
                        .stack_count = profile->stack_count};
    return hw_encode_pprof(&general, stream);
}
