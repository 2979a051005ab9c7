/* One folded stack, as text and as JSON. */
#ifndef HW_REPORT_STACK_H
#define HW_REPORT_STACK_H

#include "heapwright/threads.h"
#include "report/json.h"

void hw_put_stack(const hw_output *output, const hw_stack *stack);

/* The members go into the open object. */
void hw_json_stack(hw_json *json, const hw_stack *stack);

#endif
