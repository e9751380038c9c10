/* URL validation, connecting, socket I/O with timeouts, and decoding of results and errors. */
#include "store/postgres/connection.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#define CONNECT_TIMEOUT_SECONDS 5
#define PARAMETER_NAME_BYTES 64

/* The OIDs of built-in types are fixed. */
enum {
    BOOLEAN_OID = 16,
    BIGINT_OID = 20,
    SMALLINT_OID = 21,
    INTEGER_OID = 23,
};

/* An unescaped `@` or `/` in a password makes libpq parse the rest as a host or a database. */
static bool has_misplaced_at_sign(const char *url) {
    const char *scheme_end = strstr(url, "://");
    const char *rest = scheme_end ? scheme_end + 3 : url;
    size_t user_length = strcspn(rest, "@/");
    if (rest[user_length] == '@') {
        rest += user_length + 1;
    }
    /* The query may contain `@`, but a `?` inside an IPv6 address's brackets starts no query. */
    for (bool in_brackets = false; *rest && *rest != '@' && (in_brackets || *rest != '?'); rest++) {
        in_brackets = *rest == '[' || (in_brackets && *rest != ']');
    }
    return *rest == '@';
}

/* Returns true if a password seems to have been parsed as part of `option`. */
static bool may_contain_password(const PQconninfoOption *option) {
    if (!option->val) {
        return false;
    }
    if (strcmp(option->keyword, "port") == 0) {
        return option->val[strspn(option->val, "0123456789,")] != '\0';
    }
    return strcasestr(option->val, "password=") != NULL;
}

/* Copies the name of the first query parameter that libpq rejects. Text before an `@` or after
 * `password=` may be part of an unencoded password, and is not copied. */
static bool find_unknown_parameter(const char *url, char name[PARAMETER_NAME_BYTES]) {
    const char *password = strcasestr(url, "password=");
    const char *last_at_sign = strrchr(url, '@');
    for (const char *separator = strpbrk(last_at_sign ? last_at_sign : url, "?&"); separator;
         separator = strchr(separator + 1, '&')) {
        int length = 0;
        sscanf(separator + 1, "%63[a-zA-Z0-9_.-]=%n", name, &length);
        if (length == 0 || (password && password < separator)) {
            return false;
        }
        char probe_url[2 * PARAMETER_NAME_BYTES];
        snprintf(probe_url, sizeof probe_url, "postgres://?%s=true", name);
        PQconninfoOption *options = PQconninfoParse(probe_url, NULL);
        if (!options) {
            return true;
        }
        PQconninfoFree(options);
    }
    return false;
}

/* libpq's parse errors quote the URL, so none is reported. */
dibs_status postgres_check_url(const char *url, dibs_error *error) {
    errno = 0;
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    if (!options && errno == ENOMEM) {
        return FAIL_MEMORY(error);
    }
    char name[PARAMETER_NAME_BYTES];
    if (!options && find_unknown_parameter(url, name)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "the PostgreSQL URL has a parameter that libpq does not know: '%s'", name);
    }
    bool is_valid = options && !has_misplaced_at_sign(url);
    for (const PQconninfoOption *option = options; is_valid && option->keyword; option++) {
        is_valid = !may_contain_password(option);
    }
    PQconninfoFree(options);
    if (!is_valid) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "the PostgreSQL URL is malformed: write "
                    "postgres://HOST:PORT/DATABASE?KEY=VALUE, with any USER:PASSWORD@ before the "
                    "host, and percent-encode any @ / & = %% in the password");
    }
    return DIBS_OK;
}

/* Collapses whitespace, since libpq's messages span several lines. */
static dibs_status fail_with_message(dibs_error *error, dibs_status status, const char *message) {
    error_set(error, status, "PostgreSQL: %s", message);
    char *end = error->message;
    for (const char *next = end; *next; next++) {
        if (!isspace((unsigned char)*next)) {
            *end++ = *next;
        } else if (next[1] && !isspace((unsigned char)next[1])) {
            *end++ = ' ';
        }
    }
    *end = '\0';
    return status;
}

static void ignore_notice(void *context, const char *message) {
    (void)context;
    (void)message;
}

dibs_status pg_connect(const char *url, PGconn **handle, dibs_error *error) {
    TRY(postgres_check_url(url, error));
    const char *timeout = getenv("PGCONNECT_TIMEOUT") ? NULL : SQL_NUMBER(CONNECT_TIMEOUT_SECONDS);
    /* The URL overrides the keys before it, and NULL leaves a value to the environment. */
    const char *keys[] = {"fallback_application_name", "target_session_attrs",
                          "connect_timeout",           "dbname",
                          "client_encoding",           NULL};
    const char *values[] = {"dibs", "primary", timeout, url, "UTF8", NULL};
    PGconn *opened = PQconnectStartParams(keys, values, true);
    if (!opened) {
        return FAIL_MEMORY(error);
    }
    /* Only libpq's blocking calls apply `connect_timeout` and try the next host. Of those, only
     * PQreset allows a notice processor to be set before the server's first notices. */
    PQsetNoticeProcessor(opened, ignore_notice, NULL);
    if (PQstatus(opened) != CONNECTION_BAD) {
        PQreset(opened);
    }
    if (PQstatus(opened) != CONNECTION_OK || PQsetnonblocking(opened, 1) != 0) {
        return pg_close_with_error(&(pg_connection){.handle = opened}, error);
    }
    *handle = opened;
    return DIBS_OK;
}

bool store_is_server_down(const char *location) {
    const char *keys[] = {"connect_timeout", "dbname", NULL};
    const char *values[] = {SQL_NUMBER(CONNECT_TIMEOUT_SECONDS), location, NULL};
    PGPing ping = store_is_remote(location) ? PQpingParams(keys, values, true) : PQPING_OK;
    return ping == PQPING_REJECT || ping == PQPING_NO_RESPONSE;
}

dibs_status pg_close_with_error(pg_connection *connection, dibs_error *error) {
    PGconn *handle = connection->handle;
    fail_with_message(error, DIBS_ERROR_UNAVAILABLE,
                      handle ? PQerrorMessage(handle) : "the connection was lost");
    PQfinish(handle);
    connection->handle = NULL;
    return DIBS_ERROR_UNAVAILABLE;
}

/* Returns true if any of poll()'s `events` occurs within `timeout_ms`. */
static bool poll_socket(PGconn *handle, short events, int timeout_ms) {
    struct pollfd descriptor = {.fd = PQsocket(handle), .events = events};
    for (int64_t deadline = clock_monotonic_ms() + timeout_ms;;) {
        int64_t remaining_ms = deadline - clock_monotonic_ms();
        int ready_count = poll(&descriptor, 1, remaining_ms > 0 ? (int)remaining_ms : 0);
        if (ready_count >= 0 || errno != EINTR) {
            return ready_count > 0;
        }
    }
}

/* A long statement and a dead network both send nothing, so this asks on a second connection. */
static bool is_backend_active(const pg_connection *connection) {
    PGconn *monitor = NULL;
    dibs_error ignored;
    if (pg_connect(connection->url, &monitor, &ignored) != DIBS_OK) {
        return false;
    }
    /* Behind a pooler the backend is unknown, so any active one of this application counts. */
    char condition[64] = "application_name = current_setting('application_name')";
    if (!connection->is_pooled) {
        snprintf(condition, sizeof condition, "pid = %" PRId64, connection->backend_pid);
    }
    char query[256];
    snprintf(query, sizeof query,
             "SELECT FROM pg_stat_activity WHERE %s AND pid <> pg_backend_pid()"
             " AND wait_event_type IS DISTINCT FROM 'Client'",
             condition);
    bool is_responding = PQsendQuery(monitor, query);
    while (is_responding && PQisBusy(monitor)) {
        is_responding =
            poll_socket(monitor, POLLIN, CONNECT_TIMEOUT_SECONDS * 1000) && PQconsumeInput(monitor);
    }
    PGresult *result = is_responding ? PQgetResult(monitor) : NULL;
    bool is_active = PQntuples(result) > 0;
    PQclear(result);
    PQfinish(monitor);
    return is_active;
}

/* Waits for `events`, and then consumes any input. */
static dibs_status wait_for_socket(pg_connection *connection, short events, dibs_error *error) {
    while (!poll_socket(connection->handle, events, PG_RESPONSE_TIMEOUT_MS)) {
        if (connection->allows_long_statements && is_backend_active(connection)) {
            continue;
        }
        /* The statement may have finished during is_backend_active. */
        if (connection->allows_long_statements && poll_socket(connection->handle, events, 1000)) {
            break;
        }
        pg_close_with_error(connection, error);
        connection->has_timed_out = true;
        return FAIL(error, DIBS_ERROR_UNAVAILABLE, "PostgreSQL did not answer within %d s",
                    PG_RESPONSE_TIMEOUT_MS / 1000);
    }
    return PQconsumeInput(connection->handle) ? DIBS_OK : pg_close_with_error(connection, error);
}

dibs_status pg_flush_output(pg_connection *connection, dibs_error *error) {
    int result;
    while ((result = PQflush(connection->handle)) > 0) {
        TRY(wait_for_socket(connection, POLLIN | POLLOUT, error));
    }
    return result == 0 ? DIBS_OK : pg_close_with_error(connection, error);
}

dibs_status pg_receive_result(pg_connection *connection, PGresult **result, dibs_error *error) {
    while (PQisBusy(connection->handle)) {
        TRY(wait_for_socket(connection, POLLIN, error));
    }
    *result = PQgetResult(connection->handle);
    return DIBS_OK;
}

/* The first prefix that matches `sqlstate` decides. */
static dibs_status map_sqlstate(const char *sqlstate) {
    static const struct {
        const char *prefix;
        dibs_status status;
    } classes[] = {
        {"08", DIBS_ERROR_UNAVAILABLE},    /* connection exception */
        {"25", DIBS_ERROR_UNAVAILABLE},    /* read-only, or idle-in-transaction timeout */
        {"40", DIBS_ERROR_UNAVAILABLE},    /* deadlock */
        {"53100", DIBS_ERROR_IO},          /* disk full */
        {"53", DIBS_ERROR_UNAVAILABLE},    /* other insufficient resources */
        {"55P03", DIBS_ERROR_UNAVAILABLE}, /* lock timeout */
        {"57", DIBS_ERROR_UNAVAILABLE},    /* shutdown or cancellation */
        {"42P01", DIBS_ERROR_FORMAT},      /* undefined table */
        {"42703", DIBS_ERROR_FORMAT},      /* undefined column */
        {"XX", DIBS_ERROR_FORMAT},         /* corrupt data */
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (strncmp(sqlstate, classes[i].prefix, strlen(classes[i].prefix)) == 0) {
            return classes[i].status;
        }
    }
    return DIBS_ERROR_IO;
}

dibs_status pg_fail_with_result(pg_connection *connection, const PGresult *result,
                                dibs_error *error) {
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!sqlstate || !message) {
        return pg_close_with_error(connection, error); /* the error is libpq's, not the server's */
    }
    snprintf(connection->sqlstate, sizeof connection->sqlstate, "%s", sqlstate);
    return fail_with_message(error, map_sqlstate(sqlstate), message);
}

/* Decodes the binary format. No sign extension is needed: only bigint columns can be negative. */
static sql_value decode_column(const PGresult *result, int row, int column) {
    if (PQgetisnull(result, row, column)) {
        return (sql_value){.type = SQL_NULL};
    }
    dibs_text bytes = {PQgetvalue(result, row, column), (size_t)PQgetlength(result, row, column)};
    Oid type = PQftype(result, column);
    if (type != BOOLEAN_OID && type != BIGINT_OID && type != SMALLINT_OID && type != INTEGER_OID) {
        return (sql_value){.type = SQL_BYTES, .bytes = bytes};
    }
    uint64_t integer = 0;
    for (size_t i = 0; i < bytes.length; i++) {
        integer = integer << 8 | (uint8_t)bytes.bytes[i];
    }
    return (sql_value){.type = SQL_INTEGER, .integer = (int64_t)integer};
}

static bool visit_rows(const PGresult *result, sql_visitor *visit, void *context) {
    sql_value columns[SQL_MAX_COLUMNS + 1] = {0};
    for (int row = 0; row < PQntuples(result); row++) {
        for (int column = 0; column < PQnfields(result) && column <= SQL_MAX_COLUMNS; column++) {
            columns[column] = decode_column(result, row, column);
        }
        if (!visit(context, columns)) {
            return false;
        }
    }
    return true;
}

dibs_status pg_read_results(pg_connection *connection, dibs_status status, sql_visitor *visit,
                            void *context, dibs_error *error) {
    for (bool has_more = true; has_more && connection->handle;) {
        dibs_error ignored;
        dibs_error *target = status == DIBS_OK ? error : &ignored;
        PGresult *result = NULL;
        dibs_status result_status = pg_receive_result(connection, &result, target);
        has_more = result != NULL;
        if (result && PQresultStatus(result) == PGRES_FATAL_ERROR) {
            result_status = pg_fail_with_result(connection, result, target);
        } else if (result && visit) {
            connection->visited_row_count += (uint64_t)PQntuples(result);
            visit = visit_rows(result, visit, context) ? visit : NULL;
        }
        PQclear(result);
        status = status == DIBS_OK ? result_status : status;
    }
    return status;
}
