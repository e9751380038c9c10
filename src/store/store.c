/* The store's calls, in terms of a driver's statements. */
#include "base/error.h"
#include "base/text.h"
#include "store/driver.h"

#include <strings.h>

static sql_value integer(int64_t value) {
    return (sql_value){.type = SQL_INTEGER, .integer = value};
}

static sql_value integer_unless(int64_t value, bool null) {
    return null ? (sql_value){.type = SQL_NULL} : integer(value);
}

static sql_value bytes(dibs_text text) {
    return (sql_value){.type = SQL_BYTES, .bytes = text.bytes ? text : TEXT("")};
}

static int64_t get_integer(sql_value value) {
    return value.type == SQL_INTEGER ? value.integer : 0;
}

static dibs_text get_text(sql_value value) {
    return value.type == SQL_BYTES ? value.bytes : NO_TEXT;
}

store_row row_from_columns(const sql_value columns[SQL_MAX_COLUMNS]) {
    sql_value expires = columns[ROW_EXPIRES];
    return (store_row){
        .bucket = get_text(columns[ROW_BUCKET]),
        .record.name = get_text(columns[ROW_NAME]),
        .record.owner = get_text(columns[ROW_OWNER]),
        .record.state = (dibs_state)get_integer(columns[ROW_STATE]),
        .record.expires = expires.type == SQL_INTEGER ? expires.integer : DIBS_FOREVER,
        .record.since = get_integer(columns[ROW_SINCE]),
        .is_secondary = get_integer(columns[ROW_ALIAS]) != 0,
        .expired = get_integer(columns[ROW_EXPIRED]) != 0,
    };
}

void row_to_columns(const store_row *row, sql_value columns[ROW_STORED_COLUMNS]) {
    const dibs_record *record = &row->record;
    columns[ROW_BUCKET] = bytes(row->bucket);
    columns[ROW_NAME] = bytes(record->name);
    columns[ROW_STATE] = integer(record->state);
    columns[ROW_OWNER] = record->owner.bytes ? bytes(record->owner) : (sql_value){.type = SQL_NULL};
    columns[ROW_EXPIRES] = integer_unless(record->expires, record->state == DIBS_OWNED);
    columns[ROW_SINCE] = integer_unless(record->since, record->since == 0);
    columns[ROW_ALIAS] = integer_unless(1, !row->is_secondary);
}

/* Adapts a typed visitor to sql_visitor. */
typedef struct visitor_adapter {
    union {
        store_row_visitor *row;
        log_entry_visitor *entry;
        store_pair_visitor *pair;
        store_text_visitor *text;
        store_account_visitor *account;
    } visit;
    void *context;
} visitor_adapter;

static dibs_status query(store *connection, sql_statement statement, const sql_value *parameter,
                         sql_visitor *visit, void *context, dibs_error *error) {
    return connection->driver->run(connection, statement, parameter, parameter ? 1 : 0, visit,
                                   context, error);
}

static dibs_status execute(store *connection, sql_statement statement, const sql_value *parameters,
                           size_t count, dibs_error *error) {
    return connection->driver->run(connection, statement, parameters, count, NULL, NULL, error);
}

bool store_is_remote(const char *location) {
    return strncmp(location, "postgres://", 11) == 0 || strncmp(location, "postgresql://", 13) == 0;
}

dibs_status store_open(const char *location, store_mode mode, store **connection,
                       dibs_error *error) {
    *connection = NULL;
    if (store_is_remote(location)) {
        return postgres_store_open(location, mode, connection, error);
    }
    /* A mistyped URL or libpq's "host=... dbname=..." is not quoted: it may hold a password. */
    if (!*location || strstr(location, "://") || strncasecmp(location, "postgres:", 9) == 0 ||
        strstr(location, "dbname=") || strstr(location, "password=")) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "a store is a file's path or a postgres:// URL");
    }
    return sqlite_store_open(location, mode, connection, error);
}

bool store_may_have_replicas(const store *connection) {
    return connection->driver->may_have_replicas;
}

void store_close(store *connection) {
    if (connection) {
        connection->driver->close(connection);
    }
}

dibs_status store_begin(store *connection, store_access access, store_head *head,
                        dibs_error *error) {
    TRY(connection->driver->begin(connection, access, error));
    dibs_status status = store_read_head(connection, head, error);
    if (status != DIBS_OK) {
        store_rollback(connection);
    }
    return status;
}

dibs_status store_commit(store *connection, dibs_error *error) {
    return connection->driver->commit(connection, error);
}

void store_rollback(store *connection) {
    connection->driver->rollback(connection);
}

dibs_status store_transact(store *connection, store_access access, store_transaction_body *body,
                           void *context, dibs_error *error) {
    store_head head;
    TRY(store_begin(connection, access, &head, error));
    dibs_status status = body(connection, &head, context, error);
    if (status == DIBS_OK && access != STORE_READ) {
        return store_commit(connection, error);
    }
    store_rollback(connection);
    return status;
}

dibs_status store_find(store *connection, const store_key *keys, size_t count,
                       store_row_visitor *visit, void *context, dibs_error *error) {
    return count ? connection->driver->find(connection, keys, count, visit, context, error)
                 : DIBS_OK;
}

static bool visit_row(void *context, const sql_value *columns) {
    const visitor_adapter *adapter = context;
    store_row row = row_from_columns(columns);
    return adapter->visit.row(adapter->context, 0, &row);
}

dibs_status store_scan(store *connection, store_scan_kind kind, store_row_visitor *visit,
                       void *context, dibs_error *error) {
    static const sql_statement statements[] = {
        [STORE_ALL_ROWS] = SQL_ALL_ROWS,
        [STORE_ALL_BUCKETS] = SQL_ALL_BUCKETS,
        [STORE_SOME_EXPIRED] = SQL_SOME_EXPIRED,
    };
    visitor_adapter adapter = {.visit.row = visit, .context = context};
    return query(connection, statements[kind], NULL, visit_row, &adapter, error);
}

static bool copy_counts(void *context, const sql_value *columns) {
    *(store_counts *)context = (store_counts){
        .rows = (uint64_t)get_integer(columns[0]),
        .owned = (uint64_t)get_integer(columns[1]),
        .owners = (uint64_t)get_integer(columns[2]),
        .held = (uint64_t)get_integer(columns[3]),
        .cooling = (uint64_t)get_integer(columns[4]),
    };
    return true;
}

dibs_status store_count(store *connection, store_counts *counts, dibs_error *error) {
    *counts = (store_counts){0};
    return query(connection, SQL_COUNT, NULL, copy_counts, counts, error);
}

static bool clear_flag(void *context, const sql_value *columns) {
    (void)columns;
    *(bool *)context = false;
    return true;
}

dibs_status store_is_empty(store *connection, bool *empty, dibs_error *error) {
    *empty = true;
    return query(connection, SQL_ANY_ROW, NULL, clear_flag, empty, error);
}

dibs_status store_put(store *connection, const store_row *row, dibs_error *error) {
    sql_value columns[ROW_STORED_COLUMNS];
    row_to_columns(row, columns);
    return execute(connection, SQL_PUT, columns, ROW_STORED_COLUMNS, error);
}

dibs_status store_delete(store *connection, const store_row *row, dibs_error *error) {
    sql_value columns[ROW_STORED_COLUMNS];
    row_to_columns(row, columns);
    return execute(connection, SQL_DELETE, columns, ROW_KEY_COLUMNS, error);
}

dibs_status store_load(store *connection, bool is_store_empty, store_row_source *next,
                       void *context, dibs_error *error) {
    return connection->driver->load(connection, is_store_empty, next, context, error);
}

static log_entry entry_from_columns(const sql_value *columns) {
    return (log_entry){
        .cursor = {get_integer(columns[0]), get_integer(columns[1])},
        .rules_commit_id = get_integer(columns[2]),
        .keys = get_integer(columns[3]),
        .buckets = get_text(columns[4]),
    };
}

static bool copy_head(void *context, const sql_value *columns) {
    log_entry last = entry_from_columns(columns);
    *(store_head *)context =
        (store_head){last.cursor, last.rules_commit_id, last.keys, .now = get_integer(columns[4])};
    return true;
}

dibs_status store_read_head(store *connection, store_head *head, dibs_error *error) {
    *head = (store_head){0};
    return query(connection, SQL_READ_HEAD, NULL, copy_head, head, error);
}

static bool visit_log_entry(void *context, const sql_value *columns) {
    const visitor_adapter *adapter = context;
    log_entry entry = entry_from_columns(columns);
    return adapter->visit.entry(adapter->context, &entry);
}

dibs_status store_read_log(store *connection, int64_t position, log_entry_visitor *visit,
                           void *context, dibs_error *error) {
    visitor_adapter adapter = {.visit.entry = visit, .context = context};
    sql_value from = integer(position);
    return query(connection, SQL_READ_LOG, &from, visit_log_entry, &adapter, error);
}

dibs_status store_append_log(store *connection, const log_entry *entry, dibs_error *error) {
    sql_value values[] = {integer(entry->cursor.position), integer(entry->cursor.commit_id),
                          integer(entry->rules_commit_id), integer(entry->keys),
                          bytes(entry->buckets)};
    return execute(connection, SQL_APPEND_LOG, values, COUNT_OF(values), error);
}

dibs_status store_trim_log(store *connection, int64_t position, dibs_error *error) {
    sql_value before = integer(position);
    return execute(connection, SQL_TRIM_LOG, &before, 1, error);
}

static bool copy_chunk(void *context, const sql_value *columns) {
    dibs_text chunk = get_text(columns[0]);
    buffer_append(context, chunk.bytes, chunk.length);
    return true;
}

dibs_status store_read_chunk(store *connection, int64_t number, buffer *chunk, dibs_error *error) {
    sql_value key = integer(number);
    chunk->length = 0;
    TRY(query(connection, SQL_READ_CHUNK, &key, copy_chunk, chunk, error));
    return chunk->failed ? FAIL_MEMORY(error) : DIBS_OK;
}

dibs_status store_write_chunk(store *connection, int64_t number, dibs_text chunk,
                              dibs_error *error) {
    sql_value values[] = {integer(number), bytes(chunk)};
    return execute(connection, SQL_WRITE_CHUNK, values, COUNT_OF(values), error);
}

dibs_status store_delete_chunks(store *connection, dibs_error *error) {
    return execute(connection, SQL_DELETE_CHUNKS, NULL, 0, error);
}

static bool visit_pair(void *context, const sql_value *columns) {
    const visitor_adapter *adapter = context;
    return adapter->visit.pair(adapter->context, get_text(columns[0]), get_text(columns[1]));
}

dibs_status store_read_list(store *connection, store_list list, store_pair_visitor *visit,
                            void *context, dibs_error *error) {
    visitor_adapter adapter = {.visit.pair = visit, .context = context};
    sql_value which = integer(list);
    return query(connection, SQL_READ_LIST, &which, visit_pair, &adapter, error);
}

dibs_status store_write_list(store *connection, store_list list, dibs_text key, dibs_text value,
                             dibs_error *error) {
    sql_value values[] = {integer(list), bytes(key), bytes(value)};
    return value.bytes ? execute(connection, SQL_PUT_LIST, values, 3, error)
                       : execute(connection, SQL_DELETE_LIST, values, 2, error);
}

static bool visit_account(void *context, const sql_value *columns) {
    const visitor_adapter *adapter = context;
    dibs_account account = {get_text(columns[0]), get_text(columns[1]), get_text(columns[2])};
    return adapter->visit.account(adapter->context, &account);
}

dibs_status store_read_account(store *connection, dibs_text owner, store_account_visitor *visit,
                               void *context, dibs_error *error) {
    visitor_adapter adapter = {.visit.account = visit, .context = context};
    sql_value key = bytes(owner);
    return query(connection, SQL_READ_ACCOUNT, &key, visit_account, &adapter, error);
}

static bool set_flag(void *flag, const sql_value *columns) {
    (void)columns;
    *(bool *)flag = true;
    return false;
}

dibs_status store_has_account(store *connection, dibs_text owner, bool *exists, dibs_error *error) {
    sql_value key = bytes(owner);
    *exists = false;
    return query(connection, SQL_HAS_ACCOUNT, &key, set_flag, exists, error);
}

dibs_status store_scan_accounts(store *connection, store_account_visitor *visit, void *context,
                                dibs_error *error) {
    visitor_adapter adapter = {.visit.account = visit, .context = context};
    return query(connection, SQL_ALL_ACCOUNTS, NULL, visit_account, &adapter, error);
}

dibs_status store_put_account(store *connection, const dibs_account *account, dibs_error *error) {
    sql_value values[] = {bytes(account->owner), bytes(account->full_name),
                          bytes(account->password_hash)};
    return execute(connection, SQL_PUT_ACCOUNT, values, COUNT_OF(values), error);
}

dibs_status store_delete_account(store *connection, dibs_text owner, dibs_error *error) {
    sql_value key = bytes(owner);
    return execute(connection, SQL_DELETE_ACCOUNT, &key, 1, error);
}

static bool visit_text(void *context, const sql_value *columns) {
    const visitor_adapter *adapter = context;
    return adapter->visit.text(adapter->context, get_text(columns[0]));
}

dibs_status store_check_integrity(store *connection, store_text_visitor *describe, void *context,
                                  dibs_error *error) {
    visitor_adapter adapter = {.visit.text = describe, .context = context};
    return query(connection, SQL_INTEGRITY, NULL, visit_text, &adapter, error);
}

dibs_status store_make_private(store *connection, dibs_error *error) {
    return connection->driver->make_private(connection, error);
}
