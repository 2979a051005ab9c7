/* Trees as the lists that they stand for, in the order of their own toList. */
#include "runtime/ghc/values/values.h"

#include <inttypes.h>

/* No tree of these is deeper than a word has bits, so no element takes many more steps than that to reach.
 * A damaged one that loops runs out of steps. */
enum { STEPS_PER_ELEMENT = 1024 };

#define SIGN_BIT ((uint64_t)1 << 63)

typedef enum step_kind { SUBTREE, FINGER_NODE, ELEMENT } step_kind;

typedef struct step {
    step_kind kind;
    uint64_t pointer;
    uint64_t level; /* of a finger tree: the nodes between here and the elements */
} step;

typedef struct flattener {
    ghc_runtime *ghc;
    hw_view *view;
    HW_ARRAY(step) waiting; /* the next is last */
    bool has_thunks;
} flattener;

static void release_flattener(flattener *self) { free(self->waiting.at); }

static void push(flattener *self, step_kind kind, uint64_t pointer, uint64_t level) {
    self->view->arena->failed |= !!HW_APPEND(&self->waiting, (step){kind, pointer, level});
}

static void add_key(flattener *self, uint64_t key) {
    hw_view_add(self->view, (hw_part){.text = hw_arena_format(self->view->arena, "%" PRId64, (int64_t)key)});
}

/* The subtrees are the last two pointers, and the entry is those before. */
static bool open_balanced(flattener *self, const ghc_closure *node, uint32_t entry_pointers) {
    if (!ghc_is(node, "Bin", entry_pointers + 2))
        return ghc_is(node, "Tip", 0);
    push(self, SUBTREE, ghc_pointer(node, entry_pointers + 1), 0);
    for (uint32_t i = entry_pointers; i--;)
        push(self, ELEMENT, ghc_pointer(node, i), 0);
    push(self, SUBTREE, ghc_pointer(node, entry_pointers), 0);
    return true;
}

static bool open_patricia(flattener *self, const ghc_closure *node, bool is_map) {
    if (ghc_is(node, "Bin", 2) && node->words) {
        /* Where the tree branches on the sign, the negative keys are on the right. */
        bool is_reversed = ghc_unboxed(node, node->words - 1) == SIGN_BIT;
        push(self, SUBTREE, ghc_pointer(node, !is_reversed), 0);
        push(self, SUBTREE, ghc_pointer(node, is_reversed), 0);
    } else if (is_map && ghc_is(node, "Tip", 1) && node->words) {
        add_key(self, ghc_unboxed(node, 0));
        hw_view_add_word(self->view, ghc_pointer(node, 0));
    } else if (!is_map && ghc_is(node, "Tip", 0) && node->words == 2) {
        for (uint64_t bits = ghc_unboxed(node, 1); bits; bits &= bits - 1)
            add_key(self, ghc_unboxed(node, 0) + (uint64_t)__builtin_ctzll(bits));
    } else {
        return ghc_is(node, "Nil", 0);
    }
    return true;
}

static bool open_finger_tree(flattener *self, const ghc_closure *node, step at) {
    if (!ghc_is_constructor(node->info.type)) {
        self->has_thunks = true;
        hw_view_add(self->view, (hw_part){.value = {at.pointer, GHC_LAZY_ELEMENTS}});
    } else if (at.kind == SUBTREE && ghc_is(node, "Deep", 3)) {
        for (uint32_t i = 3; i--;)
            push(self, SUBTREE, ghc_pointer(node, i), at.level + (i == 1));
    } else {
        /* A Single, a digit or a node. */
        uint64_t level = at.level - (at.kind == FINGER_NODE);
        for (uint32_t i = node->pointers; i--;)
            push(self, level ? FINGER_NODE : ELEMENT, ghc_pointer(node, i), level);
    }
    return node->pointers <= 4 || !ghc_is_constructor(node->info.type);
}

static bool open_hash_map(flattener *self, const ghc_closure *node) {
    ghc_array array;
    if (ghc_is(node, "Leaf", 2) || ghc_is(node, "L", 2)) {
        hw_view_add_word(self->view, ghc_pointer(node, 0));
        hw_view_add_word(self->view, ghc_pointer(node, 1));
    } else if (ghc_is(node, "Leaf", 1)) {
        push(self, SUBTREE, ghc_pointer(node, 0), 0);
    } else if (*node->name && node->pointers == 1 &&
               hw_ghc_array(self->ghc, ghc_pointer(node, 0), HW_ROLE_ARRAY, &array)) {
        while (array.count--)
            push(self, SUBTREE, hw_load64(array.at + array.count * GHC_WORD), 0);
    } else {
        return ghc_is(node, "Empty", 0);
    }
    return true;
}

static bool open_node(flattener *self, ghc_collection collection, step at) {
    ghc_closure node;
    if (at.kind == ELEMENT) {
        hw_view_add_word(self->view, at.pointer);
        return true;
    }
    if (!ghc_closure_behind(self->ghc, at.pointer, &node))
        return false;
    switch (collection) {
    case GHC_MAP:
    case GHC_SET:
        return open_balanced(self, &node, collection == GHC_MAP ? 2 : 1);
    case GHC_INT_MAP:
    case GHC_INT_SET:
        return open_patricia(self, &node, collection == GHC_INT_MAP);
    case GHC_SEQ:
        return open_finger_tree(self, &node, at);
    default:
        return open_hash_map(self, &node);
    }
}

bool hw_ghc_view_collection(const ghc_closure *root, ghc_collection collection, hw_view *view) {
    HW_SCOPED(release_flattener) flattener self = {.ghc = root->ghc, .view = view};
    bool has_pairs = collection == GHC_MAP || collection == GHC_INT_MAP || collection == GHC_HASH_MAP;
    /* One more than is wanted shows whether there are more. */
    uint64_t wanted = (view->width + 1) << has_pairs, steps = 0;
    push(&self, SUBTREE, root->address, 0);
    while (self.waiting.count && view->parts.count < wanted && !view->arena->failed) {
        size_t before = view->parts.count;
        if (++steps > STEPS_PER_ELEMENT ||
            !open_node(&self, collection, self.waiting.at[--self.waiting.count])) {
            view->parts.count = 0;
            return false;
        }
        steps = view->parts.count > before ? 0 : steps;
    }
    view->form = has_pairs ? HW_FORM_PAIRS : HW_FORM_SEQUENCE;
    view->name = "fromList";
    uint64_t given = view->parts.count >> has_pairs;
    bool has_size = (collection == GHC_MAP || collection == GHC_SET || collection == GHC_SEQ) &&
                    root->words && !self.has_thunks && ghc_unboxed(root, 0) >= given;
    if (self.waiting.count && given > view->width)
        view->omitted = has_size ? ghc_unboxed(root, 0) - given : HW_UNCOUNTED;
    return true;
}
