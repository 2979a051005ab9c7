/* A runtime whose heap is any graph that a test draws. */
#ifndef HW_TESTS_TOY_H
#define HW_TESTS_TOY_H

#include "graph/tree.h"

enum { TOY_QUICK_DEGREE = 4 };

typedef struct toy {
    hw_runtime runtime;
    hw_image image;
    hw_work work;
    hw_heap heap;
    hw_marks marks;
    bool headerless; /* as in Mercury: a cell's type is known only to what points to it */
    uint32_t count;
    uint32_t *degrees;
    uint64_t *addresses;
    uint64_t *words;
} toy;

/* Object i has degrees[i] pointers, null at first. Beyond TOY_QUICK_DEGREE it is an irregular array. */
toy *toy_create(const uint32_t *degrees, uint32_t count, bool headerless, unsigned jobs);
void toy_destroy(toy *self);

uint64_t toy_size(const toy *self, uint32_t object);
void toy_point(toy *self, uint32_t from, uint32_t slot, uint32_t to);

/* The object that a slot leads to, or `count`. */
uint32_t toy_follow(const toy *self, uint32_t from, uint32_t slot);

/* Overwrites the object's header with nonsense. */
void toy_damage(toy *self, uint32_t object);
void toy_lock(toy *self, uint32_t object);

/* `holder` is an object, or `count` for none. */
void toy_add_root(toy *self, uint32_t object, uint32_t holder, hw_strength strength);

void toy_mark(toy *self);
bool toy_is_marked(const toy *self, uint32_t object);
uint32_t toy_number(const toy *self, const hw_tree *tree, uint32_t object);

#endif
