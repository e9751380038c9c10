/* Declarations shared by the files of the PostgreSQL driver. */
#ifndef DIBS_STORE_POSTGRES_POSTGRES_H
#define DIBS_STORE_POSTGRES_POSTGRES_H

#include "store/postgres/session.h"

/* An advisory lock's key is two integers. The first is "dibs" in ASCII. */
#define LOCK_CLASS "1684628083"
#define WRITER_LOCK "1"
#define BULK_LOCK "2"   /* exempts the holder of WRITER_LOCK from eviction */
#define FOLLOW_LOCK "3" /* serializes `dibs follow` commands */

/* List 2 describes the followed table: `store_oid`, `table_oid`, and `problem` while changes may
 * have been missed. */
#define CLEAR_FOLLOW_STATE "DELETE FROM dibs.lists WHERE list = 2"

typedef struct postgres_store {
    store base;
    pg_session session;
    bool has_schema;            /* the tables are visible to this connection */
    bool is_schema_uncommitted; /* the open transaction created them */
    bool in_transaction;
    bool is_begin_queued;  /* the transaction has not reached the server yet */
    bool is_awaiting_lock; /* the result of the request for WRITER_LOCK is unread */
    store_access access;
} postgres_store;

static inline postgres_store *as_postgres(store *connection) {
    return (postgres_store *)connection;
}

static inline pg_session *postgres_get_session(store *connection) {
    return &as_postgres(connection)->session;
}

/* postgres.c */

/* Calls pg_scan_cursor, in a new transaction if none is open. */
dibs_status postgres_scan_query(store *connection, const char *query, sql_visitor *visit,
                                void *context, dibs_error *error);

/* schema.c */

/* Rejects a newer store format, or another program's schema. */
dibs_status postgres_inspect_schema(pg_session *session, bool *has_schema, dibs_error *error);
dibs_status postgres_create_schema(pg_session *session, dibs_error *error);

/* Revokes the access to password hashes that default privileges gave to other roles. */
dibs_status postgres_make_private(store *connection, dibs_error *error);

/* Creates dibs.loading, a table without indexes that will replace an empty dibs.names, unless
 * replacing would lose something that an administrator added, such as a grant. */
dibs_status postgres_create_staging_table(pg_session *session, bool *is_created, dibs_error *error);

/* Indexes dibs.loading and renames it to dibs.names. Readers block from then until the commit. */
dibs_status postgres_install_staging_table(pg_session *session, dibs_error *error);

/* statements.c */

typedef struct postgres_statement {
    const char *sql;
    bool is_full_scan;
} postgres_statement;

extern const postgres_statement postgres_statements[SQL_STATEMENT_COUNT];

dibs_status postgres_find_rows(pg_session *session, const store_key *keys, size_t count,
                               store_row_visitor *visit, void *context, dibs_error *error);
dibs_status postgres_load_rows(store *connection, bool is_store_empty, store_row_source *read_row,
                               void *context, dibs_error *error);

#endif
