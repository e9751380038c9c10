/*
 * XXH3-64 of a batch of keys. hash_slices() and hash_integers() hash at most STEP_SIZE keys, and
 * may advance the prefetch pipeline as they run.
 *
 * XXH3 branches on the key length, and on real keys about half of those branches are mispredicted.
 * The vector kernels hash one key per lane, compute every case from 4 to 128 bytes, and blend the
 * results. Other lengths, partial vectors and the portable kernel use xxHash itself.
 */
#ifndef DIBS_FILTER_KERNELS_XXH3_H
#define DIBS_FILTER_KERNELS_XXH3_H

#include "filter/kernels/prefetch_pipeline.h"

__attribute__((flatten)) static void hash_each_slice(uint64_t seed, const dibs_filter_keys *keys,
                                                     uint64_t *hashes) {
    const uint8_t *bytes = keys->data;
    for (size_t i = 0, count = keys->count; i < count; i++) {
        hashes[i] = hash_key(seed, bytes + keys->starts[i], keys->ends[i] - keys->starts[i]);
    }
}

__attribute__((flatten)) static void hash_each_integer(uint64_t seed, const dibs_filter_keys *keys,
                                                       uint64_t *hashes) {
    const uint64_t *integers = keys->data;
    for (size_t i = 0, count = keys->count; i < count; i++) {
        hashes[i] = hash_key(seed, &integers[i], sizeof *integers);
    }
}

#if !defined(KERNEL_AVX512) && !defined(KERNEL_AVX2)

/* Scalar steps are short, so the pipeline is advanced only between them. */
#define hash_slices(seed, keys, hashes, pipeline)                                                  \
    ((void)(pipeline), hash_each_slice(seed, keys, hashes))
#define hash_integers(seed, keys, hashes, pipeline)                                                \
    ((void)(pipeline), hash_each_integer(seed, keys, hashes))

#else

/* XXH3 reads a key of 17 to 128 bytes in rounds, each with one segment from either end. */
enum {
    SEGMENT_SIZE = 16,
    ROUND_SIZE = 2 * SEGMENT_SIZE,
    MIN_VECTOR_LENGTH = 4,
    MAX_VECTOR_LENGTH = 128
};

#define SHORT_MULTIPLIER UINT64_C(0x9FB21C651E98DF25)
#define FINAL_MULTIPLIER UINT64_C(0x165667919E3779F9)

ALWAYS_INLINE uint64_t read_secret(size_t offset) {
    return XXH_readLE64(XXH3_kSecret + offset);
}

/* Returns the XOR of the two halves of the 128-bit product. */
ALWAYS_INLINE lanes multiply_and_fold(lanes left, lanes right) {
    lanes low = multiply_halves(left, right);
    lanes cross = multiply_halves(get_high_half(left), right) + (low >> 32);
    lanes middle = multiply_halves(left, get_high_half(right)) + (cross & UINT32_MAX);
    lanes high =
        multiply_halves(get_high_half(left), get_high_half(right)) + (cross >> 32) + (middle >> 32);
    return high ^ join_halves(middle, low);
}

ALWAYS_INLINE lanes mix_segment(uint64_t seed, const lanes segment[2], size_t offset) {
    return multiply_and_fold(segment[0] ^ (read_secret(offset) + seed),
                             segment[1] ^ (read_secret(offset + 8) - seed));
}

/* Hashes keys of 4 to 8 bytes, except for the final multiplication and shift. */
ALWAYS_INLINE lanes mix_short(uint64_t seed, lanes first_word, lanes last_word, lanes length) {
    seed ^= (uint64_t)__builtin_bswap32((uint32_t)seed) << 32;
    lanes mixed = join_halves(first_word, get_high_half(last_word)) ^
                  ((read_secret(8) ^ read_secret(16)) - seed);
    mixed ^= (mixed << 49 | mixed >> 15) ^ (mixed << 24 | mixed >> 40);
    mixed *= SHORT_MULTIPLIER;
    return mixed ^ ((mixed >> 35) + length);
}

/* Selects the code path for a step. Deciding once per step keeps the branches predictable. */
typedef struct length_stats {
    uint32_t min_length, max_length;
    unsigned rounds;
    bool in_bounds; /* reading every key for `rounds` rounds stays inside the buffer */
} length_stats;

ALWAYS_INLINE length_stats measure_lengths(const dibs_filter_keys *keys, size_t count) {
    uint32_t min_length = UINT32_MAX;
    uint32_t max_length = 0;
    uint32_t min_end = UINT32_MAX;
    uint32_t max_start = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t start = keys->starts[i];
        uint32_t end = keys->ends[i];
        min_length = end - start < min_length ? end - start : min_length;
        max_length = end - start > max_length ? end - start : max_length;
        min_end = end < min_end ? end : min_end;
        max_start = start > max_start ? start : max_start;
    }
    unsigned rounds =
        max_length ? (unsigned)(min_size(max_length, MAX_VECTOR_LENGTH) - 1) / ROUND_SIZE + 1 : 1;
    size_t read_size = (size_t)rounds * SEGMENT_SIZE;
    return (length_stats){min_length, max_length, rounds,
                          min_end >= read_size && max_start + read_size <= keys->size};
}

/* The sum over the rounds after the first. */
ALWAYS_INLINE lanes mix_inner_rounds(uint64_t seed, const uint8_t *bytes, const uint32_t *starts,
                                     const uint32_t *ends, lanes length, unsigned rounds) {
    lanes sum = {0};
    for (unsigned round = 1; round < rounds; round++) {
        lanes front[2];
        lanes back[2];
        load_pairs(bytes + round * SEGMENT_SIZE, starts, front);
        load_pairs(bytes - (round + 1) * SEGMENT_SIZE, ends, back);
        lanes mixed = mix_segment(seed, front, round * ROUND_SIZE) +
                      mix_segment(seed, back, round * ROUND_SIZE + SEGMENT_SIZE);
        sum = blend(compare_greater(length, round * ROUND_SIZE), sum + mixed, sum);
    }
    return sum;
}

ALWAYS_INLINE lanes hash_lanes(uint64_t seed, const uint8_t *bytes, const uint32_t *starts,
                               const uint32_t *ends, unsigned min_length, unsigned rounds) {
    lanes length = load_lengths(starts, ends);
    lanes front[2];
    lanes back[2];
    load_pairs(bytes, starts, front);
    load_pairs(bytes - SEGMENT_SIZE, ends, back);

    lanes sum = length * XXH_PRIME64_1 + mix_segment(seed, back, SEGMENT_SIZE) +
                mix_inner_rounds(seed, bytes, starts, ends, length, rounds);
    if (min_length > 16) {
        sum += mix_segment(seed, front, 0);
    } else {
        /* Keys of 9 to 16 bytes share the long keys' first product. */
        lane_mask is_long = compare_greater(length, 16);
        lanes low = front[0] ^ blend(is_long, broadcast(read_secret(0) + seed),
                                     broadcast((read_secret(24) ^ read_secret(32)) + seed));
        lanes high = blend(is_long, front[1] ^ (read_secret(8) - seed),
                           back[1] ^ ((read_secret(40) ^ read_secret(48)) - seed));
        sum = blend(is_long, sum, length + swap_bytes(low) + high) + multiply_and_fold(low, high);
    }
    sum ^= sum >> 37;
    if (min_length > 8) {
        sum *= FINAL_MULTIPLIER;
        return sum ^ sum >> 32;
    }

    /* Every case ends in a multiplication and a shift, so they share those too. */
    lane_mask is_large = compare_greater(length, 8);
    lanes hash = blend(is_large, sum, mix_short(seed, front[0], back[1], length)) *
                 blend(is_large, broadcast(FINAL_MULTIPLIER), broadcast(SHORT_MULTIPLIER));
    return hash ^ hash >> blend(is_large, broadcast(32), broadcast(28));
}

/* Rehashes with xxHash the keys outside [MIN_VECTOR_LENGTH, MAX_VECTOR_LENGTH]. */
static void hash_outliers(uint64_t seed, const dibs_filter_keys *keys, uint64_t *hashes) {
    for (size_t first = 0; first < keys->count; first += 64) {
        uint64_t outliers = 0;
        for (size_t i = first; i < min_size(keys->count, first + 64); i += LANES) {
            lanes excess_length =
                (load_lengths(keys->starts + i, keys->ends + i) - MIN_VECTOR_LENGTH) & UINT32_MAX;
            outliers |= (uint64_t)get_mask_bits(
                            compare_greater(excess_length, MAX_VECTOR_LENGTH - MIN_VECTOR_LENGTH))
                        << i % 64;
        }
        for (; outliers; outliers &= outliers - 1) {
            size_t index = first + (size_t)__builtin_ctzll(outliers);
            size_t length;
            const uint8_t *key = get_key(keys, index, &length);
            hashes[index] = hash_key(seed, key, length);
        }
    }
}

ALWAYS_INLINE void hash_groups(uint64_t seed, const dibs_filter_keys *keys, unsigned min_length,
                               unsigned rounds, uint64_t *hashes, prefetch_pipeline *original) {
    enum {
        BYTE_PREFETCH_DISTANCE = 8192,
        OFFSET_PREFETCH_DISTANCE = 512
    };
    const uint8_t *bytes = keys->data;
    const uint32_t *starts = keys->starts;
    const uint32_t *ends = keys->ends;
    prefetch_pipeline pipeline = *original;
    for (size_t i = 0, count = keys->count; i < count; i += LANES) {
        /* Cache misses on the filter starve the hardware prefetcher, so prefetch the keys too. */
        size_t lines = (size_t)rounds *
                       (min_length > 16 || rounds > 1 ? ROUND_SIZE : SEGMENT_SIZE) * LANES / 64;
        for (size_t line = 0; line < lines; line++) {
            __builtin_prefetch(bytes + starts[i] + BYTE_PREFETCH_DISTANCE + 64 * line);
        }
        __builtin_prefetch(starts + i + OFFSET_PREFETCH_DISTANCE);
        store_block(hashes + i, hash_lanes(seed, bytes, starts + i, ends + i, min_length, rounds));
        if (can_advance(&pipeline)) {
            advance_pipeline(&pipeline);
        }
    }
    original->hashes = pipeline.hashes;
    original->consumed_count = pipeline.consumed_count;
}

/* keys->count must be a multiple of LANES. Returns false, without hashing, if a vector load would
 * be out of bounds or every key is too long. */
static bool hash_vectorized(uint64_t seed, const dibs_filter_keys *keys, uint64_t *hashes,
                            prefetch_pipeline *pipeline) {
    length_stats stats = keys->count == STEP_SIZE ? measure_lengths(keys, STEP_SIZE)
                                                  : measure_lengths(keys, keys->count);
    if (!stats.in_bounds || stats.min_length > MAX_VECTOR_LENGTH) {
        return false;
    }
    /* Constant arguments let the compiler specialize the common cases. */
    if (stats.min_length > 16) {
        hash_groups(seed, keys, 17, stats.rounds, hashes, pipeline);
    } else if (stats.rounds > 1) {
        hash_groups(seed, keys, stats.min_length, stats.rounds, hashes, pipeline);
    } else {
        hash_groups(seed, keys, MIN_VECTOR_LENGTH, 1, hashes, pipeline);
    }
    if (stats.min_length < MIN_VECTOR_LENGTH || stats.max_length > MAX_VECTOR_LENGTH) {
        hash_outliers(seed, keys, hashes);
    }
    return true;
}

static void hash_slices(uint64_t seed, const dibs_filter_keys *keys, uint64_t *hashes,
                        prefetch_pipeline *pipeline) {
    if (keys->count % LANES == 0 && hash_vectorized(seed, keys, hashes, pipeline)) {
        return;
    }
    for (size_t first = 0; first < keys->count; first += LANES) {
        dibs_filter_keys part = slice_keys(keys, first, LANES);
        if (part.count < LANES || !hash_vectorized(seed, &part, hashes + first, pipeline)) {
            hash_each_slice(seed, &part, hashes + first);
        }
    }
}

static void hash_integers(uint64_t seed, const dibs_filter_keys *keys, uint64_t *hashes,
                          prefetch_pipeline *original) {
    enum {
        PREFETCH_DISTANCE = 512
    };
    const uint64_t *integers = keys->data;
    size_t vector_count = keys->count / LANES * LANES;
    prefetch_pipeline pipeline = *original;
    for (size_t i = 0; i < vector_count; i += LANES) {
        __builtin_prefetch(integers + i + PREFETCH_DISTANCE);
        lanes words = load_block(integers + i);
        lanes hash = mix_short(seed, words, words, broadcast(sizeof *integers)) * SHORT_MULTIPLIER;
        store_block(hashes + i, hash ^ hash >> 28);
        if (can_advance(&pipeline)) {
            advance_pipeline(&pipeline);
        }
    }
    original->hashes = pipeline.hashes;
    original->consumed_count = pipeline.consumed_count;
    dibs_filter_keys rest = slice_keys(keys, vector_count, LANES);
    hash_each_integer(seed, &rest, hashes + vector_count);
}

#endif

#endif
