/* Plays ghc-debug's stub, without a socket. The seed is a list of requests, each followed by its framed reply
 * and each after its length. They are found in the sound seed, and sent from the patched one. */
#include "fuzz.h"

#include "runtime/ghc/ghc_debug/transcript.h"

#include <endian.h>
#include <fcntl.h>
#include <math.h>
#include <sys/socket.h>
#include <xxhash.h>

static struct {
    fuzz_seed seed;
    int fd;
    hw_map replies; /* from the hash of a request, and of its number alone, to an offset */
    stub_bytes queued;
    size_t taken;
} stub = {.fd = -1};

static hw_cursor take_part(hw_cursor *in) {
    uint32_t size = hw_cursor_u32(in);
    return hw_cursor_over(hw_cursor_take(in, size), size, HW_BIG_ENDIAN);
}

static void index_replies(const fuzz_seed *seed) {
    hw_map_clear(&stub.replies);
    stub.seed = *seed;
    for (hw_cursor in = hw_cursor_over(seed->bytes, seed->size, HW_BIG_ENDIAN); hw_cursor_left(&in);) {
        hw_cursor request = take_part(&in);
        uint64_t offset = seed->size - hw_cursor_left(&in);
        FUZZ_REQUIRE(!hw_map_put(&stub.replies, XXH3_64bits(request.bytes, request.size), offset) &&
                     !hw_map_put(&stub.replies, XXH3_64bits(request.bytes, sizeof(uint32_t)), offset));
        take_part(&in);
    }
}

FUZZ_WRAP(ssize_t, send, int fd, const void *bytes, size_t size, int flags) {
    if (fd != stub.fd)
        return __real_send(fd, bytes, size, flags);
    for (hw_cursor in = hw_cursor_over(bytes, size, HW_BIG_ENDIAN); hw_cursor_left(&in);) {
        hw_cursor request = take_part(&in);
        uint64_t at;
        if (!hw_map_get(&stub.replies, XXH3_64bits(request.bytes, request.size), &at) &&
            !hw_map_get(&stub.replies, XXH3_64bits(request.bytes, sizeof(uint32_t)), &at))
            continue;
        size_t length = be32toh(hw_load32(stub.seed.bytes + at));
        FUZZ_REQUIRE(HW_RESERVE(&stub.queued, length));
        stub.queued.count +=
            (size_t)pread(stub.seed.fd, stub.queued.at + stub.queued.count, length, (off_t)at + 4);
    }
    return (ssize_t)size;
}

FUZZ_WRAP(ssize_t, recv, int fd, void *bytes, size_t size, int flags) {
    if (fd != stub.fd)
        return __real_recv(fd, bytes, size, flags);
    size = hw_min(size, stub.queued.count - stub.taken);
    if (size)
        memcpy(bytes, stub.queued.at + stub.taken, size);
    stub.taken += size;
    return (ssize_t)size;
}

void fuzz_read_replies(const fuzz_seed *seed, uint32_t questions) {
    static stub_link link;
    /* Polling finds this always ready. */
    stub.fd = stub.fd < 0 ? open("/dev/null", O_RDONLY | O_CLOEXEC) : stub.fd;
    if (stub.seed.bytes != seed->bytes)
        index_replies(seed);
    stub.queued.count = stub.taken = 0;
    link = (stub_link){"stub", stub.fd, .listener_fd = -1, .deadline = INFINITY, .max_pause = 1e6};
    HW_SCOPED(hw_stub_transcript_release) stub_transcript transcript = {.link = &link};
    FUZZ_REQUIRE(!hw_spool_open(&transcript.spool));
    HW_SCOPED_FD int spool = transcript.spool.fd;
    bool is_whole = fuzz_succeeds(hw_stub_converse(&transcript));
    if (!fuzz_succeeds(hw_stub_finish(&link, INFINITY)) || !is_whole ||
        !fuzz_succeeds(hw_stub_end_transcript(&transcript)))
        return;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", spool);
    fuzz_ask(path, (hw_options){0}, questions & 1);
}
