/* What a profiled build adds: descriptions in its info tables, and two words in each closure's header. */
#ifndef HW_RUNTIME_GHC_NAMES_PROFILING_H
#define HW_RUNTIME_GHC_NAMES_PROFILING_H

#include "runtime/ghc/info.h"
#include "runtime/labels.h"

enum { GHC_HEADER_COST_CENTRES = 8, GHC_HEADER_PROFILE = 16 };

extern const hw_label_ops hw_ghc_labels;

/* Back from the info pointer. */
typedef enum ghc_profiled_field { GHC_PROFILED_DESCRIPTION = 24, GHC_PROFILED_TYPE = 32 } ghc_profiled_field;

/* Not yet safe to print; NULL if there is none. */
const char *hw_ghc_profiled_text(const ghc_runtime *ghc, const ghc_info *info, ghc_profiled_field field);

/* The rest are safe to print. */

/* "Main.main > Main.load", outermost first; NULL if there is no stack at that address. */
const char *hw_ghc_cost_centres(const ghc_runtime *ghc, uint64_t stack, hw_arena *arena);

/* A stack's index table: the cost centres that have been entered from it, as a list; NULL if none. */
const char *hw_ghc_index_table(const ghc_runtime *ghc, uint64_t stack, hw_arena *arena);

/* The header's second word, as the heap profile that is being taken uses it: a set of retainers, a biography
 * or an era. NULL if it means nothing. */
const char *hw_ghc_profile_word(ghc_runtime *ghc, uint64_t word, hw_arena *arena);

#endif
