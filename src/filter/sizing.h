/* The rate model and layer sizing, as far as the rest of the library uses them. */
#ifndef DIBS_FILTER_SIZING_H
#define DIBS_FILTER_SIZING_H

#include "dibs/filter.h"

/* Returns the number of bits, or of counters in a counting filter. */
uint64_t get_position_count(const dibs_filter_shape *shape);

/* Returns the probability that an absent key has the 64-bit hash of one of `items` keys. */
double get_collision_rate(double items);

/* Returns the key count at which one position of an absent key is set with `hit_probability`. */
double estimate_item_count(const dibs_filter_shape *shape, double hit_probability);

/* Returns `shape` itself, unless the filter is growing. */
dibs_filter_shape get_first_layer_shape(const dibs_filter_shape *shape);

/* Plans the layer that follows `last` in a growing filter. */
dibs_filter_status plan_next_layer(dibs_filter_shape *next, const dibs_filter_shape *last);

#endif
