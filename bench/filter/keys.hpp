// Deterministic synthetic keys of several shapes.
#pragma once

#include "huge_pages.hpp"

#include <cstdint>
#include <string>
#include <string_view>

// Either strings in one buffer with offsets, or integers.
struct Keys {
    HugeVector<char> bytes;
    HugeVector<uint32_t> offsets{0};
    HugeVector<uint64_t> integers;

    size_t size() const {
        return integers.size() + offsets.size() - 1;
    }

    // Calls visit(index, bytes, length) on each key, with no branch of its own in the loop.
    template <class Visitor> void for_each(Visitor visit) const {
        const uint64_t *numbers = integers.data();
        for (size_t i = 0, count = integers.size(); i < count; i++) {
            visit(i, reinterpret_cast<const char *>(numbers + i), sizeof *numbers);
        }
        const char *characters = bytes.data();
        const uint32_t *boundaries = offsets.data();
        for (size_t i = 0, count = offsets.size() - 1; i < count; i++) {
            visit(i, characters + boundaries[i], size_t{boundaries[i + 1] - boundaries[i]});
        }
    }
};

// Returns `count` keys, numbered from `first`. Numbers from `items` on repeat earlier keys at
// random, so that a small filter gets a long stream that the branch predictor cannot learn.
Keys make_present_keys(const std::string &shape, uint64_t first, size_t count, uint64_t items);

// Returns keys that make_present_keys() never returns.
Keys make_absent_keys(const std::string &shape, size_t count);
