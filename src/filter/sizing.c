/* False-positive rate models, and the search that derives bits and hashes from a capacity and a
 * rate. The models describe the actual layouts; the textbook formula underestimates the rate of
 * both. All functions are pure. */
#include "filter/sizing.h"

#include "filter/layout.h"

#include <math.h>

/* Above this many probes per block the rate is effectively 1, and exp(-load) would underflow. */
enum {
    SATURATED_LOAD = 700
};

uint64_t get_position_count(const dibs_filter_shape *shape) {
    return shape->kind == DIBS_FILTER_COUNTING ? shape->bits / COUNTER_BITS : shape->bits;
}

/* Returns the probability that one probe matches, averaged over Poisson-distributed block loads. */
static double get_probe_rate(double mean_load, unsigned width) {
    if (mean_load > SATURATED_LOAD) {
        return 1;
    }
    double rate = 0;
    double block_fraction = exp(-mean_load);
    double clear_probability = 1;
    int max_load = (int)(mean_load + 10 * sqrt(mean_load)) + 30;
    for (int load = 1; load <= max_load; load++) {
        block_fraction *= mean_load / load;
        clear_probability *= 1 - 1.0 / width;
        double two_lanes = (1 - clear_probability) * (1 - clear_probability);
        rate += block_fraction * two_lanes * two_lanes * two_lanes * two_lanes;
    }
    return rate;
}

static double get_set_probability(double probability_per_trial, double trials) {
    return trials > 0 ? -expm1(trials * log1p(-probability_per_trial)) : 0;
}

/* A 32-bit hash modulo m is biased toward the first 2^32 mod m bits, which matters for large m. */
static double get_classic_hit_probability(uint64_t bits, double trials) {
    uint64_t hashes_per_bit = MAX_CLASSIC_BITS / bits;
    uint64_t biased_bits = MAX_CLASSIC_BITS % bits;
    double low = (double)hashes_per_bit / 0x1p32;
    double high = fmin(low + 0x1p-32, 1);
    return (double)biased_bits * high * get_set_probability(high, trials) +
           (double)(bits - biased_bits) * low * get_set_probability(low, trials);
}

/* Returns the probability that one position of an absent key is set. */
static double get_hit_probability(const dibs_filter_shape *shape, double items) {
    double trials = items * shape->hashes;
    if (shape->kind == DIBS_FILTER_CLASSIC) {
        return get_classic_hit_probability(shape->bits, trials);
    }
    return get_set_probability(1 / (double)get_position_count(shape), trials);
}

double estimate_item_count(const dibs_filter_shape *shape, double hit_probability) {
    if (hit_probability == 0) {
        return 0;
    }
    /* The estimate diverges for a full filter, so treat half a position as clear. */
    hit_probability = fmin(hit_probability, 1 - 0.5 / (double)get_position_count(shape));
    double low = 0;
    double high = 64 * (double)shape->bits;
    while (high - low > 0.01 + high * 1e-12) {
        double middle = (low + high) / 2;
        *(get_hit_probability(shape, middle) < hit_probability ? &low : &high) = middle;
    }
    return fmax(high, 1);
}

/* Returns the expected rate, ignoring 64-bit hash collisions. */
static double get_layout_rate(const dibs_filter_shape *shape, double items) {
    if (shape->kind == DIBS_FILTER_CLASSIC) {
        return pow(get_hit_probability(shape, items), shape->hashes);
    }
    double probes = (double)shape->hashes / BLOCK_LANES;
    double block_count = (double)shape->bits / BLOCK_BITS;
    return pow(get_probe_rate(items * probes / block_count, get_lane_width(shape->kind)), probes);
}

double get_collision_rate(double items) {
    return items / 0x1p64;
}

double dibs_filter_expected_rate(const dibs_filter_shape *shape, uint64_t items) {
    double rate = get_layout_rate(shape, (double)items);
    if (shape->kind != DIBS_FILTER_CLASSIC) {
        rate += get_collision_rate((double)items);
    }
    return fmin(rate, 1);
}

/* The model predicts a mean, which half of all filters would exceed. A plan therefore targets a
 * slightly lower rate and adds headroom for 2 sqrt(n) keys, about three standard deviations for a
 * small filter. The headroom is reduced if a blocked filter would exceed MAX_BLOCKED_OVERHEAD. */
static const double TARGET_RATE_FACTOR = 0.988;
static const double HEADROOM_FACTOR = 2;
static const double MAX_BLOCKED_OVERHEAD = 1.15;
static const double MIN_BOUNDED_ITEMS = 1000;
static const double MAX_BOUNDED_RATE = 0.01;

/* Layer i gets 0.18 * 0.8^i of a growing filter's rate. That sums to 0.9; the remainder covers hash
 * collisions. Small layers grow faster, because every layer adds to the lookup time. */
static const double FIRST_LAYER_RATE_FACTOR = 0.18;
static const double NEXT_LAYER_RATE_FACTOR = 0.8;
static const double COLLISION_RATE_FACTOR = 0.1;
enum {
    MIN_LAYER_ITEMS = 1024,
    SMALL_LAYER_ITEMS = 1 << 22
};

static bool is_valid_rate(double rate) {
    return rate > 0 && rate < 1;
}

/* Finds the minimum bits, then the minimum hashes, at which `items` keys give at most `rate`. */
static bool find_smallest_shape(dibs_filter_shape *shape, double items, double rate) {
    bool classic = shape->kind == DIBS_FILTER_CLASSIC;
    uint64_t unit = classic ? 1 : BLOCK_BITS;
    uint32_t stride = classic ? 1 : BLOCK_LANES;
    uint64_t high = classic ? MAX_CLASSIC_BITS : MAX_BLOCKS;
    bool found = false;
    dibs_filter_shape candidate = *shape;
    for (candidate.hashes = stride; candidate.hashes <= DIBS_FILTER_MAX_HASHES && high > 0;
         candidate.hashes += stride) {
        candidate.bits = high * unit;
        if (get_layout_rate(&candidate, items) > rate) {
            continue;
        }
        uint64_t low = 0;
        while (high - low > 1) {
            uint64_t middle = low + (high - low) / 2;
            candidate.bits = middle * unit;
            *(get_layout_rate(&candidate, items) > rate ? &low : &high) = middle;
        }
        shape->bits = high * unit;
        shape->hashes = candidate.hashes;
        found = true;
        high--;
    }
    return found;
}

/* Sets bits and hashes for the shape's capacity. */
static dibs_filter_status size_layer(dibs_filter_shape *shape, double rate) {
    double items = fmax((double)shape->capacity, 1);
    double max_bits = MAX_BLOCKED_OVERHEAD * items * -log(shape->rate) / (M_LN2 * M_LN2);
    bool bounded = shape->kind == DIBS_FILTER_BLOCKED && items >= MIN_BOUNDED_ITEMS &&
                   shape->rate <= MAX_BOUNDED_RATE;
    for (int quarters = 4; quarters >= 0; quarters--) {
        if (!find_smallest_shape(shape, items + HEADROOM_FACTOR * sqrt(items) * quarters / 4,
                                 rate * TARGET_RATE_FACTOR)) {
            return shape->kind == DIBS_FILTER_CLASSIC ? DIBS_FILTER_NEEDS_BLOCKED
                                                      : DIBS_FILTER_TOO_LARGE;
        }
        if (!bounded || (double)shape->bits <= max_bits) {
            break;
        }
    }
    return DIBS_FILTER_OK;
}

dibs_filter_shape get_first_layer_shape(const dibs_filter_shape *shape) {
    dibs_filter_shape first = *shape;
    if (shape->kind == DIBS_FILTER_GROWING) {
        first.kind = DIBS_FILTER_BLOCKED;
        first.rate *= FIRST_LAYER_RATE_FACTOR;
    }
    return first;
}

dibs_filter_status plan_next_layer(dibs_filter_shape *next, const dibs_filter_shape *last) {
    *next = *last;
    next->rate *= NEXT_LAYER_RATE_FACTOR;
    if (__builtin_mul_overflow(last->capacity, last->capacity < SMALL_LAYER_ITEMS ? 4 : 2,
                               &next->capacity)) {
        return DIBS_FILTER_TOO_LARGE;
    }
    return size_layer(next, next->rate);
}

static dibs_filter_status size_growing(dibs_filter_shape *shape) {
    if (shape->capacity < MIN_LAYER_ITEMS) {
        shape->capacity = MIN_LAYER_ITEMS;
    }
    if (get_collision_rate((double)shape->capacity) > shape->rate * COLLISION_RATE_FACTOR) {
        return DIBS_FILTER_TOO_LARGE;
    }
    dibs_filter_shape first = get_first_layer_shape(shape);
    dibs_filter_status status = size_layer(&first, first.rate);
    shape->bits = first.bits;
    shape->hashes = first.hashes;
    return status;
}

dibs_filter_status dibs_filter_plan(dibs_filter_shape *shape, dibs_filter_kind kind, uint64_t items,
                                    double rate) {
    *shape = (dibs_filter_shape){.kind = kind, .capacity = items, .rate = rate};
    if (!is_valid_rate(rate)) {
        return DIBS_FILTER_BAD_RATE;
    }
    switch (kind) {
    case DIBS_FILTER_BLOCKED:
    case DIBS_FILTER_COUNTING:
        return size_layer(shape, rate - get_collision_rate((double)items));
    case DIBS_FILTER_CLASSIC:
        return size_layer(shape, rate);
    case DIBS_FILTER_GROWING:
        return size_growing(shape);
    }
    return DIBS_FILTER_BAD_KIND;
}

dibs_filter_status dibs_filter_check_shape(const dibs_filter_shape *shape) {
    if (!dibs_filter_kind_name(shape->kind)) {
        return DIBS_FILTER_BAD_KIND;
    }
    if (shape->rate != 0 && !is_valid_rate(shape->rate)) {
        return DIBS_FILTER_BAD_RATE;
    }
    if (shape->bits == 0 || shape->hashes == 0 || shape->hashes > DIBS_FILTER_MAX_HASHES) {
        return DIBS_FILTER_BAD_SHAPE;
    }
    if (shape->kind == DIBS_FILTER_CLASSIC) {
        return shape->bits <= MAX_CLASSIC_BITS ? DIBS_FILTER_OK : DIBS_FILTER_NEEDS_BLOCKED;
    }
    bool is_planned = shape->capacity > 0 && shape->rate > 0;
    if (shape->bits % BLOCK_BITS != 0 || shape->hashes % BLOCK_LANES != 0 ||
        (shape->kind == DIBS_FILTER_GROWING && !is_planned)) {
        return DIBS_FILTER_BAD_SHAPE;
    }
    return shape->bits / BLOCK_BITS <= MAX_BLOCKS ? DIBS_FILTER_OK : DIBS_FILTER_TOO_LARGE;
}
