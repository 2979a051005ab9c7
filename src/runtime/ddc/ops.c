#include "runtime/ddc/names.h"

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
    runtime->thread_count = 1;
    bool is_idle = runtime->image->threads.count && runtime->image->threads.at[0].system_call >= 0;
    runtime->state = runtime->forwards ? "collecting" : is_idle ? "idle" : "running";
    HW_TRY(hw_ddc_open_spaces(ddc));
    HW_TRY(hw_ddc_read_infos(ddc));
    return hw_ddc_list_roots(ddc);
}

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
};
