/* AVX2 primitives: a register holds half a block, or four keys. simd.h documents them. */
#ifndef DIBS_FILTER_KERNELS_SIMD_AVX2_H
#define DIBS_FILTER_KERNELS_SIMD_AVX2_H

#include "filter/layout.h"

#include <immintrin.h>

typedef uint64_t lanes __attribute__((vector_size(32)));
typedef __m256d lane_mask;
enum {
    LANES = 4,
    STEP_SIZE = 128
};

ALWAYS_INLINE lanes load_block(const uint64_t *words) {
    return (lanes)_mm256_loadu_si256((const __m256i *)words);
}

ALWAYS_INLINE void store_block(uint64_t *words, lanes value) {
    _mm256_storeu_si256((__m256i *)words, (__m256i)value);
}

ALWAYS_INLINE lanes spread_pattern(uint64_t pattern, unsigned first) {
    lanes positions = ((lanes){0} + pattern) & 0x3F3F3F3F3F3F3F3F;
    lanes order = ((lanes){0, 1, 2, 3} + first) | 0x8080808080808000;
    return (lanes)_mm256_shuffle_epi8((__m256i)positions, (__m256i)order);
}

ALWAYS_INLINE lanes make_bit_masks(lanes positions) {
    return (lanes){1, 1, 1, 1} << positions;
}

ALWAYS_INLINE bool has_bits(lanes value, lanes bits) {
    return _mm256_testc_si256((__m256i)value, (__m256i)bits);
}

ALWAYS_INLINE lanes load_lengths(const uint32_t *starts, const uint32_t *ends) {
    return (lanes)_mm256_cvtepu32_epi64(
        _mm_sub_epi32(_mm_loadu_si128((const void *)ends), _mm_loadu_si128((const void *)starts)));
}

ALWAYS_INLINE lanes get_high_half(lanes value) {
    return value >> 32;
}

ALWAYS_INLINE lanes join_halves(lanes high, lanes low) {
    return (lanes)_mm256_blend_epi32((__m256i)low, (__m256i)(high << 32), 0xAA);
}

ALWAYS_INLINE uint8_t get_mask_bits(lane_mask mask) {
    return (uint8_t)_mm256_movemask_pd(mask);
}

ALWAYS_INLINE lanes multiply_halves(lanes left, lanes right) {
    return (lanes)_mm256_mul_epu32((__m256i)left, (__m256i)right);
}

ALWAYS_INLINE lanes swap_bytes(lanes value) {
    __m128i order = _mm_set_epi64x(0x08090A0B0C0D0E0F, 0x0001020304050607);
    return (lanes)_mm256_shuffle_epi8((__m256i)value, _mm256_broadcastsi128_si256(order));
}

ALWAYS_INLINE lane_mask compare_greater(lanes value, unsigned limit) {
    return (lane_mask)_mm256_cmpgt_epi64((__m256i)value, _mm256_set1_epi64x(limit));
}

ALWAYS_INLINE lanes blend(lane_mask mask, lanes if_set, lanes if_clear) {
    return (lanes)_mm256_blendv_pd((__m256d)if_clear, (__m256d)if_set, mask);
}

ALWAYS_INLINE void load_pairs(const uint8_t *bytes, const uint32_t *offsets, lanes pair[2]) {
    __m256i even =
        _mm256_loadu2_m128i((const void *)(bytes + offsets[2]), (const void *)(bytes + offsets[0]));
    __m256i odd =
        _mm256_loadu2_m128i((const void *)(bytes + offsets[3]), (const void *)(bytes + offsets[1]));
    pair[0] = (lanes)_mm256_unpacklo_epi64(even, odd);
    pair[1] = (lanes)_mm256_unpackhi_epi64(even, odd);
}

#endif
