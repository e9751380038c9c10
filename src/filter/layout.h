/*
 * Maps a key to bit positions in the blocked layout. The file format depends on every constant.
 *
 * A block is one cache line of eight 64-bit lanes. A probe selects a block and one position in each
 * lane, so it costs one memory access and a few vector instructions. At low rates one block per key
 * wastes space, because blocks fill unevenly, so each key uses several probes.
 */
#ifndef DIBS_FILTER_LAYOUT_H
#define DIBS_FILTER_LAYOUT_H

#include "dibs/filter.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "lanes are saved in native byte order");
_Static_assert(sizeof(size_t) == 8, "a filter may exceed 4 GiB");

enum {
    BLOCK_LANES = 8,
    BLOCK_BYTES = 64,
    BLOCK_BITS = 512,
    COUNTER_BITS = 4
};

#define MAX_BLOCKS UINT64_C(0xFFFFFFFF)
#define MAX_CLASSIC_BITS (UINT64_C(1) << 32)
#define PATTERN_MULTIPLIER UINT64_C(0x9E3779B97F4A7C15)
#define PROBE_MULTIPLIER UINT64_C(0xD6E8FEB86659FD93)

#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE uint64_t hash_key(uint64_t seed, const void *key, size_t length) {
    return XXH3_64bits_withSeed(key, length, seed);
}

/* A key's first probe is its hash. */
ALWAYS_INLINE uint64_t get_block_index(uint64_t probe, uint64_t block_count) {
    return (uint64_t)(((__uint128_t)probe * block_count) >> 64);
}

/* Byte i holds the position in lane i, in its low bits. */
ALWAYS_INLINE uint64_t get_pattern(uint64_t probe) {
    uint64_t mixed = probe * PATTERN_MULTIPLIER;
    return mixed ^ (mixed >> 32);
}

ALWAYS_INLINE uint64_t get_next_probe(uint64_t probe) {
    return get_pattern(probe) * PROBE_MULTIPLIER;
}

/* `width` is the number of positions per lane. */
ALWAYS_INLINE unsigned get_lane_position(uint64_t pattern, unsigned lane, unsigned width) {
    return (unsigned)(pattern >> (8 * lane)) & (width - 1);
}

ALWAYS_INLINE unsigned get_lane_width(dibs_filter_kind kind) {
    return kind == DIBS_FILTER_COUNTING ? 64 / COUNTER_BITS : 64;
}

ALWAYS_INLINE size_t min_size(size_t left, size_t right) {
    return left < right ? left : right;
}

/* Returns at most `count` keys, starting at index `first`. */
ALWAYS_INLINE dibs_filter_keys slice_keys(const dibs_filter_keys *keys, size_t first,
                                          size_t count) {
    dibs_filter_keys slice = *keys;
    slice.count = min_size(count, keys->count - first);
    if (keys->form == DIBS_FILTER_SLICES) {
        slice.starts += first;
        slice.ends += first;
    } else {
        slice.data = (const uint64_t *)keys->data + first;
    }
    return slice;
}

/* Returns the bytes of key `index`. The form must not be DIBS_FILTER_HASHES. */
ALWAYS_INLINE const uint8_t *get_key(const dibs_filter_keys *keys, size_t index, size_t *length) {
    const uint8_t *bytes = keys->data;
    if (keys->form == DIBS_FILTER_SLICES) {
        *length = keys->ends[index] - keys->starts[index];
        return bytes + keys->starts[index];
    }
    *length = sizeof(uint64_t);
    return bytes + index * sizeof(uint64_t);
}

#endif
