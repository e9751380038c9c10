/* Validation of one name, and the buckets that it is stored under. Both trim the name first. */
#ifndef DIBS_NAMES_NAME_H
#define DIBS_NAMES_NAME_H

#include "base/buffer.h"

/* Longer buckets are truncated, which only makes them coarser. */
#define NAME_BUCKET_BYTES 255

/* A bucket is a fold coarser than every rule: names that are equal or similar under any policy
 * share a bucket, and equal names share their first one. */
typedef struct name_buckets {
    size_t count; /* 1, or 2 distinct buckets for some non-ASCII names */
    size_t lengths[2];
    char bytes[2][NAME_BUCKET_BYTES + 1];
} name_buckets;

static inline dibs_text name_get_bucket(const name_buckets *buckets, size_t index) {
    return (dibs_text){buckets->bytes[index], buckets->lengths[index]};
}

bool name_is_ascii(dibs_text name);

/* Returns why a store rejects these bytes even in a forced claim: only spaces, invalid UTF-8, a
 * NUL, or more than DIBS_NAME_BYTES. DIBS_REASON_NONE means that the name is storable. */
dibs_reason name_check_storable(dibs_text name);

/* Appends the form of a storable name that all equal names share. Does not trim. */
dibs_status name_append_casefold(dibs_text name, buffer *output, dibs_error *error);

/* Accepts any storable name. Buckets do not depend on the policy, and may be empty. */
dibs_status name_compute_buckets(dibs_text name, name_buckets *buckets, dibs_error *error);

/* Validates any bytes as a new name. An invalid name sets `reason` and is not an error. */
dibs_status name_validate(const dibs_policy *policy, dibs_text name, dibs_reason *reason,
                          dibs_error *error);

/* Like name_validate, and computes the buckets of a valid name in the same pass. */
dibs_status name_validate_with_buckets(const dibs_policy *policy, dibs_text name,
                                       dibs_reason *reason, name_buckets *buckets,
                                       dibs_error *error);

/* Returns the Unicode version and bucket revision that non-ASCII buckets depend on: "15.0+1". */
const char *name_get_unicode_version(void);

/* Returns false only if a storable name has the same buckets in every bucket revision. */
bool name_has_revised_buckets(dibs_text name);

#endif
