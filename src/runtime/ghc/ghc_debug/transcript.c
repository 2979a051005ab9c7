#include "runtime/ghc/ghc_debug/transcript.h"

#include "base/bits.h"

#include <endian.h>
#include <sys/mman.h>

#define MAX_KEPT (256 * HW_MIB) /* of all the replies but blocks */
#define WRITE_STEP HW_MIB

static hw_error *no_room(const stub_transcript *self) {
    return hw_fail(HW_ERROR_RESOURCES,
                   "no room for the heap of %s; set TMPDIR to a folder on a real disk with more room",
                   self->link->name);
}

hw_error *hw_stub_too_much(const stub_transcript *self) {
    return hw_fail(HW_ERROR_TARGET,
                   "%s has more roots, static closures or info tables than can be read; give its pid",
                   self->link->name);
}

void hw_stub_transcript_release(stub_transcript *self) {
    HW_EACH(view, &self->views) { munmap((void *)view->bytes, view->size); }
    for (size_t id = 0; id < HW_COUNT(self->asked); id++)
        hw_map_clear(&self->asked[id]);
    hw_map_clear(&self->groups);
    free(self->views.at);
    free(self->unwritten.at);
    free(self->reply.at);
    free(self->requests.at);
    free(self->replies.at);
    hw_arena_release(&self->arena);
}

static hw_error *write_out(stub_transcript *self) {
    bool is_written = hw_spool_append(&self->spool, self->unwritten.at, self->unwritten.count) &&
                      !ftruncate(self->spool.fd, (off_t)self->spool.size);
    self->unwritten.count = 0;
    return is_written ? NULL : no_room(self);
}

static hw_error *put_count(stub_transcript *self, uint64_t count) {
    return stub_put(&self->unwritten, &(uint64_t){htobe64(count)}, sizeof count);
}

static hw_error *correct_count(stub_transcript *self, uint64_t offset, uint64_t count) {
    return pwrite(self->spool.fd, &(uint64_t){htobe64(count)}, sizeof count, (off_t)offset) == sizeof count
               ? NULL
               : no_room(self);
}

hw_error *hw_stub_begin_transcript(stub_transcript *self) {
    HW_TRY(stub_put(&self->unwritten, &(uint32_t){0}, sizeof(uint32_t))); /* the format's version */
    return put_count(self, 0);
}

hw_error *hw_stub_end_transcript(stub_transcript *self) {
    HW_TRY(write_out(self));
    return correct_count(self, sizeof(uint32_t), self->record_count);
}

static hw_error *put_request(stub_transcript *self, stub_request request) {
    uint8_t bytes[GHC_MAX_REQUEST];
    self->record_count++;
    return stub_put(&self->unwritten, bytes, (size_t)(hw_stub_encode(request, bytes) - bytes));
}

/* As a name that does not split into package, module and constructor, with a character for each byte. */
static hw_error *put_constructor(stub_transcript *self, hw_cursor name) {
    HW_TRY(put_count(self, 0));
    HW_TRY(put_count(self, 0));
    HW_TRY(put_count(self, name.size));
    while (hw_cursor_left(&name)) {
        uint8_t byte = hw_cursor_u8(&name), pair[] = {0xc0 | byte >> 6, byte & 0xbf};
        HW_TRY(byte < 0x80 ? stub_put(&self->unwritten, &byte, 1) : stub_put(&self->unwritten, pair, 2));
    }
    return NULL;
}

/* Leaves `reply` over its contents. Answers in a snapshot have no length, so each must be as long as it says.
 */
static hw_error *record(stub_transcript *self, stub_request request, hw_cursor *reply) {
    hw_cursor whole = *reply, in = whole;
    HW_TRY(put_request(self, request));
    switch (request.id) {
    case GHC_ASK_VERSION:
        hw_cursor_take(&in, in.size > GHC_SHORT_VERSION ? GHC_SHORT_VERSION + 2 : GHC_SHORT_VERSION);
        break;
    case GHC_ASK_ROOTS:
    case GHC_ASK_SAVED_OBJECTS:
        hw_cursor_take(&in, hw_round_down(in.size, GHC_WORD));
        HW_TRY(put_count(self, in.size / GHC_WORD));
        break;
    case GHC_ASK_SOURCE:
        for (uint32_t count = hw_cursor_u32(&in); count && !in.overrun; count--)
            ghc_take_blob(&in);
        break;
    default:
        *reply = ghc_take_blob(&in);
    }
    if (in.overrun || hw_cursor_left(&in))
        return hw_stub_nonsense(self->link);
    return request.id == GHC_ASK_CONSTRUCTOR ? put_constructor(self, *reply)
                                             : stub_put(&self->unwritten, whole.bytes, whole.size);
}

static hw_error *take_reply(stub_transcript *self, stub_request request) {
    size_t owed = self->link->owed;
    self->reply.count = 0;
    HW_TRY(hw_stub_receive(self->link, &self->reply, MAX_KEPT - self->kept_bytes));
    self->kept_bytes += self->reply.count;
    if (self->link->owed == owed || self->kept_bytes >= MAX_KEPT)
        return hw_stub_too_much(self);
    const uint8_t *kept = hw_arena_copy(&self->arena, self->reply.at, self->reply.count + 1, 1);
    if (!kept)
        return HW_NO_MEMORY;
    hw_cursor reply = hw_cursor_over(kept, self->reply.count, HW_BIG_ENDIAN);
    HW_TRY(record(self, request, &reply));
    return HW_APPEND(&self->replies, reply);
}

hw_error *hw_stub_ask(stub_transcript *self, stub_request request, uint64_t key, hw_cursor *reply) {
    uint64_t index = self->requests.count;
    if (!hw_map_get(&self->asked[request.id], key, &index)) {
        if (self->asked[request.id].count == STUB_MAX_ASKED)
            return hw_stub_too_much(self);
        HW_TRY(hw_map_put(&self->asked[request.id], key, index));
        HW_TRY(HW_APPEND(&self->requests, request));
    }
    *reply = index < self->replies.count ? self->replies.at[index] : (hw_cursor){0};
    return NULL;
}

hw_error *hw_stub_exchange(stub_transcript *self) {
    while (self->replies.count < self->requests.count) {
        const stub_request *next = self->requests.at + self->replies.count;
        HW_TRY(
            hw_stub_send(self->link, next, hw_min(STUB_BATCH, self->requests.count - self->replies.count)));
        while (self->link->owed)
            HW_TRY(take_reply(self, *next++));
    }
    return NULL;
}

hw_error *hw_stub_call(stub_transcript *self, ghc_request id, hw_cursor *reply) {
    HW_TRY(hw_stub_ask(self, (stub_request){.id = id}, 0, reply));
    HW_TRY(hw_stub_exchange(self));
    return hw_stub_ask(self, (stub_request){.id = id}, 0, reply);
}

static hw_error *add_group(stub_transcript *self, ghc_answer block) {
    uint64_t size = block.bytes.size;
    if (block.bytes.overrun || (size && !hw_range_has(GHC_DEBUG_HEAP, block.key)) ||
        (block.key | size) % GHC_BLOCK)
        return hw_stub_nonsense(self->link);
    if (!size) /* the answer for a block inside a group */
        return NULL;
    stub_group *group = HW_NEW(&self->arena, stub_group, 1);
    uint64_t *visited = HW_NEW(&self->arena, uint64_t, hw_bit_words(size / GHC_WORD));
    if (!group || !visited)
        return HW_NO_MEMORY;
    *group = (stub_group){{block.key, block.key + size}, block.bytes.bytes, visited};
    for (uint64_t at = 0; at < size; at += GHC_BLOCK)
        HW_TRY(hw_map_put(&self->groups, block.key + at, (uintptr_t)group));
    return NULL;
}

/* Blocks go straight to the file, and are read from there. */
static hw_error *fetch_groups(stub_transcript *self, stub_request request) {
    bool is_list = request.id == GHC_ASK_BLOCKS;
    HW_TRY(put_request(self, request));
    if (is_list)
        HW_TRY(put_count(self, 0));
    HW_TRY(write_out(self));
    uint64_t start = self->spool.size, lead = start % HW_PAGE, count = 0;
    HW_TRY(hw_stub_send(self->link, &request, 1));
    while (self->link->owed) {
        HW_TRY(hw_stub_receive(self->link, &self->unwritten, WRITE_STEP));
        HW_TRY(write_out(self));
    }
    uint64_t size = self->spool.size - start;
    if (!size)
        return hw_stub_nonsense(self->link);
    if (!HW_RESERVE(&self->views, 1))
        return HW_NO_MEMORY;
    uint8_t *bytes = mmap(NULL, lead + size, PROT_READ, MAP_SHARED, self->spool.fd, (off_t)(start - lead));
    if (bytes == MAP_FAILED)
        return HW_NO_MEMORY;
    self->views.at[self->views.count++] = (hw_blob){bytes, lead + size};
    for (hw_cursor in = hw_cursor_over(bytes + lead, size, HW_BIG_ENDIAN); hw_cursor_left(&in); count++) {
        HW_TRY(hw_stub_check_time(self->link));
        HW_TRY(add_group(self, ghc_take_block(&in)));
    }
    if (is_list)
        return correct_count(self, start - sizeof count, count);
    return count == 1 ? NULL : hw_stub_nonsense(self->link);
}

hw_error *hw_stub_fetch_blocks(stub_transcript *self) {
    return fetch_groups(self, (stub_request){.id = GHC_ASK_BLOCKS});
}

hw_error *hw_stub_group(stub_transcript *self, uint64_t object, stub_group **group) {
    uint64_t block = hw_round_down(object, GHC_BLOCK), found = 0;
    if (!hw_map_get(&self->groups, block, &found)) {
        HW_TRY(hw_map_put(&self->groups, block, 0));
        HW_TRY(fetch_groups(self, (stub_request){.id = GHC_ASK_BLOCK, .address = object}));
        hw_map_get(&self->groups, block, &found);
    }
    *group = (stub_group *)found;
    return NULL;
}
