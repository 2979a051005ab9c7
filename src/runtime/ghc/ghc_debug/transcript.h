/* Asks the stub each question once, and writes down the answers as a snapshot of ghc-debug's. */
#ifndef HW_RUNTIME_GHC_GHC_DEBUG_TRANSCRIPT_H
#define HW_RUNTIME_GHC_GHC_DEBUG_TRANSCRIPT_H

#include "runtime/ghc/ghc.h"
#include "runtime/ghc/ghc_debug/link.h"

/* Static closures, and info tables. */
enum { STUB_MAX_ASKED = 1 << 21 };

/* No object reaches beyond its group of blocks. */
typedef struct stub_group {
    hw_range range;
    const uint8_t *bytes;
    uint64_t *visited; /* a bit for each word */
} stub_group;

typedef struct stub_transcript {
    stub_link *link;
    hw_spool spool;
    stub_bytes unwritten, reply;
    uint64_t record_count, kept_bytes;
    HW_ARRAY(hw_blob) views;    /* of the spool */
    hw_map groups;              /* by block; 0 for one that the stub would not give */
    hw_map asked[GHC_REQUESTS]; /* from a key to its index in `replies` */
    HW_ARRAY(stub_request) requests;
    HW_ARRAY(hw_cursor) replies; /* to as many of the requests as have been answered */
    hw_arena arena;
} stub_transcript;

void hw_stub_transcript_release(stub_transcript *self);

/* client.c: all of a conversation but its end, which is hw_stub_finish. */
hw_error *hw_stub_converse(stub_transcript *transcript);

hw_error *hw_stub_begin_transcript(stub_transcript *self);
hw_error *hw_stub_end_transcript(stub_transcript *self);

/* Requests with one id and one key have one reply. Until hw_stub_exchange has got it, it has no bytes. */
hw_error *hw_stub_ask(stub_transcript *self, stub_request request, uint64_t key, hw_cursor *reply);
hw_error *hw_stub_exchange(stub_transcript *self);

/* Asks at once, for something that has no address. */
hw_error *hw_stub_call(stub_transcript *self, ghc_request id, hw_cursor *reply);

hw_error *hw_stub_fetch_blocks(stub_transcript *self);

/* The group of an object in the heap, fetched now if it was not among all the blocks; NULL if there is none.
 */
hw_error *hw_stub_group(stub_transcript *self, uint64_t object, stub_group **group);

/* For a stub that gives more than any program has. */
hw_error *hw_stub_too_much(const stub_transcript *self);

/* estimate.c: fails if the blocks are not likely to arrive before the link's deadline. */
hw_error *hw_stub_check_blocks_fit(stub_transcript *transcript, const ghc_runtime *build,
                                   uint64_t first_root);

/* walk.c: asks for all that is reachable. `build` has a release and a way. */
hw_error *hw_stub_walk(stub_transcript *transcript, const ghc_runtime *build);

#endif
