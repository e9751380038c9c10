/* Parses and formats policy settings, from a table of each key's type and field offset. */
#include "names/policy.h"

#include "base/error.h"
#include "base/text.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_NAME_LENGTH 255
#define MIN_FILTER_RATE 1e-9
#define MAX_FILTER_RATE 0.5
#define MINUTE_SECONDS INT64_C(60)
#define HOUR_SECONDS (60 * MINUTE_SECONDS)
#define DAY_SECONDS (24 * HOUR_SECONDS)
#define YEAR_SECONDS (365 * DAY_SECONDS)
#define MAX_DURATION (100 * YEAR_SECONDS)

typedef enum value_kind {
    VALUE_LENGTH,          /* int */
    VALUE_CHOICE,          /* bool */
    VALUE_DURATION,        /* int64_t */
    VALUE_FINITE_DURATION, /* int64_t: a duration that is neither 0 nor forever */
    VALUE_RATE,            /* double */
} value_kind;

typedef struct policy_key {
    const char *name;
    value_kind kind;
    size_t offset;
    const char *choices[2]; /* VALUE_CHOICE: the values for false and true */
} policy_key;

static const policy_key keys[DIBS_POLICY_KEYS] = {
    {"min_length", VALUE_LENGTH, offsetof(dibs_policy, min_length), {0}},
    {"max_length", VALUE_LENGTH, offsetof(dibs_policy, max_length), {0}},
    {"separators", VALUE_CHOICE, offsetof(dibs_policy, ignore_separators), {"distinct", "ignore"}},
    {"lookalikes", VALUE_CHOICE, offsetof(dibs_policy, block_lookalikes), {"allow", "block"}},
    {"cooldown", VALUE_DURATION, offsetof(dibs_policy, cooldown), {0}},
    {"max_hold", VALUE_FINITE_DURATION, offsetof(dibs_policy, max_hold), {0}},
    {"unicode", VALUE_CHOICE, offsetof(dibs_policy, unicode), {"off", "on"}},
    {"filter_kind", VALUE_CHOICE, offsetof(dibs_policy, classic_filter), {"blocked", "classic"}},
    {"filter_rate", VALUE_RATE, offsetof(dibs_policy, filter_rate), {0}},
};

static const char *const expected_values[] = {
    [VALUE_LENGTH] = "an integer from 1 to 255",
    [VALUE_DURATION] = "a duration of up to 100y with its unit (s, m, h, d, w or y), 0 or forever",
    [VALUE_FINITE_DURATION] = "a duration from 1s to 100y with its unit (s, m, h, d, w or y)",
    [VALUE_RATE] = "a number from 1e-9 to 0.5",
};

dibs_policy policy_get_default(void) {
    return (dibs_policy){
        .min_length = 3,
        .max_length = 30,
        .ignore_separators = true,
        .block_lookalikes = true,
        .cooldown = 90 * DAY_SECONDS,
        .max_hold = DAY_SECONDS,
        .filter_rate = 0.01,
    };
}

/* In descending order. duration_format uses the first unit that divides the duration and whose
 * min_formatted_seconds the duration reaches. */
static const struct {
    char suffix;
    int64_t seconds;
    int64_t min_formatted_seconds;
} units[] = {
    {'y', YEAR_SECONDS, DIBS_FOREVER},     {'w', 7 * DAY_SECONDS, DIBS_FOREVER},
    {'d', DAY_SECONDS, 2 * DAY_SECONDS},   {'h', HOUR_SECONDS, HOUR_SECONDS},
    {'m', MINUTE_SECONDS, MINUTE_SECONDS}, {'s', 1, 1},
};

bool duration_parse(const char *text, int64_t *seconds) {
    if (strcmp(text, "forever") == 0 || strcmp(text, "0") == 0) {
        *seconds = text[0] == '0' ? 0 : DIBS_FOREVER;
        return true;
    }
    size_t length = strlen(text);
    for (size_t i = 0; length && i < COUNT_OF(units); i++) {
        uint64_t count;
        if (text[length - 1] == units[i].suffix &&
            text_parse_uint((dibs_text){text, length - 1}, MAX_DURATION / units[i].seconds,
                            &count)) {
            *seconds = (int64_t)count * units[i].seconds;
            return true;
        }
    }
    return false;
}

static void duration_format(int64_t seconds, char value[DIBS_POLICY_VALUE_BYTES]) {
    snprintf(value, DIBS_POLICY_VALUE_BYTES, "%s", seconds ? "forever" : "0");
    for (size_t i = 0; seconds != DIBS_FOREVER && i < COUNT_OF(units); i++) {
        if (seconds >= units[i].min_formatted_seconds && seconds % units[i].seconds == 0) {
            snprintf(value, DIBS_POLICY_VALUE_BYTES, "%" PRId64 "%c", seconds / units[i].seconds,
                     units[i].suffix);
            return;
        }
    }
}

/* A stored rate has a decimal point, whatever locale the host program has set. */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous) {
    locale_t c_locale = uselocale(previous);
    if (c_locale != previous) {
        freelocale(c_locale);
    }
}

static bool parse_rate(const char *text, double *rate) {
    char *end = NULL;
    locale_t previous = enter_c_locale();
    *rate = strtod(text, &end);
    leave_c_locale(previous);
    return !*end && *rate >= MIN_FILTER_RATE && *rate <= MAX_FILTER_RATE;
}

static void format_rate(double rate, char value[DIBS_POLICY_VALUE_BYTES]) {
    locale_t previous = enter_c_locale();
    snprintf(value, DIBS_POLICY_VALUE_BYTES, "%.15g", rate);
    leave_c_locale(previous);
}

static bool parse_length(const char *text, int *length) {
    uint64_t number = 0;
    bool is_valid = text_parse_uint(dibs_text_of(text), MAX_NAME_LENGTH, &number);
    *length = (int)number;
    return is_valid && number >= 1;
}

/* May overwrite `field` even on failure. */
static bool parse_value(const policy_key *key, const char *text, void *field) {
    switch (key->kind) {
    case VALUE_LENGTH:
        return parse_length(text, field);
    case VALUE_CHOICE:
        *(bool *)field = strcmp(text, key->choices[true]) == 0;
        return strcmp(text, key->choices[*(bool *)field]) == 0;
    case VALUE_DURATION:
        return duration_parse(text, field);
    case VALUE_FINITE_DURATION:
        return duration_parse(text, field) && *(int64_t *)field != 0 &&
               *(int64_t *)field != DIBS_FOREVER;
    default:
        return parse_rate(text, field);
    }
}

static dibs_status reject_value(const policy_key *key, const char *value, dibs_error *error) {
    if (key->kind == VALUE_CHOICE) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "%s must be %s or %s, not \"%.40s\"", key->name,
                    key->choices[false], key->choices[true], value);
    }
    return FAIL(error, DIBS_ERROR_ARGUMENT, "%s must be %s, not \"%.40s\"", key->name,
                expected_values[key->kind], value);
}

static dibs_status reject_key(const char *name, dibs_error *error) {
    char key_names[DIBS_POLICY_KEYS * DIBS_POLICY_VALUE_BYTES];
    char *end = key_names;
    for (size_t i = 0; i < DIBS_POLICY_KEYS; i++) {
        end = stpcpy(stpcpy(end, i ? ", " : ""), keys[i].name);
    }
    return FAIL(error, DIBS_ERROR_ARGUMENT, "unknown policy key \"%.40s\"; the keys are %s", name,
                key_names);
}

dibs_status policy_set(dibs_policy *policy, dibs_setting setting, dibs_error *error) {
    if (!setting.key || !setting.value) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "a policy setting requires a key and a value");
    }
    for (const policy_key *key = keys; key < keys + DIBS_POLICY_KEYS; key++) {
        if (strcmp(key->name, setting.key) == 0) {
            dibs_policy updated = *policy;
            if (!parse_value(key, setting.value, (char *)&updated + key->offset)) {
                return reject_value(key, setting.value, error);
            }
            *policy = updated;
            return DIBS_OK;
        }
    }
    return reject_key(setting.key, error);
}

dibs_status policy_validate(const dibs_policy *policy, dibs_error *error) {
    if (policy->min_length > policy->max_length) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "min_length (%d) exceeds max_length (%d)",
                    policy->min_length, policy->max_length);
    }
    return DIBS_OK;
}

dibs_setting dibs_policy_get(const dibs_policy *policy, size_t index,
                             char value[DIBS_POLICY_VALUE_BYTES]) {
    const policy_key *key = &keys[index];
    const void *field = (const char *)policy + key->offset;
    switch (key->kind) {
    case VALUE_LENGTH:
        snprintf(value, DIBS_POLICY_VALUE_BYTES, "%d", *(const int *)field);
        break;
    case VALUE_CHOICE:
        snprintf(value, DIBS_POLICY_VALUE_BYTES, "%s", key->choices[*(const bool *)field]);
        break;
    case VALUE_RATE:
        format_rate(*(const double *)field, value);
        break;
    default:
        duration_format(*(const int64_t *)field, value);
    }
    return (dibs_setting){key->name, value};
}
