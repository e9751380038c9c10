/* Session settings, the statement pipeline, cursors and COPY. Behind a pooler, settings are applied
 * to each transaction and no statement is prepared, so that nothing remains on a shared backend. */
#include "store/postgres/session.h"

#include "base/error.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>

/* The pipeline is synchronized at these limits, to bound its memory. */
#define MAX_QUEUED_STATEMENTS 2048
#define MAX_QUEUED_BYTES (4 << 20)

#define ROWS_PER_FETCH 8192
#define BINARY_FORMAT 1

// clang-format off

#define SET(name, value, is_local) " set_config('" name "', '" value "', " is_local "),"
#define DISABLE_IF_SUPPORTED(name, is_local) \
    " CASE WHEN current_setting('" name "', true) <> '0'" \
    " THEN set_config('" name "', '0', " is_local ") END,"

/* Regardless of the server's defaults, commits are durable and only dibs's timeouts apply. Each
 * statement must use its index, whatever the table's size was when it was last analyzed. */
#define APPLY_SETTINGS(is_local) \
    "SELECT" SET("row_security", "off", is_local) SET("jit", "off", is_local) \
    SET("statement_timeout", "0", is_local) \
    SET("idle_in_transaction_session_timeout", "0", is_local) \
    SET("enable_seqscan", "off", is_local) SET("enable_bitmapscan", "off", is_local) \
    SET("lock_timeout", SQL_NUMBER(PG_LOCK_TIMEOUT_MS), is_local) \
    DISABLE_IF_SUPPORTED("transaction_timeout", is_local) \
    " set_config('synchronous_commit'," \
    "  coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), " is_local ")"

static const char transaction_settings_sql[] = APPLY_SETTINGS("true");

/* TCP keepalives make the server release the lock of a client that is unreachable. */
static const char session_settings_sql[] =
    APPLY_SETTINGS("false") "," DISABLE_IF_SUPPORTED("idle_session_timeout", "false")
    SET("tcp_keepalives_idle", "2", "false") SET("tcp_keepalives_interval", "1", "false")
    SET("tcp_keepalives_count", "4", "false") SET("tcp_user_timeout", "6000", "false")
    SET("default_transaction_isolation", "read committed", "false")
    " set_config('plan_cache_mode', 'force_generic_plan', false)";

// clang-format on

dibs_status pg_start_session(pg_session *session, dibs_error *error) {
    pg_connection *connection = &session->connection;
    *session = (pg_session){.connection = {.url = connection->url, .is_pooled = true}};
    TRY(pg_connect(connection->url, &connection->handle, error));
    TRY(pg_query_integer(session, "SELECT pg_backend_pid() WHERE NOT pg_is_in_recovery()",
                         &connection->backend_pid, error));
    if (!connection->backend_pid) {
        pg_close_with_error(connection, error);
        return FAIL(error, DIBS_ERROR_UNAVAILABLE,
                    "PostgreSQL: the server is a read-only standby, whose names may be stale");
    }
    /* A pooler reports its own process id at startup, not the backend's. */
    connection->is_pooled = connection->backend_pid != PQbackendPID(connection->handle);
    return connection->is_pooled ? DIBS_OK : pg_run_script(session, session_settings_sql, error);
}

typedef struct encoded_parameters {
    int count;
    const char *values[PG_MAX_PARAMETERS];
    int lengths[PG_MAX_PARAMETERS];
    int formats[PG_MAX_PARAMETERS];
    uint64_t integers[PG_MAX_PARAMETERS];
} encoded_parameters;

/* Returns their total size in bytes. */
static size_t encode_parameters(const sql_value *parameters, encoded_parameters *encoded) {
    size_t size = 0;
    for (int i = 0; i < encoded->count; i++) {
        dibs_text bytes = {0};
        if (parameters[i].type == SQL_INTEGER) {
            encoded->integers[i] = htobe64((uint64_t)parameters[i].integer);
            bytes = (dibs_text){(const char *)&encoded->integers[i], sizeof encoded->integers[i]};
        } else if (parameters[i].type == SQL_BYTES) {
            bytes = parameters[i].bytes.bytes ? parameters[i].bytes : (dibs_text){"", 0};
        }
        encoded->values[i] = bytes.bytes;
        encoded->lengths[i] = (int)bytes.length;
        encoded->formats[i] = BINARY_FORMAT;
        size += bytes.length;
    }
    return size;
}

static dibs_status queue_unprepared(pg_session *session, const char *sql, dibs_error *error) {
    PGconn *handle = session->connection.handle;
    if (!PQenterPipelineMode(handle) ||
        !PQsendQueryParams(handle, sql, 0, NULL, NULL, NULL, NULL, BINARY_FORMAT)) {
        return pg_close_with_error(&session->connection, error);
    }
    session->queued_count++;
    return DIBS_OK;
}

/* Returns true if the next statement starts a transaction on a backend that a pooler selects. */
static bool needs_settings(const pg_session *session) {
    return session->connection.is_pooled && session->queued_count == 0 &&
           PQtransactionStatus(session->connection.handle) == PQTRANS_IDLE;
}

dibs_status pg_queue_begin(pg_session *session, const char *sql, dibs_error *error) {
    TRY(queue_unprepared(session, sql, error));
    return session->connection.is_pooled
               ? queue_unprepared(session, transaction_settings_sql, error)
               : DIBS_OK;
}

static bool send_statement(pg_session *session, const char *sql,
                           const encoded_parameters *encoded) {
    size_t index = 0;
    while (index < session->prepared_count && session->prepared[index] != sql) {
        index++;
    }
    PGconn *handle = session->connection.handle;
    if (session->connection.is_pooled || index == PG_MAX_PREPARED) {
        return PQsendQueryParams(handle, sql, encoded->count, NULL, encoded->values,
                                 encoded->lengths, encoded->formats, BINARY_FORMAT);
    }
    char name[48];
    snprintf(name, sizeof name, "dibs_%u_%zu", session->generation, index);
    if (index == session->prepared_count) {
        session->prepared[session->prepared_count++] = sql;
        session->queued_count++;
        if (!PQsendPrepare(handle, name, sql, 0, NULL)) {
            return false;
        }
    }
    return PQsendQueryPrepared(handle, name, encoded->count, encoded->values, encoded->lengths,
                               encoded->formats, BINARY_FORMAT);
}

dibs_status pg_queue_statement(pg_session *session, const char *sql, const sql_value *parameters,
                               size_t count, dibs_error *error) {
    if (session->queued_count >= MAX_QUEUED_STATEMENTS ||
        session->queued_bytes >= MAX_QUEUED_BYTES) {
        TRY(pg_sync_pipeline(session, NULL, NULL, error));
    }
    /* Until the pipeline is synchronized, its statements share one implicit transaction. */
    if (needs_settings(session)) {
        TRY(queue_unprepared(session, transaction_settings_sql, error));
    }
    encoded_parameters encoded = {.count = (int)count};
    session->queued_bytes += encode_parameters(parameters, &encoded);
    session->queued_count++;
    return PQenterPipelineMode(session->connection.handle) && send_statement(session, sql, &encoded)
               ? DIBS_OK
               : pg_close_with_error(&session->connection, error);
}

static dibs_status read_sync_result(pg_connection *connection, dibs_error *error) {
    PGresult *result = NULL;
    TRY(pg_receive_result(connection, &result, error));
    bool is_sync = PQresultStatus(result) == PGRES_PIPELINE_SYNC;
    PQclear(result);
    return is_sync ? DIBS_OK : pg_close_with_error(connection, error);
}

static dibs_status run_pipeline(pg_session *session, bool use_single_row_mode, sql_visitor *visit,
                                void *context, dibs_error *error) {
    pg_connection *connection = &session->connection;
    size_t remaining = session->queued_count;
    session->queued_count = session->queued_bytes = 0;
    if (!connection->handle || (remaining > 0 && !PQpipelineSync(connection->handle))) {
        return pg_close_with_error(connection, error);
    }
    if (remaining == 0) {
        return DIBS_OK;
    }
    dibs_status status = pg_flush_output(connection, error);
    for (; remaining > 0 && connection->handle; remaining--) {
        if (remaining == 1 && use_single_row_mode) {
            PQsetSingleRowMode(connection->handle);
        }
        status = pg_read_results(connection, status, remaining == 1 ? visit : NULL, context, error);
    }
    if (status == DIBS_OK) {
        return read_sync_result(connection, error);
    }
    if (connection->handle) {
        read_sync_result(connection, &(dibs_error){0});
    }
    /* The server skipped the remaining statements, so prepare all again under new names. */
    session->generation++;
    session->prepared_count = 0;
    return status;
}

dibs_status pg_sync_pipeline(pg_session *session, sql_visitor *visit, void *context,
                             dibs_error *error) {
    return run_pipeline(session, visit != NULL, visit, context, error);
}

dibs_status pg_run_query(pg_session *session, const char *sql, const sql_value *parameters,
                         size_t count, sql_visitor *visit, void *context, dibs_error *error) {
    TRY(pg_queue_statement(session, sql, parameters, count, error));
    return pg_sync_pipeline(session, visit, context, error);
}

typedef struct row_copy {
    sql_value *row;
    arena *texts;
    bool is_out_of_memory;
} row_copy;

static bool copy_first_row(void *context, const sql_value *columns) {
    row_copy *copy = context;
    memcpy(copy->row, columns, SQL_MAX_COLUMNS * sizeof *columns);
    for (size_t i = 0; i < SQL_MAX_COLUMNS; i++) {
        if (columns[i].type == SQL_BYTES) {
            /* libpq terminates every value, also in the binary format. */
            dibs_text terminated = {columns[i].bytes.bytes, columns[i].bytes.length + 1};
            copy->is_out_of_memory |= !arena_copy_text(copy->texts, &terminated);
            copy->row[i].bytes.bytes = terminated.bytes;
        }
    }
    return false;
}

dibs_status pg_query_row(pg_session *session, const char *sql, const sql_value *parameters,
                         size_t count, arena *texts, sql_value row[SQL_MAX_COLUMNS],
                         dibs_error *error) {
    memset(row, 0, SQL_MAX_COLUMNS * sizeof *row);
    row_copy copy = {row, texts, false};
    TRY(pg_run_query(session, sql, parameters, count, copy_first_row, &copy, error));
    return copy.is_out_of_memory ? FAIL_MEMORY(error) : DIBS_OK;
}

dibs_status pg_query_integer(pg_session *session, const char *sql, int64_t *value,
                             dibs_error *error) {
    sql_value row[SQL_MAX_COLUMNS];
    arena texts = {0}; /* in another program's schema, the column may be of any type */
    dibs_status status = pg_query_row(session, sql, NULL, 0, &texts, row, error);
    arena_free(&texts);
    *value = row[0].integer;
    return status;
}

typedef struct cursor_scan {
    sql_visitor *visit;
    void *context;
    size_t accepted_count; /* rows of the current FETCH for which `visit` returned true */
} cursor_scan;

static bool visit_fetched_row(void *context, const sql_value *columns) {
    cursor_scan *scan = context;
    bool is_accepted = scan->visit(scan->context, columns);
    scan->accepted_count += is_accepted;
    return is_accepted;
}

/* Unlike single-row mode, a cursor costs nothing to abandon or to read slowly. */
static dibs_status read_cursor(pg_session *session, const char *declare_sql, cursor_scan *scan,
                               dibs_error *error) {
    TRY(pg_queue_statement(session, "SET LOCAL enable_seqscan = on", NULL, 0, error));
    TRY(pg_queue_statement(session, "SET LOCAL cursor_tuple_fraction = 1", NULL, 0, error));
    TRY(queue_unprepared(session, declare_sql, error));
    do {
        scan->accepted_count = 0;
        TRY(queue_unprepared(session, "FETCH " SQL_NUMBER(ROWS_PER_FETCH) " FROM scan", error));
        TRY(run_pipeline(session, false, visit_fetched_row, scan, error));
    } while (scan->accepted_count == ROWS_PER_FETCH);
    TRY(pg_queue_statement(session, "SET LOCAL enable_seqscan = off", NULL, 0, error));
    return pg_queue_statement(session, "CLOSE scan", NULL, 0, error);
}

dibs_status pg_scan_cursor(pg_session *session, const char *query, sql_visitor *visit,
                           void *context, dibs_error *error) {
    char *declare_sql = NULL;
    if (asprintf(&declare_sql, "DECLARE scan NO SCROLL CURSOR FOR %s", query) < 0) {
        return FAIL_MEMORY(error);
    }
    bool allowed_long_statements = session->connection.allows_long_statements;
    session->connection.allows_long_statements = true;
    dibs_status status =
        read_cursor(session, declare_sql, &(cursor_scan){visit, context, 0}, error);
    session->connection.allows_long_statements = allowed_long_statements;
    free(declare_sql);
    return status;
}

/* Scripts and COPY need the simple query protocol, which pipeline mode does not allow. */
static dibs_status send_simple_query(pg_session *session, const char *sql, dibs_error *error) {
    pg_connection *connection = &session->connection;
    TRY(pg_sync_pipeline(session, NULL, NULL, error));
    char *script = NULL;
    if (needs_settings(session) && asprintf(&script, "%s; %s", transaction_settings_sql, sql) < 0) {
        return FAIL_MEMORY(error);
    }
    bool is_sent = PQexitPipelineMode(connection->handle) &&
                   PQsendQuery(connection->handle, script ? script : sql);
    free(script);
    return is_sent ? pg_flush_output(connection, error) : pg_close_with_error(connection, error);
}

dibs_status pg_run_script(pg_session *session, const char *script, dibs_error *error) {
    TRY(send_simple_query(session, script, error));
    return pg_read_results(&session->connection, DIBS_OK, NULL, NULL, error);
}

static dibs_status send_chunks(pg_connection *connection, pg_copy_source *read_chunk, void *context,
                               buffer *chunk, dibs_error *error) {
    for (bool has_more = true; has_more;) {
        has_more = read_chunk(context, chunk);
        if (chunk->failed) {
            pg_close_with_error(connection, error);
            return FAIL_MEMORY(error);
        }
        if (PQputCopyData(connection->handle, chunk->bytes, (int)chunk->length) != 1) {
            return pg_close_with_error(connection, error);
        }
        TRY(pg_flush_output(connection, error));
    }
    return PQputCopyEnd(connection->handle, NULL) == 1 ? pg_flush_output(connection, error)
                                                       : pg_close_with_error(connection, error);
}

dibs_status pg_run_copy(pg_session *session, const char *sql, pg_copy_source *read_chunk,
                        void *context, dibs_error *error) {
    pg_connection *connection = &session->connection;
    PGresult *result = NULL;
    TRY(send_simple_query(session, sql, error));
    TRY(pg_receive_result(connection, &result, error));
    buffer chunk = {0};
    dibs_status status = PQresultStatus(result) == PGRES_COPY_IN
                             ? send_chunks(connection, read_chunk, context, &chunk, error)
                             : pg_fail_with_result(connection, result, error);
    buffer_free(&chunk);
    PQclear(result);
    return pg_read_results(connection, status, NULL, NULL, error);
}

dibs_status pg_commit_transaction(pg_session *session, dibs_error *error) {
    /* COMMIT reports no error in an aborted transaction, but any other statement does. */
    dibs_status status = pg_queue_statement(session, "SELECT", NULL, 0, error);
    if (status == DIBS_OK) {
        status = pg_run_query(session, "COMMIT", NULL, 0, NULL, NULL, error);
    }
    if (status != DIBS_OK) {
        pg_rollback_transaction(session);
    }
    return status;
}

void pg_rollback_transaction(pg_session *session) {
    dibs_error ignored;
    pg_sync_pipeline(session, NULL, NULL, &ignored);
    if (pg_run_script(session, "ROLLBACK", &ignored) != DIBS_OK) {
        pg_close_with_error(&session->connection, &ignored);
    }
}
