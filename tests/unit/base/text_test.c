/* Reading numbers. */
#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_number_is_read_up_to_its_limit(void **state) {
    (void)state;
    uint64_t number = 0;
    assert_true(text_parse_uint(TEXT("0255"), 255, &number));
    assert_int_equal(number, 255);
    assert_false(text_parse_uint(TEXT("256"), 255, &number));
    assert_false(text_parse_uint(TEXT("1"), 0, &number));
    assert_true(text_parse_uint(TEXT("18446744073709551615"), UINT64_MAX, &number));
    assert_int_equal(number, UINT64_MAX);
    assert_false(text_parse_uint(TEXT("18446744073709551616"), UINT64_MAX, &number));
}

static void a_number_has_only_digits(void **state) {
    (void)state;
    const char *bad[] = {NULL, "", "-1", "+1", " 1", "1 ", "1.0", "0x1", "\xB9"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        uint64_t number;
        assert_false(text_parse_uint(dibs_text_of(bad[i]), UINT64_MAX, &number));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_number_is_read_up_to_its_limit),
        cmocka_unit_test(a_number_has_only_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
