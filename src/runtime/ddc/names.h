/* Names: from the info table of 2019, and from symbols. Those that are returned are safe to print. */
#ifndef HW_RUNTIME_DDC_NAMES_H
#define HW_RUNTIME_DDC_NAMES_H

#include "runtime/ddc/objects.h"

/* Appends the used part of each of the info table's frames. It works on a running process too. */
hw_error *hw_ddc_info_frames(const ddc_runtime *ddc, hw_ranges *frames);
hw_error *hw_ddc_read_infos(ddc_runtime *ddc);

/* As the program has it, so not yet safe to print. */
typedef struct ddc_info {
    const char *module, *name;
} ddc_info;

bool hw_ddc_info(const ddc_runtime *ddc, ddc_type type, ddc_info *info);
bool hw_ddc_is_named(const ddc_runtime *ddc, ddc_type type, const char *module, const char *name);

/* A thunk's function; its address if it has no name. */
const char *hw_ddc_function_name(const ddc_runtime *ddc, ddc_type type, hw_arena *arena);
const char *hw_ddc_frame_name(const ddc_runtime *ddc, uint64_t frame_map, hw_arena *arena);
void hw_ddc_name_type(hw_runtime *runtime, const hw_type *type, hw_arena *arena, hw_type_names *names);

#endif
