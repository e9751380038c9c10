/* Finds stored names. The query is never validated against the policy. */
#ifndef DIBS_REGISTRY_LOOKUP_H
#define DIBS_REGISTRY_LOOKUP_H

#include "registry/row_list.h"
#include "registry/rules.h"

/* Finds the owned name with identical bytes, or else every owned name equal to it. With
 * `is_unowned`, it searches held and cooling names instead. */
dibs_status lookup_name(row_list *found, store *connection, const rule_set *rules, dibs_text name,
                        bool is_unowned, dibs_error *error);

/* Sets the verdict that `b` would get if only `a` were owned. Both must be storable. */
dibs_status compare_names(const dibs_policy *policy, dibs_text a, dibs_text b,
                          dibs_verdict *verdict, dibs_error *error);

/* Sets `*equal` if two storable names differ at most in letter case. */
dibs_status names_are_equal(const dibs_policy *policy, dibs_text a, dibs_text b, bool *equal,
                            dibs_error *error);

#endif
