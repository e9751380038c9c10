/* Computes a key's positions in a classic filter: MurmurHash3_x86_32 with eight seeds in parallel.
 * Scrambling the key's words does not depend on the seed, so it is done once for all eight. */
#ifndef DIBS_FILTER_KERNELS_MURMUR3_H
#define DIBS_FILTER_KERNELS_MURMUR3_H

#include "filter/layout.h"

#include <string.h>

enum {
    SEED_COUNT = 8
};
typedef uint32_t seed_lanes __attribute__((vector_size(4 * SEED_COUNT)));
typedef uint64_t wide_lanes __attribute__((vector_size(8 * SEED_COUNT)));

#define SEED_STRIDE UINT32_C(0xFBA4C795)

ALWAYS_INLINE uint32_t scramble_word(uint32_t word) {
    word *= 0xCC9E2D51;
    return (word << 15 | word >> 17) * 0x1B873593;
}

/* Returns the last length % 4 bytes. */
ALWAYS_INLINE uint32_t read_tail(const uint8_t *key, size_t length) {
    uint32_t tail = 0;
    if (length >= sizeof tail) {
        memcpy(&tail, key + length - sizeof tail, sizeof tail);
        return (uint32_t)((uint64_t)tail >> (32 - 8 * (length % 4)));
    }
    for (size_t i = 0; i < length; i++) {
        tail |= (uint32_t)key[i] << (8 * i);
    }
    return tail;
}

/* Replaces each seed with its hash. */
ALWAYS_INLINE void hash_murmur3(const uint8_t *key, size_t length, seed_lanes *seeds) {
    seed_lanes state = *seeds;
    for (size_t offset = 0; offset + 4 <= length; offset += 4) {
        uint32_t word;
        memcpy(&word, key + offset, sizeof word);
        state ^= scramble_word(word);
        state = (state << 13 | state >> 19) * 5 + 0xE6546B64;
    }
    state ^= scramble_word(read_tail(key, length)) ^ (uint32_t)length;
    state = (state ^ state >> 16) * 0x85EBCA6B;
    state = (state ^ state >> 13) * 0xC2B2AE35;
    *seeds = state ^ state >> 16;
}

/* There is no vector division. Multiplying by the reciprocal gives a quotient at most 1 too small.
 */
static void get_classic_positions(const dibs_filter_shape *shape, const uint8_t *key, size_t length,
                                  uint32_t *positions) {
    uint32_t bits = (uint32_t)shape->bits; /* 0 for 2^32, which leaves a hash unchanged */
    uint32_t reciprocal = bits ? UINT32_MAX / bits : 0;
    for (uint32_t first = 0; first < shape->hashes; first += SEED_COUNT) {
        seed_lanes hashes =
            ((seed_lanes){0, 1, 2, 3, 4, 5, 6, 7} + first) * SEED_STRIDE + (uint32_t)shape->seed;
        hash_murmur3(key, length, &hashes);
        wide_lanes scaled = __builtin_convertvector(hashes, wide_lanes) * reciprocal;
        seed_lanes remainders = hashes - __builtin_convertvector(scaled >> 32, seed_lanes) * bits;
        remainders -= (seed_lanes)(remainders >= bits) & bits;
        memcpy(positions + first, &remainders, sizeof remainders);
    }
}

#endif
