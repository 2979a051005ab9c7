/* Byte arrays, and the ByteStrings and Texts that are parts of them. As in hw_advisor. */
#ifndef HW_RUNTIME_GHC_SLICES_H
#define HW_RUNTIME_GHC_SLICES_H

#include "runtime/advisor.h"

hw_range hw_ghc_payload(const hw_runtime *runtime, uint64_t address);

void hw_ghc_read_slices(const hw_runtime *runtime, uint64_t address, const hw_type *type,
                        const hw_type_names *names, hw_slice *fields, size_t count);

#endif
