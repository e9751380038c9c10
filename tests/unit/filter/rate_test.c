/* Planned sizes and their measured false-positive rates. */
#include "support.h"

#include <math.h>

#define FIRST_ABSENT_KEY (UINT64_C(1) << 40)

static dibs_filter_shape plan_shape(dibs_filter_kind kind, uint64_t items, double rate) {
    dibs_filter_shape shape;
    assert_ok(dibs_filter_plan(&shape, kind, items, rate));
    return shape;
}

static void assert_near(double actual, double expected, double tolerance) {
    if (!(fabs(actual - expected) <= tolerance * expected)) {
        fail_msg("%g is not within %g%% of %g", actual, 100 * tolerance, expected);
    }
}

static void measured_rate_at_capacity_is_within_the_planned_rate(void **state) {
    (void)state;
    const double rates[] = {0.99, 0.5, 0.1, 0.01, 1e-3, 1e-4};
    const uint64_t sizes[] = {1, 3, 10, 50, 300, 1000, 30000};
    uint64_t rng_state = 0;
    FOR_EACH_KIND(kind) {
        for (size_t i = 0; i < COUNT_OF(rates) * COUNT_OF(sizes); i++) {
            double rate = rates[i / COUNT_OF(sizes)];
            uint64_t items = sizes[i % COUNT_OF(sizes)];
            uint64_t queries = (uint64_t)(20 / rate) + 20000;
            dibs_filter *filter = make_filter(kind, items, rate, next_random(&rng_state));
            add_range(filter, 0, items);
            assert_int_equal(count_matches(filter, 0, items), items);
            assert_within_rate(count_matches(filter, FIRST_ABSENT_KEY, queries), queries, rate);
            dibs_filter_free(filter);
        }
    }
}

/* A rate of 1e-9 is too low to measure here. Check the rate computed from the bits at capacity,
 * then overfill the filter until the rate is measurable and compare it with both predictions. */
static void model_predicts_the_rate_of_an_overfilled_filter(void **state) {
    (void)state;
    enum {
        ITEMS = 50000,
        QUERIES = 1000000
    };
    const double rates[] = {0.01, 1e-4, 1e-6, 1e-9};
    for (dibs_filter_kind kind = DIBS_FILTER_BLOCKED; kind < DIBS_FILTER_GROWING; kind++) {
        for (size_t i = 0; i < COUNT_OF(rates); i++) {
            dibs_filter_shape shape = plan_shape(kind, ITEMS, rates[i]);
            dibs_filter *filter = make_shaped(shape);
            add_range(filter, 0, ITEMS);
            dibs_filter_info info = dibs_filter_measure(filter);
            assert_true(info.current_rate <= rates[i]);
            assert_near((double)info.estimated_items, ITEMS, 0.01);

            uint64_t items = ITEMS;
            while (dibs_filter_expected_rate(&shape, items) < 0.005) {
                items += ITEMS / 10;
            }
            add_range(filter, ITEMS, items - ITEMS);
            double measured = (double)count_matches(filter, FIRST_ABSENT_KEY, QUERIES) / QUERIES;
            assert_near(measured, dibs_filter_expected_rate(&shape, items), 0.1);
            assert_near(measured, dibs_filter_measure(filter).current_rate, 0.07);
            dibs_filter_free(filter);
        }
    }
}

static void growing_filter_planned_for_one_key_meets_its_rate(void **state) {
    (void)state;
    enum {
        ITEMS = 1500000,
        QUERIES = 500000
    };
    const double rates[] = {0.5, 0.01, 1e-9};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        dibs_filter *filter = make_filter(DIBS_FILTER_GROWING, 1, rates[i], i);
        add_range(filter, 0, ITEMS);
        assert_int_equal(count_matches(filter, 0, ITEMS), ITEMS);
        assert_within_rate(count_matches(filter, FIRST_ABSENT_KEY, QUERIES), QUERIES, rates[i]);
        assert_true(dibs_filter_measure(filter).current_rate <= rates[i]);
        dibs_filter_free(filter);
    }
}

static void blocked_size_is_within_15_percent_of_the_optimum(void **state) {
    (void)state;
    const uint64_t sizes[] = {1000, 1013, 1100, 1500, 2500, 10000, 20000000};
    for (int step = 0; step <= 140; step++) {
        double rate = 0.01 * pow(10, -step / 20.0);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            dibs_filter_shape shape = plan_shape(DIBS_FILTER_BLOCKED, sizes[i], rate);
            assert_true((double)shape.bits <=
                        1.15 * (double)sizes[i] * -log(rate) / (M_LN2 * M_LN2));
            assert_true(dibs_filter_expected_rate(&shape, sizes[i]) <= rate);
        }
    }
    assert_in_range(plan_shape(DIBS_FILTER_BLOCKED, 20000000, 0.01).bits, 202000000, 202800000);
}

/* The layout alone would need 56.8 GB. 64-bit hash collisions account for half of this rate. */
static void plan_for_ten_billion_keys_accounts_for_hash_collisions(void **state) {
    (void)state;
    dibs_filter_shape shape = plan_shape(DIBS_FILTER_BLOCKED, 10000000000, 1e-9);
    assert_near((double)shape.bits / 8, 59e9, 0.01);
    assert_true(dibs_filter_expected_rate(&shape, shape.capacity) <= 1e-9);
}

static void classic_plan_accounts_for_modulo_bias(void **state) {
    (void)state;
    dibs_filter_shape textbook = {.kind = DIBS_FILTER_CLASSIC, .bits = 2875517514, .hashes = 7};
    assert_near(dibs_filter_expected_rate(&textbook, 300000000), 0.014, 0.05);
    dibs_filter_shape shape = plan_shape(DIBS_FILTER_CLASSIC, 300000000, 0.01);
    assert_true(dibs_filter_expected_rate(&shape, 300000000) <= 0.01);
    assert_int_equal(dibs_filter_plan(&shape, DIBS_FILTER_CLASSIC, 500000000, 0.01),
                     DIBS_FILTER_NEEDS_BLOCKED);
    assert_non_null(strstr(dibs_filter_status_text(DIBS_FILTER_NEEDS_BLOCKED), "blocked"));
}

static void plan_with_invalid_arguments_is_rejected(void **state) {
    (void)state;
    const double rates[] = {0, 1, -0.1, 2, NAN, INFINITY};
    dibs_filter_shape shape;
    FOR_EACH_KIND(kind) {
        dibs_filter_status too_large =
            kind == DIBS_FILTER_CLASSIC ? DIBS_FILTER_NEEDS_BLOCKED : DIBS_FILTER_TOO_LARGE;
        for (size_t i = 0; i < COUNT_OF(rates); i++) {
            assert_int_equal(dibs_filter_plan(&shape, kind, 10, rates[i]), DIBS_FILTER_BAD_RATE);
        }
        assert_int_equal(dibs_filter_plan(&shape, kind, UINT64_MAX, 0.01), too_large);
        assert_int_equal(dibs_filter_plan(&shape, kind, 1000000000, 1e-15), too_large);
    }
    assert_int_equal(dibs_filter_plan(&shape, DIBS_FILTER_GROWING + 1, 10, 0.01),
                     DIBS_FILTER_BAD_KIND);
}

static void create_with_invalid_shape_is_rejected(void **state) {
    (void)state;
    const struct {
        dibs_filter_status status;
        dibs_filter_shape shape;
    } cases[] = {
        {DIBS_FILTER_BAD_SHAPE, {.bits = 0, .hashes = 8}},
        {DIBS_FILTER_BAD_SHAPE, {.bits = 500, .hashes = 8}},
        {DIBS_FILTER_BAD_SHAPE, {.bits = 512, .hashes = 7}},
        {DIBS_FILTER_BAD_SHAPE, {.bits = 512, .hashes = 136}},
        {DIBS_FILTER_BAD_SHAPE, {.kind = DIBS_FILTER_CLASSIC, .bits = 10}},
        {DIBS_FILTER_BAD_SHAPE, {.kind = DIBS_FILTER_GROWING, .bits = 512, .hashes = 8}},
        {DIBS_FILTER_BAD_RATE, {.bits = 512, .hashes = 8, .rate = 1}},
        {DIBS_FILTER_TOO_LARGE, {.bits = UINT64_C(1) << 41, .hashes = 8}},
        {DIBS_FILTER_NEEDS_BLOCKED,
         {.kind = DIBS_FILTER_CLASSIC, .bits = 0x100000001, .hashes = 1}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        dibs_filter *filter;
        assert_int_equal(dibs_filter_create_shaped(&filter, &cases[i].shape), cases[i].status);
        assert_null(filter);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(measured_rate_at_capacity_is_within_the_planned_rate),
        cmocka_unit_test(model_predicts_the_rate_of_an_overfilled_filter),
        cmocka_unit_test(growing_filter_planned_for_one_key_meets_its_rate),
        cmocka_unit_test(blocked_size_is_within_15_percent_of_the_optimum),
        cmocka_unit_test(plan_for_ten_billion_keys_accounts_for_hash_collisions),
        cmocka_unit_test(classic_plan_accounts_for_modulo_bias),
        cmocka_unit_test(plan_with_invalid_arguments_is_rejected),
        cmocka_unit_test(create_with_invalid_shape_is_rejected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
