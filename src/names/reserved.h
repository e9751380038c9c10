/* The reserved list. An entry is a name, or a pattern with a leading or trailing `*`. */
#ifndef DIBS_NAMES_RESERVED_H
#define DIBS_NAMES_RESERVED_H

#include "names/name.h"

typedef struct reserved_list reserved_list;

/* Returns a new store's entries, normalized and sorted. */
const char *const *reserved_get_defaults(size_t *count);

/* Appends an entry's stored form to `output`: case-folded, unless it is a name whose uppercase
 * letters may have look-alikes of their own, such as `IBM`. Rejects a malformed entry. */
dibs_status reserved_normalize_entry(dibs_text entry, buffer *output, dibs_error *error);

/* Rejects a normalized entry that no valid name could match, under any policy. */
dibs_status reserved_check_matchable(dibs_text entry, dibs_error *error);

/* Copies `policy` and the normalized `entries`. The list is immutable, so threads may share it. */
dibs_status reserved_list_create(const dibs_policy *policy, const dibs_text *entries, size_t count,
                                 reserved_list **list, dibs_error *error);
void reserved_list_free(reserved_list *list);

/* Accepts any storable name, with its buckets. */
dibs_status reserved_list_match(const reserved_list *list, dibs_text name,
                                const name_buckets *buckets, bool *is_reserved, dibs_error *error);

#endif
