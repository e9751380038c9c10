// Times implementations in interleaved rounds on the same keys, and verifies their results.
#pragma once

#include "implementation.hpp"

#include <array>

enum Operation {
    ADD,
    PRESENT,
    ABSENT,
    OPERATION_COUNT
};

// Nanoseconds per key, one sample per round.
struct Timing {
    std::vector<double> samples;

    double get_median() const;
    // Half the interquartile range, relative to the median.
    double get_spread() const;
};

struct Entry {
    std::string name;
    std::unique_ptr<Implementation> implementation;
    std::array<Timing, OPERATION_COUNT> timings{};
    double measured_rate = 0;
};

// Throws on a false negative, or on a false-positive rate above 2 * RATE.
void measure_entries(std::vector<Entry> &entries, const std::string &shape, uint64_t items,
                     int rounds);
