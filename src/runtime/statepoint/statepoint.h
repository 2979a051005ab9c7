/* Programs whose collector finds its roots through LLVM's statepoints.
 *
 * A stack map says where a frame's pointers are while it waits for a call to return, and nothing about the
 * objects behind them. So there are threads, frames and roots, but no heap to trace. */
#ifndef HW_RUNTIME_STATEPOINT_STATEPOINT_H
#define HW_RUNTIME_STATEPOINT_STATEPOINT_H

#include "runtime/native.h"
#include "runtime/statepoint/maps.h"

/* A call that has a statepoint record. */
typedef struct call_site {
    uint32_t module, function; /* in `modules`, and in that one's functions */
    const uint8_t *encoded_record;
} call_site;

typedef struct statepoint_runtime {
    hw_runtime base;
    HW_ARRAY(stackmaps) modules; /* one for each of the image's; most are empty */
    HW_ARRAY(call_site) sites;
    hw_map site_at; /* by return address */
    hw_unwinder unwinder;
} statepoint_runtime;

static inline statepoint_runtime *statepoint_of(hw_runtime *runtime) { return (statepoint_runtime *)runtime; }

/* A frame that waits at a call site. */
typedef struct mapped_frame {
    const hw_stackmap *map;
    uint64_t function, stack_size;
    hw_stackmap_record record;
    hw_registers *registers;
} mapped_frame;

/* ops.c: fills in all but the registers. False if no statepoint returns to `address`. */
bool hw_statepoint_at(const statepoint_runtime *self, uint64_t address, mapped_frame *frame);

/* walk.c */
hw_error *hw_statepoint_walk(hw_runtime *runtime, const hw_thread *thread, hw_stack_kind kind, hw_walk *walk);
hw_error *hw_statepoint_plan(hw_runtime *runtime, hw_plan *plan);

/* prologue.c: finds the caller without an unwind table, and may fill in the frame's own rbp. */
bool hw_step_by_stack_size(const statepoint_runtime *self, mapped_frame *frame, hw_registers *caller);

/* roots.c */
hw_error *hw_statepoint_roots(hw_runtime *runtime, const hw_frame *frame, hw_arena *arena, hw_slots *slots);

#endif
