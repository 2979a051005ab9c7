/* A connection to ghc-debug's stub. The stub aborts its program if a reply cannot be written, and leaves it
 * paused if nobody says otherwise, so whoever has sent anything must see hw_stub_finish through. */
#ifndef HW_RUNTIME_GHC_GHC_DEBUG_LINK_H
#define HW_RUNTIME_GHC_GHC_DEBUG_LINK_H

#include "runtime/ghc/ghc_debug/answers.h"

/* A batch fits in one packet, so sending it never waits for the stub to read. */
enum { STUB_BATCH = 56, STUB_BUFFER = 1 << 18 };

typedef struct stub_request {
    ghc_request id;
    uint64_t address;
    uint16_t words; /* of arguments */
} stub_request;

typedef HW_ARRAY(uint8_t) stub_bytes;

typedef struct stub_link {
    const char *name;
    int fd;
    int listener_fd; /* a pipe to whoever wants the answers; -1 once that no longer matters */
    double deadline, max_pause;
    double paused_at, resumed_at; /* when the pause was asked for, and when it was over; else 0 */
    bool must_resume, is_broken;

    ghc_request last_sent;
    size_t owed; /* replies */
    bool in_frame;
    uint16_t status;
    uint32_t frame_left;
    uint64_t allowance; /* bytes beyond which the replies that are owed cannot be a stub's */
    size_t taken, filled;
    uint8_t buffer[STUB_BUFFER];
} stub_link;

/* `name` is unix:PATH or tcp:HOST:PORT. Close the descriptor whether or not this fails. */
hw_error *hw_stub_connect(const char *name, double patience, int *fd);

/* Writes GHC_MAX_REQUEST bytes at most, and gives their end. */
uint8_t *hw_stub_encode(stub_request request, uint8_t *out);

/* At most a batch, and only when no reply is owed. Nothing is sent past the deadline. */
hw_error *hw_stub_send(stub_link *link, const stub_request *requests, size_t count);

/* Appends a reply to `out`, stopping early once that holds `enough` bytes. `owed` tells which it was. */
hw_error *hw_stub_receive(stub_link *link, stub_bytes *out, size_t enough);

hw_error *hw_stub_pause(stub_link *link);
hw_error *hw_stub_check_time(const stub_link *link);

/* Reads what is owed, and resumes the program. If time runs out, it can be called again. */
hw_error *hw_stub_finish(stub_link *link, double patience);

hw_error *hw_stub_nonsense(const stub_link *link);

static inline hw_error *stub_put(stub_bytes *out, const void *bytes, size_t size) {
    if (!HW_RESERVE(out, size + 1))
        return HW_NO_MEMORY;
    if (size)
        memcpy(out->at + out->count, bytes, size);
    out->count += size;
    return NULL;
}

#endif
