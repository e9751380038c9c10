/* The sorter returns every record once, in order, whether or not it spills to disk. */
#include "base/sorter.h"
#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

/* Keys share long prefixes, end in NULs and repeat: the hard cases for a radix sort. */
static dibs_text generate_key(uint32_t number, char key[64]) {
    uint64_t mixed = (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    mixed ^= mixed >> 29;
    size_t prefix = mixed % 4 * 11;
    size_t length = prefix + (mixed >> 2) % 12;
    memset(key, 'p', prefix);
    for (size_t i = prefix; i < length; i++) {
        key[i] = "\0ab\xff"[mixed >> (8 + 2 * (i - prefix)) & 3];
    }
    return (dibs_text){key, length};
}

static void sort_and_check(uint32_t count) {
    dibs_error error;
    sorter *records = sorter_create();
    char bytes[2][64];
    for (uint32_t i = 0; i < count; i++) {
        dibs_text value = {(const char *)&i, sizeof i};
        assert_int_equal(sorter_add(records, generate_key(i, bytes[0]), value, &error), DIBS_OK);
    }
    bool *seen = calloc(count + 1, 1);
    dibs_text previous = TEXT("");
    dibs_text key;
    dibs_text value;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number;
        assert_int_equal(sorter_next(records, &key, &value, &error), DIBS_OK);
        assert_int_equal(value.length, sizeof number);
        memcpy(&number, value.bytes, sizeof number);
        assert_false(seen[number]);
        seen[number] = true;
        assert_true(text_compare(previous, key) <= 0);
        previous = generate_key(number, bytes[i % 2]);
        assert_true(text_equal(previous, key));
    }
    assert_int_equal(sorter_next(records, &key, &value, &error), DIBS_OK);
    assert_null(key.bytes);
    free(seen);
    sorter_free(records);
}

static void sorts_in_memory(void **state) {
    (void)state;
    static const uint32_t counts[] = {0, 1, 2, 63, 64, 65, 5000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        sort_and_check(counts[i]);
    }
}

static void sorts_through_its_file(void **state) {
    (void)state;
    sort_and_check(2000000);
}

static void sorter_reports_an_unusable_temp_directory(void **state) {
    (void)state;
    static const char filler[4000];
    setenv("TMPDIR", "/no/such/directory", 1);
    sorter *records = sorter_create();
    dibs_error error = {0};
    for (int i = 0; i < 10000 && error.status == DIBS_OK; i++) {
        sorter_add(records, TEXT("key"), (dibs_text){filler, sizeof filler}, &error);
    }
    assert_int_equal(error.status, DIBS_ERROR_IO);
    assert_non_null(strstr(error.message, "/no/such/directory"));
    sorter_free(records);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorts_in_memory),
        cmocka_unit_test(sorts_through_its_file),
        cmocka_unit_test(sorter_reports_an_unusable_temp_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
