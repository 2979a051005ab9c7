#include "runtime/ghc/ghc_debug/link.h"

#include "base/clock.h"

#include <endian.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/un.h>

enum status { DONE, CONTINUES, BAD_COMMAND = 0x100, ALREADY_PAUSED, BAD_FRAME = 0x104 };
enum { FRAME_HEADER = 6, MAX_PORT = 65535 };

#define LONGEST_WAIT 3600.0
#define LONGEST_REPLIES (4096 * HW_MIB)
/* The rest of the pause is for the replies that are owed at the deadline, and for resuming. */
#define ASKING_SHARE 0.95

static void switch_on(int fd, int level, int option) {
    setsockopt(fd, level, option, &(int){1}, sizeof(int));
}

static bool connect_to(const struct sockaddr *address, socklen_t size, double patience, int *fd) {
    hw_release_fd(fd);
    *fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval limit = {.tv_sec = (time_t)(patience < LONGEST_WAIT ? patience : LONGEST_WAIT)};
    if (*fd >= 0 && !setsockopt(*fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) &&
        !connect(*fd, address, size))
        return true;
    errno = errno == EINPROGRESS || errno == EAGAIN ? ETIMEDOUT : errno;
    return false;
}

static hw_error *unreachable(const char *name, const char *cause) {
    return hw_fail(HW_ERROR_TARGET, "cannot connect to %s: %s", name, cause);
}

static hw_error *connect_by_tcp(const char *name, const char *host, double patience, int *fd) {
    const char *colon = strrchr(host, ':');
    char *end = NULL;
    long port = colon ? strtol(colon + 1, &end, 10) : 0;
    if (port <= 0 || port > MAX_PORT || *end || colon == host)
        return hw_fail(HW_ERROR_USAGE, "%s is not of the form tcp:HOST:PORT", name);
    size_t brackets = *host == '[' && colon[-1] == ']';
    HW_SCOPED_MEMORY char *bare = strndup(host + brackets, (size_t)(colon - host) - 2 * brackets);
    if (!bare)
        return HW_NO_MEMORY;
    struct addrinfo *found, *each;
    int failure = getaddrinfo(bare, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return unreachable(name, gai_strerror(failure));
    for (each = found; each && !connect_to(each->ai_addr, each->ai_addrlen, patience, fd);)
        each = each->ai_next;
    hw_error *error = each ? NULL : unreachable(name, strerror(errno));
    freeaddrinfo(found);
    switch_on(*fd, IPPROTO_TCP, TCP_NODELAY);
    switch_on(*fd, SOL_SOCKET, SO_KEEPALIVE); /* ends the wait for a machine that has gone */
    return error;
}

hw_error *hw_stub_connect(const char *name, double patience, int *fd) {
    const char *place = strchr(name, ':') + 1;
    if (*name == 't')
        return connect_by_tcp(name, place, patience, fd);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!*place || strlen(place) >= sizeof address.sun_path)
        return hw_fail(HW_ERROR_USAGE, "unix:PATH takes a path of 1 to %zu bytes",
                       sizeof address.sun_path - 1);
    memcpy(address.sun_path, place, strlen(place));
    return connect_to((struct sockaddr *)&address, sizeof address, patience, fd)
               ? NULL
               : unreachable(name, strerror(errno));
}

uint8_t *hw_stub_encode(stub_request request, uint8_t *out) {
    ghc_request id = request.id;
    uint8_t *start = out + sizeof(uint32_t),
            *end = mempcpy(start, &(uint32_t){htobe32(id)}, sizeof(uint32_t));
    if (id == GHC_ASK_PAUSE)
        *end++ = 0; /* in place: the forked copy of a busy program never answers */
    if (id == GHC_ASK_OBJECT || id == GHC_ASK_TABLE)
        end = mempcpy(end, &(uint16_t){htobe16(1)}, sizeof(uint16_t));
    if (request.address)
        end = mempcpy(end, &request.address, sizeof request.address);
    if (id == GHC_ASK_FRAME) /* an offset from that address */
        end = mempcpy(end, &(uint32_t){0}, sizeof(uint32_t));
    if (id == GHC_ASK_ARGUMENTS)
        end = mempcpy(end, &(uint16_t){htobe16(request.words)}, sizeof(uint16_t));
    memcpy(out, &(uint32_t){htobe32((uint32_t)(end - start))}, sizeof(uint32_t));
    return end;
}

static hw_error *hung_up(stub_link *link) {
    link->is_broken = true;
    return hw_fail(HW_ERROR_TARGET, "%s closed the connection", link->name);
}

hw_error *hw_stub_nonsense(const stub_link *link) {
    return hw_fail(HW_ERROR_TARGET, "%s does not answer as the stub of ghc-debug 0.5 or 0.6 does",
                   link->name);
}

hw_error *hw_stub_send(stub_link *link, const stub_request *requests, size_t count) {
    uint8_t batch[STUB_BATCH * GHC_MAX_REQUEST], *end = batch;
    if (requests->id != GHC_ASK_RESUME)
        HW_TRY(hw_stub_check_time(link));
    for (size_t i = 0; i < count; i++)
        end = hw_stub_encode(requests[i], end);
    if (send(link->fd, batch, (size_t)(end - batch), MSG_NOSIGNAL) != end - batch)
        return hung_up(link);
    bool is_for_blocks = requests->id == GHC_ASK_BLOCKS || requests->id == GHC_ASK_BLOCK;
    link->allowance = is_for_blocks ? GHC_DEBUG_HEAP.end - GHC_DEBUG_HEAP.start : LONGEST_REPLIES;
    link->owed = count;
    link->last_sent = requests[count - 1].id;
    return NULL;
}

hw_error *hw_stub_check_time(const stub_link *link) {
    if (hw_now() < link->deadline)
        return NULL;
    if (link->paused_at == 0)
        return hw_fail(HW_ERROR_TARGET, "%s does not answer: it is no stub, or is serving another client",
                       link->name);
    return hw_fail(HW_ERROR_RESOURCES, "%s could not be copied within --max-pause (%g s); allow more",
                   link->name, link->max_pause);
}

static hw_error *fill(stub_link *link) {
    link->filled -= link->taken;
    memmove(link->buffer, link->buffer + link->taken, link->filled);
    link->taken = 0;
    struct pollfd ends[] = {{link->fd, POLLIN, 0}, {link->listener_fd, 0, 0}};
    while (!ends[0].revents) {
        double left = link->deadline - hw_now();
        HW_TRY(hw_stub_check_time(link));
        /* The stub writes a reply in three pieces, and holds each back until the last is acknowledged. */
        switch_on(link->fd, IPPROTO_TCP, TCP_QUICKACK);
        struct timespec wait = hw_timespec(left < LONGEST_WAIT ? left : LONGEST_WAIT);
        if (ppoll(ends, HW_COUNT(ends), &wait, NULL) > 0 && ends[1].revents)
            return hw_fail(HW_ERROR_CANCELLED, "cancelled");
    }
    ssize_t size = recv(link->fd, link->buffer + link->filled, sizeof link->buffer - link->filled, 0);
    if (size <= 0)
        return hung_up(link);
    link->filled += (size_t)size;
    link->is_broken = (uint64_t)size > link->allowance;
    link->allowance -= (uint64_t)size;
    return link->is_broken ? hw_stub_nonsense(link) : NULL;
}

static hw_error *begin_frame(stub_link *link) {
    while (link->filled - link->taken < FRAME_HEADER)
        HW_TRY(fill(link));
    hw_cursor header = hw_cursor_over(link->buffer + link->taken, FRAME_HEADER, HW_BIG_ENDIAN);
    link->taken += FRAME_HEADER;
    link->frame_left = hw_cursor_u32(&header);
    link->status = hw_cursor_u16(&header);
    link->in_frame = true;
    link->is_broken = link->status > CONTINUES && (link->status < BAD_COMMAND || link->status > BAD_FRAME);
    return link->is_broken ? hw_stub_nonsense(link) : NULL;
}

/* A failure leaves the link where it can go on. Without `out` the bytes are dropped. */
static hw_error *take_piece(stub_link *link, stub_bytes *out) {
    if (!link->in_frame)
        HW_TRY(begin_frame(link));
    if (link->frame_left && link->taken == link->filled)
        HW_TRY(fill(link));
    uint32_t size = (uint32_t)hw_min(link->frame_left, link->filled - link->taken);
    if (out)
        HW_TRY(stub_put(out, link->buffer + link->taken, size));
    link->taken += size;
    link->frame_left -= size;
    link->in_frame = link->frame_left;
    if (link->in_frame || link->status == CONTINUES)
        return NULL;
    link->owed--;
    if (link->last_sent == GHC_ASK_PAUSE && link->status == ALREADY_PAUSED)
        link->must_resume = false;
    return NULL;
}

hw_error *hw_stub_receive(stub_link *link, stub_bytes *out, size_t enough) {
    for (size_t owed = link->owed; link->owed == owed;) {
        if (out && out->count >= enough)
            return NULL;
        HW_TRY(take_piece(link, out));
    }
    /* Asking on would end a program that has paused itself, and so would resuming it. */
    if (link->status == ALREADY_PAUSED)
        return hw_fail(
            HW_ERROR_TARGET,
            "%s is paused already, by itself or by an earlier client, and is left so; give its pid",
            link->name);
    return link->status == DONE
               ? NULL
               : hw_fail(HW_ERROR_TARGET, "%s refused a request, with status %#x", link->name, link->status);
}

hw_error *hw_stub_pause(stub_link *link) {
    link->paused_at = hw_now();
    link->deadline = link->paused_at + ASKING_SHARE * link->max_pause;
    HW_TRY(hw_stub_send(link, &(stub_request){.id = GHC_ASK_PAUSE}, 1));
    link->must_resume = true;
    return hw_stub_receive(link, NULL, 0);
}

hw_error *hw_stub_finish(stub_link *link, double patience) {
    link->listener_fd = -1;
    link->deadline = hw_now() + patience;
    while (link->owed && !link->is_broken)
        HW_TRY(take_piece(link, NULL));
    if (link->must_resume && link->last_sent != GHC_ASK_RESUME) {
        HW_TRY(hw_stub_send(link, &(stub_request){.id = GHC_ASK_RESUME}, 1));
        while (link->owed && !link->is_broken)
            HW_TRY(take_piece(link, NULL));
    }
    if (link->must_resume && (link->is_broken || link->status != DONE))
        return hw_fail(HW_ERROR_TARGET, "%s refused to resume its program", link->name);
    link->must_resume = false;
    link->resumed_at = hw_now();
    return NULL;
}
