#include "runtime/ddc/names.h"
#include "runtime/ledger.h"
#include "runtime/native.h"

static void release(hw_runtime *runtime) {
    ddc_runtime *ddc = ddc_of(runtime);
    hw_map_clear(&ddc->infos);
    free(ddc->holders.at);
}

static hw_error *open_image(hw_runtime *runtime) {
    static const unsigned GRANULE_SHIFTS[] = {[DDC_043] = 0, [DDC_051] = 2, [DDC_2019] = 3};
    ddc_runtime *ddc = ddc_of(runtime);
    runtime->granule_shift = GRANULE_SHIFTS[ddc->layout];
    runtime->pointer_mask = UINT64_MAX;
    runtime->forwards = hw_ddc_is_collecting(ddc, UINT64_MAX);
    hw_survey_os_threads(runtime);
    if (runtime->forwards)
        runtime->state = "collecting";
    HW_TRY(hw_ddc_open_spaces(ddc));
    HW_TRY(hw_ddc_read_infos(ddc));
    return hw_ddc_list_roots(ddc);
}

static hw_error *add_parcel(hw_parcels *parcels, hw_range range, hw_use use) {
    return range.start < range.end ? HW_APPEND(parcels, (hw_parcel){.range = range, .use = use}) : NULL;
}

static bool overlaps_a_parcel(const hw_parcels *parcels, hw_range range) {
    HW_EACH(parcel, parcels) {
        if (parcel->range.start < range.end && range.start < parcel->range.end)
            return true;
    }
    return false;
}

/* The spaces come from malloc, to which what they do not use would otherwise be charged. */
static hw_error *list_parcels(hw_runtime *runtime, hw_parcels *parcels) {
    HW_EACH(space, &runtime->heap) {
        HW_TRY(add_parcel(parcels, (hw_range){space->start, space->end}, HW_USE_OBJECTS));
    }
    hw_range unused[] = {{0}, hw_ddc_back_space(ddc_of(runtime))};
    HW_TRY(hw_ddc_unused_range(ddc_of(runtime), &unused[0]));
    for (size_t i = 0; i < HW_COUNT(unused); i++)
        if (!overlaps_a_parcel(parcels, unused[i]))
            HW_TRY(add_parcel(parcels, unused[i], HW_USE_FREE));
    return NULL;
}

static const hw_ledger_ops LEDGER = {.parcels = list_parcels};

const hw_runtime_ops hw_ddc_ops = {
    .name = "ddc",
    .title = "DDC",
    .state_size = sizeof(ddc_runtime),
    .root_kinds = {[HW_ROOT_THREAD] = "stack"},
    .recognise = hw_ddc_recognise,
    .release = release,
    .moment = hw_ddc_moment,
    .plan = hw_ddc_plan,
    .open = open_image,
    .canonical = hw_ddc_canonical,
    .type_key = hw_ddc_type_key,
    .describe = hw_ddc_describe,
    .scan = hw_ddc_scan,
    .name_type = hw_ddc_name_type,
    .name_root = hw_ddc_name_root,
    .list_objects = hw_ddc_list_objects,
    .values = &hw_ddc_values,
    .stacks = &hw_ddc_stacks,
    .ledger = &LEDGER,
};
