/* Other tools' files as images. Each is implemented with its runtime. */
#ifndef HW_RUNTIME_IMPORT_H
#define HW_RUNTIME_IMPORT_H

#include "image/input.h"
#include "image/live.h"

bool hw_is_ghc_debug_snapshot(const hw_input *input);
hw_error *hw_import_ghc_debug(const hw_input *input, hw_work *work, hw_image *image);

/* unix:PATH or tcp:HOST:PORT. */
bool hw_is_ghc_debug_stub(const char *name);

/* Takes such a snapshot of the stub's program. Close the input whether or not this fails. */
hw_error *hw_ask_ghc_debug_stub(const char *name, const hw_limits *limits, hw_work *work, hw_image *image,
                                hw_input *input);

#endif
