/* Another connection commits at the two race windows of a checkpoint: see checkpoint_exclusively().
 */
#include "store/store.h"

#include <dibs/registry.h>

#include <setjmp.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static sqlite3 *other_writer;
static int other_commit_count;
static int checkpoints;

static void commit_other_writer(void) {
    other_commit_count += sqlite3_exec(other_writer, "INSERT INTO other VALUES (randomblob(9000))",
                                       NULL, NULL, NULL) == SQLITE_OK;
}

static void replace_munmap(sqlite3_syscall_ptr replacement) {
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    assert_int_equal(system->xSetSystemCall(system, "munmap", replacement), SQLITE_OK);
}

/* A checkpoint unmaps the database after it has read the log's length, and before it uses that. */
static int commit_and_unmap(void *start, size_t length) {
    replace_munmap(NULL);
    commit_other_writer();
    return munmap(start, length);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
__typeof__(sqlite3_wal_checkpoint_v2) __real_sqlite3_wal_checkpoint_v2,
    __wrap_sqlite3_wal_checkpoint_v2;

int __wrap_sqlite3_wal_checkpoint_v2(sqlite3 *database, const char *schema, int mode, int *pages,
                                     int *copied) {
    checkpoints++;
    commit_other_writer();
    sqlite3_wal_checkpoint(other_writer, NULL);
    replace_munmap((sqlite3_syscall_ptr)commit_and_unmap);
    int code = __real_sqlite3_wal_checkpoint_v2(database, schema, mode, pages, copied);
    replace_munmap(NULL);
    return code;
}
// NOLINTEND(bugprone-reserved-identifier)

static int count_other_rows(void) {
    sqlite3_stmt *count;
    assert_int_equal(
        sqlite3_prepare_v2(other_writer, "SELECT count(*) FROM other", -1, &count, NULL),
        SQLITE_OK);
    assert_int_equal(sqlite3_step(count), SQLITE_ROW);
    int rows = sqlite3_column_int(count, 0);
    sqlite3_finalize(count);
    return rows;
}

static void a_commit_during_a_checkpoint_is_not_lost(void **state) {
    (void)state;
    static char bytes[5 << 20];
    char path[] = P_tmpdir "/dibs-test-XXXXXX";
    bool created;
    store *writer;
    store_head head;
    dibs_error error;
    close(mkstemp(path));
    assert_int_equal(dibs_registry_create(path, &created, &error), DIBS_OK);
    assert_int_equal(store_open(path, STORE_OPEN_EXISTING, &writer, &error), DIBS_OK);
    assert_int_equal(sqlite3_open(path, &other_writer), SQLITE_OK);
    assert_int_equal(sqlite3_exec(other_writer, "CREATE TABLE other (bytes)", NULL, NULL, NULL),
                     SQLITE_OK);

    assert_int_equal(store_begin(writer, STORE_WRITE, &head, &error), DIBS_OK);
    assert_int_equal(store_write_chunk(writer, 99, (dibs_text){bytes, sizeof bytes}, &error),
                     DIBS_OK);
    assert_int_equal(store_commit(writer, &error), DIBS_OK);
    assert_int_equal(checkpoints, 1);
    commit_other_writer();
    sqlite3_close(other_writer);
    store_close(writer);

    assert_int_equal(sqlite3_open(path, &other_writer), SQLITE_OK);
    assert_in_range(other_commit_count, 1, 3);
    assert_int_equal(count_other_rows(), other_commit_count);
    sqlite3_close(other_writer);
    assert_int_equal(unlink(path), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_commit_during_a_checkpoint_is_not_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
