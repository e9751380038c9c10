// The dibs implementation, through its public API.
#include "implementation.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace {

void require_ok(dibs_filter_status status) {
    if (status != DIBS_FILTER_OK) {
        throw std::runtime_error(dibs_filter_status_text(status));
    }
}

template <class Call> void for_each_batch(const Keys &keys, size_t batch_size, Call call) {
    for (size_t first = 0, count = 0; first < keys.size(); first += count) {
        count = std::min(batch_size, keys.size() - first);
        require_ok(call(keys.integers.empty()
                            ? dibs_filter_strings(keys.bytes.data(), &keys.offsets[first], count)
                            : dibs_filter_integers(&keys.integers[first], count),
                        first));
    }
}

class Dibs : public Implementation {
    dibs_filter_shape shape;
    dibs_filter *filter = nullptr;
    size_t keys_per_call;

    void add_batches(const Keys &keys, size_t batch_size) {
        for_each_batch(keys, batch_size,
                       [&](auto batch, size_t) { return dibs_filter_add_many(filter, batch); });
    }

  public:
    // A growing filter is planned for one key, so that growth is part of the measurement.
    Dibs(dibs_filter_kind kind, uint64_t items, double rate, size_t batch_size)
        : keys_per_call(batch_size) {
        require_ok(dibs_filter_plan(&shape, kind, kind == DIBS_FILTER_GROWING ? 1 : items, rate));
    }

    ~Dibs() override {
        dibs_filter_free(filter);
    }

    void clear() override {
        if (!filter || shape.kind == DIBS_FILTER_GROWING) {
            dibs_filter_free(filter);
            require_ok(dibs_filter_create_shaped(&filter, &shape));
        }
        dibs_filter_layer layer;
        dibs_filter_layer_at(filter, 0, &layer);
        std::memset(layer.bytes, 0, layer.size);
    }

    void add(const Keys &keys) override {
        if (keys_per_call != ONE_KEY) {
            return add_batches(keys, keys_per_call);
        }
        keys.for_each([to = filter](size_t, const char *key, size_t length) {
            dibs_filter_add(to, key, length);
        });
    }

    void fill(const Keys &keys) override {
        add_batches(keys, ALL_KEYS);
    }

    void check(const Keys &keys, bool *maybe) const override {
        if (keys_per_call != ONE_KEY) {
            return for_each_batch(keys, keys_per_call, [&](auto batch, size_t first) {
                return dibs_filter_may_contain_many(filter, batch, maybe + first);
            });
        }
        keys.for_each([in = filter, maybe](size_t i, const char *key, size_t length) {
            maybe[i] = dibs_filter_may_contain(in, key, length);
        });
    }

    uint64_t get_bit_count() const override {
        return dibs_filter_measure(filter).shape.bits;
    }
};

} // namespace

std::unique_ptr<Implementation> make_dibs(dibs_filter_kind kind, uint64_t items, double rate,
                                          size_t keys_per_call) {
    return std::make_unique<Dibs>(kind, items, rate, keys_per_call);
}
