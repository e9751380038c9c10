/* Reserved names and patterns. */
#include "names/default_list.h"
#include "names/naive.h"
#include "names/policy.h"

static void names_and_patterns_reserve_their_matches_only(void **state) {
    (void)state;
    static const char *const extra[] = {"staff-*", "*_bot", "équipe*", "помощь"};
    static const char *const reserved[] = {
        "Admin",    "adm1n",    "ADM1N",         "sup.port", "r00t", "ma11",
        "maiI",     " @admin",  "b1111ng",       "аdmin",    "арі",  "Staff-Kim",
        "@staff-1", "chat_BOT", "E\u0301quipe7", "ПОМОЩЬ",
    };
    static const char *const unreserved[] = {
        "badminton",   "mall",    "admln",   "admin2", "staffkim",
        "mystaff-kim", "chatbot", "equipe7", "batman", "@"};
    dibs_policy policy = policy_get_default();
    policy.unicode = true;
    reserved_list *list = create_default_list(&policy, extra, COUNT_OF(extra));
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        if (!is_reserved(list, reserved[i])) {
            fail_msg("%s is not reserved", reserved[i]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(unreserved); i++) {
        if (is_reserved(list, unreserved[i])) {
            fail_msg("%s is reserved", unreserved[i]);
        }
    }
    reserved_list_free(list);
}

static void an_empty_list_reserves_nothing(void **state) {
    (void)state;
    dibs_policy policy = policy_get_default();
    reserved_list *list = NULL;
    ASSERT_CALL_OK(reserved_list_create, &policy, NULL, 0, &list);
    assert_false(is_reserved(list, "admin"));
    reserved_list_free(list);
}

static void near_matches_agree_with_the_reference(void **state) {
    (void)state;
    static const char *const entries[] = {"admin",  "mail", "billing", "no-reply", "h1",
                                          "login*", "lol*", "*.mil",   "*oil",     "IBM"};
    static const char *const originals[] = {"admin",    "mail", "mall",   "billing",
                                            "noreply",  "hi",   "login2", "lollipop",
                                            "army.mil", "oil",  "ibm"};
    dibs_text texts[COUNT_OF(entries)];
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        texts[i] = dibs_text_of(entries[i]);
    }
    test_rng rng = {.seed = 4};
    for (unsigned policy_flags = 0; policy_flags < 4; policy_flags++) {
        dibs_policy policy = {.ignore_separators = policy_flags & 1,
                              .block_lookalikes = policy_flags & 2};
        reserved_list *list = NULL;
        ASSERT_CALL_OK(reserved_list_create, &policy, texts, COUNT_OF(texts), &list);
        for (int round = 0; round < 10000; round++) {
            char name[TEST_NAME_BYTES];
            generate_near_match(&rng, RNG_PICK(&rng, originals), name);
            bool expected = false;
            for (size_t i = 0; i < COUNT_OF(entries); i++) {
                expected |= naive_is_reserved(&policy, entries[i], name);
            }
            if (is_reserved(list, name) != expected) {
                fail_msg("\"%s\" has the wrong result with policy_flags=%u", name, policy_flags);
            }
        }
        reserved_list_free(list);
    }
}

static void patterns_that_overlap_all_match(void **state) {
    (void)state;
    static const char *const extra[] = {"team-a*", "team*", "team-z*", "teb*", "te-x*", "tea.pot*",
                                        "*bot",    "*-bot", "*abbot",  "*cot", "*team", "*t.t"};
    static const char *const reserved[] = {"team", "TEAM-m", "teams",  "te-x1", "teb",
                                           "bot",  "a-bot",  "ZabBot", "scot",  "myteam"};
    static const char *const unreserved[] = {"tea", "te", "tea.po", "tec", "ot", "dot", "bots"};
    dibs_policy policy = policy_get_default();
    reserved_list *list = create_default_list(&policy, extra, COUNT_OF(extra));
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        assert_true(is_reserved(list, reserved[i]));
    }
    for (size_t i = 0; i < COUNT_OF(unreserved); i++) {
        assert_false(is_reserved(list, unreserved[i]));
    }
    reserved_list_free(list);
}

static void assert_normalized_entry(const char *entry, const char *expected) {
    buffer normalized = {0};
    dibs_error error;
    assert_int_equal(reserved_normalize_entry(dibs_text_of(entry), &normalized, &error), DIBS_OK);
    assert_true(text_equal(buffer_text(&normalized), dibs_text_of(expected)));
    buffer_free(&normalized);
}

static void normalization_keeps_uppercase_only_if_it_has_lookalikes(void **state) {
    (void)state;
    assert_normalized_entry(" @Staff-* ", "staff-*");
    assert_normalized_entry("E\u0301QUIPE", "E\u0301QUIPE");
    assert_normalized_entry("ÉQUIPE*", "équipe*");
    assert_normalized_entry("@IBM", "IBM");
    assert_normalized_entry("IBM-*", "ibm-*");
    size_t count = 0;
    const char *const *defaults = reserved_get_defaults(&count);
    assert_in_range(count, 90, 120);
    for (size_t i = 0; i < count; i++) {
        assert_normalized_entry(defaults[i], defaults[i]);
        assert_true(i == 0 || strcmp(defaults[i - 1], defaults[i]) < 0);
    }
}

static void malformed_entries_are_rejected_with_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {" ", "empty"},        {"\u200B", "empty"}, {"*", "every name"},      {"*a*", "only one *"},
        {"a*b", "only one *"}, {"a\nb", "control"}, {"@@a", "extra leading"}, {"a\xFF", "UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buffer normalized = {0};
        dibs_error error;
        assert_int_equal(reserved_normalize_entry(dibs_text_of(cases[i][0]), &normalized, &error),
                         DIBS_ERROR_ARGUMENT);
        assert_non_null(strstr(error.message, cases[i][1]));
        assert_int_equal(normalized.length, 0);
        buffer_free(&normalized);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_patterns_reserve_their_matches_only),
        cmocka_unit_test(an_empty_list_reserves_nothing),
        cmocka_unit_test(near_matches_agree_with_the_reference),
        cmocka_unit_test(patterns_that_overlap_all_match),
        cmocka_unit_test(normalization_keeps_uppercase_only_if_it_has_lookalikes),
        cmocka_unit_test(malformed_entries_are_rejected_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
