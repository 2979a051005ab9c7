/* Which closures make up one structure, so that a row can say "Map" instead of a staircase of Bins. */
#include "runtime/ghc/closures.h"

#include "base/glob.h"
#include "runtime/ghc/names.h"

typedef struct container_part {
    const char *pattern; /* for Module.Name */
    const char *container;
    uint32_t element_slots;
    bool is_entry;
} container_part;

/* A structure's parts are adjacent, and the first that matches applies. Slots count pointers only. */
static const container_part PARTS[] = {
    {"GHC.*Types.:", "list", 0x1, true},
    {"Data.Map.Internal.Bin", "Map", 0x3, true},
    {"Data.Set.Internal.Bin", "Set", 0x1, true},
    {"Data.IntMap.Internal.Bin", "IntMap", 0, false},
    {"Data.IntMap.Internal.Tip", "IntMap", 0x1, true},
    {"Data.IntSet.Internal.[BT]i[np]", "IntSet", 0, false},
    {"Data.HashMap.*.Leaf", "HashMap", 0x3, true},
    {"Data.HashMap.*.L", "HashMap", 0x3, true},
    {"Data.HashMap.*.@(BitmapIndexed|Full|Collision)", "HashMap", 0, false},
    {"Data.Sequence.Internal.@(Single|Deep|One|Two|Three|Four|Node2|Node3)", "Seq", 0, false},
    {"GHC.*@(Tuple.*|Maybe.Just|STRef.STRef|MVar.MVar|Sync.TVar|Arr.Array|Either.Left|Either.Right)", NULL,
     HW_ALL_SLOTS, false},
    {"Data.@(Either.Left|Either.Right|Vector.Vector)", NULL, HW_ALL_SLOTS, false},
};

static void classify_constructor(const char *name, hw_type *type) {
    for (const container_part *part = PARTS; part < PARTS + HW_COUNT(PARTS); part++) {
        if (!hw_fits_known(part->pattern, name))
            continue;
        type->container = part->container;
        type->element_slots = part->element_slots;
        type->is_entry = part->is_entry;
        while (part > PARTS && part->container && !strcmp(part[-1].container, part->container))
            part--;
        type->family = part->container ? (uintptr_t)part : 0;
        return;
    }
}

void hw_ghc_classify(const ghc_runtime *ghc, const ghc_info *info, hw_type *type) {
    const ghc_type_facts *facts = &hw_ghc_closure_types[info->type];
    if (ghc_is_constructor(info->type)) {
        const char *name = hw_ghc_constructor_name(ghc, info);
        if (name)
            classify_constructor(hw_ghc_without_package(name), type);
    } else if (!ghc_is_function(info->type) && !ghc_is_thunk(info->type)) {
        /* The clean and the dirty forms of an object are one to the user. */
        while (!strcmp(facts[-1].kind, facts->kind))
            facts--;
        type->family = (uintptr_t)facts;
        if (type->role == HW_ROLE_ARRAY || type->role == HW_ROLE_CELL || type->role == HW_ROLE_LOCK ||
            info->type == GHC_PAP)
            type->element_slots = HW_ALL_SLOTS;
    }
}
