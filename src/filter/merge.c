/* Union and intersection of two filters, one 64-bit word at a time. */
#include "filter/handle.h"

typedef uint64_t merge_function(uint64_t left, uint64_t right);

/* Even and odd counters are merged separately, so that each has four spare bits for its carry. */
static const uint64_t EVEN_COUNTERS = 0x0F0F0F0F0F0F0F0F;
static const uint64_t CARRIES = 0x1010101010101010;

static uint64_t unite_bits(uint64_t left, uint64_t right) {
    return left | right;
}

static uint64_t intersect_bits(uint64_t left, uint64_t right) {
    return left & right;
}

/* Returns 15 in each byte whose carry bit is set, and 0 in the others. */
static uint64_t expand_carries(uint64_t bytes) {
    return ((bytes & CARRIES) >> COUNTER_BITS) * 15;
}

static uint64_t add_saturating(uint64_t left, uint64_t right) {
    return ((left + right) | expand_carries(left + right)) & EVEN_COUNTERS;
}

static uint64_t select_minimums(uint64_t left, uint64_t right) {
    uint64_t right_is_min = expand_carries((left | CARRIES) - right);
    return (right & right_is_min) | (left & ~right_is_min);
}

ALWAYS_INLINE uint64_t merge_counters(merge_function *function, uint64_t left, uint64_t right) {
    uint64_t even = function(left & EVEN_COUNTERS, right & EVEN_COUNTERS);
    uint64_t odd =
        function(left >> COUNTER_BITS & EVEN_COUNTERS, right >> COUNTER_BITS & EVEN_COUNTERS);
    return even | odd << COUNTER_BITS;
}

ALWAYS_INLINE dibs_filter_status merge_filters(dibs_filter *filter, const dibs_filter *other,
                                               merge_function *bits, merge_function *counters) {
    if (filter->shape.kind == DIBS_FILTER_GROWING && other->shape.kind == DIBS_FILTER_GROWING) {
        return DIBS_FILTER_UNSUPPORTED;
    }
    if (dibs_filter_difference(&filter->shape, &other->shape)) {
        return DIBS_FILTER_MISMATCH;
    }
    dibs_filter_status status = begin_filter_write(filter);
    if (status != DIBS_FILTER_OK) {
        return status;
    }
    bool counting = filter->shape.kind == DIBS_FILTER_COUNTING;
    uint64_t *destination = filter->layers->words;
    const uint64_t *source = other->layers->words;
    for (size_t i = 0, count = get_word_count(filter->layers); i < count; i++) {
        uint64_t word = load_word(&source[i]);
        store_word(&destination[i], counting ? merge_counters(counters, destination[i], word)
                                             : bits(destination[i], word));
    }
    end_filter_write(filter);
    return DIBS_FILTER_OK;
}

dibs_filter_status dibs_filter_unite(dibs_filter *filter, const dibs_filter *other) {
    return merge_filters(filter, other, unite_bits, add_saturating);
}

dibs_filter_status dibs_filter_intersect(dibs_filter *filter, const dibs_filter *other) {
    return merge_filters(filter, other, intersect_bits, select_minimums);
}

const char *dibs_filter_difference(const dibs_filter_shape *left, const dibs_filter_shape *right) {
    if (left->kind != right->kind) {
        return "kind";
    }
    if (left->bits != right->bits) {
        return "bits";
    }
    if (left->hashes != right->hashes) {
        return "hashes";
    }
    return left->seed != right->seed ? "seed" : NULL;
}
