/* Compares the fast JSON reader and the JSON writer with jansson. */
#include "base/json_writer.h"
#include "server/batch_body.h"

#include "base/text.h"

#include <jansson.h>
#include <stdlib.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const char special_bytes[] =
    "ab \t\r\n\"\"\\,,:[]{}\0\x01\x7f\xc3\xa9\xe2\x80\xed\xa0\xf0\xff";

static char pick_special_byte(unsigned *seed) {
    return special_bytes[rand_r(seed) % (sizeof special_bytes - 1)];
}

/* Returns true if the fast reader accepted the text. The copy lets a sanitizer see a read past the
 * end. */
static bool assert_parsers_agree(const char *text, size_t length) {
    char *body = memcpy(malloc(length), text, length);
    dibs_text *names = calloc(count_max_names((dibs_text){body, length}, ','), sizeof *names);
    size_t count = split_plain_json((dibs_text){body, length}, names);
    bool plain = count > 0;
    json_t *tree = plain ? json_loadb(body, length, JSON_REJECT_DUPLICATES, NULL) : NULL;
    json_t *list = json_object_get(tree, "names");
    assert_int_equal(json_object_size(tree), plain);
    assert_int_equal(count, json_array_size(list));
    for (size_t i = 0; i < json_array_size(list); i++) {
        dibs_text expected = dibs_text_of(json_string_value(json_array_get(list, i)));
        assert_true(expected.bytes && text_equal(names[i], expected));
    }
    json_decref(tree);
    free(names);
    free(body);
    return plain;
}

static void the_fast_reader_agrees_with_jansson(void **state) {
    (void)state;
    static const char original[] = " { \"names\":[\"batman\" ,\"\",\n\"a b, [c]\"]}\r\n";
    unsigned seed = 1;
    int accepted_count = 0;
    for (int i = 0; i < 100000; i++) {
        char changed[sizeof original];
        memcpy(changed, original, sizeof original);
        for (int edits = rand_r(&seed) % 3; edits > 0; edits--) {
            changed[rand_r(&seed) % (sizeof original - 1)] = pick_special_byte(&seed);
        }
        size_t length = i % 4 ? sizeof original - 1 : 1 + rand_r(&seed) % sizeof original;
        accepted_count += assert_parsers_agree(changed, length);
    }
    assert_in_range(accepted_count, 25000, 75000);
}

static void any_bytes_become_valid_json_and_utf8_round_trips(void **state) {
    (void)state;
    unsigned seed = 2;
    for (int i = 0; i < 100000; i++) {
        char bytes[40];
        dibs_text text = {bytes, rand_r(&seed) % sizeof bytes};
        for (size_t j = 0; j < text.length; j++) {
            bytes[j] = (char)(rand_r(&seed) % 8 ? 'x' : pick_special_byte(&seed));
        }
        buffer written = {0};
        json_write_text(&written, NULL, text);
        json_t *read =
            json_loadb(written.bytes, written.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        assert_true(json_is_string(read));
        if (text_is_valid_utf8(text)) {
            assert_true(text_equal(text, dibs_text_of(json_string_value(read))));
        }
        json_decref(read);
        buffer_free(&written);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fast_reader_agrees_with_jansson),
        cmocka_unit_test(any_bytes_become_valid_json_and_utf8_round_trips),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
