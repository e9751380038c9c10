/* A store transaction, with the rules in force and the log entry that its commit will append. */
#ifndef DIBS_REGISTRY_TRANSACTION_H
#define DIBS_REGISTRY_TRANSACTION_H

#include "index/snapshot.h"
#include "registry/row_list.h"
#include "registry/rules.h"

#include <dibs/registry.h>

typedef struct transaction {
    store *connection;
    store_head head;
    rule_set *rules;
    store_head next_head; /* after the commit; add to its `keys` for rows that are not logged */
    buffer log_entry;     /* the buckets written so far */
    uint64_t write_count; /* if 0, the commit appends no log entry */
    bool is_aborted;      /* a store call failed, so nothing may be committed */
    bool restarts_log;    /* rows were written without logging, so every live filter is stale */
} transaction;

typedef dibs_status transaction_body(transaction *txn, void *context, dibs_error *error);

/* Runs `body` on a pooled connection. Commits if it returns DIBS_OK, and otherwise rolls back. */
dibs_status transaction_run(dibs_registry *registry, store_access access, transaction_body *body,
                            void *context, dibs_error *error);

/* The same on the caller's connection, for a store that is not open as a registry. */
dibs_status transaction_run_on(store *connection, store_access access, transaction_body *body,
                               void *context, dibs_error *error);

/* Record the result of a direct call on `txn->connection`, and return it. */
dibs_status transaction_track_read(transaction *txn, dibs_status status);
dibs_status transaction_track_write(transaction *txn, dibs_status status);

/* For a change that finds itself already made. The commit that made it may have timed out waiting
 * for a synchronous standby, so this forces a commit that waits for the standby too. */
void transaction_confirm_state(transaction *txn);

/* Write or delete a record in each of its name's buckets. */
dibs_status transaction_put(transaction *txn, const dibs_record *record, dibs_error *error);
dibs_status transaction_delete(transaction *txn, const dibs_record *record, dibs_error *error);

/* Logs the bucket of a row that the caller writes directly. */
dibs_status transaction_log_bucket(transaction *txn, dibs_text bucket, dibs_error *error);

/* Replaces the stored rules and `txn->rules`. Takes ownership of the entries, as rules_compile. */
dibs_status transaction_write_rules(transaction *txn, rule_config *config, dibs_error *error);

/* Saves a filter of the store as this commit leaves it, and restarts the log there. Builds the
 * filter unless `prebuilt`, which may be NULL, has one. */
dibs_status transaction_replace_filter(transaction *txn, const snapshot *prebuilt,
                                       dibs_error *error);

#endif
