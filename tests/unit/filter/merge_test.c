/* Union and intersection. */
#include "support.h"

static dibs_filter *make_filled_filter(dibs_filter_kind kind, uint64_t first, uint64_t count) {
    dibs_filter *filter = make_filter(kind, 3000, 1e-4, 9);
    add_range(filter, first, count);
    return filter;
}

static void union_equals_adding_both_key_sets(void **state) {
    (void)state;
    for (dibs_filter_kind kind = DIBS_FILTER_BLOCKED; kind < DIBS_FILTER_GROWING; kind++) {
        /* The larger count saturates some counters. */
        for (uint64_t count = 1500; count <= 30000; count *= 20) {
            dibs_filter *left = make_filled_filter(kind, 0, count);
            dibs_filter *right = make_filled_filter(kind, count, count);
            dibs_filter *both = make_filled_filter(kind, 0, 2 * count);
            assert_ok(dibs_filter_unite(left, right));
            assert_same_bytes(left, both);
            assert_ok(dibs_filter_intersect(both, right));
            assert_same_bytes(both, right);
            dibs_filter_free(left);
            dibs_filter_free(right);
            dibs_filter_free(both);
        }
    }
}

static void intersection_keeps_the_common_keys(void **state) {
    (void)state;
    for (dibs_filter_kind kind = DIBS_FILTER_BLOCKED; kind < DIBS_FILTER_GROWING; kind++) {
        dibs_filter *left = make_filled_filter(kind, 0, 2000);
        dibs_filter *right = make_filled_filter(kind, 1000, 2000);
        assert_ok(dibs_filter_intersect(left, right));
        assert_int_equal(count_matches(left, 1000, 1000), 1000);
        assert_int_equal(count_matches(left, 0, 3000), 1000);
        dibs_filter_free(left);
        dibs_filter_free(right);
    }
}

static void union_of_different_shapes_fails_and_changes_nothing(void **state) {
    (void)state;
    const dibs_filter_shape shape = {.bits = 1024, .hashes = 8};
    const struct {
        const char *difference;
        dibs_filter_shape shape;
    } cases[] = {
        {"kind", {.kind = DIBS_FILTER_CLASSIC, .bits = 1024, .hashes = 8}},
        {"bits", {.bits = 512, .hashes = 8}},
        {"hashes", {.bits = 1024, .hashes = 16}},
        {"seed", {.bits = 1024, .hashes = 8, .seed = 1}},
    };
    dibs_filter *filter = make_shaped(shape);
    assert_null(dibs_filter_difference(&shape, &shape));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        dibs_filter *right = make_shaped(cases[i].shape);
        add_range(right, 0, 10);
        assert_string_equal(dibs_filter_difference(&shape, &cases[i].shape), cases[i].difference);
        assert_int_equal(dibs_filter_unite(filter, right), DIBS_FILTER_MISMATCH);
        assert_true(dibs_filter_measure(filter).fill == 0);
        dibs_filter_free(right);
    }
    dibs_filter_free(filter);
}

static void union_of_growing_filters_is_unsupported(void **state) {
    (void)state;
    dibs_filter *filter = make_filled_filter(DIBS_FILTER_GROWING, 0, 10);
    assert_int_equal(dibs_filter_unite(filter, filter), DIBS_FILTER_UNSUPPORTED);
    dibs_filter_free(filter);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(union_equals_adding_both_key_sets),
        cmocka_unit_test(intersection_keeps_the_common_keys),
        cmocka_unit_test(union_of_different_shapes_fails_and_changes_nothing),
        cmocka_unit_test(union_of_growing_filters_is_unsupported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
