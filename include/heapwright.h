/* heapwright: what fills a program's memory, what holds it alive, and what its threads are doing.
 *
 * Open a target, ask it questions, print or read the answers.
 *
 * Errors.    A function that can fail returns NULL on success, or an error that the caller frees.
 * Lifetimes. An answer owns everything that it points to, outlives its target, and is freed by hw_free.
 * Threads.   A target or an answer is used by one thread at a time. Different ones are independent.
 * State.     Nothing is printed unasked, and nothing exits. Only running a command (hw_run, hw_take_profile)
 *            touches the whole process: it takes over signals meanwhile, so one runs at a time.
 * Text.      Names come from the target. They hold no control characters and are valid UTF-8.
 */
#ifndef HEAPWRIGHT_H
#define HEAPWRIGHT_H

#ifdef __cplusplus
extern "C" {
#endif

#include "heapwright/census.h"
#include "heapwright/check.h"
#include "heapwright/export.h"
#include "heapwright/growth.h"
#include "heapwright/leaks.h"
#include "heapwright/memory.h"
#include "heapwright/objects.h"
#include "heapwright/overview.h"
#include "heapwright/page.h"
#include "heapwright/profile.h"
#include "heapwright/query.h"
#include "heapwright/retained.h"
#include "heapwright/self.h"
#include "heapwright/show.h"
#include "heapwright/snapshot.h"
#include "heapwright/stackmap.h"
#include "heapwright/target.h"
#include "heapwright/threads.h"
#include "heapwright/why.h"

#ifdef __cplusplus
}
#endif

#endif
