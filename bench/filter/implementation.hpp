// The interface to a benchmarked filter, sized for `items` keys at RATE.
#pragma once

#include "keys.hpp"

#include <dibs/filter.h>
#include <memory>

constexpr double RATE = 0.01;

struct Implementation {
    virtual ~Implementation() = default;

    // Leaves the filter empty, with its memory already paged in.
    virtual void clear() = 0;
    virtual void add(const Keys &keys) = 0;
    virtual void check(const Keys &keys, bool *maybe) const = 0;
    virtual uint64_t get_bit_count() const = 0;

    // Adds keys outside the timed section, by the fastest method.
    virtual void fill(const Keys &keys) {
        add(keys);
    }
};

// Values of keys_per_call.
constexpr size_t ONE_KEY = 1, ALL_KEYS = SIZE_MAX;

std::unique_ptr<Implementation> make_dibs(dibs_filter_kind kind, uint64_t items, double rate,
                                          size_t keys_per_call);
std::unique_ptr<Implementation> make_boost(uint64_t items, bool integers, size_t keys_per_call);
std::unique_ptr<Implementation> make_libbloom(uint64_t items);
