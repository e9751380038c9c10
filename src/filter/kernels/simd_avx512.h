/* AVX-512 primitives: a register holds a whole block, or eight keys. simd.h documents them. */
#ifndef DIBS_FILTER_KERNELS_SIMD_AVX512_H
#define DIBS_FILTER_KERNELS_SIMD_AVX512_H

#include "filter/layout.h"

#include <immintrin.h>

typedef uint64_t lanes __attribute__((vector_size(64)));
typedef __mmask8 lane_mask;
enum {
    LANES = 8,
    STEP_SIZE = 128
};

ALWAYS_INLINE lanes load_block(const uint64_t *words) {
    return (lanes)_mm512_loadu_si512(words);
}

ALWAYS_INLINE void store_block(uint64_t *words, lanes value) {
    _mm512_storeu_si512(words, (__m512i)value);
}

ALWAYS_INLINE lanes spread_pattern(uint64_t pattern, unsigned first) {
    return (lanes)_mm512_cvtepu8_epi64(_mm_cvtsi64_si128((long long)(pattern >> (8 * first))));
}

ALWAYS_INLINE lanes make_bit_masks(lanes positions) {
    return (lanes)_mm512_rolv_epi64(_mm512_set1_epi64(1), (__m512i)positions);
}

ALWAYS_INLINE bool has_bits(lanes value, lanes bits) {
    return _mm512_testn_epi64_mask((__m512i)bits, (__m512i)value) == 0;
}

ALWAYS_INLINE lanes load_lengths(const uint32_t *starts, const uint32_t *ends) {
    return (lanes)_mm512_cvtepu32_epi64(_mm256_sub_epi32(_mm256_loadu_si256((const void *)ends),
                                                         _mm256_loadu_si256((const void *)starts)));
}

/* These two use shuffles, because the shift ports are the bottleneck. */
ALWAYS_INLINE lanes get_high_half(lanes value) {
    return (lanes)_mm512_maskz_shuffle_epi32(0x5555, (__m512i)value, _MM_PERM_CDAB);
}

ALWAYS_INLINE lanes join_halves(lanes high, lanes low) {
    return (lanes)_mm512_mask_shuffle_epi32((__m512i)low, 0xAAAA, (__m512i)high, _MM_PERM_CDAB);
}

ALWAYS_INLINE uint8_t get_mask_bits(lane_mask mask) {
    return mask;
}

ALWAYS_INLINE lanes multiply_halves(lanes left, lanes right) {
    return (lanes)_mm512_mul_epu32((__m512i)left, (__m512i)right);
}

ALWAYS_INLINE lanes swap_bytes(lanes value) {
    __m128i order = _mm_set_epi64x(0x08090A0B0C0D0E0F, 0x0001020304050607);
    return (lanes)_mm512_shuffle_epi8((__m512i)value, _mm512_broadcast_i32x4(order));
}

ALWAYS_INLINE lane_mask compare_greater(lanes value, unsigned limit) {
    return _mm512_cmpgt_epu64_mask((__m512i)value, _mm512_set1_epi64(limit));
}

ALWAYS_INLINE lanes blend(lane_mask mask, lanes if_set, lanes if_clear) {
    return (lanes)_mm512_mask_blend_epi64(mask, (__m512i)if_clear, (__m512i)if_set);
}

/* Loads 16 bytes at every second offset, without gathers, which are slower on most CPUs. */
ALWAYS_INLINE __m512i load_alternate(const uint8_t *bytes, const uint32_t *offsets) {
    __m512i segments = _mm512_castsi128_si512(_mm_loadu_si128((const void *)(bytes + offsets[0])));
    for (size_t i = 1; i < LANES / 2; i++) {
        __m128i segment = _mm_loadu_si128((const void *)(bytes + offsets[2 * i]));
        segments = _mm512_mask_broadcast_i32x4(segments, (__mmask16)(0xF << (4 * i)), segment);
    }
    return segments;
}

ALWAYS_INLINE void load_pairs(const uint8_t *bytes, const uint32_t *offsets, lanes pair[2]) {
    __m512i even = load_alternate(bytes, offsets);
    __m512i odd = load_alternate(bytes, offsets + 1);
    pair[0] = (lanes)_mm512_unpacklo_epi64(even, odd);
    pair[1] = (lanes)_mm512_unpackhi_epi64(even, odd);
}

#endif
