/* Parsing and formatting of policy settings, and the messages that depend on them. */
#include "names/policy.h"

#include "names/support.h"

static void assert_value(const dibs_policy *policy, const char *key, const char *expected) {
    for (size_t i = 0; i < DIBS_POLICY_KEYS; i++) {
        char value[DIBS_POLICY_VALUE_BYTES];
        if (strcmp(dibs_policy_get(policy, i, value).key, key) == 0) {
            assert_string_equal(value, expected);
            return;
        }
    }
    fail_msg("there is no key %s", key);
}

static void assert_defaults(const dibs_policy *policy) {
    static const dibs_setting defaults[DIBS_POLICY_KEYS] = {
        {"min_length", "3"},     {"max_length", "30"},       {"separators", "ignore"},
        {"lookalikes", "block"}, {"cooldown", "90d"},        {"max_hold", "24h"},
        {"unicode", "off"},      {"filter_kind", "blocked"}, {"filter_rate", "0.01"},
    };
    for (size_t i = 0; i < DIBS_POLICY_KEYS; i++) {
        assert_value(policy, defaults[i].key, defaults[i].value);
    }
}

static void valid_settings_format_canonically(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"min_length", "1", "1"},
        {"max_length", "255", "255"},
        {"separators", "distinct", "distinct"},
        {"lookalikes", "allow", "allow"},
        {"unicode", "on", "on"},
        {"filter_kind", "classic", "classic"},
        {"cooldown", "0", "0"},
        {"cooldown", "0d", "0"},
        {"cooldown", "forever", "forever"},
        {"cooldown", "2w", "14d"},
        {"cooldown", "100y", "36500d"},
        {"max_hold", "90s", "90s"},
        {"max_hold", "120m", "2h"},
        {"filter_rate", "1e-3", "0.001"},
        {"filter_rate", "1e-09", "1e-09"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        dibs_policy policy = policy_get_default();
        dibs_error error;
        assert_int_equal(policy_set(&policy, (dibs_setting){cases[i][0], cases[i][1]}, &error),
                         DIBS_OK);
        assert_value(&policy, cases[i][0], cases[i][2]);
    }
}

static void bad_settings_change_nothing_and_name_the_key(void **state) {
    (void)state;
    static const dibs_setting cases[] = {
        {"min_length", "0"},
        {"min_length", ""},
        {"min_length", "+4"},
        {"min_length", "4.5"},
        {"max_length", "256"},
        {"max_length", "4294967326"},
        {"separators", "on"},
        {"unicode", ""},
        {"cooldown", "90"},
        {"cooldown", "-1d"},
        {"cooldown", "1dd"},
        {"cooldown", "101y"},
        {"cooldown", "99999999999999999999s"},
        {"max_hold", "0"},
        {"max_hold", "forever"},
        {"filter_rate", "0"},
        {"filter_rate", "1"},
        {"filter_rate", "nan"},
        {"filter_rate", "0.1%"},
        {"colour", "blue"},
    };
    dibs_policy policy = policy_get_default();
    dibs_error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(policy_set(&policy, cases[i], &error), DIBS_ERROR_ARGUMENT);
        assert_non_null(strstr(error.message, cases[i].key));
        assert_defaults(&policy);
    }
    assert_non_null(strstr(error.message, "filter_kind, filter_rate"));
}

static void min_length_above_max_length_is_rejected(void **state) {
    (void)state;
    dibs_policy policy = policy_get_default();
    dibs_error error;
    policy.min_length = policy.max_length;
    assert_int_equal(policy_validate(&policy, &error), DIBS_OK);
    policy.min_length++;
    assert_int_equal(policy_validate(&policy, &error), DIBS_ERROR_ARGUMENT);
}

static void durations_parse_to_seconds(void **state) {
    (void)state;
    int64_t seconds = 0;
    assert_true(duration_parse("10m", &seconds));
    assert_int_equal(seconds, 600);
    assert_false(duration_parse("soon", &seconds));
}

static void assert_message_needs_no_escaping(const dibs_policy *policy, dibs_answer answer) {
    char storage[DIBS_MESSAGE_BYTES];
    const char *message = dibs_answer_message(policy, answer, storage);
    assert_in_range(strlen(message), 10, DIBS_MESSAGE_BYTES - 1);
    for (const char *c = message; *c; c++) {
        assert_true(*c >= ' ' && *c <= '~' && *c != '"' && *c != '\\');
    }
}

static void every_answer_has_a_message(void **state) {
    (void)state;
    dibs_policy policy = policy_get_default();
    for (dibs_verdict verdict = DIBS_UNDECIDED; verdict <= DIBS_AVAILABLE; verdict++) {
        assert_message_needs_no_escaping(&policy, (dibs_answer){verdict, DIBS_REASON_NONE});
    }
    for (dibs_reason reason = DIBS_REASON_EMPTY; reason <= DIBS_REASON_MIXED_SCRIPT; reason++) {
        assert_message_needs_no_escaping(&policy, (dibs_answer){DIBS_INVALID, reason});
    }
    char storage[DIBS_MESSAGE_BYTES];
    dibs_answer too_long = {DIBS_INVALID, DIBS_REASON_TOO_LONG};
    assert_string_equal(dibs_answer_message(&policy, too_long, storage),
                        "Use at most 30 characters.");
    assert_null(dibs_reason_name(DIBS_REASON_NONE));
    assert_string_equal(dibs_state_name(DIBS_COOLING), "cooling");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(valid_settings_format_canonically),
        cmocka_unit_test(bad_settings_change_nothing_and_name_the_key),
        cmocka_unit_test(min_length_above_max_length_is_rejected),
        cmocka_unit_test(durations_parse_to_seconds),
        cmocka_unit_test(every_answer_has_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
