/*
 * One connection to a database of names, used by one thread at a time.
 *
 * A store holds rows and applies no rules. One lock serializes writers, so every database
 * has the same history, and each commit appends one entry to the change log. A visitor must not
 * call its store; returning false ends its list early, without an error.
 */
#ifndef DIBS_STORE_STORE_H
#define DIBS_STORE_STORE_H

#include "base/buffer.h"

typedef struct store store;

/* A position in the change log, which increments per commit. `commit_id` is random, so a cursor
 * from another history (a restored backup, a replica that lost commits) matches no entry. */
typedef struct log_cursor {
    int64_t position;
    int64_t commit_id;
} log_cursor;

static inline bool log_cursor_equal(log_cursor a, log_cursor b) {
    return a.position == b.position && a.commit_id == b.commit_id;
}

typedef struct log_entry {
    log_cursor cursor;
    int64_t rules_commit_id; /* changes whenever the settings or the reserved list do */
    int64_t keys;      /* buckets written since the store was created, this entry's included */
    dibs_text buckets; /* those that this commit wrote, packed by the registry */
} log_entry;

/* The log's last entry, without its buckets. Position 0 means that the store does not exist yet. */
typedef struct store_head {
    log_cursor cursor;
    int64_t rules_commit_id;
    int64_t keys;
    int64_t now; /* the store's clock, in milliseconds since 1970 */
} store_head;

/* Keyed by bucket, name and state, all compared as bytes. A bucket may be empty. */
typedef struct store_row {
    dibs_text bucket;
    dibs_record record; /* an owned name is read back with `expires` as DIBS_FOREVER */
    bool is_secondary;  /* the copy in a name's second bucket */
    bool expired;       /* set on reading, by the store's clock */
} store_row;

typedef struct store_key {
    /* An owner key selects the states up to its own value. */
    enum {
        STORE_BY_BUCKET,
        STORE_BY_ACTIVE_OWNER = DIBS_HELD, /* at most two rows, however many are cooling down */
        STORE_BY_OWNER = DIBS_COOLING,
    } by;
    dibs_text text;
} store_key;

typedef struct store_counts {
    uint64_t rows; /* all rows; the other counts exclude secondary and expired rows */
    uint64_t owned;
    uint64_t owners;
    uint64_t held;
    uint64_t cooling;
} store_counts;

/* Small maps from text to text. */
typedef enum store_list {
    STORE_SETTINGS,
    STORE_RESERVED, /* values are empty */
} store_list;

typedef bool store_row_visitor(void *context, size_t key_index, const store_row *row);
typedef bool log_entry_visitor(void *context, const log_entry *entry);
typedef bool store_pair_visitor(void *context, dibs_text key, dibs_text value);
typedef bool store_text_visitor(void *context, dibs_text text);
typedef bool store_account_visitor(void *context, const dibs_account *account);

/* Returns the next row, valid until the next call, or NULL at the end. */
typedef const store_row *store_row_source(void *context);

/* Connecting */

typedef enum store_mode {
    STORE_OPEN_EXISTING,  /* else DIBS_ERROR_NO_STORE */
    STORE_OPEN_OR_CREATE, /* a missing store is created when its first STORE_BULK commits */
} store_mode;

/* Whether calls wait on a network, and so must stay off event loops. */
bool store_is_remote(const char *location);

/* Refuses a newer store or another program's database, untouched, as DIBS_ERROR_FORMAT. */
dibs_status store_open(const char *location, store_mode mode, store **connection,
                       dibs_error *error);

/* Rolls back any open transaction. Accepts NULL. */
void store_close(store *connection);

/* Returns true if a commit can be visible before it is as durable as the database promises. */
bool store_may_have_replicas(const store *connection);

/* Returns true if `location` is a PostgreSQL server that is down or still starting. */
bool store_is_server_down(const char *location);

/* SQLite only. Both are safe while other processes use the store at `location`. */
dibs_status store_backup(const char *location, const char *path, dibs_error *error);
dibs_status store_restore(const char *location, const char *path, dibs_error *error);

/* Transactions. Outside one, each reading call sees the latest commit. */

typedef enum store_access {
    STORE_READ,  /* a consistent snapshot, for any duration; blocks nothing */
    STORE_WRITE, /* holds the writers' lock, briefly */
    STORE_BULK,  /* holds it for any length of time */
} store_access;

/* Waits a bounded time for the lock, then fails as DIBS_ERROR_UNAVAILABLE. */
dibs_status store_begin(store *connection, store_access access, store_head *head,
                        dibs_error *error);

/* Ends the transaction either way, and succeeds only once it is durable. A store may defer writes
 * until its next read or commit, and report their failure there. */
dibs_status store_commit(store *connection, dibs_error *error);
void store_rollback(store *connection);

typedef dibs_status store_transaction_body(store *connection, const store_head *head, void *context,
                                           dibs_error *error);

/* Runs `body` in a transaction. Commits if it returns DIBS_OK, and otherwise rolls back. */
dibs_status store_transact(store *connection, store_access access, store_transaction_body *body,
                           void *context, dibs_error *error);

/* Names */

/* Visits each key's rows in key order, including expired ones. An owner key omits secondary rows.
 */
dibs_status store_find(store *connection, const store_key *keys, size_t count,
                       store_row_visitor *visit, void *context, dibs_error *error);

typedef enum store_scan_kind {
    STORE_ALL_ROWS,     /* in any order, in bounded memory */
    STORE_ALL_BUCKETS,  /* the same, but only `bucket` need be set */
    STORE_SOME_EXPIRED, /* up to a thousand expired rows */
} store_scan_kind;

dibs_status store_scan(store *connection, store_scan_kind kind, store_row_visitor *visit,
                       void *context, dibs_error *error);
dibs_status store_count(store *connection, store_counts *counts, dibs_error *error);
dibs_status store_is_empty(store *connection, bool *empty, dibs_error *error);

/* Adds the row, or replaces the one with its key. */
dibs_status store_put(store *connection, const store_row *row, dibs_error *error);
dibs_status store_delete(store *connection, const store_row *row, dibs_error *error);

/* In STORE_BULK, adds rows whose keys are all new and come in key order. `is_store_empty` says that
 * there are no others, so indexes may be built afterwards. The source must not call the store. */
dibs_status store_load(store *connection, bool is_store_empty, store_row_source *next,
                       void *context, dibs_error *error);

/* The change log */

dibs_status store_read_head(store *connection, store_head *head, dibs_error *error);

/* Visits the entries from `position` on, in order, in one snapshot. */
dibs_status store_read_log(store *connection, int64_t position, log_entry_visitor *visit,
                           void *context, dibs_error *error);
dibs_status store_append_log(store *connection, const log_entry *entry, dibs_error *error);

/* Deletes the entries before `position`. */
dibs_status store_trim_log(store *connection, int64_t position, dibs_error *error);

/* The filter's snapshot: numbered chunks of about a megabyte, opaque to the store. */

/* Replaces the contents of `chunk`, which is left empty if there is no such chunk. */
dibs_status store_read_chunk(store *connection, int64_t number, buffer *chunk, dibs_error *error);
dibs_status store_write_chunk(store *connection, int64_t number, dibs_text chunk,
                              dibs_error *error);
dibs_status store_delete_chunks(store *connection, dibs_error *error);

/* Rules */

/* In byte order of the keys. */
dibs_status store_read_list(store *connection, store_list list, store_pair_visitor *visit,
                            void *context, dibs_error *error);

/* A value of "none" deletes the key. */
dibs_status store_write_list(store *connection, store_list list, dibs_text key, dibs_text value,
                             dibs_error *error);

/* The sign-up app's accounts, by owner */

dibs_status store_read_account(store *connection, dibs_text owner, store_account_visitor *visit,
                               void *context, dibs_error *error);
dibs_status store_has_account(store *connection, dibs_text owner, bool *exists, dibs_error *error);
dibs_status store_scan_accounts(store *connection, store_account_visitor *visit, void *context,
                                dibs_error *error);
dibs_status store_put_account(store *connection, const dibs_account *account, dibs_error *error);
dibs_status store_delete_account(store *connection, dibs_text owner, dibs_error *error);

/* Maintenance */

/* Runs the database's own checks, and describes each problem. */
dibs_status store_check_integrity(store *connection, store_text_visitor *describe, void *context,
                                  dibs_error *error);

/* Restricts read access to the store's user. Call it before writing password hashes. */
dibs_status store_make_private(store *connection, dibs_error *error);

#endif
