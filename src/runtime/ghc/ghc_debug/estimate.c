/* All the blocks come as one reply, which nothing can interrupt, so its size and the link's speed are found
 * out first. The stub has no request for either. But its answer for an info table is just the two words
 * before an address, and those lead from a thread to the runtime's own counts of blocks. */
#include "runtime/ghc/ghc_debug/transcript.h"

#include "base/clock.h"
#include "base/figures.h"
#include "runtime/ghc/blocks.h"

#include <math.h>

enum { PAIR = 16, PAIRS_IN_PAGE = HW_PAGE / PAIR, PROBES = 5 };

typedef struct estimator {
    stub_transcript *transcript;
    ghc_runtime ghc;
} estimator;

/* Consecutive pairs of words. */
static hw_error *peek_pairs(const estimator *self, uint64_t address, size_t count, uint64_t (*pairs)[2]) {
    stub_link *link = self->transcript->link;
    stub_bytes *reply = &self->transcript->reply;
    for (size_t done = 0; done < count;) {
        stub_request batch[STUB_BATCH];
        size_t size = hw_min(count - done, STUB_BATCH);
        for (size_t i = 0; i < size; i++)
            batch[i] = (stub_request){.id = GHC_ASK_TABLE, .address = address + (done + i + 1) * PAIR};
        HW_TRY(hw_stub_send(link, batch, size));
        for (; link->owed; done++) {
            reply->count = 0;
            HW_TRY(hw_stub_receive(link, reply, HW_PAGE));
            if (reply->count != sizeof(uint32_t) + self->ghc.extra_header + PAIR)
                return hw_stub_nonsense(link);
            memcpy(pairs[done], reply->at + reply->count - PAIR, PAIR);
        }
    }
    return NULL;
}

/* The word before comes too: that of a descriptor, or of what malloc gave, is always mapped. */
static hw_error *peek(const estimator *self, uint64_t structure, uint64_t offset, uint64_t *word) {
    uint64_t pair[2] = {0};
    if (structure < HW_PAGE || structure % GHC_WORD)
        return hw_stub_nonsense(self->transcript->link);
    HW_TRY(peek_pairs(self, structure + offset - GHC_WORD, 1, &pair));
    *word = pair[1];
    return NULL;
}

/* The stub lists the threads first. 0 if there is none. */
static hw_error *find_nursery(const estimator *self, uint64_t root, uint64_t *nursery) {
    uint64_t header = 0, type = 0, capability = 0;
    *nursery = 0;
    if (!hw_range_has(GHC_DEBUG_HEAP, root))
        return NULL;
    HW_TRY(peek(self, root, 0, &header));
    HW_TRY(peek(self, header, -(uint64_t)GHC_INFO_TYPE, &type));
    if ((uint32_t)type != GHC_TSO)
        return NULL;
    HW_TRY(peek(self, root, self->ghc.extra_header + ghc_tso_capability(self->ghc.release), &capability));
    return peek(self, capability, GHC_CAP_NURSERY, nursery);
}

/* The nurseries are one array of a first descriptor and a count. Its length is out of reach, so it is taken
 * to be the entries around this one, within the page that is sure to be mapped. */
static hw_error *count_nursery_blocks(const estimator *self, uint64_t nursery, uint64_t *blocks) {
    uint64_t pairs[PAIRS_IN_PAGE][2] = {0};
    size_t own = nursery % HW_PAGE / PAIR, lowest = hw_min(own, self->ghc.extra_header / PAIR), first = own;
    HW_TRY(peek_pairs(self, hw_round_down(nursery, HW_PAGE) + lowest * PAIR, PAIRS_IN_PAGE - lowest,
                      pairs + lowest));
    while (first && ghc_is_descriptor(&self->ghc, pairs[first - 1][0]))
        first--;
    for (; first < PAIRS_IN_PAGE && ghc_is_descriptor(&self->ghc, pairs[first][0]); first++)
        *blocks += (uint32_t)pairs[first][1];
    return NULL;
}

static hw_error *count_generation_blocks(const estimator *self, uint64_t generation, uint64_t *blocks) {
    static const int COUNTS[] = {GHC_GEN_BLOCK_COUNT, GHC_GEN_LARGE_BLOCK_COUNT, GHC_GEN_COMPACT_BLOCKS};
    for (uint64_t number = 0, younger = 0; generation != younger; number++) {
        if (number == GHC_MAX_GENERATIONS)
            return hw_stub_nonsense(self->transcript->link);
        for (size_t i = 0; i < HW_COUNT(COUNTS); i++) {
            uint64_t count = 0;
            HW_TRY(peek(self, generation, (uint64_t)COUNTS[i], &count));
            *blocks += (uint32_t)count;
        }
        younger = generation;
        HW_TRY(peek(self, younger, GHC_GEN_TO, &generation));
    }
    return NULL;
}

/* Blocks that are asked for singly come more slowly than in bulk, so this errs on the safe side. */
static hw_error *time_a_block(stub_link *link, uint64_t block, double *seconds) {
    stub_request batch[STUB_BATCH];
    for (size_t i = 0; i < STUB_BATCH; i++)
        batch[i] = (stub_request){.id = GHC_ASK_BLOCK, .address = block};
    double start = hw_now();
    HW_TRY(hw_stub_send(link, batch, STUB_BATCH));
    while (link->owed)
        HW_TRY(hw_stub_receive(link, NULL, 0));
    *seconds = (hw_now() - start) / STUB_BATCH;
    return NULL;
}

hw_error *hw_stub_check_blocks_fit(stub_transcript *transcript, const ghc_runtime *build,
                                   uint64_t first_root) {
    estimator self = {transcript, *build};
    stub_link *link = transcript->link;
    uint64_t nursery = 0, descriptor = 0, youngest = 0, blocks = 0;
    self.ghc.heap = GHC_DEBUG_HEAP;
    if (!isinf(link->max_pause))
        HW_TRY(find_nursery(&self, first_root, &nursery));
    if (!nursery)
        return NULL;
    HW_TRY(peek(&self, nursery, 0, &descriptor));
    if (!ghc_is_descriptor(&self.ghc, descriptor))
        return hw_stub_nonsense(link);
    HW_TRY(count_nursery_blocks(&self, nursery, &blocks));
    HW_TRY(peek(&self, descriptor, GHC_BD_GENERATION, &youngest));
    HW_TRY(count_generation_blocks(&self, youngest, &blocks));

    uint64_t block = hw_round_down(descriptor, GHC_MEGABLOCK) +
                     descriptor % GHC_MEGABLOCK / GHC_DESCRIPTOR_SIZE * GHC_BLOCK;
    double needed = INFINITY;
    for (int probe = 0; probe < PROBES; probe++) {
        double each = 0;
        HW_TRY(time_a_block(link, block, &each));
        needed = fmin(needed, each * (double)blocks);
        if (hw_now() + needed < link->deadline)
            return NULL;
    }
    return hw_fail(
        HW_ERROR_RESOURCES,
        "%s would take about %.2g s to send its %s of blocks, and --max-pause is %g s; allow more, or "
        "give its pid",
        link->name, needed, hw_size_text(blocks * GHC_BLOCK).text, link->max_pause);
}
