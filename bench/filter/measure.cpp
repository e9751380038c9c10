// Each operation is timed on one to five million keys. Adds go into an empty, full-size filter;
// lookups query one that holds all its keys.
#include "measure.hpp"

#include <algorithm>
#include <chrono>
#include <stdexcept>

namespace {

constexpr uint64_t MIN_STREAM_KEYS = 1'000'000, MAX_STREAM_KEYS = 5'000'000;

double get_quartile(std::vector<double> samples, size_t quarters) {
    std::ranges::sort(samples);
    return samples[(samples.size() - 1) * quarters / 4];
}

template <class Function> void record_time(Timing &timing, const Keys &keys, Function function) {
    auto start = std::chrono::steady_clock::now();
    function();
    std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
    timing.samples.push_back(elapsed.count() / double(keys.size()));
}

// Returns the fraction of keys that matched.
double time_lookups(Entry &entry, Operation operation, const Keys &keys) {
    auto maybe = std::make_unique<bool[]>(keys.size());
    record_time(entry.timings[operation], keys,
                [&] { entry.implementation->check(keys, maybe.get()); });
    return double(std::count(&maybe[0], &maybe[keys.size()], true)) / double(keys.size());
}

} // namespace

double Timing::get_median() const {
    return get_quartile(samples, 2);
}

double Timing::get_spread() const {
    return (get_quartile(samples, 3) - get_quartile(samples, 1)) / 2 / get_median();
}

void measure_entries(std::vector<Entry> &entries, const std::string &shape, uint64_t items,
                     int rounds) {
    size_t stream = std::clamp(items, MIN_STREAM_KEYS, MAX_STREAM_KEYS);
    Keys present = make_present_keys(shape, 0, stream, items);
    Keys absent = make_absent_keys(shape, stream);
    for (int round = 0; round < rounds; round++) {
        for (Entry &entry : entries) {
            entry.implementation->clear();
            record_time(entry.timings[ADD], present, [&] { entry.implementation->add(present); });
        }
    }
    for (uint64_t first = stream; first < items; first += MIN_STREAM_KEYS) {
        Keys more =
            make_present_keys(shape, first, std::min(MIN_STREAM_KEYS, items - first), items);
        for (Entry &entry : entries) {
            entry.implementation->fill(more);
        }
    }
    for (int round = 0; round < rounds; round++) {
        for (Entry &entry : entries) {
            if (time_lookups(entry, PRESENT, present) != 1) {
                throw std::runtime_error(entry.name + " returned a false negative");
            }
        }
        for (Entry &entry : entries) {
            entry.measured_rate = time_lookups(entry, ABSENT, absent);
            if (entry.measured_rate > 2 * RATE) {
                throw std::runtime_error(entry.name + " has too many false positives");
            }
        }
    }
}
