/*
 * The PostgreSQL driver's entry points: transactions, the writer lock and retries.
 *
 * One advisory lock serializes writers. They run at READ COMMITTED and read only in statements
 * after the one that acquired the lock, so each sees everything that the previous writer committed.
 */
#include "store/postgres/postgres.h"

#include "base/error.h"

#include <stdlib.h>

/* How long a STORE_WRITE transaction may be idle while it holds the lock. */
#define WRITER_IDLE_TIMEOUT_MS 3000

// clang-format off

#define ACQUIRE_LOCK(lock) "pg_advisory_xact_lock(" LOCK_CLASS ", " lock ")"
#define SELECT_HOLDERS(lock) \
    "(SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 2" \
    " AND classid = " LOCK_CLASS " AND objid = " lock ")"

/* The server terminates a writer that stalls between statements. */
static const char write_lock_sql[] =
    "SELECT " ACQUIRE_LOCK(WRITER_LOCK) ", set_config('idle_in_transaction_session_timeout',"
    " '" SQL_NUMBER(WRITER_IDLE_TIMEOUT_MS) "', true)";
static const char bulk_lock_sql[] = "SELECT " ACQUIRE_LOCK(WRITER_LOCK) ", " ACQUIRE_LOCK(BULK_LOCK);

/* No server timeout applies to a writer that stalls while it sends or receives. */
static const char evict_stalled_writer_sql[] =
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database()"
    " AND pid IN " SELECT_HOLDERS(WRITER_LOCK) " AND pid NOT IN " SELECT_HOLDERS(BULK_LOCK)
    " AND wait_event_type = 'Client'"
    " AND state_change < clock_timestamp() - interval '" SQL_NUMBER(WRITER_IDLE_TIMEOUT_MS) " ms'";

// clang-format on

static dibs_status fail_no_store(const postgres_store *self, dibs_error *error) {
    return FAIL(error, DIBS_ERROR_NO_STORE,
                "the PostgreSQL database \"%s\" has no dibs store; `dibs init` or `dibs import` "
                "creates one",
                PQdb(self->session.connection.handle));
}

/* Another process may have created the schema since the last call. */
static dibs_status detect_schema(postgres_store *self, dibs_error *error) {
    return self->has_schema || self->in_transaction
               ? DIBS_OK
               : postgres_inspect_schema(&self->session, &self->has_schema, error);
}

static void end_transaction(postgres_store *self, bool is_committed) {
    self->has_schema &= is_committed || !self->is_schema_uncommitted;
    self->is_schema_uncommitted = self->in_transaction = self->is_awaiting_lock = false;
    self->session.connection.allows_long_statements = false;
}

static void rollback_transaction(store *connection) {
    postgres_store *self = as_postgres(connection);
    if (self->in_transaction) {
        pg_rollback_transaction(&self->session);
        end_transaction(self, false);
    }
}

static dibs_status commit_transaction(store *connection, dibs_error *error) {
    dibs_status status = pg_commit_transaction(postgres_get_session(connection), error);
    end_transaction(as_postgres(connection), status == DIBS_OK);
    return status;
}

/* Runs the queued statements. If they requested the lock and timed out, evicts a stalled holder. */
static dibs_status sync_statements(postgres_store *self, sql_visitor *visit, void *context,
                                   dibs_error *error) {
    dibs_status status = pg_sync_pipeline(&self->session, visit, context, error);
    bool is_lock_timeout = self->is_awaiting_lock && status != DIBS_OK &&
                           pg_has_sqlstate(&self->session, SQLSTATE_LOCK_NOT_AVAILABLE);
    self->is_awaiting_lock = false;
    if (!is_lock_timeout) {
        return status;
    }
    rollback_transaction(&self->base);
    pg_run_query(&self->session, evict_stalled_writer_sql, NULL, 0, NULL, NULL, error);
    return FAIL(error, DIBS_ERROR_UNAVAILABLE,
                "the store is locked by another writer, such as an import; try again");
}

static dibs_status begin_write(postgres_store *self, dibs_error *error) {
    pg_session *session = &self->session;
    self->is_awaiting_lock = true;
    session->connection.allows_long_statements = false;
    TRY(PG_BEGIN(session, "READ COMMITTED", error));
    if (self->access == STORE_WRITE) {
        /* The request shares a round trip with the transaction's first read. */
        return pg_queue_statement(session, write_lock_sql, NULL, 0, error);
    }
    TRY(pg_queue_statement(session, bulk_lock_sql, NULL, 0, error));
    TRY(sync_statements(self, NULL, NULL, error));
    session->connection.allows_long_statements = true;
    if (!self->has_schema) {
        /* Inspect again under the lock: the previous holder may have created the schema. */
        TRY(postgres_inspect_schema(session, &self->has_schema, error));
    }
    if (self->has_schema) {
        return DIBS_OK;
    }
    self->has_schema = self->is_schema_uncommitted = true;
    TRY(postgres_create_schema(session, error));
    return postgres_make_private(&self->base, error);
}

static dibs_status begin_transaction(store *connection, store_access access, dibs_error *error) {
    postgres_store *self = as_postgres(connection);
    TRY(detect_schema(self, error));
    if (access == STORE_WRITE && !self->has_schema) {
        return fail_no_store(self, error);
    }
    self->in_transaction = true;
    self->is_begin_queued = access != STORE_BULK;
    self->access = access;
    dibs_status status = access == STORE_READ
                             ? PG_BEGIN(&self->session, "REPEATABLE READ READ ONLY", error)
                             : begin_write(self, error);
    if (status != DIBS_OK) {
        rollback_transaction(connection);
    }
    return status;
}

dibs_status postgres_scan_query(store *connection, const char *query, sql_visitor *visit,
                                void *context, dibs_error *error) {
    pg_session *session = postgres_get_session(connection);
    if (as_postgres(connection)->in_transaction) {
        return pg_scan_cursor(session, query, visit, context, error);
    }
    /* At READ COMMITTED the snapshot is taken after any wait for a table lock. In an earlier
     * snapshot, a table that was rewritten during the wait would appear empty. */
    TRY(PG_BEGIN(session, "READ COMMITTED READ ONLY", error));
    dibs_status status = pg_scan_cursor(session, query, visit, context, error);
    pg_rollback_transaction(session);
    return status;
}

/* A server or proxy may close an idle connection at any time. So a read is retried once on a new
 * connection, provided that it was the first in its transaction and returned no row. */
typedef struct retry_guard {
    bool is_allowed;
    uint64_t visited_row_count;
} retry_guard;

static retry_guard begin_attempt(postgres_store *self) {
    const pg_connection *connection = &self->session.connection;
    bool is_first = !self->in_transaction || self->is_begin_queued;
    self->is_begin_queued = false;
    return (retry_guard){is_first && connection->handle, connection->visited_row_count};
}

static bool reconnect_for_retry(postgres_store *self, retry_guard guard) {
    const pg_connection *connection = &self->session.connection;
    dibs_error ignored; /* the caller reports the first failure */
    bool is_reconnected = guard.is_allowed && !connection->handle && !connection->has_timed_out &&
                          connection->visited_row_count == guard.visited_row_count &&
                          pg_start_session(&self->session, &ignored) == DIBS_OK &&
                          (!self->in_transaction ||
                           begin_transaction(&self->base, self->access, &ignored) == DIBS_OK);
    self->is_begin_queued = false;
    return is_reconnected;
}

static dibs_status run_statement_once(postgres_store *self, const postgres_statement *statement,
                                      const sql_value *parameters, size_t count, sql_visitor *visit,
                                      void *context, dibs_error *error) {
    TRY(detect_schema(self, error));
    if (!self->has_schema) {
        return visit ? DIBS_OK : fail_no_store(self, error);
    }
    if (statement->is_full_scan) {
        return postgres_scan_query(&self->base, statement->sql, visit, context, error);
    }
    TRY(pg_queue_statement(&self->session, statement->sql, parameters, count, error));
    return !visit && self->in_transaction ? DIBS_OK : sync_statements(self, visit, context, error);
}

static dibs_status run_statement(store *connection, sql_statement id, const sql_value *parameters,
                                 size_t count, sql_visitor *visit, void *context,
                                 dibs_error *error) {
    postgres_store *self = as_postgres(connection);
    const postgres_statement *statement = &postgres_statements[id];
    retry_guard guard = begin_attempt(self);
    dibs_status status =
        run_statement_once(self, statement, parameters, count, visit, context, error);
    return status != DIBS_OK && visit && reconnect_for_retry(self, guard)
               ? run_statement_once(self, statement, parameters, count, visit, context, error)
               : status;
}

static dibs_status find_rows(store *connection, const store_key *keys, size_t count,
                             store_row_visitor *visit, void *context, dibs_error *error) {
    postgres_store *self = as_postgres(connection);
    TRY(detect_schema(self, error));
    retry_guard guard = begin_attempt(self);
    dibs_status status =
        self->has_schema ? postgres_find_rows(&self->session, keys, count, visit, context, error)
                         : DIBS_OK;
    return status != DIBS_OK && reconnect_for_retry(self, guard)
               ? postgres_find_rows(&self->session, keys, count, visit, context, error)
               : status;
}

static void close_store(store *connection) {
    PQfinish(postgres_get_session(connection)->connection.handle);
    free(postgres_get_session(connection)->connection.url);
    free(connection);
}

static dibs_status connect_store(postgres_store *self, const char *url, store_mode mode,
                                 dibs_error *error) {
    self->session.connection.url = strdup(url);
    TRY(self->session.connection.url ? pg_start_session(&self->session, error)
                                     : FAIL_MEMORY(error));
    TRY(detect_schema(self, error));
    return self->has_schema || mode != STORE_OPEN_EXISTING ? DIBS_OK : fail_no_store(self, error);
}

dibs_status postgres_store_open(const char *url, store_mode mode, store **connection,
                                dibs_error *error) {
    static const store_driver driver = {
        .may_have_replicas = true,
        .close = close_store,
        .begin = begin_transaction,
        .commit = commit_transaction,
        .rollback = rollback_transaction,
        .run = run_statement,
        .find = find_rows,
        .load = postgres_load_rows,
        .make_private = postgres_make_private,
    };
    postgres_store *self = calloc(1, sizeof *self);
    if (!self) {
        return FAIL_MEMORY(error);
    }
    self->base.driver = &driver;
    dibs_status status = connect_store(self, url, mode, error);
    if (status != DIBS_OK) {
        close_store(&self->base);
        return status;
    }
    *connection = &self->base;
    return DIBS_OK;
}
