/* Counts objects by type, and by what may differ between the objects of one type. */
#ifndef HW_ANALYSIS_CENSUS_TALLY_H
#define HW_ANALYSIS_CENSUS_TALLY_H

#include "analysis/target.h"

typedef enum hw_trait { HW_TRAIT_COST_CENTRE, HW_TRAIT_ERA, HW_TRAIT_SIZE, HW_TRAITS } hw_trait;

/* Sizes up to this are exact. Larger ones are rounded up to a power of two. */
enum { HW_EXACT_SIZES = 128 };

/* Several cells may have the same type and traits. */
typedef struct hw_cell {
    uint64_t type, traits[HW_TRAITS];
    hw_amount amount;
} hw_cell;
typedef HW_ARRAY(hw_cell) hw_cells;

/* `traits` has a bit for each that is wanted; the others stay 0. `under`, if not NULL, is a WHAT: only its
 * matches count, and what they retain. */
hw_error *hw_tally(hw_target *target, unsigned traits, const char *under, hw_cells *cells);

#endif
