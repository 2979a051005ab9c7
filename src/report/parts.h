/* What one report shows as a part of another. */
#ifndef HW_REPORT_PARTS_H
#define HW_REPORT_PARTS_H

#include "heapwright/leaks.h"
#include "heapwright/memory.h"
#include "heapwright/overview.h"
#include "heapwright/why.h"
#include "report/json.h"
#include "report/text.h"

void hw_put_census_table(const hw_output *output, const hw_census *census);
void hw_json_census_rows(hw_json *json, const char *key, const hw_census *census);

void hw_put_retained_table(const hw_output *output, const hw_retained *retained);
void hw_json_retained_rows(hw_json *json, const char *key, const hw_retained_row *rows, size_t count);

void hw_put_steps(const hw_output *output, const hw_path *path);
void hw_json_steps(hw_json *json, const char *key, const hw_path *path);
void hw_json_paths(hw_json *json, const hw_why *why);

void hw_json_memory_rows(hw_json *json, const char *key, const hw_memory *memory);

/* Each with its path, unless `briefly`. */
void hw_put_findings(const hw_output *output, const hw_leaks *leaks, bool briefly);
void hw_json_findings(hw_json *json, const hw_leaks *leaks);

#endif
