/* Which of a command's processes is the program. */
#ifndef HW_ANALYSIS_LAUNCHED_H
#define HW_ANALYSIS_LAUNCHED_H

#include "image/launch.h"

/* The first of the command's descendants that has a known runtime up and running; its pid is 0 if there is
 * none just now. Nothing is paused. */
hw_error *hw_find_program(const hw_child *child, hw_descendant *program);

/* Waits until there is one that is no build tool. `*pid` is 0 if the command ends first. */
hw_error *hw_await_program(hw_child *child, int *pid);

#endif
