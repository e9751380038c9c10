/* Behavior specific to the PostgreSQL driver: schema creation, the writer lock, batches and URLs.
 */
#include "base/text.h"
#include "store/postgres/postgres.h"
#include "support/postgres.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define ASSERT_OK(call)                                                                            \
    do {                                                                                           \
        if ((call) != DIBS_OK) {                                                                   \
            fail_msg("%s", error.message);                                                         \
        }                                                                                          \
    } while (0)

enum {
    LARGE_ROW_COUNT = 20000
};

static char url[POSTGRES_URL_BYTES];
static dibs_error error;
static store_head head;
static store *first;
static store *second;

static int set_up(void **state) {
    (void)state;
    postgres_create_database(url);
    ASSERT_OK(store_open(url, STORE_OPEN_OR_CREATE, &first, &error));
    ASSERT_OK(store_open(url, STORE_OPEN_OR_CREATE, &second, &error));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    store_close(first);
    store_close(second);
    postgres_drop_database(url);
    return 0;
}

static dibs_status commit_entry(store *connection, const store_head *last,
                                dibs_error *thread_error) {
    log_entry entry = {.cursor = {last->cursor.position + 1, -7}};
    dibs_status status = store_append_log(connection, &entry, thread_error);
    return status == DIBS_OK ? store_commit(connection, thread_error) : status;
}

static void create_store(void) {
    ASSERT_OK(store_begin(first, STORE_BULK, &head, &error));
    ASSERT_OK(commit_entry(first, &head, &error));
}

static dibs_status open_and_close(const char *location) {
    store *connection = NULL;
    dibs_status status = store_open(location, STORE_OPEN_EXISTING, &connection, &error);
    store_close(connection);
    return status;
}

static void new_store_is_invisible_until_committed(void **state) {
    (void)state;
    ASSERT_OK(store_begin(first, STORE_BULK, &head, &error));
    assert_int_equal(head.cursor.position, 0);
    assert_int_equal(open_and_close(url), DIBS_ERROR_NO_STORE);
    store_rollback(first);
    assert_int_equal(store_begin(first, STORE_WRITE, &head, &error), DIBS_ERROR_NO_STORE);

    create_store();
    ASSERT_OK(store_read_head(second, &head, &error));
    assert_true(log_cursor_equal(head.cursor, (log_cursor){1, -7}));
}

static void *commit_fifty_entries(void *connection) {
    dibs_error thread_error;
    store_head last;
    for (int i = 0; i < 50; i++) {
        if (store_begin(connection, i ? STORE_WRITE : STORE_BULK, &last, &thread_error) !=
                DIBS_OK ||
            commit_entry(connection, &last, &thread_error) != DIBS_OK) {
            return connection;
        }
    }
    return NULL;
}

static void concurrent_creation_yields_one_log(void **state) {
    (void)state;
    pthread_t other;
    void *failed = NULL;
    assert_int_equal(pthread_create(&other, NULL, commit_fifty_entries, second), 0);
    assert_null(commit_fifty_entries(first));
    pthread_join(other, &failed);
    assert_null(failed);
    ASSERT_OK(store_read_head(first, &head, &error));
    assert_int_equal(head.cursor.position, 100);
}

static void open_rejects_newer_and_foreign_schemas(void **state) {
    (void)state;
    postgres_run_script(url, "CREATE SCHEMA dibs; CREATE TABLE dibs.names (name text)");
    assert_int_equal(store_begin(first, STORE_BULK, &head, &error), DIBS_ERROR_FORMAT);
    postgres_run_script(url, "DROP TABLE dibs.names");
    create_store();
    postgres_run_script(url, "UPDATE dibs.store_format SET version = 2");
    assert_int_equal(open_and_close(url), DIBS_ERROR_FORMAT);
    assert_non_null(strstr(error.message, "newer"));
}

typedef struct row_sequence {
    size_t count;
    size_t max_count;
    char name[16];
    store_row row;
} row_sequence;

static const store_row *generate_row(void *context) {
    row_sequence *rows = context;
    snprintf(rows->name, sizeof rows->name, "%06zu", rows->count);
    dibs_text name = dibs_text_of(rows->name);
    rows->row = (store_row){.bucket = name, .record = {.name = name, .owner = name}};
    return rows->count++ < rows->max_count ? &rows->row : NULL;
}

static bool count_row(void *context, size_t key_index, const store_row *row) {
    (void)key_index, (void)row;
    row_sequence *rows = context;
    return ++rows->count < rows->max_count;
}

static bool assert_row_order(void *context, size_t key_index, const store_row *row) {
    row_sequence *rows = context;
    assert_int_equal(key_index, rows->count);
    assert_true(text_equal(row->record.owner, generate_row(rows)->record.owner));
    return true;
}

static void rows_round_trip_across_batch_boundaries(void **state) {
    (void)state;
    row_sequence rows = {.max_count = LARGE_ROW_COUNT / 2};
    ASSERT_OK(store_begin(first, STORE_BULK, &head, &error));
    ASSERT_OK(store_load(first, true, generate_row, &rows, &error));
    for (rows = (row_sequence){.count = LARGE_ROW_COUNT / 2, .max_count = LARGE_ROW_COUNT};
         generate_row(&rows);) {
        ASSERT_OK(store_put(first, &rows.row, &error));
    }
    ASSERT_OK(commit_entry(first, &head, &error));

    for (size_t max_count = 1; max_count < 100 * LARGE_ROW_COUNT; max_count *= 100) {
        rows = (row_sequence){.max_count = max_count};
        ASSERT_OK(store_scan(second, STORE_ALL_ROWS, count_row, &rows, &error));
        assert_int_equal(rows.count, max_count < LARGE_ROW_COUNT ? max_count : LARGE_ROW_COUNT);
    }

    static char names[LARGE_ROW_COUNT][8];
    static store_key keys[LARGE_ROW_COUNT];
    for (size_t i = 0; i < LARGE_ROW_COUNT; i++) {
        snprintf(names[i], sizeof names[i], "%06zu", i);
        keys[i] = (store_key){i % 3 ? STORE_BY_BUCKET : STORE_BY_OWNER, dibs_text_of(names[i])};
    }
    rows = (row_sequence){.max_count = LARGE_ROW_COUNT};
    ASSERT_OK(store_find(second, keys, LARGE_ROW_COUNT, assert_row_order, &rows, &error));
    assert_int_equal(rows.count, LARGE_ROW_COUNT);
}

static const store_row *generate_row_while_reading(void *context) {
    bool is_empty = false;
    ASSERT_OK(store_is_empty(second, &is_empty, &error));
    assert_true(is_empty);
    return generate_row(context);
}

static void load_blocks_no_reader_and_is_invisible_to_older_snapshots(void **state) {
    (void)state;
    create_store();
    store_head other;
    bool is_empty = false;
    ASSERT_OK(store_begin(first, STORE_BULK, &head, &error));
    ASSERT_OK(store_load(first, true, generate_row_while_reading, &(row_sequence){.max_count = 3},
                         &error));
    ASSERT_OK(store_begin(second, STORE_READ, &other, &error));
    ASSERT_OK(commit_entry(first, &head, &error));
    ASSERT_OK(store_is_empty(second, &is_empty, &error));
    assert_true(is_empty);
    store_rollback(second);
    ASSERT_OK(store_is_empty(second, &is_empty, &error));
    assert_false(is_empty);
}

static void load_preserves_a_dependent_view(void **state) {
    (void)state;
    create_store();
    postgres_run_script(url, "CREATE VIEW report AS TABLE dibs.names");
    ASSERT_OK(store_begin(first, STORE_BULK, &head, &error));
    ASSERT_OK(store_load(first, true, generate_row, &(row_sequence){.max_count = 3}, &error));
    ASSERT_OK(commit_entry(first, &head, &error));
    int64_t count = 0;
    ASSERT_OK(pg_query_integer(postgres_get_session(second), "SELECT count(*) FROM report", &count,
                               &error));
    assert_int_equal(count, 3);
}

static void commit_fails_after_a_failed_write(void **state) {
    (void)state;
    create_store();
    log_entry duplicate_entry = {.cursor.position = 1};
    ASSERT_OK(store_begin(first, STORE_WRITE, &head, &error));
    ASSERT_OK(store_append_log(first, &duplicate_entry, &error));
    assert_int_equal(store_read_head(first, &head, &error), DIBS_ERROR_IO);
    assert_int_not_equal(store_commit(first, &error), DIBS_OK);

    ASSERT_OK(store_begin(first, STORE_WRITE, &head, &error));
    ASSERT_OK(commit_entry(first, &head, &error));
}

static void commit_is_synchronous_when_the_default_is_off(void **state) {
    (void)state;
    char asynchronous_url[POSTGRES_URL_BYTES + 64];
    snprintf(asynchronous_url, sizeof asynchronous_url, "%s?options=-csynchronous_commit%%3Doff",
             url);
    store *connection = NULL;
    int64_t is_durable = 0;
    ASSERT_OK(store_open(asynchronous_url, STORE_OPEN_OR_CREATE, &connection, &error));
    ASSERT_OK(pg_query_integer(postgres_get_session(connection),
                               "SELECT current_setting('synchronous_commit') = 'on'", &is_durable,
                               &error));
    assert_true(is_durable);
    store_close(connection);
}

static void assert_first_writer_is_evicted(void) {
    dibs_status status = DIBS_ERROR_UNAVAILABLE;
    for (int attempt = 0; attempt < 3 && status == DIBS_ERROR_UNAVAILABLE; attempt++) {
        status = store_begin(second, STORE_WRITE, &head, &error);
    }
    ASSERT_OK(status);
    ASSERT_OK(commit_entry(second, &head, &error));
    assert_int_equal(store_commit(first, &error), DIBS_ERROR_UNAVAILABLE);
    assert_int_equal(store_read_head(first, &head, &error), DIBS_ERROR_UNAVAILABLE);
}

static void writer_stalled_between_statements_is_evicted(void **state) {
    (void)state;
    create_store();
    ASSERT_OK(store_begin(first, STORE_WRITE, &head, &error));
    assert_first_writer_is_evicted();
}

static void writer_stalled_while_sending_is_evicted(void **state) {
    (void)state;
    create_store();
    ASSERT_OK(store_begin(first, STORE_WRITE, &head, &error));
    ASSERT_OK(store_delete_chunks(first, &error));
    assert_int_equal(PQflush(postgres_get_session(first)->connection.handle), 0);
    assert_first_writer_is_evicted();
}

static void bulk_writer_is_exempt_from_eviction_and_response_timeout(void **state) {
    (void)state;
    create_store();
    store_head other;
    ASSERT_OK(store_begin(first, STORE_BULK, &head, &error));
    assert_int_equal(store_begin(second, STORE_WRITE, &other, &error), DIBS_ERROR_UNAVAILABLE);
    assert_non_null(strstr(error.message, "locked"));
    const char *long_statement =
        "SELECT pg_sleep(" SQL_NUMBER(PG_RESPONSE_TIMEOUT_MS) " / 1000.0 + 2)";
    ASSERT_OK(pg_run_script(postgres_get_session(first), long_statement, &error));
    ASSERT_OK(commit_entry(first, &head, &error));
}

static void url_errors_do_not_quote_the_password(void **state) {
    (void)state;
    static const char *const url_parts[][2] = {
        {"postgres://nobody:sesame@", "/postgres"},
        {"postgres://nobody@", "/postgres?password=sesame"},
        {"postgres://nobody:open@sesame@", "/postgres"},
        {"postgres://nobody:open/sesame@", "/postgres"},
        {"postgres://nobody:sesame%zz@", "/postgres"},
        {"postgres://nobody:sesame%00@", "/postgres"},
        {"postgres://nobody:sesame@[", "/postgres"},
        {"postgres://nobody:open@[?]/sesame@", "/postgres"},
        {"postgres://nobody:open@[?]/sesame@", "/postgres?host=127.0.0.1"},
        {"postgres://nobody@", "/postgres?password=open&sesame"},
        {"postgres://nobody@", "/postgres?password=open&sesame=1"},
        {"postgres://nobody:open?sesame=1@", "/postgres?unknown=1"},
        {"postgres://nobody:1/open?sesame=1@", "/postgres"},
        {"postgres://nobody@", "/postgres&password=sesame"},
        {"postgres://nobody@", "/postgres?sslmode=disable?password=sesame"},
        {"postgres://", "?password=open@sesame"},
        {"postgres://127.0.0.1:sesame/", ""},
    };
    /* However libpq parses a URL, it connects only to the test server. */
    setenv("PGHOSTADDR", "127.0.0.1", true);
    char port[8] = "";
    sscanf(strrchr(url, ':'), ":%7[0-9]", port);
    setenv("PGPORT", port, true);
    const char *host = strchr(url, '@') + 1;
    for (size_t i = 0; i < COUNT_OF(url_parts); i++) {
        char location[POSTGRES_URL_BYTES];
        snprintf(location, sizeof location, "%s%.*s%s", url_parts[i][0], (int)strcspn(host, "/"),
                 host, url_parts[i][1]);
        assert_int_equal(open_and_close(location),
                         i < 2 ? DIBS_ERROR_UNAVAILABLE : DIBS_ERROR_ARGUMENT);
        assert_null(strstr(error.message, "sesame"));
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(new_store_is_invisible_until_committed),
        TEST(concurrent_creation_yields_one_log),
        TEST(open_rejects_newer_and_foreign_schemas),
        TEST(rows_round_trip_across_batch_boundaries),
        TEST(load_blocks_no_reader_and_is_invisible_to_older_snapshots),
        TEST(load_preserves_a_dependent_view),
        TEST(commit_fails_after_a_failed_write),
        TEST(commit_is_synchronous_when_the_default_is_off),
        TEST(writer_stalled_between_statements_is_evicted),
        TEST(writer_stalled_while_sending_is_evicted),
        TEST(bulk_writer_is_exempt_from_eviction_and_response_timeout),
        TEST(url_errors_do_not_quote_the_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
