// The key shapes. An absent key differs from every present one in the range of one character.
#include "keys.hpp"

#include <map>
#include <stdexcept>

namespace {

// SplitMix64.
struct Random {
    uint64_t state;

    uint64_t next() {
        uint64_t mixed = state += 0x9E3779B97F4A7C15;
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
        return mixed ^ mixed >> 31;
    }

    uint64_t next_below(uint64_t limit) {
        return uint64_t(__uint128_t{next()} * limit >> 64);
    }
};

struct KeyWriter {
    Keys &keys;
    Random random;
    bool absent;

    KeyWriter &append_text(std::string_view piece) {
        keys.bytes.insert(keys.bytes.end(), piece.begin(), piece.end());
        return *this;
    }

    KeyWriter &append_random(size_t count, std::string_view alphabet) {
        keys.bytes.resize(keys.bytes.size() + count);
        char *out = keys.bytes.data() + keys.bytes.size() - count;
        for (uint64_t fraction = 0, i = 0; i < count; i++) {
            __uint128_t product = __uint128_t{i % 8 ? fraction : random.next()} * alphabet.size();
            out[i] = alphabet[size_t(product >> 64)];
            fraction = uint64_t(product);
        }
        return *this;
    }

    KeyWriter &append_word(size_t length) {
        return append_random(1, absent ? "nopqrstuvwxyz" : "abcdefghijklm")
            .append_random(length - 1, "abcdefghijklmnopqrstuvwxyz0123456789._");
    }

    KeyWriter &append_hex(size_t count) {
        return append_random(count, "0123456789abcdef");
    }

    void end_key() {
        keys.offsets.push_back(uint32_t(keys.bytes.size()));
    }
};

// 3 to 20 bytes, 11.5 on average.
KeyWriter &append_name(KeyWriter &out) {
    size_t length = 3 + out.random.next_below(9);
    return out.append_word(length + out.random.next_below(10));
}

void write_username(KeyWriter &out) {
    append_name(out).end_key();
}

void write_email(KeyWriter &out) {
    const char *hosts[] = {"@example.com", "@mail.example", "@post.example.org", "@a.example"};
    append_name(out).append_text(hosts[out.random.next_below(4)]).end_key();
}

void write_uuid(KeyWriter &out) {
    out.append_random(1, out.absent ? "89abcdef" : "01234567")
        .append_hex(7)
        .append_text("-")
        .append_hex(4)
        .append_text("-4")
        .append_hex(3);
    out.append_text("-")
        .append_random(1, "89ab")
        .append_hex(3)
        .append_text("-")
        .append_hex(12)
        .end_key();
}

// 100 bytes.
void write_url(KeyWriter &out) {
    out.append_text("https://")
        .append_word(12)
        .append_text(".example/articles/")
        .append_word(42)
        .append_text("?id=")
        .append_hex(16)
        .end_key();
}

void write_integer(KeyWriter &out) {
    out.keys.integers.push_back(out.random.next() << 1 | out.absent);
}

template <class Numbering>
Keys make_keys(const std::string &shape, size_t count, bool absent, Numbering number) {
    static const std::map<std::string, void (*)(KeyWriter &)> shapes = {
        {"usernames", write_username}, {"emails", write_email},     {"uuids", write_uuid},
        {"urls", write_url},           {"integers", write_integer},
    };
    auto found = shapes.find(shape);
    if (found == shapes.end()) {
        throw std::runtime_error("unknown --keys value: " + shape);
    }
    Keys keys;
    for (size_t i = 0; i < count; i++) {
        KeyWriter out{keys, {Random{number(i) * 2 + absent}.next()}, absent};
        found->second(out);
    }
    return keys;
}

} // namespace

Keys make_present_keys(const std::string &shape, uint64_t first, size_t count, uint64_t items) {
    return make_keys(shape, count, false, [&](uint64_t i) {
        return first + i < items ? first + i : Random{first + i}.next_below(items);
    });
}

Keys make_absent_keys(const std::string &shape, size_t count) {
    return make_keys(shape, count, true, [](uint64_t i) { return i; });
}
