// The Boost.Bloom and libbloom implementations. Boost uses its SIMD layout, huge pages and the
// fastest hash found for it, inlined: XXH3 for strings, and boost::hash for integers.
#include "implementation.hpp"

#define XXH_INLINE_ALL
#include <bloom.h>
#include <boost/bloom.hpp>
#include <stdexcept>
#include <xxhash.h>

namespace {

// Boost's bulk calls take iterators. These run over the offsets, so no views have to be stored.
struct Strings {
    using Key = uint32_t;

    struct Hash {
        using is_avalanching = std::true_type;
        const char *const *bytes;

        [[gnu::always_inline]] size_t operator()(const uint32_t &start) const {
            return XXH3_64bits(*bytes + start, (&start)[1] - start);
        }
    };

    const char *bytes = nullptr;

    Hash hash() const {
        return {&bytes};
    }

    const Key *begin(const Keys &keys) {
        bytes = keys.bytes.data();
        return keys.offsets.data();
    }
};

struct Integers {
    using Key = uint64_t;
    using Hash = boost::hash<uint64_t>;

    Hash hash() const {
        return {};
    }

    const Key *begin(const Keys &keys) {
        return keys.integers.data();
    }
};

template <class Source> class Boost : public Implementation {
    using Key = Source::Key;
    using Filter = boost::bloom::filter<Key, 1, boost::bloom::fast_multiblock32<8>, 0,
                                        typename Source::Hash, HugePages<unsigned char>>;
    mutable Source source;
    Filter filter;
    bool bulk;

  public:
    Boost(uint64_t items, bool in_bulk) : filter(items, RATE, source.hash()), bulk(in_bulk) {}

    void clear() override {
        filter.clear();
    }

    [[gnu::flatten]] void add(const Keys &keys) override {
        const Key *key = source.begin(keys);
        const Key *end = key + keys.size();
        if (bulk) {
            return filter.insert(key, end);
        }
        for (; key < end; key++) {
            filter.insert(*key);
        }
    }

    [[gnu::flatten]] void check(const Keys &keys, bool *maybe) const override {
        const Key *key = source.begin(keys);
        const Key *end = key + keys.size();
        if (bulk) {
            return filter.may_contain(key, end, [&](const Key &, bool found) { *maybe++ = found; });
        }
        for (; key < end; key++) {
            *maybe++ = filter.may_contain(*key);
        }
    }

    uint64_t get_bit_count() const override {
        return filter.capacity();
    }
};

class Libbloom : public Implementation {
    mutable bloom filter;

  public:
    explicit Libbloom(uint64_t items) {
        if (bloom_init(&filter, int(items), RATE) != 0) {
            throw std::runtime_error("bloom_init() rejected this item count");
        }
    }

    ~Libbloom() override {
        bloom_free(&filter);
    }

    void clear() override {
        bloom_reset(&filter);
    }

    void add(const Keys &keys) override {
        keys.for_each(
            [&](size_t, const char *key, size_t length) { bloom_add(&filter, key, int(length)); });
    }

    void check(const Keys &keys, bool *maybe) const override {
        keys.for_each([&](size_t i, const char *key, size_t length) {
            maybe[i] = bloom_check(&filter, key, int(length)) == 1;
        });
    }

    uint64_t get_bit_count() const override {
        return uint64_t(filter.bits);
    }
};

} // namespace

std::unique_ptr<Implementation> make_boost(uint64_t items, bool integers, size_t keys_per_call) {
    if (integers) {
        return std::make_unique<Boost<Integers>>(items, keys_per_call != ONE_KEY);
    }
    return std::make_unique<Boost<Strings>>(items, keys_per_call != ONE_KEY);
}

std::unique_ptr<Implementation> make_libbloom(uint64_t items) {
    return std::make_unique<Libbloom>(items);
}
