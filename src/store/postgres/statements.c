/* The store's statements in PostgreSQL's dialect, and the binary encodings of its batch operations:
 * an array of keys for lookups, and COPY for loading. */
#include "store/postgres/postgres.h"

#include "base/error.h"
#include "base/text.h"

#define KEYS_PER_STATEMENT 4096
#define COPY_CHUNK_BYTES (256 << 10)
#define BYTEA_OID 17

/* now() would be the transaction's start time, which precedes any wait for the lock. */
#define NOW_MS "(SELECT (date_part('epoch', clock_timestamp()) * 1000)::bigint)"
#define STORED_COLUMNS "bucket, name, state, owner, expires, since, alias"
#define ROW_COLUMNS STORED_COLUMNS ", expires <= " NOW_MS
#define IS_LIVE "alias IS NULL AND (expires IS NULL OR expires > " NOW_MS ")"

const postgres_statement postgres_statements[SQL_STATEMENT_COUNT] = {
    /* The order is SQLite's, so that equal stores have equal exports. */
    [SQL_ALL_ROWS] = {"SELECT " ROW_COLUMNS " FROM dibs.names ORDER BY bucket, name, state", true},
    [SQL_ALL_BUCKETS] = {"SELECT bucket FROM dibs.names", true},
    [SQL_SOME_EXPIRED] = {"SELECT " ROW_COLUMNS " FROM dibs.names WHERE expires <= " NOW_MS
                          " ORDER BY expires LIMIT 1000",
                          false},
    [SQL_COUNT] = {"SELECT count(*), count(*) FILTER (WHERE state = 0 AND live),"
                   " count(owner) FILTER (WHERE state = 0 AND live),"
                   " count(*) FILTER (WHERE state = 1 AND live),"
                   " count(*) FILTER (WHERE state = 2 AND live)"
                   " FROM (SELECT state, owner, " IS_LIVE " AS live FROM dibs.names) AS names",
                   true},
    [SQL_ANY_ROW] = {"SELECT 1 FROM dibs.names LIMIT 1", false},
    [SQL_PUT] = {"INSERT INTO dibs.names (" STORED_COLUMNS ")"
                 " VALUES ($1, $2, $3::bigint, $4, $5, $6, $7::bigint)"
                 " ON CONFLICT (bucket, name, state) DO UPDATE SET owner = excluded.owner,"
                 " expires = excluded.expires, since = excluded.since, alias = excluded.alias",
                 false},
    [SQL_DELETE] = {"DELETE FROM dibs.names WHERE bucket = $1 AND name = $2 AND state = $3::bigint",
                    false},
    [SQL_READ_HEAD] = {"SELECT position, stamp, rules_stamp, keys, " NOW_MS
                       " FROM dibs.log ORDER BY position DESC LIMIT 1",
                       false},
    [SQL_READ_LOG] = {"SELECT position, stamp, rules_stamp, keys, buckets FROM dibs.log"
                      " WHERE position >= $1 ORDER BY position",
                      false},
    [SQL_APPEND_LOG] = {"INSERT INTO dibs.log VALUES ($1, $2, $3, $4, $5)", false},
    [SQL_TRIM_LOG] = {"DELETE FROM dibs.log WHERE position < $1", false},
    [SQL_READ_CHUNK] = {"SELECT bytes FROM dibs.snapshot WHERE number = $1", false},
    [SQL_WRITE_CHUNK] = {"INSERT INTO dibs.snapshot VALUES ($1, $2)"
                         " ON CONFLICT (number) DO UPDATE SET bytes = excluded.bytes",
                         false},
    [SQL_DELETE_CHUNKS] = {"DELETE FROM dibs.snapshot", false},
    [SQL_READ_LIST] = {"SELECT key, value FROM dibs.lists WHERE list = $1 ORDER BY key", false},
    [SQL_PUT_LIST] = {"INSERT INTO dibs.lists VALUES ($1, $2, $3)"
                      " ON CONFLICT (list, key) DO UPDATE SET value = excluded.value",
                      false},
    [SQL_DELETE_LIST] = {"DELETE FROM dibs.lists WHERE list = $1 AND key = $2", false},
    [SQL_READ_ACCOUNT] =
        {"SELECT owner, full_name, password_hash FROM dibs.accounts WHERE owner = $1", false},
    [SQL_HAS_ACCOUNT] = {"SELECT 1 FROM dibs.accounts WHERE owner = $1", false},
    [SQL_ALL_ACCOUNTS] =
        {"SELECT owner, full_name, password_hash FROM dibs.accounts ORDER BY owner", true},
    [SQL_PUT_ACCOUNT] = {"INSERT INTO dibs.accounts VALUES ($1, $2, $3) ON CONFLICT (owner)"
                         " DO UPDATE SET full_name = excluded.full_name,"
                         " password_hash = excluded.password_hash",
                         false},
    [SQL_DELETE_ACCOUNT] = {"DELETE FROM dibs.accounts WHERE owner = $1", false},
    [SQL_INTEGRITY] =
        {"SELECT format('the index %s is missing or invalid', expected) FROM unnest("
         "'{dibs.names_by_bucket,dibs.names_by_owner,dibs.names_by_expiry,"
         "dibs.log_pkey}'::text[]) AS expected WHERE NOT EXISTS"
         " (SELECT FROM pg_index WHERE indexrelid = to_regclass(expected) AND indisvalid)"
         " UNION ALL SELECT 'an owner has several names: ' || encode(owner, 'escape')"
         " FROM dibs.names WHERE owner IS NOT NULL AND state = 0"
         " GROUP BY owner HAVING count(*) FILTER (WHERE alias IS NULL) > 1",
         true},
};

/* Appends the low `size` bytes of `value`, big-endian. */
static void append_integer(buffer *target, int64_t value, size_t size) {
    uint64_t bytes = htobe64((uint64_t)value);
    buffer_append(target, (const char *)&bytes + sizeof bytes - size, size);
}

/* Arrays and COPY both encode a field as its length, or -1 for NULL, followed by its bytes. */
static void append_field(buffer *target, sql_value value, size_t integer_size) {
    if (value.type == SQL_NULL) {
        append_integer(target, -1, 4);
    } else if (value.type == SQL_INTEGER) {
        append_integer(target, (int64_t)integer_size, 4);
        append_integer(target, value.integer, integer_size);
    } else {
        append_integer(target, (int64_t)value.bytes.length, 4);
        buffer_append(target, value.bytes.bytes, value.bytes.length);
    }
}

/* Encodes $1 and $2 of find_rows_sql. */
static bool encode_keys(const store_key *keys, size_t count, buffer *texts, buffer *kinds) {
    /* Dimension count, NULL flag, element type, element count and lower bound. */
    const int64_t header[] = {1, 1, BYTEA_OID, (int64_t)count, 1};
    texts->length = kinds->length = 0;
    for (size_t i = 0; i < COUNT_OF(header); i++) {
        append_integer(texts, header[i], 4);
    }
    for (size_t i = 0; i < count; i++) {
        append_field(texts, (sql_value){SQL_BYTES, 0, keys[i].text}, 0);
        append_integer(kinds, keys[i].by, 1);
    }
    return !texts->failed && !kinds->failed;
}

/* Returns ROW_COLUMNS and the key's 1-based index. $1 is an array of the keys' text, and $2 has one
 * byte per key: its store_key.by. */
static const char find_rows_sql[] =
    "SELECT " ROW_COLUMNS ", number FROM unnest($1::bytea[]) WITH ORDINALITY AS keys (key, number),"
    " LATERAL (SELECT get_byte($2, number::integer - 1) AS kind) AS kinds,"
    " LATERAL (SELECT * FROM dibs.names WHERE kind = 0 AND bucket = key UNION ALL"
    " SELECT * FROM dibs.names WHERE kind > 0 AND owner = key AND state <= kind AND alias IS NULL"
    " OFFSET 0) AS found ORDER BY number";

typedef struct key_lookup {
    store_row_visitor *visit;
    void *context;
    size_t first_key_index;
    bool should_continue;
} key_lookup;

static bool visit_found_row(void *context, const sql_value *columns) {
    key_lookup *state = context;
    store_row row = row_from_columns(columns);
    size_t key_index = state->first_key_index + (size_t)columns[SQL_MAX_COLUMNS].integer - 1;
    state->should_continue = state->visit(state->context, key_index, &row);
    return state->should_continue;
}

dibs_status postgres_find_rows(pg_session *session, const store_key *keys, size_t count,
                               store_row_visitor *visit, void *context, dibs_error *error) {
    key_lookup state = {visit, context, 0, true};
    buffer texts = {0};
    buffer kinds = {0};
    dibs_status status = DIBS_OK;
    while (status == DIBS_OK && state.should_continue && state.first_key_index < count) {
        size_t remaining = count - state.first_key_index;
        size_t batch_size = remaining < KEYS_PER_STATEMENT ? remaining : KEYS_PER_STATEMENT;
        bool is_encoded = encode_keys(keys + state.first_key_index, batch_size, &texts, &kinds);
        sql_value parameters[] = {make_bytes_parameter(buffer_text(&texts)),
                                  make_bytes_parameter(buffer_text(&kinds))};
        status = is_encoded ? pg_run_query(session, find_rows_sql, parameters, COUNT_OF(parameters),
                                           visit_found_row, &state, error)
                            : FAIL_MEMORY(error);
        state.first_key_index += batch_size;
    }
    buffer_free(&texts);
    buffer_free(&kinds);
    return status;
}

typedef struct copy_encoder {
    store_row_source *read_row;
    void *context;
    bool has_header;
} copy_encoder;

static bool encode_copy_chunk(void *context, buffer *chunk) {
    /* The signature, followed by zero flags and a zero extension length. */
    static const char header[19] = "PGCOPY\n\377\r\n";
    copy_encoder *state = context;
    chunk->length = 0;
    if (!state->has_header) {
        buffer_append(chunk, header, sizeof header);
        state->has_header = true;
    }
    while (chunk->length < COPY_CHUNK_BYTES && !chunk->failed) {
        const store_row *row = state->read_row(state->context);
        if (!row) {
            append_integer(chunk, -1, 2);
            return false;
        }
        sql_value columns[ROW_STORED_COLUMNS];
        row_to_columns(row, columns);
        append_integer(chunk, ROW_STORED_COLUMNS, 2);
        for (size_t i = 0; i < ROW_STORED_COLUMNS; i++) {
            append_field(chunk, columns[i], i == ROW_STATE || i == ROW_ALIAS ? 2 : 8);
        }
    }
    return true;
}

dibs_status postgres_load_rows(store *connection, bool is_store_empty, store_row_source *read_row,
                               void *context, dibs_error *error) {
    pg_session *session = postgres_get_session(connection);
    copy_encoder state = {read_row, context, false};
    /* Indexing after the load is ten times as fast, but dropping the indexes would block readers.
     */
    bool is_staged = false;
    if (is_store_empty) {
        TRY(postgres_create_staging_table(session, &is_staged, error));
    }
    if (!is_staged) {
        return pg_run_copy(session, "COPY dibs.names FROM STDIN (FORMAT binary)", encode_copy_chunk,
                           &state, error);
    }
    /* FREEZE saves a later vacuum, but makes rows visible to older snapshots. None of those can see
     * an uncommitted schema. */
    const char *copy_sql = as_postgres(connection)->is_schema_uncommitted
                               ? "COPY dibs.loading FROM STDIN (FORMAT binary, FREEZE)"
                               : "COPY dibs.loading FROM STDIN (FORMAT binary)";
    TRY(pg_run_copy(session, copy_sql, encode_copy_chunk, &state, error));
    return postgres_install_staging_table(session, error);
}
