/* Names of types, roots and edges. */
#ifndef HW_RUNTIME_GHC_NAMES_H
#define HW_RUNTIME_GHC_NAMES_H

#include "runtime/ghc/ghc.h"

/* "Module.Name" within "package:Module.Name". */
const char *hw_ghc_without_package(const char *constructor);

void hw_ghc_name_type(hw_runtime *runtime, const hw_type *type, hw_arena *arena, hw_type_names *names);
const char *hw_ghc_name_root(hw_runtime *runtime, const hw_root *root, hw_arena *arena);
const char *hw_ghc_name_edge(hw_runtime *runtime, uint64_t holder, uint64_t held, hw_arena *arena);

#endif
