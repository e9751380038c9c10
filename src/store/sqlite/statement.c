/* Executes statements, and converts SQLite's result codes to errors. */
#include "base/error.h"
#include "base/text.h"
#include "store/sqlite/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* SQLite's message names the database even if the WAL or its index is the read-only file. */
static dibs_status fail_read_only(const sqlite_store *self, dibs_error *error) {
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    if (sqlite3_extended_errcode(self->database) == SQLITE_READONLY_DIRECTORY) {
        return FAIL(error, DIBS_ERROR_IO,
                    "%s is in a read-only directory, where its WAL cannot be created", self->path);
    }
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char file[PATH_MAX + 16];
        snprintf(file, sizeof file, "%s%s", self->path, suffixes[i]);
        if (faccessat(AT_FDCWD, file, W_OK, AT_EACCESS) != 0 && errno != ENOENT) {
            return FAIL(error, DIBS_ERROR_IO, "%s is read-only", file);
        }
    }
    return FAIL(error, DIBS_ERROR_IO, "%s: %s", self->path, sqlite3_errmsg(self->database));
}

dibs_status sqlite_fail(sqlite_store *self, int code, dibs_error *error) {
    const char *cause = sqlite3_errmsg(self->database);
    int system_cause = sqlite3_system_errno(self->database);
    switch (code & 0xff) {
    case SQLITE_NOMEM:
        return FAIL_MEMORY(error);
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        return FAIL(error, DIBS_ERROR_UNAVAILABLE, "%s is locked by another process", self->path);
    case SQLITE_READONLY:
        return fail_read_only(self, error);
    case SQLITE_NOTADB:
        return FAIL(error, DIBS_ERROR_FORMAT, "%s is not a dibs store", self->path);
    case SQLITE_CORRUPT:
        self->is_corrupt = true;
        return FAIL(error, DIBS_ERROR_FORMAT, "%s is damaged: %s", self->path, cause);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        if (system_cause) {
            return FAIL(error, DIBS_ERROR_IO, "%s: %s: %s", self->path, cause,
                        strerror(system_cause));
        }
        break;
    default:
        break;
    }
    return FAIL(error, DIBS_ERROR_IO, "%s: %s", self->path, cause);
}

dibs_status sqlite_run_script(sqlite_store *self, const char *sql, dibs_error *error) {
    int code = sqlite3_exec(self->database, sql, NULL, NULL, NULL);
    return code == SQLITE_OK ? DIBS_OK : sqlite_fail(self, code, error);
}

static int parse_integer_column(void *context, int count, char **values, char **names) {
    (void)count, (void)names;
    *(int64_t *)context = values[0] ? strtoll(values[0], NULL, 10) : 0;
    return SQLITE_OK;
}

dibs_status sqlite_query_integer(sqlite_store *self, const char *sql, int64_t *number,
                                 dibs_error *error) {
    *number = 0;
    int code = sqlite3_exec(self->database, sql, parse_integer_column, number, NULL);
    return code == SQLITE_OK ? DIBS_OK : sqlite_fail(self, code, error);
}

static int bind_value(sqlite3_stmt *prepared, int number, const sql_value *value) {
    switch (value->type) {
    case SQL_INTEGER:
        return sqlite3_bind_int64(prepared, number, value->integer);
    case SQL_BYTES:
        return sqlite3_bind_text64(prepared, number, value->bytes.bytes, value->bytes.length,
                                   SQLITE_STATIC, SQLITE_UTF8);
    default:
        return sqlite3_bind_null(prepared, number);
    }
}

static sql_value read_column(sqlite3_stmt *prepared, int column) {
    sqlite3_value *value = sqlite3_column_value(prepared, column);
    switch (sqlite3_value_type(value)) {
    case SQLITE_NULL:
        return (sql_value){.type = SQL_NULL};
    case SQLITE_INTEGER:
        return (sql_value){.type = SQL_INTEGER, .integer = sqlite3_value_int64(value)};
    default: {
        /* As a blob, which needs no copy to add a terminator. */
        const char *bytes = sqlite3_value_blob(value);
        size_t length = bytes ? (size_t)sqlite3_value_bytes(value) : 0;
        return (sql_value){.type = SQL_BYTES, .bytes = {bytes ? bytes : "", length}};
    }
    }
}

static int visit_rows(sqlite3_stmt *prepared, sql_visitor *visit, void *context) {
    sql_value columns[SQL_MAX_COLUMNS] = {0};
    int code;
    while ((code = sqlite3_step(prepared)) == SQLITE_ROW && visit) {
        int count = sqlite3_data_count(prepared);
        for (int column = 0; column < count && column < SQL_MAX_COLUMNS; column++) {
            columns[column] = read_column(prepared, column);
        }
        if (!visit(context, columns)) {
            break;
        }
    }
    return code == SQLITE_DONE || code == SQLITE_ROW ? SQLITE_OK : code;
}

static dibs_status run(sqlite_store *self, int statement, const sql_value *parameters, size_t count,
                       sql_visitor *visit, void *context, dibs_error *error) {
    sqlite3_stmt **prepared = &self->statements[statement];
    int code = *prepared ? SQLITE_OK
                         : sqlite3_prepare_v3(self->database, sqlite_statements[statement], -1,
                                              SQLITE_PREPARE_PERSISTENT, prepared, NULL);
    for (size_t i = 0; i < count && code == SQLITE_OK; i++) {
        code = bind_value(*prepared, (int)i + 1, &parameters[i]);
    }
    if (code == SQLITE_OK) {
        code = visit_rows(*prepared, visit, context);
    }
    dibs_status status = code == SQLITE_OK ? DIBS_OK : sqlite_fail(self, code, error);
    sqlite3_reset(*prepared);
    return status;
}

dibs_status sqlite_execute(sqlite_store *self, int statement, dibs_error *error) {
    return run(self, statement, NULL, 0, NULL, NULL, error);
}

dibs_status sqlite_run(store *connection, sql_statement statement, const sql_value *parameters,
                       size_t count, sql_visitor *visit, void *context, dibs_error *error) {
    return run((sqlite_store *)connection, (int)statement, parameters, count, visit, context,
               error);
}

typedef struct find_context {
    store_row_visitor *visit;
    void *context;
    size_t index;
    bool is_stopped;
} find_context;

static bool visit_found_row(void *context, const sql_value *columns) {
    find_context *lookup = context;
    store_row row = row_from_columns(columns);
    lookup->is_stopped = !lookup->visit(lookup->context, lookup->index, &row);
    return !lookup->is_stopped;
}

dibs_status sqlite_find(store *connection, const store_key *keys, size_t count,
                        store_row_visitor *visit, void *context, dibs_error *error) {
    sqlite_store *self = (sqlite_store *)connection;
    /* Taking the read lock costs more than a lookup, so many lookups share one. */
    bool own_transaction = count > 1 && sqlite3_get_autocommit(self->database);
    if (own_transaction) {
        TRY(sqlite_execute(self, SQL_BEGIN_READ, error));
    }
    dibs_status status = DIBS_OK;
    find_context lookup = {.visit = visit, .context = context};
    for (; lookup.index < count && !lookup.is_stopped && status == DIBS_OK; lookup.index++) {
        const store_key *key = &keys[lookup.index];
        sql_value values[] = {{.type = SQL_BYTES, .bytes = key->text},
                              {.type = SQL_INTEGER, .integer = key->by}};
        bool by_bucket = key->by == STORE_BY_BUCKET;
        status = run(self, by_bucket ? SQL_FIND_BUCKET : SQL_FIND_OWNER, values, by_bucket ? 1 : 2,
                     visit_found_row, &lookup, error);
    }
    if (own_transaction) {
        store_rollback(connection);
    }
    return status;
}
