/* Rate tests that need a minute and 1 GB of memory. `make stress` runs them; ctest does not. */
#include "filter/support.h"

#include <stdio.h>

static void measure_blocked(uint64_t items, double rate, uint64_t queries) {
    dibs_filter *filter = make_filter(DIBS_FILTER_BLOCKED, items, rate, 0x9C3A5E71D2B4F608);
    add_range(filter, 0, items);
    assert_int_equal(count_matches(filter, items - 1000000, 1000000), 1000000);
    assert_within_rate(count_matches(filter, items, queries), queries, rate);
    dibs_filter_free(filter);
}

/* Uses text keys: MurmurHash3 exceeds the rate on this many small integers (see
 * docs/filter-library.md). */
static void classic_meets_its_rate_with_300_million_keys(void **state) {
    (void)state;
    enum {
        ITEMS = 300000000,
        QUERIES = 10000000,
        BATCH_SIZE = 1000
    };
    dibs_filter *filter = make_filter(DIBS_FILTER_CLASSIC, ITEMS, 0.01, 0);
    uint64_t matches = 0;
    for (int first = 0; first < ITEMS + QUERIES; first += BATCH_SIZE) {
        char text[BATCH_SIZE * 16];
        uint32_t offsets[BATCH_SIZE + 1] = {0};
        bool maybe[BATCH_SIZE];
        for (int i = 0; i < BATCH_SIZE; i++) {
            offsets[i + 1] = offsets[i] + sprintf(text + offsets[i], "%d", first + i);
        }
        dibs_filter_keys keys = dibs_filter_strings(text, offsets, BATCH_SIZE);
        assert_ok(first < ITEMS ? dibs_filter_add_many(filter, keys)
                                : dibs_filter_may_contain_many(filter, keys, maybe));
        for (int i = 0; first >= ITEMS && i < BATCH_SIZE; i++) {
            matches += maybe[i];
        }
    }
    print_message("%lu false positives in %d\n", (unsigned long)matches, QUERIES);
    assert_within_rate(matches, QUERIES, 0.01);
    dibs_filter_free(filter);
}

static void blocked_meets_its_rate_with_600_million_keys(void **state) {
    (void)state;
    measure_blocked(600000000, 0.01, 100000000);
}

static void blocked_meets_rates_down_to_1e_minus_9(void **state) {
    (void)state;
    measure_blocked(1000000, 1e-6, 1000000000);
    measure_blocked(1000000, 1e-9, 10000000000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classic_meets_its_rate_with_300_million_keys),
        cmocka_unit_test(blocked_meets_its_rate_with_600_million_keys),
        cmocka_unit_test(blocked_meets_rates_down_to_1e_minus_9),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
