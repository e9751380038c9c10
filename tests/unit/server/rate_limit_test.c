/* Rate limits, with a simulated clock. */
#include "server/rate_limit.h"

#include <sodium.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SECOND INT64_C(1000000000)

static const rate_quota default_quota = {.interval_ns = SECOND / 10, .burst = 60};

static ip_address make_address(uint32_t number) {
    ip_address result = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(result.s6_addr + 12, &number, sizeof number);
    return result;
}

static int exhaust_quota(rate_limiter *limiter, ip_address client, rate_quota quota, int64_t now) {
    int allowed = 0;
    while (rate_limiter_acquire(limiter, client, quota, now) == 0) {
        allowed++;
    }
    return allowed;
}

static void a_burst_is_followed_by_the_steady_rate(void **state) {
    (void)state;
    rate_limiter *limiter = rate_limiter_create();
    assert_int_equal(exhaust_quota(limiter, make_address(1), default_quota, SECOND), 60);
    assert_int_equal(rate_limiter_acquire(limiter, make_address(1), default_quota, SECOND + 1),
                     SECOND / 10 - 1);
    assert_int_equal(exhaust_quota(limiter, make_address(1), default_quota, 2 * SECOND), 10);
    assert_int_equal(exhaust_quota(limiter, make_address(1), default_quota, 1000 * SECOND), 60);
    free(limiter);
}

static void clients_and_classes_are_independent_but_a_slash_64_is_one_client(void **state) {
    (void)state;
    rate_limiter *limiter = rate_limiter_create();
    assert_int_equal(exhaust_quota(limiter, make_address(1), default_quota, SECOND), 60);
    assert_int_equal(exhaust_quota(limiter, make_address(2), default_quota, SECOND), 60);
    assert_int_equal(exhaust_quota(limiter, make_address(1), (rate_quota){1, SECOND, 10}, SECOND),
                     10);
    assert_int_equal(exhaust_quota(limiter, (ip_address){.s6_addr = {0x20, [7] = 1, [8] = 1}},
                                   default_quota, SECOND),
                     60);
    assert_int_equal(exhaust_quota(limiter, (ip_address){.s6_addr = {0x20, [7] = 1, [8] = 2}},
                                   default_quota, SECOND),
                     0);
    assert_int_equal(
        exhaust_quota(limiter, (ip_address){.s6_addr = {0x20, [7] = 2}}, default_quota, SECOND),
        60);
    free(limiter);
}

static void new_clients_are_admitted_and_do_not_evict_a_limited_client(void **state) {
    (void)state;
    rate_limiter *limiter = rate_limiter_create();
    exhaust_quota(limiter, make_address(0), default_quota, SECOND);
    for (uint32_t i = 1; i < 5 * RATE_LIMITER_CAPACITY; i++) {
        assert_int_equal(rate_limiter_acquire(limiter, make_address(i), default_quota, SECOND), 0);
    }
    assert_int_equal(exhaust_quota(limiter, make_address(0), default_quota, SECOND), 0);
    free(limiter);
}

int main(void) {
    if (sodium_init() < 0) {
        return 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_is_followed_by_the_steady_rate),
        cmocka_unit_test(clients_and_classes_are_independent_but_a_slash_64_is_one_client),
        cmocka_unit_test(new_clients_are_admitted_and_do_not_evict_a_limited_client),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
