/* The compiler's shared runtime hides its flag that requests a census, but not its settings. */
#include "Rts.h"

void count_every_collection(int on) { RtsFlags.ProfFlags.heapProfileInterval = on ? 0 : TIME_MAX; }
