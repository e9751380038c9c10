/* The batch loops, and KERNEL(), which collects all loops into a kernel. One source file per
 * instruction set includes this. */
#ifndef DIBS_FILTER_KERNELS_LOOPS_H
#define DIBS_FILTER_KERNELS_LOOPS_H

#include "filter/kernel.h"
#include "filter/kernels/murmur3.h"
#include "filter/kernels/xxh3.h"

#include <string.h>

ALWAYS_INLINE void hash_step(uint64_t seed, const dibs_filter_keys *step, uint64_t *hashes,
                             prefetch_pipeline *pipeline) {
    if (step->form == DIBS_FILTER_SLICES) {
        hash_slices(seed, step, hashes, pipeline);
    } else if (step->form == DIBS_FILTER_INTEGERS) {
        hash_integers(seed, step, hashes, pipeline);
    } else {
        memmove(hashes, step->data, step->count * sizeof *hashes);
    }
}

static void hash_many(uint64_t seed, const dibs_filter_keys *keys, uint64_t *hashes) {
    prefetch_pipeline idle = {0};
    for (size_t first = 0; first < keys->count; first += STEP_SIZE) {
        dibs_filter_keys step = slice_keys(keys, first, STEP_SIZE);
        hash_step(seed, &step, hashes + first, &idle);
    }
}

/* Double-buffered: the pipeline consumes the previous step's hashes while the next is hashed. */
static void apply_many(const layer *target, operation op, const dibs_filter_keys *keys,
                       bool *answers) {
    _Alignas(64) uint64_t hashes[2][STEP_SIZE];
    _Alignas(64) key_group ring[RING_GROUPS];
    prefetch_pipeline pipeline = {
        .ring = ring, .words = target->words, .block_count = target->block_count};
    pipeline.op = op;
    pipeline.answers = answers;
    if (keys->form == DIBS_FILTER_HASHES) {
        pipeline.hashes = keys->data;
        pipeline.hashed_count = keys->count;
    }
    while (pipeline.hashed_count < keys->count) {
        dibs_filter_keys step = slice_keys(keys, pipeline.hashed_count, STEP_SIZE);
        uint64_t *output = hashes[pipeline.hashed_count / STEP_SIZE % 2];
        hash_step(target->shape.seed, &step, output, &pipeline);
        if (can_advance(&pipeline)) {
            consume_hashes(&pipeline);
        }
        pipeline.hashes = output;
        pipeline.hashed_count += step.count;
    }
    drain_pipeline(&pipeline);
}

#define KERNEL(name)                                                                               \
    {                                                                                              \
        name, hash_many, apply_many, may_contain, add, apply_one, apply_counting,                  \
            get_classic_positions                                                                  \
    }

#endif
