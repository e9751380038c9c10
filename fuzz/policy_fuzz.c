/* Parses the input as each policy value, as a duration and as a timestamp. Every accepted value
 * must round-trip, so that no setting can make a store fail to open. */
#include "base/timestamp.h"
#include "fuzz.h"
#include "names/policy.h"

#include <dibs/filter.h>

#include <math.h>

static bool are_policies_equal(const dibs_policy *a, const dibs_policy *b) {
    return a->min_length == b->min_length && a->max_length == b->max_length &&
           a->ignore_separators == b->ignore_separators &&
           a->block_lookalikes == b->block_lookalikes && a->unicode == b->unicode &&
           a->classic_filter == b->classic_filter && a->cooldown == b->cooldown &&
           a->max_hold == b->max_hold && fabs(a->filter_rate / b->filter_rate - 1) < 1e-14;
}

static void check_round_trip(size_t index, const char *value) {
    char formatted[DIBS_POLICY_VALUE_BYTES];
    dibs_error error;
    dibs_policy policy = policy_get_default();
    dibs_policy reparsed = policy_get_default();
    dibs_setting setting = {dibs_policy_get(&policy, index, formatted).key, value};
    if (policy_set(&policy, setting, &error) == DIBS_OK) {
        REQUIRE(policy_set(&reparsed, dibs_policy_get(&policy, index, formatted), &error) ==
                DIBS_OK);
        dibs_filter_shape shape;
        REQUIRE(dibs_filter_plan(&shape, DIBS_FILTER_BLOCKED, 1000, policy.filter_rate) ==
                DIBS_FILTER_OK);
    }
    REQUIRE(are_policies_equal(&policy, &reparsed));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *value = copy_exact_string(make_input_text(data, size));
    for (size_t index = 0; index < DIBS_POLICY_KEYS; index++) {
        check_round_trip(index, value);
    }
    int64_t number;
    if (duration_parse(value, &number)) {
        REQUIRE(number == DIBS_FOREVER || (number >= 0 && number <= INT64_C(100) * 366 * 86400));
    }
    char output[TIMESTAMP_BYTES];
    REQUIRE(!timestamp_parse(value, &number) ||
            strcmp(timestamp_format(number, output), value) == 0);
    free(value);
    return 0;
}
