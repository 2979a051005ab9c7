/* The det and nondet stacks, and the call chain that runs across both.
 *
 * The runtime's stubs, at the bottom and between segments, are known by where their frames lie and not by
 * their addresses, which only symbols would give. */
#ifndef HW_RUNTIME_MERCURY_FRAMES_H
#define HW_RUNTIME_MERCURY_FRAMES_H

#include "runtime/mercury/labels.h"

/* A stack, or one segment of it. It grows upward, and a pointer into it names its last word. */
typedef struct mercury_zone {
    hw_range range;
    uint64_t base;   /* the pointer when it is empty */
    uint64_t number; /* 0 is the oldest */
} mercury_zone;
typedef HW_ARRAY(mercury_zone) mercury_stack; /* sorted by address */

typedef struct mercury_position {
    mercury_site site;
    uint64_t ip;
    uint64_t sp; /* 0 off the main branch, where the det frames are gone */
    uint64_t curfr;
} mercury_position;

/* Where the engine stood. */
typedef struct mercury_top {
    mercury_position position; /* its procedure is NULL if no frame was found; `sp` may be known even so */
    mercury_site frameless;    /* the procedure that was running above that frame without one of its own */
    uint64_t maxfr;
    int os_thread;
    bool is_uncertain;  /* of this frame */
    bool sp_is_guessed; /* and so all the frames are */
} mercury_top;

/* The cursor of each frame that a walk gives. */
typedef struct mercury_frame {
    mercury_position position;
    bool is_top;
    bool is_absent; /* its slots cannot be read */

    /* For a choice point only. */
    uint64_t address, words;
    uint64_t branch; /* the top frame of its branch */
} mercury_frame;

hw_error *hw_mercury_read_stacks(mercury_runtime *mercury);

/* NULL if the pointer is not into this stack. */
const mercury_zone *hw_mercury_zone(const mercury_stack *stack, uint64_t pointer);

/* Whether a frame lies deeper than another. False if either is not on the stack. */
bool hw_mercury_is_older(const mercury_stack *stack, uint64_t frame, uint64_t other);

/* Appends the parts of both stacks that are in use. */
hw_error *hw_mercury_used_stacks(const mercury_runtime *mercury, hw_ranges *det, hw_ranges *nondet);

/* One of a nondet frame's fixed words, such as MR_REDOIP. */
uint64_t hw_mercury_fixed(const mercury_runtime *mercury, uint64_t frame, unsigned word);

/* Slots count from 1. 0 if the frame has no such slot. */
uint64_t hw_mercury_slot_address(const mercury_position *position, uint64_t slot);

/* Whether the stack has room there for the frame of the position's procedure. */
bool hw_mercury_frame_fits(const mercury_runtime *mercury, const mercury_position *position);

/* Moves to the caller. False at the bottom, and also, setting `broken`, where there is no way on. */
bool hw_mercury_step(mercury_runtime *mercury, mercury_position *position, const char **broken);

/* top.c */
void hw_mercury_find_top(mercury_runtime *mercury);

hw_error *hw_mercury_walk_calls(mercury_runtime *mercury, hw_walk *walk);

/* choices.c */
hw_error *hw_mercury_walk_choices(mercury_runtime *mercury, hw_walk *walk);
const char *hw_mercury_describe_choice(const mercury_runtime *mercury, const mercury_frame *frame,
                                       hw_arena *arena);

/* What stands for the procedure in a frame that belongs to none. */
enum { MERCURY_STUB = 1, MERCURY_SENTINEL, MERCURY_BOTTOM, MERCURY_EXHAUSTED, MERCURY_UNNAMED };

#endif
