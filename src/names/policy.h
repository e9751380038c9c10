/* The default policy, and its settings as text. */
#ifndef DIBS_NAMES_POLICY_H
#define DIBS_NAMES_POLICY_H

#include <dibs/types.h>

dibs_policy policy_get_default(void);

/* Leaves `policy` unchanged on failure. The error lists the valid keys, or the key's values. */
dibs_status policy_set(dibs_policy *policy, dibs_setting setting, dibs_error *error);

/* Checks the constraints between keys. Call it after the last policy_set. */
dibs_status policy_validate(const dibs_policy *policy, dibs_error *error);

/* Parses "90d", "10m", "0" or "forever" to at most 100 years in seconds, or to DIBS_FOREVER. */
bool duration_parse(const char *text, int64_t *seconds);

#endif
