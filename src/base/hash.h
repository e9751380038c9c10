/* A seeded hash of an integer, with the same value on every platform. */
#ifndef DIBS_BASE_HASH_H
#define DIBS_BASE_HASH_H

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <endian.h>
#include <stdint.h>

static inline uint64_t hash_uint64(uint64_t number, uint64_t seed) {
    uint64_t bytes = htole64(number);
    return XXH3_64bits_withSeed(&bytes, sizeof bytes, seed);
}

#endif
