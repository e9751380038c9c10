/* Probes one key in a blocked or counting layer. */
#ifndef DIBS_FILTER_KERNELS_PROBES_H
#define DIBS_FILTER_KERNELS_PROBES_H

#include "filter/kernels/simd.h"

ALWAYS_INLINE bool apply_probe(uint64_t *block, uint64_t pattern, operation op) {
    bool present = true;
    for (unsigned lane = 0; lane < BLOCK_LANES; lane += LANES) {
        lanes bits = make_bit_masks(spread_pattern(pattern, lane));
        lanes before = load_block(block + lane);
        present &= has_bits(before, bits);
        if (op != CHECK) {
            store_block(block + lane, before | bits);
        }
    }
    return op == CHECK ? present : !present;
}

static bool apply_one(const layer *target, operation op, uint64_t hash) {
    bool answer = op == CHECK;
    for (unsigned remaining = get_probe_count(target); remaining > 0;
         remaining--, hash = get_next_probe(hash)) {
        if (op != CHECK) {
            answer |= apply_probe(get_block(target, hash), get_pattern(hash), ADD_IF_NEW);
        } else if (!apply_probe(get_block(target, hash), get_pattern(hash), CHECK)) {
            return false;
        }
    }
    return answer;
}

ALWAYS_INLINE bool apply_key(const dibs_filter *filter, operation op, const void *key,
                             size_t length) {
    /* Specializing for the default seed saves two additions per 16 bytes. */
    uint64_t seed = filter->shape.seed;
    uint64_t hash = seed == 0 ? hash_key(0, key, length) : hash_key(seed, key, length);
    return apply_probe(get_block(filter->layers, hash), get_pattern(hash), op);
}

/* Longer keys are handled out of line, so that the short-key path needs no stack frame. */
enum {
    MAX_INLINE_LENGTH = 32
};

__attribute__((noinline, flatten)) static bool may_contain_long(const dibs_filter *filter,
                                                                const void *key, size_t length) {
    return apply_key(filter, CHECK, key, length);
}

__attribute__((noinline, flatten)) static dibs_filter_status
add_long(dibs_filter *filter, const void *key, size_t length) {
    apply_key(filter, ADD, key, length);
    return DIBS_FILTER_OK;
}

__attribute__((flatten)) static bool may_contain(const dibs_filter *filter, const void *key,
                                                 size_t length) {
    if (length > MAX_INLINE_LENGTH) {
        return may_contain_long(filter, key, length);
    }
    return apply_key(filter, CHECK, key, length);
}

__attribute__((flatten)) static dibs_filter_status add(dibs_filter *filter, const void *key,
                                                       size_t length) {
    if (length > MAX_INLINE_LENGTH) {
        return add_long(filter, key, length);
    }
    apply_key(filter, ADD, key, length);
    return DIBS_FILTER_OK;
}

/* Returns whether all eight counters were nonzero. A saturated counter never changes: its true
 * count is unknown, so a decrement could cause a false negative. */
ALWAYS_INLINE bool apply_counting_probe(uint64_t *block, uint64_t pattern, operation op) {
    bool present = true;
    for (unsigned lane = 0; lane < BLOCK_LANES; lane += LANES) {
        lanes one = make_bit_masks(spread_pattern(pattern, lane) * COUNTER_BITS % 64);
        lanes before = load_block(block + lane);
        lanes either = before | before >> 1;
        lanes both = before & before >> 1;
        lanes nonzero = either | either >> 2;
        lanes saturated = both & both >> 2;
        present &= has_bits(nonzero, one);
        if (op == ADD) {
            store_block(block + lane, before + (one & ~saturated));
        } else if (op == REMOVE) {
            store_block(block + lane, before - (one & nonzero & ~saturated));
        }
    }
    return present;
}

ALWAYS_INLINE bool apply_counting_probes(const layer *target, operation op, uint64_t probe) {
    bool present = true;
    for (unsigned remaining = get_probe_count(target); remaining > 0;
         remaining--, probe = get_next_probe(probe)) {
        present &= apply_counting_probe(get_block(target, probe), get_pattern(probe), op);
    }
    return present;
}

static bool apply_counting(const layer *target, operation op, uint64_t hash) {
    bool present = op != ADD && apply_counting_probes(target, CHECK, hash);
    if (op == CHECK) {
        return present;
    }
    if (op == REMOVE) {
        if (present) {
            apply_counting_probes(target, REMOVE, hash);
        }
        return present;
    }
    if (!present) {
        apply_counting_probes(target, ADD, hash);
    }
    return !present;
}

#endif
