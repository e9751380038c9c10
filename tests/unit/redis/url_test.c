/* Redis URLs, well formed and not. */
#include "redis/url.h"

#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static void valid_url_sets_every_field(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        /* user|password|host|port|database|timeout|key|display_name */
        {"redis://h", "||h|6379|0|0||redis://h"},
        {"REDIS://h:1/", "||h|1|0|0||redis://h:1/"},
        {"valkey://h/names", "||h|6379|0|0|names|valkey://h/names"},
        {"redis://[::1]:7000/a/b#c", "||::1|7000|0|0|a/b#c|redis://[::1]:7000/a/b#c"},
        {"redis://h/3", "||h|6379|3|0||redis://h/3"},
        {"redis://h/3/4", "||h|6379|3|0|4|redis://h/3/4"},
        {"redis://h/3d", "||h|6379|0|0|3d|redis://h/3d"},
        {"redis://h/3/k?db=1&timeout=0.25", "||h|6379|1|250|3/k|redis://h/3/k"},
        {"redis://h?db=2", "||h|6379|2|0||redis://h"},
        {"redis://pw@h/k", "|pw|h|6379|0|0|k|redis://h/k"},
        {"redis://:p@w:@h/k", "|p@w:|h|6379|0|0|k|redis://h/k"},
        {"redis://u%3A:p%2f@h/%40k%20", "u:|p/|h|6379|0|0|@k |redis://h/%40k%20"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        redis_url url;
        dibs_error error;
        assert_int_equal(redis_url_parse(cases[i][0], &url, &error), DIBS_OK);
        char fields[2 * sizeof url];
        snprintf(fields, sizeof fields, "%s|%s|%s|%d|%d|%d|%s|%s", url.user, url.password,
                 url.address.host, url.address.port, url.database, url.timeout_ms, url.key,
                 url.display_name);
        assert_string_equal(fields, cases[i][1]);
    }
}

static void invalid_url_reports_cause_without_password(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"http://:secret@h/k", "must start with redis://"},
        {"rediss://:secret@h/k", "rediss:// (TLS)"},
        {"valkeys://:secret@h/k", "valkeys:// (TLS)"},
        {"redis://", "no host"},
        {"redis://:secret@/k", "no host"},
        {"redis://[::1/k", "no host"},
        {"redis://user:secret/k", "port"},
        {"redis://h:/k", "port"},
        {"redis://h:0/k", "port"},
        {"redis://h:65536/k", "port"},
        {"redis://[::1]x/k", "port"},
        {"redis://user:12/secret@h/k", "ambiguous"},
        {"redis://user:12?secret@h/k", "ambiguous"},
        {"redis://:secret%@h/k", "stray % in its password"},
        {"redis://h/k%4", "stray % in its key"},
        {"redis://h/k%00", "NUL"},
        {"redis://h/99999999999999999999/k", "database"},
        {"redis://h/k?db=-1", "database"},
        {"redis://h/k?timeout=0", "timeout"},
        {"redis://h/k?timeout=nan", "timeout"},
        {"redis://h/k?password=secret", "option"},
        {"redis://h/k?ssl=true", "option"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        redis_url url;
        dibs_error error;
        assert_int_equal(redis_url_parse(cases[i][0], &url, &error), DIBS_ERROR_ARGUMENT);
        assert_non_null(strstr(error.message, cases[i][1]));
        assert_null(strstr(error.message, "secret"));
    }
}

static void key_over_length_limit_is_rejected(void **state) {
    (void)state;
    char location[2 * REDIS_MAX_KEY_BYTES];
    redis_url url;
    dibs_error error;
    snprintf(location, sizeof location, "redis://h/k%0*d", REDIS_MAX_KEY_BYTES - 1, 0);
    assert_int_equal(redis_url_parse(location, &url, &error), DIBS_OK);
    assert_int_equal(strlen(url.key), REDIS_MAX_KEY_BYTES);
    snprintf(location, sizeof location, "redis://h/k%0*d", REDIS_MAX_KEY_BYTES, 0);
    assert_int_equal(redis_url_parse(location, &url, &error), DIBS_ERROR_ARGUMENT);
    assert_non_null(strstr(error.message, "more than 1024 bytes"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(valid_url_sets_every_field),
        cmocka_unit_test(invalid_url_reports_cause_without_password),
        cmocka_unit_test(key_over_length_limit_is_rejected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
