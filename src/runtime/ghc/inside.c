/* While one thread is in an unsafe foreign call, nothing moves and nothing reachable is freed. The others may
 * still update a thunk, which keeps its payload, write to a cell, or lock one for a few instructions. What
 * they change in any other way is opaque here. */
#include "runtime/inside.h"

#include "base/clock.h"
#include "runtime/ghc/closures.h"
#include "runtime/ghc/values/values.h"

#include <sched.h>

/* The thread that holds a lock may have lost its CPU. */
#define PATIENCE_SECONDS 2.0

/* `since` starts as 0. */
static bool waits_on(double *since) {
    *since = *since > 0 ? *since : hw_now();
    sched_yield();
    return hw_now() - *since < PATIENCE_SECONDS;
}

static uint64_t read_once(const ghc_runtime *ghc, uint64_t address) {
    const uint8_t *word = ghc_at(ghc, address, GHC_WORD);
    return word ? __atomic_load_n((const uint64_t *)word, __ATOMIC_ACQUIRE) : 0;
}

static ghc_closure_type type_by_key(const ghc_runtime *ghc, uint64_t key) {
    ghc_info info;
    return ghc_info_at(ghc, NULL, key, &info) ? info.type : GHC_INVALID_OBJECT;
}

static uint64_t unlocked_key(const hw_runtime *runtime, uint64_t address, uint32_t hint) {
    (void)hint;
    const ghc_runtime *ghc = ghc_of_const(runtime);
    for (double since = 0;;) {
        uint64_t key = read_once(ghc, address);
        if (type_by_key(ghc, key) != GHC_WHITEHOLE || !waits_on(&since))
            return key;
    }
}

/* A transaction locks a TVar by putting its own record in place of the value. */
static bool is_transaction(const ghc_runtime *ghc, uint64_t pointer) {
    return ghc_type_of(ghc, pointer & ~GHC_TAG_MASK) == GHC_MUT_PRIM;
}

static bool is_opaque(ghc_closure_type type) {
    hw_role role = hw_ghc_closure_types[type].role;
    return role == HW_ROLE_THREAD || role == HW_ROLE_STACK || role == HW_ROLE_WEAK ||
           role == HW_ROLE_INTERNAL;
}

static bool describe(const hw_runtime *runtime, hw_type *type) {
    const ghc_runtime *ghc = ghc_of_const(runtime);
    if (!hw_ghc_describe(runtime, type))
        return false;
    ghc_closure_type kind = type_by_key(ghc, type->key);
    type->static_reference = 0;
    if (is_opaque(kind))
        type->shape.pointer_count = 0;
    else if (type->role == HW_ROLE_LOCK) /* without its queue of threads */
        type->shape =
            (hw_shape){type->shape.size, (uint32_t)ghc->extra_header + GHC_MVAR_VALUE, 1, HW_NO_TAIL};
    else if (kind == GHC_TVAR)
        type->shape = (hw_shape){0};
    return true;
}

static bool scan_tvar(const ghc_runtime *ghc, uint64_t address, const hw_type *type, hw_scan *scan) {
    hw_type whole = {.key = type->key};
    uint64_t value;
    for (double since = 0;
         is_transaction(ghc, value = read_once(ghc, address + ghc->extra_header + GHC_PAYLOAD));)
        if (!waits_on(&since))
            return false;
    /* The span must show the word that was checked, so it borrows room that is otherwise unused. */
    hw_scan_static(scan, value);
    hw_scan_pointers(scan, (const uint8_t *)scan->static_references.at, scan->static_references.count, 0);
    scan->static_references.count = 0;
    bool is_sound = hw_ghc_describe(&ghc->base, &whole);
    scan->size = whole.shape.size;
    return is_sound;
}

static bool scan_object(const hw_runtime *runtime, uint64_t address, const hw_type *type, hw_scan *scan) {
    const ghc_runtime *ghc = ghc_of_const(runtime);
    ghc_closure_type kind = type_by_key(ghc, type->key);
    if (kind == GHC_TVAR)
        return scan_tvar(ghc, address, type, scan);
    scan->wants_size_only = kind == GHC_STACK;
    bool is_sound = hw_ghc_scan(runtime, address, type, scan);
    scan->static_references.count = 0;
    /* The pointers of interpreted code are its static references. */
    if (is_opaque(kind) || kind == GHC_BCO)
        scan->spans.count = 0;
    return is_sound;
}

static bool scan_static(const hw_runtime *runtime, uint64_t address, uint32_t hint, hw_scan *scan) {
    ghc_closure_type kind = type_by_key(ghc_of_const(runtime), unlocked_key(runtime, address, hint));
    return kind == GHC_FUN_STATIC || kind == GHC_THUNK_STATIC ||
           hw_ghc_scan_static(runtime, address, hint, scan);
}

static bool shows_a_lock(const ghc_runtime *ghc, const hw_view *view) {
    return view->name == hw_ghc_closure_types[GHC_WHITEHOLE].kind ||
           (view->form == HW_FORM_APPLY && view->parts.count == 1 && !strcmp(view->name, "TVar") &&
            is_transaction(ghc, view->parts.at->value.word));
}

static void view_value(hw_runtime *runtime, hw_value value, hw_view *view) {
    hw_view blank = *view;
    for (double since = 0;; *view = blank) {
        hw_ghc_values.view(runtime, value, view);
        if (!shows_a_lock(ghc_of(runtime), view) || !waits_on(&since))
            return;
        blank.parts = view->parts;
        blank.parts.count = 0;
    }
}

static bool dissect(hw_runtime *runtime, hw_value value, hw_anatomy *anatomy) {
    const ghc_runtime *ghc = ghc_of(runtime);
    ghc_closure_type kind = type_by_key(ghc, unlocked_key(runtime, value.word & ~GHC_TAG_MASK, 0));
    if (is_opaque(kind))
        anatomy->width = 0;
    for (double since = 0;; anatomy->fields.count = 0) {
        bool is_sound = hw_ghc_dissect(runtime, value, anatomy);
        bool is_locked = !is_sound && hw_ghc_closure_types[kind].role == HW_ROLE_LOCK;
        HW_EACH(field, &anatomy->fields) {
            is_locked |= kind == GHC_TVAR && field->kind == HW_DATUM_POINTER &&
                         !strcmp(field->name, "current_value") && is_transaction(ghc, field->value.word);
        }
        if (!is_locked || !waits_on(&since))
            return is_sound;
    }
}

hw_error *hw_inside_claim_heap(hw_runtime *runtime) {
    if (runtime->ops != &hw_ghc_ops)
        return hw_fail(HW_ERROR_UNSUPPORTED, "a %s program cannot inspect itself", runtime->ops->title);
    hw_range heap = ghc_of(runtime)->heap;
    return hw_image_replace_segment(runtime->image,
                                    (hw_segment){heap.start, heap.end, (uint8_t *)heap.start});
}

hw_error *hw_inside_open(hw_runtime *runtime, hw_inside *inside) {
    HW_TRY(hw_inside_claim_heap(runtime));
    *inside = (hw_inside){hw_ghc_ops, hw_ghc_values};
    inside->ops.type_key = unlocked_key;
    inside->ops.describe = describe;
    inside->ops.scan = scan_object;
    inside->ops.scan_static = scan_static;
    inside->ops.values = &inside->values;
    inside->values.view = view_value;
    inside->values.dissect = dissect;
    runtime->ops = &inside->ops;
    runtime->state = "running";
    return hw_ghc_list_spaces(ghc_of(runtime));
}

hw_glance hw_inside_glance(const hw_runtime *runtime, uint64_t pointer) {
    const ghc_runtime *ghc = ghc_of_const(runtime);
    hw_glance glance = {.address = hw_ghc_resolve(ghc, pointer)};
    uint64_t key = unlocked_key(runtime, glance.address, 0);
    ghc_closure_type type = type_by_key(ghc, key);
    glance.key = type ? key : 0;
    /* One that is still an indirection was being evaluated a moment ago. */
    glance.is_thunk = hw_ghc_closure_types[type].role == HW_ROLE_THUNK ||
                      hw_ghc_closure_types[type].role == HW_ROLE_INDIRECTION;
    return glance;
}

size_t hw_inside_running_threads(const hw_runtime *runtime) { return ghc_of_const(runtime)->running.count; }
