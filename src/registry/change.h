/* Applies one claim, hold or release inside a transaction. */
#ifndef DIBS_REGISTRY_CHANGE_H
#define DIBS_REGISTRY_CHANGE_H

#include "registry/transaction.h"

/* A failure that wrote nothing and did not set `txn->is_aborted` affects this change only. */
dibs_status change_apply(transaction *txn, const dibs_change *change, dibs_outcome *outcome,
                         dibs_error *error);

/* The steps of a change, for callers that mirror a site's table instead of enforcing the rules. */

/* The `number` of each row in change_context.rows. */
enum {
    FOUND_BY_OWNER,
    FOUND_BY_FROM,
    FOUND_BY_BUCKET, /* plus the bucket's index */
};

typedef struct change_context {
    transaction *txn;
    const dibs_change *change;
    dibs_outcome *outcome;
    dibs_text owner;
    bool allow_duplicate; /* a forced claim may be equal to another owner's name */
    row_list rows;        /* the caller frees it */
} change_context;

/* Reads the owned and held rows of the owner and of `from`, then the rows in `buckets`, which may
 * be NULL. */
dibs_status change_read_rows(change_context *context, const name_buckets *buckets,
                             dibs_error *error);

dibs_status change_claim(change_context *context, dibs_error *error);

/* Ends the ownership of `owned`, whose owner now has `new_name`. */
dibs_status change_retire_name(change_context *context, const dibs_record *owned,
                               dibs_text new_name, dibs_error *error);

/* Replaces `owned` with a cool-down that blocks everyone but `previous_owner`, which may be
 * absent. */
dibs_status change_start_cooldown(change_context *context, const dibs_record *owned,
                                  dibs_text previous_owner, dibs_error *error);

#endif
