/* The subset of cmocka that the filter tests use. Installing the arm64 package would require
 * enabling that architecture system-wide. The first failure aborts the run. */
#ifndef TESTS_AARCH64_CMOCKA_H
#define TESTS_AARCH64_CMOCKA_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define print_message printf
#define fail_msg(...)                                                                              \
    (fprintf(stderr, "%s:%d: ", __FILE__, __LINE__), fprintf(stderr, __VA_ARGS__), abort())

#define assert_true(condition) ((condition) ? (void)0 : fail_msg("failed: %s\n", #condition))
#define assert_false(condition) assert_true(!(condition))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#define assert_int_not_equal(a, b) assert_true((uintmax_t)(a) != (uintmax_t)(b))
#define assert_in_range(value, min, max) assert_true(is_in_range(value, min, max))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)

static inline int is_in_range(uintmax_t value, uintmax_t min, uintmax_t max) {
    return value >= min && value <= max;
}

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
    int (*set_up)(void **state);
    int (*tear_down)(void **state);
};

#define cmocka_unit_test_setup_teardown(test, set_up, tear_down)                                   \
    { #test, test, set_up, tear_down }
#define cmocka_unit_test(test) cmocka_unit_test_setup_teardown(test, NULL, NULL)
#define cmocka_run_group_tests(tests, set_up, tear_down)                                           \
    (assert_null(set_up), assert_null(tear_down), run_tests(tests, sizeof(tests) / sizeof *(tests)))

static inline int run_tests(const struct CMUnitTest *tests, size_t count) {
    for (const struct CMUnitTest *test = tests; test < tests + count; test++) {
        void *state = NULL;
        fprintf(stderr, "%s\n", test->name);
        assert_true(!test->set_up || test->set_up(&state) == 0);
        test->run(&state);
        assert_true(!test->tear_down || test->tear_down(&state) == 0);
    }
    return 0;
}

#endif
