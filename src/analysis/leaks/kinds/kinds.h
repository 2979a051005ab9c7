/* The kinds of finding. Each has the file of its name in this folder.
 *
 * To add one:
 *  1. Give each mistake that needs its own remedy an hw_cause, in runtime/advisor.h, and the remedy to each
 *     runtime's advisor.
 *  2. Write a detector here. It claims the groups that it explains, and calls hw_report.
 *  3. List the detector and the causes in kinds.c.
 *  4. Add a leaking program and its repaired twin to tests/programs/Leaks.hs. */
#ifndef HW_ANALYSIS_LEAKS_KINDS_KINDS_H
#define HW_ANALYSIS_LEAKS_KINDS_KINDS_H

#include "analysis/leaks/search.h"
#include "analysis/leaks/trail.h"

hw_error *hw_run_detectors(hw_inquiry *inquiry);

/* Adds a finding. Its remedy follows from the cause and the trail's subject. */
hw_error *hw_report(hw_inquiry *inquiry, hw_cause cause, uint64_t bytes, const hw_trail *trail,
                    const char *summary);

static inline hw_finding *hw_last_finding(const hw_inquiry *inquiry) {
    return &inquiry->findings.at[inquiry->findings.count - 1];
}

hw_error *hw_find_unread_channels(hw_inquiry *inquiry);
hw_error *hw_find_thread_pileups(hw_inquiry *inquiry);
hw_error *hw_find_deep_stacks(hw_inquiry *inquiry);
hw_error *hw_find_foreign_memory(hw_inquiry *inquiry);
hw_error *hw_find_weak_pileups(hw_inquiry *inquiry);
hw_error *hw_find_top_level_values(hw_inquiry *inquiry);
hw_error *hw_find_chains(hw_inquiry *inquiry);
hw_error *hw_find_slices(hw_inquiry *inquiry);
hw_error *hw_find_lazy_holders(hw_inquiry *inquiry);
hw_error *hw_find_pinned_fragmentation(hw_inquiry *inquiry);
hw_error *hw_find_duplicates(hw_inquiry *inquiry);

#endif
