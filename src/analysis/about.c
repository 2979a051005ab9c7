#include "heapwright/page.h"

#include "analysis/answer.h"

hw_error *hw_ask_about(hw_target *target, hw_about **out) {
    HW_SCOPED_ARENA hw_arena arena = {0};
    hw_about about;
    hw_describe_target(target, &arena, &about);
    return hw_finish_answer(&arena, &about, sizeof about, out);
}
