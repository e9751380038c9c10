/*
 * Bulk loading. The rows appear to SQLite as a virtual table, so one statement inserts them all,
 * with no parameters to bind and one cursor that stays at the end of the tree.
 */
#include "base/error.h"
#include "store/sqlite/sqlite.h"

typedef struct row_cursor {
    sqlite3_vtab_cursor cursor;
    store_row_source *next;
    void *context;
    const store_row *row;
    sql_value columns[ROW_STORED_COLUMNS];
    bool pause_at_owner;
} row_cursor;

/* SQLite disconnects a table after its module is dropped, so it cannot be part of the cursor. */
typedef struct source_table {
    sqlite3_vtab base;
    row_cursor *rows;
} source_table;

static void fetch_row(row_cursor *rows) {
    rows->row = rows->next(rows->context);
    if (rows->row) {
        row_to_columns(rows->row, rows->columns);
    }
}

static int connect_table(sqlite3 *database, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **table, char **message) {
    (void)count, (void)arguments, (void)message;
    int code = sqlite3_declare_vtab(
        database, "CREATE TABLE source_rows (bucket, name, state, owner, expires, since, alias)");
    if (code != SQLITE_OK) {
        return code;
    }
    source_table *created = sqlite3_malloc(sizeof *created);
    if (!created) {
        return SQLITE_NOMEM;
    }
    *created = (source_table){.rows = context};
    *table = &created->base;
    return SQLITE_OK;
}

static int plan_query(sqlite3_vtab *table, sqlite3_index_info *plan) {
    (void)table, (void)plan;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table) {
    sqlite3_free(table);
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
    *cursor = &((source_table *)table)->rows->cursor;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor) {
    (void)cursor;
    return SQLITE_OK;
}

static int start_scan(sqlite3_vtab_cursor *cursor, int plan, const char *plan_text, int count,
                      sqlite3_value **arguments) {
    (void)cursor, (void)plan, (void)plan_text, (void)count, (void)arguments;
    return SQLITE_OK;
}

static int advance_cursor(sqlite3_vtab_cursor *cursor) {
    fetch_row((row_cursor *)cursor);
    return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *cursor) {
    const row_cursor *rows = (row_cursor *)cursor;
    return !rows->row || (rows->pause_at_owner && rows->row->record.owner.bytes);
}

static int get_column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int column) {
    const sql_value *value = &((row_cursor *)cursor)->columns[column];
    if (value->type == SQL_INTEGER) {
        sqlite3_result_int64(result, value->integer);
    } else if (value->type == SQL_BYTES) {
        sqlite3_result_text(result, value->bytes.bytes, (int)value->bytes.length, SQLITE_STATIC);
    }
    return SQLITE_OK;
}

static const sqlite3_module source_module = {
    .xConnect = connect_table,
    .xBestIndex = plan_query,
    .xDisconnect = disconnect_table,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = start_scan,
    .xNext = advance_cursor,
    .xEof = is_at_end,
    .xColumn = get_column,
};

/* OR FAIL avoids a statement journal: a failure aborts the transaction anyway. */
#define INSERT_ROWS "INSERT OR FAIL INTO names SELECT * FROM source_rows;"

static dibs_status insert_rows(sqlite_store *self, row_cursor *rows, dibs_error *error) {
    TRY(sqlite_run_script(self, INSERT_ROWS, error));
    if (!rows->row) {
        return DIBS_OK;
    }
    /* At the first row with an owner: building the index afterwards is faster than updating it. */
    rows->pause_at_owner = false;
    TRY(sqlite_run_script(self, "DROP INDEX names_by_owner;" INSERT_ROWS, error));
    /* SQLite sorts in runs the size of its cache, twice as fast if they fit the processor's. */
    TRY(sqlite_run_script(self, "PRAGMA cache_size = -1000", error));
    return sqlite_run_script(self, sqlite_owner_index, error);
}

dibs_status sqlite_load(store *connection, bool is_store_empty, store_row_source *next,
                        void *context, dibs_error *error) {
    sqlite_store *self = (sqlite_store *)connection;
    row_cursor rows = {.next = next, .context = context, .pause_at_owner = is_store_empty};
    int code = sqlite3_create_module(self->database, "source_rows", &source_module, &rows);
    if (code != SQLITE_OK) {
        return sqlite_fail(self, code, error);
    }
    fetch_row(&rows);
    dibs_status status = insert_rows(self, &rows, error);
    sqlite3_create_module(self->database, "source_rows", NULL, NULL);
    return status;
}
