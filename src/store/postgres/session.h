/* Statements on one PostgreSQL connection. They are pipelined, and sent together when a result is
 * needed, so a queued statement reports its failure from a later call. */
#ifndef DIBS_STORE_POSTGRES_SESSION_H
#define DIBS_STORE_POSTGRES_SESSION_H

#include "base/arena.h"
#include "store/postgres/connection.h"

#define PG_MAX_PREPARED 64
#define PG_MAX_PARAMETERS 10

#define SQLSTATE_INVALID_NAME "42602"
#define SQLSTATE_LOCK_NOT_AVAILABLE "55P03"

typedef struct pg_session {
    pg_connection connection;
    size_t queued_count; /* statements whose results are unread */
    size_t queued_bytes;
    const char *prepared[PG_MAX_PREPARED];
    size_t prepared_count;
    unsigned generation; /* part of each prepared statement's name */
} pg_session;

/* "None" becomes NULL. */
static inline sql_value make_bytes_parameter(dibs_text bytes) {
    return (sql_value){.type = bytes.bytes ? SQL_BYTES : SQL_NULL, .bytes = bytes};
}

/* Returns true if the call that has just failed did so with `sqlstate`. */
static inline bool pg_has_sqlstate(const pg_session *session, const char *sqlstate) {
    return session->connection.handle && strcmp(session->connection.sqlstate, sqlstate) == 0;
}

/* Connects to `connection.url`, for the first time or after the connection was closed. */
dibs_status pg_start_session(pg_session *session, dibs_error *error);

/* Queues a BEGIN statement with `modes`, a string literal such as "READ COMMITTED READ ONLY". */
#define PG_BEGIN(session, modes, error)                                                            \
    pg_queue_begin(session, "BEGIN ISOLATION LEVEL " modes, error)
dibs_status pg_queue_begin(pg_session *session, const char *sql, dibs_error *error);

/* Both end the transaction, whatever its state. */
dibs_status pg_commit_transaction(pg_session *session, dibs_error *error);
void pg_rollback_transaction(pg_session *session);

/* `sql` must be a constant: it is prepared once, and identified by its address. */
dibs_status pg_queue_statement(pg_session *session, const char *sql, const sql_value *parameters,
                               size_t count, dibs_error *error);

/* Runs the queued statements, and streams the last one's rows to `visit`, which may be NULL. */
dibs_status pg_sync_pipeline(pg_session *session, sql_visitor *visit, void *context,
                             dibs_error *error);

/* pg_queue_statement, then pg_sync_pipeline. */
dibs_status pg_run_query(pg_session *session, const char *sql, const sql_value *parameters,
                         size_t count, sql_visitor *visit, void *context, dibs_error *error);

/* Stores a query's first row in `row`, or NULLs if it has none. Text columns are copied to `texts`
 * with a NUL terminator; `texts` may be NULL if there are none. */
dibs_status pg_query_row(pg_session *session, const char *sql, const sql_value *parameters,
                         size_t count, arena *texts, sql_value row[SQL_MAX_COLUMNS],
                         dibs_error *error);

/* Sets `value` to 0 if the query returns no row. */
dibs_status pg_query_integer(pg_session *session, const char *sql, int64_t *value,
                             dibs_error *error);

/* Reads a query's rows through a cursor, in bounded memory. Requires an open transaction. */
dibs_status pg_scan_cursor(pg_session *session, const char *query, sql_visitor *visit,
                           void *context, dibs_error *error);

/* Runs statements that are separated by semicolons. */
dibs_status pg_run_script(pg_session *session, const char *script, dibs_error *error);

/* Replaces `chunk` with the next bytes of a COPY. Returns false with the last chunk. */
typedef bool pg_copy_source(void *context, buffer *chunk);

dibs_status pg_run_copy(pg_session *session, const char *sql, pg_copy_source *read_chunk,
                        void *context, dibs_error *error);

#endif
