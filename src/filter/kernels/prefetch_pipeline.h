/*
 * The prefetch pipeline, which applies a batch of hashes to a layer.
 *
 * A probe of a large filter is bound by memory latency. Each key's block is therefore prefetched
 * PREFETCH_DELAY keys after its address is computed, when that result is available, and probed
 * PROBE_DELAY keys after. The hash loops advance the pipeline, so hashing overlaps the cache
 * misses.
 */
#ifndef DIBS_FILTER_KERNELS_PREFETCH_PIPELINE_H
#define DIBS_FILTER_KERNELS_PREFETCH_PIPELINE_H

#include "filter/kernels/probes.h"

enum {
    PREFETCH_DELAY = 16,
    PROBE_DELAY = 176,
    RING_GROUPS = 256 / LANES
};
_Static_assert(PROBE_DELAY % LANES == 0 && PROBE_DELAY / LANES < RING_GROUPS,
               "the ring must hold PROBE_DELAY keys");

typedef struct key_group {
    uint64_t word_offsets[LANES]; /* of each key's block */
    uint64_t patterns[LANES];
} key_group;

/* Loops use a local copy, which stays in registers: stores to the filter may alias the original. */
typedef struct prefetch_pipeline {
    const uint64_t *hashes; /* of keys [consumed_count, hashed_count) */
    size_t consumed_count, hashed_count;
    key_group *ring;
    uint64_t *words;
    uint64_t block_count;
    operation op;
    bool *answers;
} prefetch_pipeline;

ALWAYS_INLINE key_group *get_group(const prefetch_pipeline *pipeline, size_t key) {
    return &pipeline->ring[key / LANES % RING_GROUPS];
}

ALWAYS_INLINE void prefetch_group(const prefetch_pipeline *pipeline, size_t first, size_t count) {
    const key_group *keys = get_group(pipeline, first);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(pipeline->words + keys->word_offsets[i]);
    }
}

ALWAYS_INLINE void probe_each(const prefetch_pipeline *pipeline, operation op, size_t first,
                              size_t count) {
    const key_group *keys = get_group(pipeline, first);
    for (size_t i = 0; i < count; i++) {
        bool answer = apply_probe(pipeline->words + keys->word_offsets[i], keys->patterns[i], op);
        if (op != ADD) {
            pipeline->answers[first + i] = answer;
        }
    }
}

ALWAYS_INLINE void probe_group(const prefetch_pipeline *pipeline, size_t first, size_t count) {
    if (pipeline->op == CHECK) {
        probe_each(pipeline, CHECK, first, count);
    } else if (pipeline->op == ADD) {
        probe_each(pipeline, ADD, first, count);
    } else {
        probe_each(pipeline, ADD_IF_NEW, first, count);
    }
}

ALWAYS_INLINE bool can_advance(const prefetch_pipeline *pipeline) {
    return pipeline->consumed_count + LANES <= pipeline->hashed_count;
}

/* Consumes LANES hashes, with vector forms of get_block_index() and get_pattern(), and probes LANES
 * earlier keys. */
ALWAYS_INLINE void advance_pipeline(prefetch_pipeline *pipeline) {
    lanes hash = load_block(pipeline->hashes);
    lanes block_count = broadcast(pipeline->block_count);
    lanes scaled =
        multiply_halves(hash >> 32, block_count) + (multiply_halves(hash, block_count) >> 32);
    lanes mixed = hash * PATTERN_MULTIPLIER;
    key_group *newest = get_group(pipeline, pipeline->consumed_count);
    store_block(newest->word_offsets, (scaled >> 32) * BLOCK_LANES);
    store_block(newest->patterns, mixed ^ mixed >> 32);
    if (pipeline->consumed_count >= PROBE_DELAY) {
        probe_group(pipeline, pipeline->consumed_count - PROBE_DELAY, LANES);
    }
    if (pipeline->consumed_count >= PREFETCH_DELAY) {
        prefetch_group(pipeline, pipeline->consumed_count - PREFETCH_DELAY, LANES);
    }
    pipeline->hashes += LANES;
    pipeline->consumed_count += LANES;
}

static void consume_hashes(prefetch_pipeline *original) {
    prefetch_pipeline pipeline = *original;
    while (can_advance(&pipeline)) {
        advance_pipeline(&pipeline);
    }
    *original = pipeline;
}

/* Consumes the remaining hashes and probes every key still in the ring. */
static void drain_pipeline(prefetch_pipeline *original) {
    consume_hashes(original);
    prefetch_pipeline pipeline = *original;
    key_group *last = get_group(&pipeline, pipeline.consumed_count);
    for (size_t i = 0; i < pipeline.hashed_count - pipeline.consumed_count; i++) {
        last->word_offsets[i] =
            get_block_index(pipeline.hashes[i], pipeline.block_count) * BLOCK_LANES;
        last->patterns[i] = get_pattern(pipeline.hashes[i]);
    }
    for (size_t i = pipeline.consumed_count - min_size(pipeline.consumed_count, PREFETCH_DELAY);
         i < pipeline.hashed_count; i += LANES) {
        prefetch_group(&pipeline, i, min_size(LANES, pipeline.hashed_count - i));
    }
    for (size_t i = pipeline.consumed_count - min_size(pipeline.consumed_count, PROBE_DELAY);
         i < pipeline.consumed_count; i += LANES) {
        probe_group(&pipeline, i, LANES);
    }
    probe_group(&pipeline, pipeline.consumed_count,
                pipeline.hashed_count - pipeline.consumed_count);
}

#endif
