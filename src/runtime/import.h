/* Other tools' files as images. Each is implemented with its runtime. */
#ifndef HW_RUNTIME_IMPORT_H
#define HW_RUNTIME_IMPORT_H

#include "image/input.h"

bool hw_is_ghc_debug_snapshot(const hw_input *input);
hw_error *hw_import_ghc_debug(const hw_input *input, hw_work *work, hw_image *image);

#endif
