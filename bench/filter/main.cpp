// The filter benchmark: prints Markdown tables that compare dibs with its peers, or its kinds.
#include "measure.hpp"

#include <cstdio>
#include <sstream>
#include <stdexcept>

namespace {

const char USAGE[] = "usage: filter-bench peers|boost|kinds [--sizes N,...] [--rounds N]\n"
                     "                    [--keys usernames,emails,uuids,urls,integers]";

struct Options {
    std::string table;
    std::string keys = "usernames,emails,uuids,urls,integers";
    std::string sizes = "1000,100000,20000000";
    std::string rounds = "5";
};

Options parse_options(const std::vector<std::string> &arguments) {
    if (arguments.size() % 2 == 0 ||
        (arguments[0] != "peers" && arguments[0] != "boost" && arguments[0] != "kinds")) {
        throw std::runtime_error(USAGE);
    }
    Options options{.table = arguments[0]};
    for (size_t i = 1; i < arguments.size(); i += 2) {
        if (arguments[i] == "--keys") {
            options.keys = arguments[i + 1];
        } else if (arguments[i] == "--sizes") {
            options.sizes = arguments[i + 1];
        } else if (arguments[i] == "--rounds") {
            options.rounds = arguments[i + 1];
        } else {
            throw std::runtime_error(USAGE);
        }
    }
    return options;
}

std::vector<std::string> split_list(const std::string &list) {
    std::vector<std::string> parts;
    std::istringstream stream(list);
    for (std::string part; std::getline(stream, part, ',');) {
        parts.push_back(part);
    }
    return parts;
}

int parse_count(const std::string &text) {
    char *end = nullptr;
    long number = std::strtol(text.c_str(), &end, 10);
    if (*end || number < 1 || number > INT32_MAX) {
        throw std::runtime_error("expected a positive integer: " + text);
    }
    return int(number);
}

void print_rows(const std::vector<Entry> &entries, const std::string &shape, uint64_t items) {
    std::printf("\n### %s, %lu keys, %s kernel\n\n", shape.c_str(), items,
                dibs_filter_kernel_name());
    std::printf("| %-30s | bits/key   | rate   | add          | present      | absent       |\n"
                "|---|---|---|---|---|---|\n",
                "ns per key");
    for (const Entry &entry : entries) {
        std::printf("| %-30s | %10.2f | %5.3f%% |", entry.name.c_str(),
                    double(entry.implementation->get_bit_count()) / double(items),
                    100 * entry.measured_rate);
        for (const Timing &timing : entry.timings) {
            std::printf(" %6.2f ±%3.0f%% |", timing.get_median(), 100 * timing.get_spread());
        }
        std::printf("\n");
    }
}

// Prints the speedup of `subject` over the faster of two peers, for each operation.
void print_speedup(const char *name, const Entry &subject, const Entry &first_peer,
                   const Entry &second_peer) {
    std::printf("| %-30s | %10s | %6s |", name, "", "");
    for (size_t operation = 0; operation < OPERATION_COUNT; operation++) {
        double best = std::min(first_peer.timings[operation].get_median(),
                               second_peer.timings[operation].get_median());
        std::printf(" %6.2fx      |", best / subject.timings[operation].get_median());
    }
    std::printf("\n");
}

void compare_peers(const std::string &shape, uint64_t items, int rounds, bool with_libbloom) {
    enum {
        BATCH,
        BOOST_BULK,
        SINGLE,
        BOOST_SINGLE,
        LIBBLOOM
    };
    std::vector<Entry> entries;
    entries.push_back({"dibs, batch", make_dibs(DIBS_FILTER_BLOCKED, items, RATE, ALL_KEYS)});
    entries.push_back({"Boost.Bloom, bulk", make_boost(items, shape == "integers", ALL_KEYS)});
    entries.push_back({"dibs, one key", make_dibs(DIBS_FILTER_BLOCKED, items, RATE, ONE_KEY)});
    entries.push_back({"Boost.Bloom, one key", make_boost(items, shape == "integers", ONE_KEY)});
    if (with_libbloom) {
        entries.push_back({"libbloom, one key", make_libbloom(items)});
    }
    measure_entries(entries, shape, items, rounds);
    print_rows(entries, shape, items);
    print_speedup("batch against Boost's best", entries[BATCH], entries[BOOST_BULK],
                  entries[BOOST_SINGLE]);
    print_speedup("one key against Boost", entries[SINGLE], entries[BOOST_SINGLE],
                  entries[BOOST_SINGLE]);
    if (with_libbloom) {
        print_speedup("one key against libbloom", entries[SINGLE], entries[LIBBLOOM],
                      entries[LIBBLOOM]);
    }
}

void compare_kinds(const std::string &shape, uint64_t items, int rounds) {
    std::vector<Entry> entries;
    auto add_entries = [&](const std::string &name, dibs_filter_kind kind, double rate) {
        entries.push_back({name + ", batch", make_dibs(kind, items, rate, ALL_KEYS)});
        entries.push_back({name + ", one key", make_dibs(kind, items, rate, ONE_KEY)});
    };
    for (auto kind :
         {DIBS_FILTER_BLOCKED, DIBS_FILTER_CLASSIC, DIBS_FILTER_COUNTING, DIBS_FILTER_GROWING}) {
        add_entries(dibs_filter_kind_name(kind), kind, RATE);
    }
    add_entries("blocked at 1e-9", DIBS_FILTER_BLOCKED, 1e-9);
    entries.push_back(
        {"blocked, 1,024 keys per call", make_dibs(DIBS_FILTER_BLOCKED, items, RATE, 1024)});
    measure_entries(entries, shape, items, rounds);
    print_rows(entries, shape, items);
}

} // namespace

int main(int count, char **arguments) try {
    Options options = parse_options({arguments + 1, arguments + count});
    for (const std::string &shape : split_list(options.keys)) {
        for (const std::string &size : split_list(options.sizes)) {
            if (options.table == "kinds") {
                compare_kinds(shape, parse_count(size), parse_count(options.rounds));
            } else {
                compare_peers(shape, parse_count(size), parse_count(options.rounds),
                              options.table == "peers");
            }
            std::fflush(stdout);
        }
    }
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
