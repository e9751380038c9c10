/* Read-only inspection: layers, a key's positions, and load statistics computed from the bits. */
#include "filter/kernel.h"
#include "filter/sizing.h"

#include <math.h>

typedef struct layer_stats {
    uint64_t set_count;     /* positions that are set */
    double hit_probability; /* that one position of an absent key is set */
    double rate;
} layer_stats;

/* On baseline x86-64, __builtin_popcountll() is a library call and slower than this. */
static unsigned count_bits(uint64_t word) {
    word -= word >> 1 & 0x5555555555555555;
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
    return (unsigned)(((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56);
}

/* Returns one set bit per nonzero counter. */
static uint64_t get_nonzero_counters(uint64_t word) {
    word |= word >> 1;
    return (word | word >> 2) & 0x1111111111111111;
}

static layer_stats measure_blocked_layer(const layer *source) {
    bool counting = source->shape.kind == DIBS_FILTER_COUNTING;
    uint64_t set_count = 0;
    double matching_patterns = 0;
    for (uint64_t block = 0; block < source->block_count; block++) {
        int64_t patterns = 1;
        for (unsigned lane = 0; lane < BLOCK_LANES; lane++) {
            uint64_t word = load_word(&source->words[block * BLOCK_LANES + lane]);
            unsigned bit_count = count_bits(counting ? get_nonzero_counters(word) : word);
            set_count += bit_count;
            patterns *= bit_count;
        }
        matching_patterns += (double)patterns;
    }
    double all_patterns =
        (double)source->block_count * pow(get_lane_width(source->shape.kind), BLOCK_LANES);
    return (layer_stats){set_count, (double)set_count / (double)get_position_count(&source->shape),
                         pow(matching_patterns / all_patterns, get_probe_count(source))};
}

/* Modulo bias: each of the first 2^32 mod m bits is selected by one more hash value than the rest.
 */
static layer_stats measure_classic_layer(const layer *source) {
    uint64_t biased_words = MAX_CLASSIC_BITS % source->shape.bits / 64;
    uint64_t hashes_per_bit = MAX_CLASSIC_BITS / source->shape.bits;
    uint64_t set_count = 0;
    uint64_t hits = 0;
    for (size_t i = 0; i < get_word_count(source); i++) {
        unsigned bit_count = count_bits(load_word(&source->words[i]));
        set_count += bit_count;
        hits += bit_count * (hashes_per_bit + (i < biased_words));
    }
    double hit_probability = (double)hits / (double)MAX_CLASSIC_BITS;
    return (layer_stats){set_count, hit_probability, pow(hit_probability, source->shape.hashes)};
}

dibs_filter_info dibs_filter_measure(const dibs_filter *filter) {
    dibs_filter_info info = {.shape = filter->shape, .layers = filter->layer_count};
    bool classic = filter->shape.kind == DIBS_FILTER_CLASSIC;
    uint64_t set_count = 0;
    info.shape.bits = 0;
    info.shape.capacity = 0;
    for (const layer *current = filter->layers; current < filter->layers + info.layers; current++) {
        layer_stats stats =
            classic ? measure_classic_layer(current) : measure_blocked_layer(current);
        set_count += stats.set_count;
        info.shape.bits += current->shape.bits;
        info.shape.capacity += current->shape.capacity;
        info.shape.hashes = current->shape.hashes;
        info.current_rate += (1 - info.current_rate) * stats.rate;
        info.estimated_items +=
            filter->shape.kind == DIBS_FILTER_GROWING
                ? load_word(&current->items)
                : (uint64_t)round(estimate_item_count(&current->shape, stats.hit_probability));
    }
    if (!classic) {
        info.current_rate +=
            (1 - info.current_rate) * get_collision_rate((double)info.estimated_items);
    }
    info.bytes = (info.shape.bits + 7) / 8;
    info.fill = (double)set_count / (double)get_position_count(&info.shape);
    info.saturated = info.fill >= DIBS_FILTER_SATURATED_FILL;
    return info;
}

dibs_filter_shape dibs_filter_shape_of(const dibs_filter *filter) {
    return filter->shape;
}

bool dibs_filter_layer_at(const dibs_filter *filter, uint32_t index, dibs_filter_layer *view) {
    if (index >= filter->layer_count) {
        return false;
    }
    const layer *found = &filter->layers[index];
    *view = (dibs_filter_layer){found->shape, (uint8_t *)found->words, (found->shape.bits + 7) / 8};
    return true;
}

void dibs_filter_positions(const dibs_filter_shape *shape, const void *key, size_t length,
                           uint64_t *positions) {
    if (shape->kind == DIBS_FILTER_CLASSIC) {
        uint32_t positions32[DIBS_FILTER_MAX_HASHES];
        PORTABLE_KERNEL.get_classic_positions(shape, key, length, positions32);
        for (uint32_t i = 0; i < shape->hashes; i++) {
            positions[i] = positions32[i];
        }
        return;
    }
    unsigned width = get_lane_width(shape->kind);
    uint64_t probe = hash_key(shape->seed, key, length);
    for (uint32_t first = 0; first < shape->hashes; first += BLOCK_LANES) {
        uint64_t first_lane = get_block_index(probe, shape->bits / BLOCK_BITS) * BLOCK_LANES;
        for (unsigned lane = 0; lane < BLOCK_LANES; lane++) {
            positions[first + lane] =
                (first_lane + lane) * width + get_lane_position(get_pattern(probe), lane, width);
        }
        probe = get_next_probe(probe);
    }
}
