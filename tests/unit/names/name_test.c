/* Validation and buckets: explicit cases, and random names against the reference implementation. */
#include "names/name.h"

#include "base/buffer.h"
#include "names/naive.h"
#include "names/policy.h"

static dibs_reason validate_name(bool unicode, dibs_text name) {
    dibs_policy policy = policy_get_default();
    policy.unicode = unicode;
    dibs_reason reason = DIBS_REASON_NONE;
    name_buckets buckets;
    ASSERT_CALL_OK(name_validate_with_buckets, &policy, name, &reason, &buckets);
    return reason;
}

static const char *format_reason(dibs_reason reason) {
    return reason == DIBS_REASON_NONE ? "valid" : dibs_reason_name(reason);
}

static void validation_returns_the_first_applicable_reason(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        /* name, with Unicode off, with it on */
        {"  @Bat.man  ", "valid", "valid"},
        {" @ ", "empty", "empty"},
        {"@@batman", "bad_character", "bad_character"},
        {"bat\tman", "bad_character", "bad_character"},
        {"!\xFF", "bad_encoding", "bad_encoding"},
        {"abc\xED\xA0\x80", "bad_encoding", "bad_encoding"},
        {"abc\xC0\xAF", "bad_encoding", "bad_encoding"},
        {"a!", "bad_character", "bad_character"},
        {"_1", "too_short", "too_short"},
        {"1__2", "bad_separator", "bad_separator"},
        {"123456", "no_letter", "no_letter"},
        {"José", "bad_character", "valid"},
        {"Jose\u0301", "bad_character", "valid"},
        {"ae\u0301", "bad_character", "too_short"},
        {"Дмитрий_7", "bad_character", "valid"},
        {"Дмитрий_", "bad_character", "bad_separator"},
        {"山田たろうtaro", "bad_character", "valid"},
        {"हिन्दी", "bad_character", "valid"},
        {"١٢٣٤", "bad_character", "no_letter"},
        {"علي١2", "bad_character", "mixed_script"},
        {"p\u0430ypal", "bad_character", "mixed_script"},
        {"ot\u200Bter", "bad_character", "bad_character"},
        {"ot\u200Dter", "bad_character", "bad_character"},
        {"otter\uFE0F", "bad_character", "bad_character"},
        {"\u0301otter", "bad_character", "bad_character"},
        {"ox\u0301\u0301en", "bad_character", "bad_character"},
        {"ki\u0307m", "bad_character", "bad_character"},
        {"ｏｔｔｅｒ", "bad_character", "valid"},
        {"otter🦦", "bad_character", "bad_character"},
        {"o’neil", "bad_character", "bad_character"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int unicode = 0; unicode < 2; unicode++) {
            const char *reason = format_reason(validate_name(unicode, dibs_text_of(cases[i][0])));
            if (strcmp(reason, cases[i][1 + unicode]) != 0) {
                fail_msg("%s is %s with unicode=%d", cases[i][0], reason, unicode);
            }
        }
    }
    assert_int_equal(validate_name(false, TEXT("bat\0man")), DIBS_REASON_BAD_ENCODING);
    assert_int_equal(validate_name(true, NO_TEXT), DIBS_REASON_EMPTY);
}

static buffer repeat_text(const char *part, size_t repeat_count) {
    buffer text = {0};
    while (repeat_count--) {
        assert_true(buffer_append(&text, part, strlen(part)));
    }
    return text;
}

static void validation_counts_characters_and_rejects_long_input(void **state) {
    (void)state;
    static const struct {
        const char *part;
        size_t repeat_count;
        dibs_reason reason;
    } cases[] = {
        {"e\u0301", 30, DIBS_REASON_NONE},
        {"e\u0301", 31, DIBS_REASON_TOO_LONG},
        {"山", 1000000, DIBS_REASON_TOO_LONG},
        {"a", 1000000, DIBS_REASON_TOO_LONG},
        {"\u0301\u0323", 1000000, DIBS_REASON_BAD_CHARACTER},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer name = repeat_text(cases[i].part, cases[i].repeat_count);
        assert_int_equal(validate_name(true, buffer_text(&name)), cases[i].reason);
        buffer_free(&name);
    }
}

static void any_utf8_within_the_byte_limit_is_storable(void **state) {
    (void)state;
    assert_int_equal(name_check_storable(TEXT("kim@example.com")), DIBS_REASON_NONE);
    assert_int_equal(name_check_storable(TEXT("otter🦦")), DIBS_REASON_NONE);
    assert_int_equal(name_check_storable(TEXT("@")), DIBS_REASON_NONE);
    assert_int_equal(name_check_storable(TEXT("    ")), DIBS_REASON_EMPTY);
    assert_int_equal(name_check_storable(TEXT("batman\0")), DIBS_REASON_BAD_ENCODING);
    assert_int_equal(name_check_storable(TEXT("batman\x80")), DIBS_REASON_BAD_ENCODING);
    buffer name = repeat_text("a", DIBS_NAME_BYTES + 1);
    assert_int_equal(name_check_storable(buffer_text(&name)), DIBS_REASON_TOO_LONG);
    assert_int_equal(name_check_storable((dibs_text){name.bytes, DIBS_NAME_BYTES}),
                     DIBS_REASON_NONE);
    buffer_free(&name);
}

static void assert_buckets(const name_buckets *buckets, const char *first, const char *second) {
    const char *expected[] = {first, second};
    assert_int_equal(buckets->count, second ? 2 : 1);
    for (size_t i = 0; i < COUNT_OF(expected) && expected[i]; i++) {
        if (!text_equal(name_get_bucket(buckets, i), dibs_text_of(expected[i]))) {
            fail_msg("%.*s is not %s", TEXT_ARGUMENTS(name_get_bucket(buckets, i)), expected[i]);
        }
    }
}

/* Buckets are a stored format: a change here would make existing names unreachable. */
static void buckets_match_the_stored_format(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {" @Bat.Man ", "batman"},
        {"Iynx_10", "lynxlo"},
        {"Mar.Nie", "mamle"},
        {"kim@example.com", "klm@examplecom"},
        {"@@a b", "@a b"},
        {"\"5%\"|`", "''5o/o''l'"},
        {"._-", ""},
        {"\u200B．", ""},
        {"José", "jose\u0301"},
        {"Straße", "strasse"},
        {"ｂａｔ．ｍａｎ", "batman"},
        {"ot\u200Bter", "otter"},
        {"ѕсоре", "scope"},
        {"ВОТ", "ʙoᴛ", "bot"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        name_buckets buckets;
        ASSERT_CALL_OK(name_compute_buckets, dibs_text_of(cases[i][0]), &buckets);
        assert_buckets(&buckets, cases[i][1], cases[i][2]);
    }
}

static void long_buckets_are_truncated_after_folding(void **state) {
    (void)state;
    buffer expected = repeat_text("m", NAME_BUCKET_BYTES);
    assert_true(buffer_append(&expected, "", 1));
    static const char *const parts[] = {"m", "rn", "r.n", "ｍ"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer name = repeat_text(parts[i], 300);
        name_buckets buckets;
        ASSERT_CALL_OK(name_compute_buckets, buffer_text(&name), &buckets);
        assert_buckets(&buckets, expected.bytes, NULL);
        buffer_free(&name);
    }
    buffer_free(&expected);
}

static void compare_with_naive(const dibs_policy *policy, const char *input) {
    /* Allocates exactly `length` bytes, so that AddressSanitizer detects any over-read. */
    size_t length = strlen(input);
    char *bytes = malloc(length ? length : 1);
    assert_non_null(bytes);
    for (size_t i = 0; i < length; i++) {
        bytes[i] = input[i];
    }
    dibs_text name = {bytes, length};

    name_buckets buckets;
    dibs_reason reason = DIBS_REASON_NONE;
    ASSERT_CALL_OK(name_validate_with_buckets, policy, name, &reason, &buckets);
    if (reason != naive_validate(policy, input)) {
        fail_msg("\"%s\" is %s", input, format_reason(reason));
    }
    naive_name expected = naive_compute_bucket(input);
    if (reason == DIBS_REASON_NONE) {
        assert_buckets(&buckets, expected.text, NULL);
    }
    ASSERT_CALL_OK(name_compute_buckets, name, &buckets);
    assert_buckets(&buckets, expected.text, NULL);
    free(bytes);
}

static void random_names_match_the_reference(void **state) {
    (void)state;
    static const char *const alphabets[] = {(LETTERS DIGITS SEPARATORS), "rnRNmiI10.", "rn",
                                            "12345.", "abcrnlo01_-. @\"%`|"};
    test_rng rng = {.seed = 1};
    dibs_policy policy = policy_get_default();
    for (int i = 0; i < 200000; i++) {
        policy.min_length = 1 + (int)rng_next_below(&rng, 6);
        policy.max_length = 10 + (int)rng_next_below(&rng, 21);
        policy.unicode = rng_next_below(&rng, 2);
        char name[TEST_NAME_BYTES];
        const char *alphabet = RNG_PICK(&rng, alphabets);
        generate_random_name(&rng, alphabet, rng_next_below(&rng, i % 4 ? 18 : 40), name);
        compare_with_naive(&policy, name);
    }
}

static void every_byte_at_every_index_matches_the_reference(void **state) {
    (void)state;
    dibs_policy policy = policy_get_default();
    for (size_t length = 1; length <= 18; length++) {
        for (size_t index = 0; index < length; index++) {
            for (int byte = 0; byte < 256; byte++) {
                char name[] = "abcdefghijklmnopqr";
                name[length] = '\0';
                name[index] = (char)byte;
                dibs_text text = {name, length};
                assert_int_equal(name_is_ascii(text), byte < 0x80);
                if (byte > 0 && byte < 0x80) {
                    compare_with_naive(&policy, name);
                } else {
                    assert_int_equal(validate_name(true, text), DIBS_REASON_BAD_ENCODING);
                    assert_int_equal(name_check_storable(text), DIBS_REASON_BAD_ENCODING);
                }
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(validation_returns_the_first_applicable_reason),
        cmocka_unit_test(validation_counts_characters_and_rejects_long_input),
        cmocka_unit_test(any_utf8_within_the_byte_limit_is_storable),
        cmocka_unit_test(buckets_match_the_stored_format),
        cmocka_unit_test(long_buckets_are_truncated_after_folding),
        cmocka_unit_test(random_names_match_the_reference),
        cmocka_unit_test(every_byte_at_every_index_matches_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
