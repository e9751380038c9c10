/*
 * A kernel is the set of hot loops compiled for one instruction set. All kernels produce identical
 * bytes and results. kernels/loops.h implements the loops once, on the primitives of
 * kernels/simd.h.
 *
 * Vector kernels store whole blocks while readers load them. A reader may see a mix of old and new
 * lanes, which is harmless: the positions of a key that was already present are set in both.
 */
#ifndef DIBS_FILTER_KERNEL_H
#define DIBS_FILTER_KERNEL_H

#include "filter/handle.h"

typedef struct kernel {
    const char *name;
    void (*hash_many)(uint64_t seed, const dibs_filter_keys *keys, uint64_t *hashes);

    /* These perform only the first probe of each key. */
    void (*apply_many)(const layer *target, operation op, const dibs_filter_keys *keys,
                       bool *answers);
    may_contain_function *may_contain;
    add_function *add;

    /* These perform all probes of a key, in a blocked and in a counting layer respectively. */
    bool (*apply_one)(const layer *target, operation op, uint64_t hash);
    bool (*apply_counting)(const layer *target, operation op, uint64_t hash);

    /* Writes shape->hashes positions, rounded up to a multiple of eight. */
    void (*get_classic_positions)(const dibs_filter_shape *shape, const uint8_t *key, size_t length,
                                  uint32_t *positions);
} kernel;

extern const kernel PORTABLE_KERNEL;
extern const kernel AVX2_KERNEL;
extern const kernel AVX512_KERNEL;

/* Returns NULL if DIBS_CPU names a kernel that is unknown or that this CPU does not support. */
const kernel *select_kernel(void);

#endif
