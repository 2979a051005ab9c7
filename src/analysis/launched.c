#include "analysis/launched.h"

#include "runtime/runtime.h"

#define FIRST_WAIT 0.002
#define LONGEST_WAIT 0.1

static hw_error *recognise(int pid) {
    HW_SCOPED(hw_process_close) hw_process process;
    HW_TRY(hw_process_open(pid, &process));
    hw_work work = {.jobs = 1};
    HW_SCOPED(hw_image_release) hw_image image = {0};
    HW_TRY(hw_live_open(&process, &work, &image));
    hw_runtime *runtime = NULL;
    hw_error *error = hw_runtime_recognise(&image, (hw_needs){0}, &runtime);
    hw_runtime_destroy(runtime);
    return error;
}

hw_error *hw_find_program(const hw_child *child, hw_descendant *program) {
    HW_SCOPED_ARRAY hw_descendants all = {0};
    HW_TRY(hw_child_descendants(child, &all));
    *program = (hw_descendant){0};
    HW_EACH(each, &all) {
        hw_error *error = recognise(each->pid);
        if (!error) {
            *program = *each;
            break;
        }
        HW_TRY(hw_only_shortage(error));
    }
    return NULL;
}

hw_error *hw_await_program(hw_child *child, int *pid) {
    *pid = 0;
    for (double wait = FIRST_WAIT; !*pid && !hw_child_wait(child, wait);) {
        hw_descendant program;
        HW_TRY(hw_find_program(child, &program));
        *pid = program.is_tool ? 0 : program.pid;
        wait *= wait < LONGEST_WAIT ? 1.5 : 1;
    }
    return NULL;
}
