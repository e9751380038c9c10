/*
 * Following a site's own table. PostgreSQL only.
 *
 * Triggers on the table queue its changes. The queue is paused until the existing rows have been
 * copied, and is then applied in order, so the store converges on the table.
 *
 * When a row loses a name, another row may still have it. The name therefore stays taken, and is
 * recorded as a departure (a pending release) until it has been looked up in the table.
 */
#ifndef DIBS_STORE_FOLLOWING_H
#define DIBS_STORE_FOLLOWING_H

#include "base/arena.h"
#include "store/store.h"

/* User input: each field is a literal name or an SQL identifier. */
typedef struct store_table {
    const char *table;
    const char *name_column;
    const char *owner_column;
} store_table;

/* The SQL that follows one table, and the table's current state. Initialize it to zero. */
typedef struct store_follow_plan {
    const char *install_script;
    const char *upgrade_script;     /* replaces an earlier release's trigger function; or NULL */
    const char *rows_query;         /* selects each row's name and owner */
    const char *deduplicate_script; /* deletes the corrections whose old values are in the table */
    bool is_installed;              /* all triggers exist and are enabled */
    bool unique_names;              /* the column has a unique index */
    bool unique_owners;
    arena texts;
} store_follow_plan;

/* A row's values before and after a change. A NULL, or a row that does not exist, is "none". */
typedef struct store_row_change {
    int64_t id;
    dibs_text old_name;
    dibs_text old_owner;
    dibs_text new_name;
    dibs_text new_owner;
    dibs_text failure; /* if set, the error that kept the trigger from recording the change */
} store_row_change;

typedef bool store_change_visitor(void *context, const store_row_change *change);

/* Setup and monitoring. Call these outside transactions. */

/* Fails if another table is followed. Free the plan even after a failure. */
dibs_status store_plan_following(store *connection, const store_table *input,
                                 store_follow_plan *plan, dibs_error *error);
void store_free_follow_plan(store_follow_plan *plan);

/* Keeps other processes from starting or stopping until the connection is closed. Do not use the
 * connection for anything else. */
dibs_status store_lock_following(store *connection, dibs_error *error);

/* Installs the triggers if necessary, and pauses the queue. */
dibs_status store_start_following(store *connection, const store_follow_plan *plan,
                                  dibs_error *error);

/* Calls `visit` with each row's name and owner. */
dibs_status store_read_table(store *connection, const store_follow_plan *plan,
                             store_pair_visitor *visit, void *context, dibs_error *error);

/* Queues a change before all others, for a row that the copy could not add. Its old values are the
 * store's conflicting record: if the table has that row too, the change is discarded. */
dibs_status store_queue_correction(store *connection, const store_row_change *change,
                                   dibs_error *error);

/* Resumes the queue. */
dibs_status store_finish_copy(store *connection, const store_follow_plan *plan, dibs_error *error);

/* Removes the triggers. Changes that are already queued can still be applied. */
extern const char store_stop_following_script[];
dibs_status store_stop_following(store *connection, bool *was_following, dibs_error *error);

typedef struct follow_status {
    bool is_following; /* or has stopped, and changes may still be pending */
    bool has_queued_changes;
    char problem[400]; /* why changes to the table may have been missed, with the remedy; or "" */
} follow_status;

/* Checks that the triggers are active. With `may_write`, it also records a problem, which then
 * persists until the next copy, and upgrades a trigger function that its role owns. */
dibs_status store_check_following(store *connection, bool may_write, follow_status *result,
                                  dibs_error *error);

/* The queue */

/* Visits the oldest changes. Their values are truncated to DIBS_NAME_BYTES + 1 characters. */
dibs_status store_read_queue(store *connection, size_t max_count, store_change_visitor *visit,
                             void *context, dibs_error *error);
dibs_status store_dequeue(store *connection, int64_t id, dibs_error *error);

/* Records that a change was missed. */
dibs_status store_record_follow_problem(store *connection, dibs_text cause, dibs_error *error);

/* Departures */

dibs_status store_add_departure(store *connection, dibs_text name, dibs_text owner,
                                dibs_error *error);

/* Deletes the departures of `name`, or all of them if it is "none". */
dibs_status store_cancel_departures(store *connection, dibs_text name, dibs_error *error);

/* Visits the oldest departures as old values. The new values are those of a row that has the name
 * now, preferably the old owner's. This may scan the table, so call it outside transactions. */
dibs_status store_read_departures(store *connection, store_change_visitor *visit, void *context,
                                  dibs_error *error);

/* Deletes one departure. `was_pending` is false if it was deleted after it was read. */
dibs_status store_end_departure(store *connection, int64_t id, bool *was_pending,
                                dibs_error *error);

#endif
