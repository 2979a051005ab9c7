#include "analysis/growth/series.h"

/* One jump in the middle of a flat line is explained by a slope to 0.75. */
#define STEADY_FIT 0.85
enum { FEWEST_SAMPLES = 3, LEAST_GROWTH = 32 * 1024, LEAST_PART_OF_GROWTH = 100 };

void hw_series_release(hw_series *series) {
    hw_free(series->last == series->first ? NULL : series->last);
    hw_free(series->first);
    free(series->types.at);
    hw_map_clear(&series->index);
}

static void add_size(hw_sums *sums, double seconds, uint64_t bytes) {
    sums->size += (double)bytes;
    sums->size_squared += (double)bytes * (double)bytes;
    sums->size_by_time += (double)bytes * seconds;
}

hw_error *hw_series_add(hw_series *series, double seconds, hw_portrait *portrait) {
    hw_free(series->last == series->first ? NULL : series->last);
    series->last = portrait;
    series->first = series->first ? series->first : portrait;
    series->samples++;
    series->time += series->last_time = seconds;
    series->time_squared += seconds * seconds;
    add_size(&series->total, seconds, portrait->about.total.bytes);
    for (size_t i = 0; i < portrait->type_count; i++) {
        uint64_t index = series->types.count;
        if (!hw_map_get(&series->index, portrait->types[i].key, &index)) {
            HW_TRY(HW_APPEND(&series->types, (hw_sums){0}));
            HW_TRY(hw_map_put(&series->index, portrait->types[i].key, index));
        }
        add_size(&series->types.at[index], seconds, portrait->types[i].amount.bytes);
    }
    return NULL;
}

/* `fit` is the part of the variance that the line explains. */
static double slope_of(const hw_series *series, const hw_sums *sums, double *fit) {
    double count = (double)series->samples;
    double times = series->time_squared - series->time * series->time / count;
    double sizes = sums->size_squared - sums->size * sums->size / count;
    double both = sums->size_by_time - sums->size * series->time / count;
    bool is_flat = times <= 0 || sizes <= sums->size_squared * 1e-14;
    *fit = is_flat ? 0 : both * both / (times * sizes);
    return is_flat ? 0 : both / times;
}

static int compare_trends(const void *a, const void *b) {
    const hw_trend *left = a, *right = b;
    int order = (left->slope < right->slope) - (left->slope > right->slope);
    order = order ? order : hw_compare(right->now.bytes, left->now.bytes);
    return order ? order : strcmp(left->name, right->name);
}

/* The rows are still in the order of the last portrait's types. */
static hw_error *name_holders(const hw_series *series, hw_arena *arena, hw_trend *rows) {
    const hw_portrait *last = series->last;
    hw_diff diff;
    HW_TRY(hw_build_diff(series->first, last, 0, arena, &diff));
    for (const hw_change *change = diff.types; change < diff.types + diff.type_count; change++) {
        uint64_t key = hw_key_of_name(change->name, 0);
        size_t index = hw_count_below(last->types, last->type_count, sizeof *last->types, key);
        if (index < last->type_count && last->types[index].key == key && rows[index].is_steady)
            rows[index].holder = change->holder;
    }
    return NULL;
}

hw_error *hw_build_trends(const hw_series *series, hw_arena *arena, hw_trends *trends) {
    const hw_portrait *last = series->last;
    hw_trend *rows = HW_NEW(arena, hw_trend, last->type_count);
    if (arena->failed)
        return HW_NO_MEMORY;
    double fit;
    bool any_steady = false;
    trends->slope = slope_of(series, &series->total, &fit);
    for (size_t i = 0; i < last->type_count; i++) {
        uint64_t index = 0;
        hw_map_get(&series->index, last->types[i].key, &index);
        double slope = slope_of(series, &series->types.at[index], &fit);
        rows[i] = (hw_trend){.name = hw_arena_string(arena, last->types[i].name),
                             .now = last->types[i].amount,
                             .slope = slope};
        any_steady |= rows[i].is_steady = series->samples >= FEWEST_SAMPLES && fit >= STEADY_FIT &&
                                          slope * series->last_time >= LEAST_GROWTH &&
                                          slope >= trends->slope / LEAST_PART_OF_GROWTH;
    }
    if (any_steady)
        HW_TRY(name_holders(series, arena, rows));
    if (last->type_count)
        qsort(rows, last->type_count, sizeof *rows, compare_trends);
    trends->about = hw_copy_about(&last->about, arena);
    trends->samples = series->samples;
    trends->rows = rows;
    trends->row_count = last->type_count;
    return NULL;
}
