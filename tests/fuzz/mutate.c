/* Every choice here follows from `fuzz.random`. */
#include "fuzz.h"

uint64_t fuzz_below(uint64_t bound) {
    uint64_t mixed = fuzz.random += 0x9e3779b97f4a7c15; /* SplitMix64 */
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return bound ? (mixed ^ mixed >> 31) % bound : 0;
}

static uint64_t word_at(const fuzz_seed *seed, uint64_t offset) {
    uint64_t word = 0;
    memcpy(&word, seed->bytes + offset, hw_min(sizeof word, seed->size - offset));
    return word;
}

static uint64_t spoil(uint64_t old, unsigned width) {
    uint64_t bit = (uint64_t)1 << fuzz_below(8 * width);
    switch (fuzz_below(8)) {
    case 0:
        return old ^ bit;
    case 1:
        return old + fuzz_below(9) - 4;
    case 2:
        return old + 8 * (fuzz_below(17) - 8);
    case 3:
        return 0;
    case 4:
        return fuzz_below(70);
    case 5:
        return -fuzz_below(9);
    case 6:
        return bit - fuzz_below(2);
    default:
        return fuzz_below(UINT64_MAX);
    }
}

static const fuzz_site *any_site(const fuzz_seed *seed) {
    return seed->sites.count ? &seed->sites.at[fuzz_below(seed->sites.count)] : NULL;
}

/* Without a site, anywhere that is not blank. */
static uint32_t aim(const fuzz_seed *seed, const fuzz_site *site) {
    uint64_t offset = site ? site->offsets[fuzz_below(site->count)] : fuzz_below(seed->size);
    for (int tries = 0; !site && tries < 100 && !word_at(seed, offset); tries++)
        offset = fuzz_below(seed->size);
    return (uint32_t)offset;
}

/* What the same code read elsewhere passes its checks: another type's header, or a pointer that closes a
 * cycle. */
static fuzz_patch any_patch(const fuzz_seed *seed, uint32_t *questions) {
    /* Few sites mean that the seed is copied before it is looked at. */
    const fuzz_site *site = fuzz_below(seed->sites.count + 40) < 40 ? NULL : any_site(seed);
    fuzz_patch patch = {.offset = aim(seed, site), .width = 8 >> fuzz_below(4) * fuzz_below(2)};
    /* A copy is seen to read only its first word. */
    if (!fuzz_below(4))
        patch.offset = (uint32_t)hw_min(patch.offset + patch.width * fuzz_below(8), seed->size - 1);
    while (site && patch.offset % patch.width && fuzz_below(4))
        patch.width /= 2;
    uint64_t kind = fuzz_below(8);
    patch.value = kind < 3   ? word_at(seed, aim(seed, site))
                  : kind < 4 ? word_at(seed, aim(seed, any_site(seed)))
                             : spoil(word_at(seed, patch.offset), patch.width);
    if (fuzz.target->may_be_cut && !fuzz_below(32))
        patch.width = 0;
    if (site && site->question < FUZZ_QUESTIONS)
        *questions |= 1U << site->question;
    return patch;
}

static size_t mutate_patches(uint8_t *input, size_t size) {
    const size_t header = offsetof(fuzz_patches, at);
    fuzz_patches patches = {.seed = (uint32_t)fuzz_below(fuzz.seeds.count)};
    size_t count = 0;
    if (size >= header && size <= sizeof patches) {
        memcpy(&patches, input, size);
        count = (size - header) / sizeof(fuzz_patch);
    }
    if (!count || fuzz_below(2))
        patches.questions = 1U << fuzz_below(FUZZ_QUESTIONS + 1);
    for (uint64_t dropped = fuzz_below(count + 1); dropped && fuzz_below(4); dropped--) {
        uint64_t index = fuzz_below(count);
        patches.at[index] = patches.at[--count];
    }
    for (uint64_t added = 1 + fuzz_below(8); added && count < FUZZ_MAX_PATCHES; added--)
        patches.at[count++] = any_patch(&fuzz.seeds.at[patches.seed % fuzz.seeds.count], &patches.questions);
    size = header + count * sizeof(fuzz_patch);
    memcpy(input, &patches, size);
    return size;
}

static size_t mutate_bytes(uint8_t *input, size_t size) {
    const fuzz_seed *other = &fuzz.seeds.at[fuzz_below(fuzz.seeds.count)];
    if (!size) {
        size = hw_min(other->size, FUZZ_MAX_BYTES);
        memcpy(input, other->bytes, size);
        return size;
    }
    size_t at = fuzz_below(size), from = fuzz_below(other->size);
    size_t length = hw_min(1 + fuzz_below(1U << fuzz_below(7)), other->size - from);
    switch (fuzz_below(8)) {
    case 0:
        length = hw_min(length, size - at - 1);
        memmove(input + at, input + at + length, size - at - length);
        return size - length;
    case 1:
        length = hw_min(length, FUZZ_MAX_BYTES - size);
        memmove(input + at + length, input + at, size - at);
        memcpy(input + at, other->bytes + from, length);
        return size + length;
    case 2:
    case 3:
        memcpy(input + at, other->bytes + from, hw_min(length, size - at));
        return size;
    default:
        length = 8 >> fuzz_below(4);
        at = hw_round_down(at, length);
        length = hw_min(length, size - at);
        uint64_t word = 0;
        memcpy(&word, input + at, length);
        word = spoil(word, (unsigned)length);
        memcpy(input + at, &word, length);
        return size;
    }
}

size_t fuzz_mutate(uint8_t *input, size_t size) {
    return fuzz.target->read_bytes ? mutate_bytes(input, size) : mutate_patches(input, size);
}
