/* The primitives that the kernel loops are written in, for the instruction set that the source file
 * selects with KERNEL_AVX512 or KERNEL_AVX2. The default is scalar code with one lane.
 *
 *   lanes, LANES                     LANES 64-bit lanes, which support C's operators
 *   STEP_SIZE                        keys hashed per step of a batch
 *   load_block, store_block          access LANES words
 *   spread_pattern(pattern, first)   one byte per lane, from byte `first`; only 6 bits are valid
 *   make_bit_masks(positions)        1 << position in each lane
 *   has_bits(value, bits)            whether each lane of `value` has that lane's one bit set
 *   multiply_halves                  the 64-bit products of the lanes' low 32 bits
 *
 * The vector instruction sets also define:
 *
 *   lane_mask, compare_greater, blend, get_mask_bits   comparison (below 2^32) and selection
 *   get_high_half(x), join_halves(x, y)                x >> 32; x << 32 | the low half of y
 *   load_pairs(bytes, offsets, pair)                   the two words at each of LANES offsets
 *   load_lengths(starts, ends), swap_bytes             end - start; byte reversal in each lane */
#ifndef DIBS_FILTER_KERNELS_SIMD_H
#define DIBS_FILTER_KERNELS_SIMD_H

#include "filter/handle.h"

#if defined(KERNEL_AVX512)
#include "filter/kernels/simd_avx512.h"
#elif defined(KERNEL_AVX2)
#include "filter/kernels/simd_avx2.h"
#else
typedef uint64_t lanes;
enum {
    LANES = 1,
    STEP_SIZE = 32
};

#define load_block load_word
#define store_block store_word

ALWAYS_INLINE lanes spread_pattern(uint64_t pattern, unsigned first) {
    return pattern >> (8 * first);
}

ALWAYS_INLINE lanes make_bit_masks(lanes position) {
    return UINT64_C(1) << position % 64;
}

ALWAYS_INLINE bool has_bits(lanes value, lanes bit) {
    return (value & bit) != 0;
}

ALWAYS_INLINE lanes multiply_halves(lanes left, lanes right) {
    return (left & UINT32_MAX) * (right & UINT32_MAX);
}
#endif

ALWAYS_INLINE lanes broadcast(uint64_t value) {
    return (lanes){0} + value;
}

#endif
