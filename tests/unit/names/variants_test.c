/* Variants are valid, diverse and inoffensive for any input. */
#include "names/variants.h"

#include "names/name.h"
#include "names/policy.h"
#include "names/support.h"

/* Asserts that each variant is valid, joins them as " one two ", and returns their count. */
static size_t generate_joined(const dibs_policy *policy, variant_request request, buffer *joined) {
    joined->length = 0;
    APPEND(joined, " ");
    text_list variants = {0};
    ASSERT_CALL_OK(variants_generate, policy, request, &variants);
    size_t count = variants.texts.count;
    for (size_t i = 0; i < count; i++) {
        dibs_reason reason = DIBS_REASON_NONE;
        ASSERT_CALL_OK(name_validate, policy, variants.texts.items[i], &reason);
        assert_int_equal(reason, DIBS_REASON_NONE);
        buffer_append_text(joined, variants.texts.items[i]);
        APPEND(joined, " ");
    }
    text_list_free(&variants);
    assert_true(count <= request.count);
    assert_true(buffer_append(joined, "", 1));
    return count;
}

static variant_request make_request(const char *name, size_t count) {
    return (variant_request){.name = dibs_text_of(name), .count = count};
}

static void first_variant_of_an_invalid_name_is_its_stem(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        /* name, with Unicode off, with it on */
        {"Mary Smith", " Mary.Smith ", " Mary.Smith "},
        {"kim@example.com", " kim ", " kim "},
        {"__kim__lee__", " kim_lee ", " kim_lee "},
        {"José O'Neil", " Jose.ONeil ", " José.ONeil "},
        {"Jørgen Straße Łukasz", " Jorgen.Strasse.Lukasz ", " Jørgen.Straße.Łukasz "},
        {"ot\u200Bter🦦", " otter ", " otter "},
    };
    buffer joined = {0};
    dibs_policy policy = policy_get_default();
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        policy.unicode = i % 2;
        generate_joined(&policy, make_request(cases[i / 2][0], 1), &joined);
        assert_string_equal(joined.bytes, cases[i / 2][1 + i % 2]);
    }
    buffer_free(&joined);
}

static void words_are_rearranged(void **state) {
    (void)state;
    buffer joined = {0};
    dibs_policy policy = policy_get_default();
    generate_joined(&policy, make_request("mary_smith", 100), &joined);
    assert_non_null(strstr(joined.bytes, " smith_mary "));
    assert_non_null(strstr(joined.bytes, " m_smith "));
    assert_non_null(strstr(joined.bytes, " mary_s "));
    assert_null(strstr(joined.bytes, " mary_smith "));
    buffer_free(&joined);
}

static void non_latin_word_is_repeated_or_prefixed_with_a_number(void **state) {
    (void)state;
    buffer joined = {0};
    dibs_policy policy = policy_get_default();
    policy.unicode = true;
    generate_joined(&policy, make_request("Иван", 100), &joined);
    assert_non_null(strstr(joined.bytes, " Иван_Иван "));
    assert_non_null(strstr(joined.bytes, "7.Иван "));
    buffer_free(&joined);
}

static void name_without_usable_characters_has_no_variants(void **state) {
    (void)state;
    static const char *const names[] = {"", "@", "!?", "...", "Дмитрий", "a\xFF"};
    buffer joined = {0};
    dibs_policy policy = policy_get_default();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(generate_joined(&policy, make_request(names[i], 5), &joined), 0);
    }
    buffer_free(&joined);
}

static void variants_satisfy_any_length_limits(void **state) {
    (void)state;
    static const char *const names[] = {
        "a",    "batman",          "Дмитрий",
        "李明", "mary.smith.1984", "abcdefghijklmnopqrstuvwxyz.abcdefghijklmnopqrstuvwxyz"};
    static const int limits[][2] = {{1, 4}, {3, 30}, {8, 8}, {20, 30}, {255, 255}};
    buffer joined = {0};
    dibs_policy policy = {.unicode = true};
    for (size_t i = 0; i < COUNT_OF(names) * COUNT_OF(limits); i++) {
        policy.min_length = limits[i % COUNT_OF(limits)][0];
        policy.max_length = limits[i % COUNT_OF(limits)][1];
        variant_request request = make_request(names[i / COUNT_OF(limits)], 10);
        for (; request.rarity < 6; request.rarity++) {
            assert_true(generate_joined(&policy, request, &joined) >= 5);
        }
    }
    buffer_free(&joined);
}

static void variants_contain_no_blocked_number(void **state) {
    (void)state;
    static const char *const names[] = {"john", "john69", "agent6", "4",
                                        "abcdefghijklmnopqrstuvwxyz16x"};
    static const char *const numbers[] = {"13", "14", "69", "88", "420", "666", "911"};
    buffer joined = {0};
    dibs_policy policy = policy_get_default();
    for (unsigned seed = 0; seed < 3000; seed++) {
        variant_request request = make_request(names[seed % COUNT_OF(names)], 20);
        request.seed = seed;
        request.rarity = seed % 6;
        assert_int_equal(generate_joined(&policy, request, &joined), 20);
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            if (strstr(joined.bytes, numbers[i])) {
                fail_msg("%s is in%s", numbers[i], joined.bytes);
            }
        }
    }
    buffer_free(&joined);
}

static void non_ascii_stem_is_truncated_by_decomposed_length(void **state) {
    (void)state;
    buffer joined = {0};
    dibs_policy policy = policy_get_default();
    policy.unicode = true;
    generate_joined(&policy, make_request("ᾷᾷᾷᾷᾷᾷᾷᾷᾷᾷᾷᾷ", 1), &joined); /* 3 code points each */
    assert_string_equal(joined.bytes, " ᾷᾷᾷᾷᾷᾷᾷᾷ ");
    buffer_free(&joined);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_variant_of_an_invalid_name_is_its_stem),
        cmocka_unit_test(non_ascii_stem_is_truncated_by_decomposed_length),
        cmocka_unit_test(words_are_rearranged),
        cmocka_unit_test(name_without_usable_characters_has_no_variants),
        cmocka_unit_test(variants_satisfy_any_length_limits),
        cmocka_unit_test(non_latin_word_is_repeated_or_prefixed_with_a_number),
        cmocka_unit_test(variants_contain_no_blocked_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
