/* Enables WAL mode, runs checkpoints, and caches the log head between commits. */
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "store/sqlite/sqlite.h"

#include <unistd.h>

enum {
    CHECKPOINT_PAGES = 1000, /* SQLite's own default */
    OVERSIZED_WAL_PAGES = 2048,
    READER_TIMEOUT_MS = 1000,
    /* Of the WAL index (sqlite.org/walformat.html). */
    WRITERS_LOCK = 0,
    FIRST_LOG_READER_LOCK = 4,
    LOG_READER_LOCKS = 4,
    WAL_INDEX_VERSION = 3007000,
    WAL_INDEX_REGION_BYTES = 32768,
    HEAD_NOW = 4, /* the column of SQL_READ_HEAD that holds the time */
};

sqlite3_file *sqlite_get_main_file(const sqlite_store *self) {
    sqlite3_file *file = NULL;
    sqlite3_file_control(self->database, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    return file;
}

const char *sqlite_get_wal_path(const sqlite_store *self) {
    return sqlite3_filename_wal(sqlite3_db_filename(self->database, "main"));
}

/* Every connection that uses a WAL holds a shared lock on the database file. */
bool sqlite_is_wal_orphaned(const sqlite_store *self) {
    struct stat wal;
    if (stat(sqlite_get_wal_path(self), &wal) != 0 || wal.st_size == 0) {
        return false;
    }
    sqlite3_file *file = sqlite_get_main_file(self);
    bool is_alone = file->pMethods->xLock(file, SQLITE_LOCK_SHARED) == SQLITE_OK &&
                    file->pMethods->xLock(file, SQLITE_LOCK_EXCLUSIVE) == SQLITE_OK;
    file->pMethods->xUnlock(file, SQLITE_LOCK_NONE);
    return is_alone;
}

static bool set_locks(sqlite_store *self, int first, int count, int change) {
    sqlite3_file *file = sqlite_get_main_file(self);
    return file->pMethods->xShmLock(file, first, count, change | SQLITE_SHM_EXCLUSIVE) == SQLITE_OK;
}

static bool is_wal_unread(sqlite_store *self) {
    return set_locks(self, FIRST_LOG_READER_LOCK, LOG_READER_LOCKS, SQLITE_SHM_LOCK) &&
           set_locks(self, FIRST_LOG_READER_LOCK, LOG_READER_LOCKS, SQLITE_SHM_UNLOCK);
}

/* Before SQLite 3.51.3, a commit during a checkpoint can corrupt the database
 * (sqlite.org/wal.html#walresetbug). Any checkpoint mode may run without the write lock, so it is
 * acquired here. Returns false if another writer holds it; that writer's commit retries. */
static bool checkpoint_exclusively(sqlite_store *self, int64_t reader_timeout_ms) {
    if (!set_locks(self, WRITERS_LOCK, 1, SQLITE_SHM_LOCK)) {
        return false;
    }
    int64_t deadline = clock_monotonic_ms() + reader_timeout_ms;
    int pages;
    int copied;
    while (sqlite3_wal_checkpoint_v2(self->database, "main", SQLITE_CHECKPOINT_PASSIVE, &pages,
                                     &copied) == SQLITE_OK &&
           clock_monotonic_ms() < deadline && !(copied == pages && is_wal_unread(self))) {
        usleep(SQLITE_RETRY_MICROSECONDS);
    }
    set_locks(self, WRITERS_LOCK, 1, SQLITE_SHM_UNLOCK);
    return true;
}

/* The WAL restarts only when it has no readers, which overlapping readers prevent. An oversized WAL
 * therefore waits for them, but only each time it doubles: a backup can read for minutes. */
static int handle_commit(void *context, sqlite3 *database, const char *schema, int pages) {
    (void)database, (void)schema;
    sqlite_store *self = context;
    bool doubled = self->wal_pages && __builtin_clz(pages) < __builtin_clz(self->wal_pages);
    int64_t timeout_ms = pages >= OVERSIZED_WAL_PAGES && doubled ? READER_TIMEOUT_MS : 0;
    if (pages < CHECKPOINT_PAGES || checkpoint_exclusively(self, timeout_ms)) {
        self->wal_pages = pages;
    }
    return SQLITE_OK; /* a failed checkpoint does not undo the commit */
}

static void watch_commits(sqlite_store *self) {
    sqlite3_file *file = sqlite_get_main_file(self);
    volatile void *region = NULL;
    if (file->pMethods->xShmMap(file, 0, WAL_INDEX_REGION_BYTES, 0, &region) == SQLITE_OK) {
        self->head.wal_index = region;
    }
}

/* A torn read is harmless: it belongs to an unfinished commit, and matches no other header. */
__attribute__((no_sanitize("thread"))) static wal_header read_wal_header(const head_cache *head) {
    wal_header header;
    for (size_t i = 0; i < COUNT_OF(header.words); i++) {
        header.words[i] = head->wal_index[i];
    }
    return header;
}

static bool cache_columns(void *context, const sql_value *columns) {
    head_cache *head = context;
    memcpy(head->columns, columns, sizeof head->columns);
    head->is_valid = true;
    return true;
}

/*
 * A commit becomes visible by rewriting the header of the WAL index, a file that all connections
 * map (sqlite.org/walformat.html). While those bytes stay the same, so does the head. Comparing
 * them takes nanoseconds; a query takes two system calls for its lock.
 */
dibs_status sqlite_read_head(sqlite_store *self, sql_visitor *visit, void *context,
                             dibs_error *error) {
    head_cache *head = &self->head;
    if (!head->wal_index || !sqlite3_get_autocommit(self->database)) {
        return sqlite_run(&self->base, SQL_READ_HEAD, NULL, 0, visit, context, error);
    }
    wal_header header = read_wal_header(head);
    if (!head->is_valid || header.words[0] != WAL_INDEX_VERSION ||
        memcmp(&header, &head->header, sizeof header) != 0) {
        head->header = header;
        head->is_valid = false;
        TRY(sqlite_run(&self->base, SQL_READ_HEAD, NULL, 0, cache_columns, head, error));
    }
    if (head->is_valid) {
        head->columns[HEAD_NOW].integer = clock_wall_ms();
        visit(context, head->columns);
    }
    return DIBS_OK;
}

dibs_status sqlite_detect_wal_mode(sqlite_store *self, dibs_error *error) {
    int64_t is_wal_mode;
    TRY(sqlite_query_integer(
        self, "SELECT journal_mode = 'wal' FROM pragma_user_version, pragma_journal_mode",
        &is_wal_mode, error));
    self->is_wal_mode = is_wal_mode;
    if (is_wal_mode && !sqlite3_db_readonly(self->database, "main")) {
        watch_commits(self);
        sqlite3_wal_hook(self->database, handle_commit, self);
        sqlite_start_watching(self);
    }
    return DIBS_OK;
}

dibs_status sqlite_prepare_to_write(sqlite_store *self, dibs_error *error) {
    self->keeps_orphaned_wal = false;
    if (self->is_wal_mode || self->staging.is_active ||
        sqlite3_db_readonly(self->database, "main")) {
        return DIBS_OK;
    }
    int64_t deadline = clock_monotonic_ms() + self->timeout_ms;
    dibs_status status;
    /* If two processes change the mode at once, SQLite fails one without calling the busy handler.
     */
    do {
        status = sqlite_run_script(self, "PRAGMA journal_mode = WAL", error);
    } while (status == DIBS_ERROR_UNAVAILABLE && clock_monotonic_ms() < deadline &&
             usleep(SQLITE_RETRY_MICROSECONDS) == 0);
    return status == DIBS_OK ? sqlite_detect_wal_mode(self, error) : status;
}
