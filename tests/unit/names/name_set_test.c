/* Which names are equal or similar. */
#include "names/name_set.h"

#include "names/naive.h"
#include "names/policy.h"

static name_match find_match(name_set *set, const char *name) {
    name_match found;
    ASSERT_CALL_OK(name_set_match, set, dibs_text_of(name), &found);
    return found;
}

static name_set *create_set_with_setting(const char *key, const char *value) {
    dibs_policy policy = policy_get_default();
    policy.unicode = true;
    dibs_error error;
    assert_int_equal(policy_set(&policy, (dibs_setting){key, value}, &error), DIBS_OK);
    name_set *set = name_set_create(&policy);
    assert_non_null(set);
    return set;
}

static void verdict_of_a_pair_is_independent_of_order(void **state) {
    (void)state;
    static const struct {
        const char *names[2];
        const char *verdict;
        const char *key;
        const char *value;
    } cases[] = {
        {{"batman", " @BatMan "}, "taken", "unicode", "off"},
        {{"batman", "bat.man"}, "similar", "unicode", "off"},
        {{"batman", "bat.man"}, "available", "separators", "distinct"},
        {{"lynx11", "Iynx11"}, "similar", "unicode", "off"},
        {{"lynx11", "Iynx11"}, "available", "lookalikes", "allow"},
        {{"lotus", "I0.tus"}, "similar", "unicode", "off"},
        {{"maria", "marla"}, "available", "unicode", "on"},
        {{"MARIA", "marla"}, "similar", "unicode", "on"},
        {{"marnie", "mamie"}, "available", "unicode", "on"},
        {{"émarnie", "Émamie"}, "available", "unicode", "on"},
        {{"José", "JOSE\u0301"}, "taken", "unicode", "on"},
        {{"José", "Jose"}, "available", "unicode", "on"},
        {{"José", "J0.sé"}, "similar", "unicode", "on"},
        {{"Straße", "STRASSE"}, "taken", "unicode", "on"},
        {{"ΟΔΟΣ", "οδος"}, "taken", "unicode", "on"},
        {{"\u1F94", "\u1F98\u0301"}, "taken", "unicode", "on"},
        {{"otter", "ot\u200Bter"}, "taken", "unicode", "off"},
        {{"otter", "ｏｔｔｅｒ"}, "taken", "unicode", "off"},
        {{"scope", "ѕсоре"}, "similar", "unicode", "on"},
        {{"Sco.pe", "ѕсоре"}, "similar", "unicode", "on"},
        {{"Sco.pe", "ѕсоре"}, "available", "separators", "distinct"},
        {{"scope", "ѕсоре"}, "available", "unicode", "off"},
        {{"scope", "ѕсоре"}, "available", "lookalikes", "allow"},
        {{"max", "МАХ"}, "similar", "unicode", "on"},
        {{"PIX", "ріх"}, "similar", "unicode", "on"},
        {{"ρορ", "рор"}, "similar", "unicode", "on"},
        {{"kıri", "kirı"}, "taken", "unicode", "on"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        name_set *set = create_set_with_setting(cases[i].key, cases[i].value);
        for (int first = 0; first < 2; first++) {
            name_set_clear(set);
            ASSERT_CALL_OK(name_set_add, set, dibs_text_of(cases[i].names[first]));
            const char *verdict =
                dibs_verdict_name(find_match(set, cases[i].names[!first]).verdict);
            if (strcmp(verdict, cases[i].verdict) != 0) {
                fail_msg("%s is %s in a set that contains %s", cases[i].names[!first], verdict,
                         cases[i].names[first]);
            }
        }
        name_set_free(set);
    }
}

static void non_ascii_lookalike_is_found_after_ascii_members(void **state) {
    (void)state;
    name_set *set = create_set_with_setting("unicode", "on");
    ASSERT_CALL_OK(name_set_add, set, TEXT("rnama"));
    ASSERT_CALL_OK(name_set_add, set, TEXT("marna"));
    assert_int_equal(find_match(set, "mama").verdict, DIBS_AVAILABLE);
    ASSERT_CALL_OK(name_set_add, set, TEXT("m\u0430ma"));
    assert_true(text_equal(find_match(set, "mama").name, TEXT("m\u0430ma")));
    name_set_free(set);
}

static void compare_with_naive(test_rng *rng, const dibs_policy *policy, name_set *set) {
    char original[TEST_NAME_BYTES];
    generate_random_name(rng, "ailmo01", 1 + rng_next_below(rng, 20), original);
    char members[8][TEST_NAME_BYTES];
    size_t count = rng_next_below(rng, COUNT_OF(members));
    name_set_clear(set);
    for (size_t i = 0; i < count; i++) {
        generate_near_match(rng, original, members[i]);
        ASSERT_CALL_OK(name_set_add, set, dibs_text_of(members[i]));
    }
    char name[TEST_NAME_BYTES];
    generate_near_match(rng, original, name);
    dibs_verdict expected = DIBS_AVAILABLE;
    for (size_t i = 0; i < count; i++) {
        dibs_verdict verdict = naive_compare(policy, name, members[i]);
        expected = verdict < expected ? verdict : expected;
    }
    name_match found = find_match(set, name);
    assert_int_equal(found.verdict, expected);
    if (expected != DIBS_AVAILABLE) {
        snprintf(original, sizeof original, "%.*s", TEXT_ARGUMENTS(found.name));
        assert_int_equal(naive_compare(policy, name, original), expected);
        assert_string_equal(naive_compute_bucket(name).text, naive_compute_bucket(original).text);
    }
}

static void near_matches_agree_with_the_reference(void **state) {
    (void)state;
    test_rng rng = {.seed = 3};
    for (unsigned policy_flags = 0; policy_flags < 8; policy_flags++) {
        dibs_policy policy = {.ignore_separators = policy_flags & 1,
                              .block_lookalikes = policy_flags & 2,
                              .unicode = policy_flags & 4};
        name_set *set = name_set_create(&policy);
        for (int i = 0; i < 10000; i++) {
            compare_with_naive(&rng, &policy, set);
        }
        name_set_free(set);
    }
}

/* With a linear search per name, this test would take minutes. */
static void set_scales_to_100000_names_in_one_bucket(void **state) {
    (void)state;
    name_set *set = create_set_with_setting("unicode", "off");
    for (unsigned number = 0; number < 100000; number++) {
        char name[18] = {0};
        for (size_t i = 0; i + 1 < sizeof name; i++) {
            name[i] = number >> i & 1 ? '1' : 'l';
        }
        assert_int_equal(find_match(set, name).verdict, number ? DIBS_SIMILAR : DIBS_AVAILABLE);
        ASSERT_CALL_OK(name_set_add, set, dibs_text_of(name));
        assert_true(text_equal(find_match(set, name).name, dibs_text_of(name)));
    }
    name_set_clear(set);
    assert_int_equal(find_match(set, "lllllllllllllllll").verdict, DIBS_AVAILABLE);
    name_set_free(set);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(verdict_of_a_pair_is_independent_of_order),
        cmocka_unit_test(non_ascii_lookalike_is_found_after_ascii_members),
        cmocka_unit_test(near_matches_agree_with_the_reference),
        cmocka_unit_test(set_scales_to_100000_names_in_one_bucket),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
