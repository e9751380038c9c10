/* Which address a request is counted against. */
#include "server/client_address.h"

#include "base/text.h"

#include <arpa/inet.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static ip_address parse_ipv6(const char *ipv6) {
    ip_address result;
    assert_int_equal(inet_pton(AF_INET6, ipv6, &result), 1);
    return result;
}

static void assert_client(const char *proxy, const char *peer, const char *hops,
                          const char *expected) {
    address_ranges proxies = {0};
    dibs_error error;
    assert_int_equal(
        parse_address_ranges(&(string_array){&proxy, proxy != NULL, 1}, &proxies, &error), DIBS_OK);
    ip_address client = resolve_forwarded_client(&proxies, parse_ipv6(peer), dibs_text_of(hops));
    ip_address expected_address = parse_ipv6(expected);
    assert_memory_equal(&client, &expected_address, sizeof client);
    ARRAY_FREE(&proxies);
}

static void no_proxy_is_trusted_by_default(void **state) {
    (void)state;
    assert_client(NULL, "::ffff:127.0.0.9", "192.0.2.1", "::ffff:127.0.0.9");
    assert_client(NULL, "::1", "192.0.2.1", "::1");
    assert_client(NULL, "::ffff:10.0.0.1", "192.0.2.1", "::ffff:10.0.0.1");
    assert_client("10.0.0.1", "::1", "192.0.2.1", "::1");
}

static void the_rightmost_untrusted_hop_is_the_client(void **state) {
    (void)state;
    assert_client("127.0.0.0/8", "::ffff:127.0.0.1", "192.0.2.1,192.0.2.2 ,\t127.0.0.1",
                  "::ffff:192.0.2.2");
    assert_client("127.0.0.0/8", "::ffff:127.0.0.1", "127.0.0.2, 127.0.0.3", "::ffff:127.0.0.2");
    assert_client("::1", "::1", "192.0.2.1:4711", "::ffff:192.0.2.1");
    assert_client("::1", "::1", "[2001:db8::1]:4711", "2001:db8::1");
}

static void hops_before_an_invalid_one_are_ignored(void **state) {
    (void)state;
    assert_client("::1", "::1", "192.0.2.1, unknown", "::1");
    assert_client("::1", "::1", "192.0.2.1,", "::1");
    assert_client("::1", "::1", "", "::1");
}

static void a_range_ends_at_its_last_bit(void **state) {
    (void)state;
    assert_client("172.16.0.0/12", "::ffff:172.31.255.255", "::2", "::2");
    assert_client("172.16.0.0/12", "::ffff:172.32.0.0", "::2", "::ffff:172.32.0.0");
    assert_client("10.0.0.0:80/8", "::ffff:192.0.2.1", "::2", "::ffff:192.0.2.1");
    assert_client("fc00::/7", "fdff::1", "::2", "::2");
    assert_client("fc00::/7", "fe00::1", "::2", "fe00::1");
    assert_client("0.0.0.0/0", "2001:db8::1", "::2", "2001:db8::1");
}

static void bad_ranges_are_refused(void **state) {
    (void)state;
    const char *bad[] = {"", "proxy", "10.0.0.0/", "10.0.0.0/33", "::/129", "10.0.0.0/8x", "/8"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        address_ranges proxies = {0};
        dibs_error error;
        assert_int_equal(parse_address_ranges(&(string_array){&bad[i], 1, 1}, &proxies, &error),
                         DIBS_ERROR_ARGUMENT);
        ARRAY_FREE(&proxies);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_proxy_is_trusted_by_default),
        cmocka_unit_test(the_rightmost_untrusted_hop_is_the_client),
        cmocka_unit_test(hops_before_an_invalid_one_are_ignored),
        cmocka_unit_test(a_range_ends_at_its_last_bit),
        cmocka_unit_test(bad_ranges_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
