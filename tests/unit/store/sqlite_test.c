/* SQLite specifics: creating a store, and rejecting a file that is not one. */
#include "base/text.h"
#include "store/store.h"

#include <dibs/registry.h>

#include <pthread.h>
#include <setjmp.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static char directory[] = P_tmpdir "/dibs-test-XXXXXX";

static int enter_directory(void **state) {
    (void)state;
    return !mkdtemp(directory) || chdir(directory);
}

/* Fails if anything was left behind. */
static int leave_directory(void **state) {
    (void)state;
    return chdir("/") || rmdir(directory);
}

static void run_sql(const char *path, const char *sql) {
    sqlite3 *database;
    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    assert_int_equal(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(database);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void create(const char *path) {
    bool created;
    dibs_error error;
    assert_int_equal(dibs_registry_create(path, &created, &error), DIBS_OK);
    assert_true(created);
}

static void expect_refused_untouched(const char *path, const char *cause) {
    struct stat before;
    struct stat after;
    store *connection;
    dibs_error error;
    assert_int_equal(stat(path, &before), 0);
    assert_int_equal(store_open(path, STORE_OPEN_OR_CREATE, &connection, &error),
                     DIBS_ERROR_FORMAT);
    assert_non_null(strstr(error.message, cause));
    assert_int_equal(stat(path, &after), 0);
    assert_memory_equal(&before.st_mtim, &after.st_mtim, sizeof before.st_mtim);
    assert_int_equal(remove(path), 0);
}

static void open_rejects_a_foreign_or_newer_file(void **state) {
    (void)state;
    run_sql("other.db", "CREATE TABLE names (name)");
    expect_refused_untouched("other.db", "another program");
    write_file("names.txt", "batman\nsuperman\n");
    expect_refused_untouched("names.txt", "not a dibs store");
    mkdir("subdir", 0700);
    expect_refused_untouched("subdir", "directory");
    create("newer.db");
    run_sql("newer.db", "PRAGMA user_version = 99");
    expect_refused_untouched("newer.db", "newer");
}

static void create_treats_a_uri_as_a_path(void **state) {
    (void)state;
    static const char *const paths[] = {":memory:", "file:x?mode=memory"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        create(paths[i]);
        assert_int_equal(unlink(paths[i]), 0);
    }
}

static void clears_what_a_crash_or_a_deleted_store_left(void **state) {
    (void)state;
    mkdir("dibs.db-draft", 0700);
    write_file("dibs.db-draft/dibs-draft.db", "half a store");
    write_file("dibs.db-wal", "an old log");
    write_file("dibs.db", "");
    create("dibs.db");
    assert_int_equal(access("dibs.db-draft", F_OK), -1);
    assert_int_equal(unlink("dibs.db"), 0);
}

static void grants_nothing_in_a_file_that_was_deleted(void **state) {
    (void)state;
    dibs_registry *registry;
    dibs_error error;
    dibs_outcome outcome;
    dibs_change change = {DIBS_CLAIM, TEXT("batman"), .owner = TEXT("1")};
    create("gone.db");
    assert_int_equal(dibs_registry_open("gone.db", NULL, &registry, &error), DIBS_OK);
    assert_int_equal(unlink("gone.db"), 0);
    assert_int_not_equal(dibs_registry_change(registry, &change, &outcome, &error), DIBS_OK);
    dibs_registry_close(registry);
    unlink("gone.db-wal");
    unlink("gone.db-shm");
}

/* Begins each read before it ends the last. */
static void *run_overlapping_readers(void *stop) {
    store *readers[2];
    store_head head;
    dibs_error error;
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(store_open("busy.db", STORE_OPEN_EXISTING, &readers[i], &error), DIBS_OK);
    }
    for (size_t turn = 0; !atomic_load((atomic_bool *)stop); turn ^= 1) {
        assert_int_equal(store_begin(readers[turn], STORE_READ, &head, &error), DIBS_OK);
        store_rollback(readers[!turn]);
        usleep(20000);
    }
    store_close(readers[0]);
    store_close(readers[1]);
    return NULL;
}

static void readers_that_overlap_do_not_make_the_log_grow(void **state) {
    (void)state;
    static char megabyte[1 << 20];
    atomic_bool stop = false;
    pthread_t reader;
    store *writer;
    store_head head;
    dibs_error error;
    create("busy.db");
    assert_int_equal(store_open("busy.db", STORE_OPEN_EXISTING, &writer, &error), DIBS_OK);
    assert_int_equal(pthread_create(&reader, NULL, run_overlapping_readers, &stop), 0);
    for (int round = 0; round < 150; round++) {
        memset(megabyte, round, sizeof megabyte);
        assert_int_equal(store_begin(writer, STORE_WRITE, &head, &error), DIBS_OK);
        assert_int_equal(
            store_write_chunk(writer, 99, (dibs_text){megabyte, sizeof megabyte}, &error), DIBS_OK);
        assert_int_equal(store_commit(writer, &error), DIBS_OK);
    }
    struct stat log;
    assert_int_equal(stat("busy.db-wal", &log), 0);
    atomic_store(&stop, true);
    pthread_join(reader, NULL);
    store_close(writer);
    assert_int_equal(unlink("busy.db"), 0);
    assert_in_range(log.st_size, 0, 100 << 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(open_rejects_a_foreign_or_newer_file),
        cmocka_unit_test(create_treats_a_uri_as_a_path),
        cmocka_unit_test(clears_what_a_crash_or_a_deleted_store_left),
        cmocka_unit_test(readers_that_overlap_do_not_make_the_log_grow),
        cmocka_unit_test(grants_nothing_in_a_file_that_was_deleted),
    };
    return cmocka_run_group_tests(tests, enter_directory, leave_directory);
}
