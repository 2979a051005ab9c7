/* Writes the records of a stack map's functions. There may be millions, so they go through a buffer of
 * their own, not through printf or the JSON generator. They hold no text from the file. */
#ifndef HW_REPORT_STACKMAP_RECORDS_H
#define HW_REPORT_STACKMAP_RECORDS_H

#include "heapwright/stackmap.h"

void hw_put_records(FILE *stream, const hw_stackmap *map, const hw_stackmap_function *function);

/* The elements of an array that the caller has opened. */
void hw_json_records(FILE *stream, const hw_stackmap *map, const hw_stackmap_function *function);

#endif
