/* A set of names that finds a member equal or similar to a given name in constant time. */
#ifndef DIBS_NAMES_NAME_SET_H
#define DIBS_NAMES_NAME_SET_H

#include "base/buffer.h"

typedef struct name_set name_set;

typedef struct name_match {
    dibs_verdict verdict; /* DIBS_TAKEN, DIBS_SIMILAR or DIBS_AVAILABLE */
    dibs_text name;       /* the matching member as added; valid until the set is modified */
} name_match;

/* Copies `policy`. Returns NULL if out of memory. */
name_set *name_set_create(const dibs_policy *policy);
void name_set_free(name_set *set);

/* Runs in constant time and keeps the allocations. */
void name_set_clear(name_set *set);

/* Copies `name`, which must be storable. */
dibs_status name_set_add(name_set *set, dibs_text name, dibs_error *error);

/* Finds the match of highest precedence for a storable name. */
dibs_status name_set_match(name_set *set, dibs_text name, name_match *match, dibs_error *error);

/* A thread-safe name_set_match. Each thread passes its own `scratch`. */
dibs_status name_set_match_shared(const name_set *set, dibs_text name, buffer *scratch,
                                  name_match *match, dibs_error *error);

#endif
