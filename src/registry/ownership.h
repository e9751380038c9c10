/* The rules for which stored names block which owner, shared by checks, claims and imports. */
#ifndef DIBS_REGISTRY_OWNERSHIP_H
#define DIBS_REGISTRY_OWNERSHIP_H

#include "base/text.h"
#include "names/name_set.h"
#include "registry/row_list.h"

/* Rejects an id that cannot be stored. `role` names it in the error message. */
dibs_status owner_validate(dibs_text owner, const char *role, dibs_error *error);

/* Returns the id, or NO_TEXT if it is not valid as a new owner id. */
dibs_text get_owner_if_storable(dibs_text owner);

/* Rejects "." and "..": URL parsers remove such path segments, so no HTTP client could address the
 * owner. An owner that already has such an id keeps working. */
dibs_status owner_validate_new(dibs_text owner, dibs_error *error);

static inline bool row_belongs_to(const store_row *row, dibs_text owner) {
    return owner.bytes && row->record.owner.bytes && text_equal(row->record.owner, owner);
}

/* Whether a row can block a claim by `owner` that takes over the hold of `from`. */
static inline bool row_can_conflict(const store_row *row, dibs_text owner, dibs_text from) {
    return !row->expired && !row_belongs_to(row, owner) &&
           !(row->record.state == DIBS_HELD && row_belongs_to(row, from));
}

/* Returns the name that `owner` owns among these rows, or NULL. */
const dibs_record *find_owned_record(const row_list *rows, dibs_text owner);

/* Whether claiming `name` only repeats the claim of `owned`, which may be NULL. */
bool is_same_name(const dibs_record *owned, dibs_text name);

/* A bucket with this many unexpired rows accepts no new name, which bounds the cost of a check. */
#define MAX_BUCKET_SIZE 256

/* Compares names with the rows of one bucket, on behalf of one claimant. */
typedef struct bucket_matcher {
    dibs_text owner;
    dibs_text from;
    name_set *conflicting_names;
    name_set *own_names; /* NULL without an owner */
    size_t row_count;    /* unexpired rows */
} bucket_matcher;

/* `owner` and `from` are as in dibs_change. Free the matcher even if this fails. */
dibs_status bucket_matcher_init(bucket_matcher *matcher, const dibs_policy *policy, dibs_text owner,
                                dibs_text from, dibs_error *error);
void bucket_matcher_free(bucket_matcher *matcher);
void bucket_matcher_clear(bucket_matcher *matcher);
dibs_status bucket_matcher_add(bucket_matcher *matcher, const store_row *row, dibs_error *error);

/* Sets `*verdict` to this bucket's verdict, unless the name's other bucket set a stronger one. */
dibs_status bucket_matcher_match(bucket_matcher *matcher, dibs_text name, dibs_verdict *verdict,
                                 dibs_error *error);

#endif
