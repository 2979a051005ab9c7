/* Naming a type may mean reading debug information, so questions name only what they show. */
#ifndef HW_ANALYSIS_NAMING_H
#define HW_ANALYSIS_NAMING_H

#include "analysis/target.h"

/* Such a type never shares a row with another, so it can be sorted and counted without its name. */
static inline bool hw_stands_alone(const hw_target *target, uint32_t id) {
    const hw_type *type = &hw_target_type(target, id)->type;
    return target->runtime->ops->name_kind && !type->family &&
           (type->role == HW_ROLE_THUNK || type->role == HW_ROLE_FUNCTION);
}

/* All the names of most types, but only the kind and the closure type of one that stands alone. */
static inline hw_type_names hw_brief_names(hw_target *target, uint32_t id) {
    if (!hw_stands_alone(target, id))
        return *hw_target_names(target, id);
    hw_type_names names = {0};
    target->runtime->ops->name_kind(target->runtime, &hw_target_type(target, id)->type, &names);
    return names;
}

/* Equal for types that share a row. */
static inline const char *hw_row_key(hw_target *target, uint32_t id, hw_arena *arena) {
    return hw_stands_alone(target, id)
               ? hw_arena_format(arena, "\t%016llx", (unsigned long long)hw_target_type(target, id)->type.key)
               : hw_target_names(target, id)->name;
}

#endif
