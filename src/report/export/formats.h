/* The writers of the formats. The caller looks for errors in the stream. */
#ifndef HW_REPORT_EXPORT_FORMATS_H
#define HW_REPORT_EXPORT_FORMATS_H

#include "heapwright/export.h"

typedef hw_error *hw_exporter(hw_target *target, const hw_export_query *query, FILE *stream);

hw_exporter hw_export_pprof, hw_export_heapsnapshot, hw_export_dot;

#endif
