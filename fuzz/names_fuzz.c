/* The input is two names, one per line. If they match under any policy they must share a bucket, or
 * the filter would report a taken name as available. */
#include "fuzz.h"
#include "names/name.h"
#include "names/name_set.h"
#include "names/policy.h"

static bool have_common_bucket(const name_buckets *left, const name_buckets *right) {
    bool is_shared = false;
    for (size_t i = 0; i < left->count; i++) {
        for (size_t j = 0; j < right->count; j++) {
            is_shared |= text_equal(name_get_bucket(left, i), name_get_bucket(right, j));
        }
    }
    return is_shared;
}

static dibs_verdict compare_names(const dibs_policy *policy, dibs_text stored,
                                  dibs_text requested) {
    name_set *set = name_set_create(policy);
    name_match match;
    dibs_error error;
    REQUIRE(set && name_set_add(set, stored, &error) == DIBS_OK);
    REQUIRE(name_set_match(set, requested, &match, &error) == DIBS_OK);
    name_set_free(set);
    return match.verdict;
}

/* Returns false if the name is not storable. */
static bool check_name_invariants(const dibs_policy *policy, dibs_text name,
                                  name_buckets *buckets) {
    dibs_reason reason;
    name_buckets validated_buckets;
    dibs_error error;
    REQUIRE(name_validate_with_buckets(policy, name, &reason, &validated_buckets, &error) ==
            DIBS_OK);
    if (name_check_storable(name) != DIBS_REASON_NONE) {
        REQUIRE(reason != DIBS_REASON_NONE || name.length > DIBS_NAME_BYTES);
        return false;
    }
    REQUIRE(name_compute_buckets(name, buckets, &error) == DIBS_OK);
    REQUIRE(reason != DIBS_REASON_NONE || validated_buckets.count == buckets->count);
    for (size_t i = 0; i < buckets->count; i++) {
        REQUIRE(!memchr(buckets->bytes[i], '\0', buckets->lengths[i]));
        REQUIRE(reason != DIBS_REASON_NONE ||
                text_equal(name_get_bucket(&validated_buckets, i), name_get_bucket(buckets, i)));
    }
    REQUIRE(compare_names(policy, name, name) == DIBS_TAKEN);
    return true;
}

static void check_pair_invariants(const dibs_policy *policy, dibs_text left, dibs_text right) {
    name_buckets first;
    name_buckets second;
    if (check_name_invariants(policy, left, &first) &&
        check_name_invariants(policy, right, &second)) {
        dibs_verdict verdict = compare_names(policy, left, right);
        REQUIRE(verdict == compare_names(policy, right, left));
        REQUIRE(verdict == DIBS_AVAILABLE || have_common_bucket(&first, &second));
        REQUIRE(verdict != DIBS_TAKEN ||
                text_equal(name_get_bucket(&first, 0), name_get_bucket(&second, 0)));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    dibs_text right = make_input_text(data, size);
    dibs_text left = consume_field(&right, '\n');
    dibs_policy policy = policy_get_default();
    policy.unicode = true;
    check_pair_invariants(&policy, left, right);
    policy.unicode = size & 1;
    policy.ignore_separators = size & 2;
    policy.block_lookalikes = size & 4;
    check_pair_invariants(&policy, left, right);
    return 0;
}
