/* A libpq connection on which every wait has a timeout. After a timeout or a network error, the
 * connection is closed and every later call fails. */
#ifndef DIBS_STORE_POSTGRES_CONNECTION_H
#define DIBS_STORE_POSTGRES_CONNECTION_H

#include "store/driver.h"

#include <libpq-fe.h>

#define PG_LOCK_TIMEOUT_MS 5000

/* Longer than the lock timeout, so that the server fails first: after its error nothing commits,
 * whereas a COMMIT that the client abandons may still succeed. */
#define PG_RESPONSE_TIMEOUT_MS (PG_LOCK_TIMEOUT_MS * 3 / 2)

#define STRINGIFY(number) #number
#define SQL_NUMBER(macro) STRINGIFY(macro)

typedef struct pg_connection {
    PGconn *handle; /* NULL once closed */
    char *url;
    int64_t backend_pid;
    bool is_pooled; /* a pooler may share the backend, so no state may outlive a transaction */
    bool allows_long_statements; /* the response timeout restarts while the backend is active */
    bool has_timed_out;
    uint64_t visited_row_count;
    char sqlstate[6]; /* of the last statement that failed */
} pg_connection;

/* Rejects a URL that is malformed, or whose password a later error message might quote. */
dibs_status postgres_check_url(const char *url, dibs_error *error);

/* Opens a non-blocking handle that prints no notices. */
dibs_status pg_connect(const char *url, PGconn **handle, dibs_error *error);

/* Closes the connection, and fails with libpq's error message. */
dibs_status pg_close_with_error(pg_connection *connection, dibs_error *error);

/* Fails with the server's error in `result`. */
dibs_status pg_fail_with_result(pg_connection *connection, const PGresult *result,
                                dibs_error *error);

/* PQflush and PQgetResult, with the response timeout. */
dibs_status pg_flush_output(pg_connection *connection, dibs_error *error);
dibs_status pg_receive_result(pg_connection *connection, PGresult **result, dibs_error *error);

/* Reads all results of one statement or script. `visit` may be NULL, and is called with
 * SQL_MAX_COLUMNS + 1 columns. Returns the first failure, which is `status` unless that is
 * DIBS_OK. */
dibs_status pg_read_results(pg_connection *connection, dibs_status status, sql_visitor *visit,
                            void *context, dibs_error *error);

#endif
