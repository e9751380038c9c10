/* Opening a SQLite store, and its transactions. */
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "store/sqlite/sqlite.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOCK_TIMEOUT_MS = 5000,
    BULK_LOCK_TIMEOUT_MS = 30000,
    /* SQLite's write lock has no queue, so after each time slice a busy writer sleeps for longer
     * than the other writers' retry interval. */
    TIME_SLICE_MS = 25,
    YIELD_MICROSECONDS = 400,
};

#define DEFAULT_CACHE "PRAGMA cache_size = -2000; PRAGMA threads = 0;"
#define BULK_CACHE "PRAGMA cache_size = -64000; PRAGMA threads = 2;"

/* Mapped pages are shared between processes, and are not this one's memory. */
static const char default_settings[] =
    "PRAGMA synchronous = FULL; PRAGMA mmap_size = 1099511627776; PRAGMA secure_delete = ON;"
    "PRAGMA journal_size_limit = 67108864; PRAGMA trusted_schema = OFF;" DEFAULT_CACHE;

/* A staging file is invisible until it is complete and synced, so it needs no journal. */
static const char staging_settings[] = "PRAGMA page_size = 4096; PRAGMA secure_delete = ON; PRAGMA "
                                       "journal_mode = OFF; PRAGMA synchronous = OFF;";

static int wait_for_lock(void *context, int retry_count) {
    sqlite_store *self = context;
    int64_t now = clock_monotonic_ms();
    if (retry_count == 0) {
        self->waiting_since_ms = now;
    }
    self->slice_start_ms = now;
    if (now - self->waiting_since_ms >= self->timeout_ms) {
        return 0;
    }
    usleep(SQLITE_RETRY_MICROSECONDS);
    return 1;
}

static void now_ms(sqlite3_context *result, int count, sqlite3_value **arguments) {
    (void)count, (void)arguments;
    sqlite3_result_int64(result, clock_wall_ms());
}

static dibs_status connect_to(sqlite_store *self, const char *file, int flags, dibs_error *error) {
    /* With "./" in front, no path reads as ":memory:" or a "file:" URI. */
    char *plain = sqlite3_mprintf("%s%s", file[0] == '/' ? "" : "./", file);
    if (!plain) {
        return FAIL_MEMORY(error);
    }
    int code =
        sqlite3_open_v2(plain, &self->database, flags | SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        sqlite_register_scrubbing_vfs());
    sqlite3_free(plain);
    if (code == SQLITE_OK) {
        sqlite3_busy_handler(self->database, wait_for_lock, self);
        code = sqlite3_create_function(self->database, "now_ms", 0, SQLITE_UTF8, NULL, now_ms, NULL,
                                       NULL);
    }
    return code == SQLITE_OK ? DIBS_OK : sqlite_fail(self, code, error);
}

static void disconnect(sqlite_store *self) {
    /* The last connection to close checkpoints the WAL, which must not reach another file. */
    dibs_error ignored;
    /* A handle whose open failed has no WAL path. */
    if (self->database && !self->staging.is_active && sqlite_get_wal_path(self)) {
        bool may_checkpoint = self->is_open && !self->keeps_orphaned_wal &&
                              sqlite_detect_replacement(self, &ignored) == DIBS_OK;
        struct stat wal;
        bool is_wal_empty = stat(sqlite_get_wal_path(self), &wal) != 0 || wal.st_size == 0;
        sqlite3_db_config(self->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
                          !may_checkpoint && !is_wal_empty, NULL);
    }
    for (size_t i = 0; i < COUNT_OF(self->statements); i++) {
        sqlite3_finalize(self->statements[i]);
        self->statements[i] = NULL;
    }
    sqlite3_close(self->database);
    self->database = NULL;
    self->is_open = false;
    self->head = (head_cache){0};
}

static dibs_status open_existing(sqlite_store *self, dibs_error *error) {
    int64_t application;
    int64_t version;
    stat(self->path, &self->watch.file);
    TRY(connect_to(self, self->path, 0, error));
    self->keeps_orphaned_wal = sqlite_is_wal_orphaned(self);
    TRY(sqlite_validate_wal(self, error));
    TRY(sqlite_query_integer(self, "PRAGMA application_id", &application, error));
    TRY(sqlite_query_integer(self, "PRAGMA user_version", &version, error));
    if (application != SQLITE_APPLICATION_ID) {
        return FAIL(error, DIBS_ERROR_FORMAT,
                    "%s is not a dibs store: it is another program's database", self->path);
    }
    if (version != SQLITE_FORMAT_VERSION) {
        return FAIL(error, DIBS_ERROR_FORMAT,
                    "%s was written by a newer dibs (format %" PRId64 "; this one reads %d)",
                    self->path, version, SQLITE_FORMAT_VERSION);
    }
    TRY(sqlite_run_script(self, default_settings, error));
    self->is_open = true;
    return sqlite_detect_wal_mode(self, error);
}

static dibs_status open_staging_file(sqlite_store *self, dibs_error *error) {
    char identity[96];
    snprintf(identity, sizeof identity, "PRAGMA application_id = %d; PRAGMA user_version = %d",
             SQLITE_APPLICATION_ID, SQLITE_FORMAT_VERSION);
    TRY(connect_to(self, self->staging.path, SQLITE_OPEN_CREATE, error));
    TRY(sqlite_run_script(self, staging_settings, error));
    TRY(sqlite_run_script(self, identity, error));
    return sqlite_run_script(self, sqlite_tables, error);
}

static dibs_status publish(sqlite_store *self, dibs_error *error) {
    TRY(sqlite_run_script(self, "PRAGMA journal_mode = WAL", error));
    disconnect(self);
    TRY(staging_publish(&self->staging, error));
    staging_end(&self->staging);
    return open_existing(self, error);
}

/* An empty file, as mktemp leaves, holds no store either. */
static dibs_status find_store(const char *path, bool *found, dibs_error *error) {
    struct stat file;
    *found = false;
    if (stat(path, &file) != 0) {
        return errno == ENOENT
                   ? DIBS_OK
                   : FAIL(error, DIBS_ERROR_IO, "cannot open %s: %s", path, strerror(errno));
    }
    if (!S_ISREG(file.st_mode)) {
        return FAIL(error, DIBS_ERROR_FORMAT, "%s is not a dibs store: it is %s", path,
                    S_ISDIR(file.st_mode) ? "a directory" : "not a regular file");
    }
    *found = file.st_size > 0;
    return DIBS_OK;
}

static dibs_status open_path(sqlite_store *self, store_mode mode, dibs_error *error) {
    bool found;
    TRY(find_store(self->path, &found, error));
    if (!found && mode == STORE_OPEN_EXISTING) {
        return FAIL(error, DIBS_ERROR_NO_STORE,
                    "there is no store at %s; 'dibs init' or 'dibs import' makes one", self->path);
    }
    if (!found) {
        TRY(staging_begin(&self->staging, self->path, error));
        TRY(find_store(self->path, &found, error));
    }
    if (!found) {
        return open_staging_file(self, error);
    }
    staging_end(&self->staging);
    return open_existing(self, error);
}

static void close_store(store *connection) {
    sqlite_store *self = (sqlite_store *)connection;
    disconnect(self);
    staging_end(&self->staging);
    free(self->path);
    free(self);
}

static dibs_status check_not_replaced(sqlite_store *self, dibs_error *error) {
    return self->staging.is_active ? DIBS_OK : sqlite_detect_replacement(self, error);
}

static dibs_status run(store *connection, sql_statement statement, const sql_value *parameters,
                       size_t count, sql_visitor *visit, void *context, dibs_error *error) {
    sqlite_store *self = (sqlite_store *)connection;
    if (statement != SQL_READ_HEAD) {
        return sqlite_run(connection, statement, parameters, count, visit, context, error);
    }
    /* Every answer and every transaction starts by reading the head. */
    TRY(check_not_replaced(self, error));
    /* Another process's first write puts a restored backup in WAL mode. */
    if (!self->is_wal_mode && self->is_open && sqlite3_get_autocommit(self->database)) {
        TRY(sqlite_detect_wal_mode(self, error));
    }
    return sqlite_read_head(self, visit, context, error);
}

static void yield_write_lock(sqlite_store *self) {
    int64_t busy_ms = clock_monotonic_ms() - self->slice_start_ms;
    if (busy_ms >= TIME_SLICE_MS) {
        if (self->slice_start_ms) {
            usleep(YIELD_MICROSECONDS);
        }
        self->slice_start_ms = clock_monotonic_ms();
    }
}

static dibs_status begin(store *connection, store_access access, dibs_error *error) {
    sqlite_store *self = (sqlite_store *)connection;
    if (access == STORE_READ) {
        return sqlite_execute(self, SQL_BEGIN_READ, error);
    }
    self->is_bulk = access == STORE_BULK;
    if (self->is_bulk) {
        self->timeout_ms = BULK_LOCK_TIMEOUT_MS;
        TRY(sqlite_run_script(self, BULK_CACHE, error));
    }
    yield_write_lock(self);
    TRY(check_not_replaced(self, error));
    TRY(sqlite_prepare_to_write(self, error));
    return sqlite_execute(self, SQL_BEGIN_WRITE, error);
}

static void rollback(store *connection) {
    sqlite_store *self = (sqlite_store *)connection;
    dibs_error ignored;
    if (self->database && !sqlite3_get_autocommit(self->database)) {
        /* Ending a read this way keeps the prepared statement's speed. */
        if (sqlite3_txn_state(self->database, NULL) == SQLITE_TXN_WRITE ||
            sqlite_execute(self, SQL_COMMIT, &ignored) != DIBS_OK) {
            sqlite_run_script(self, "ROLLBACK", &ignored);
        }
    }
    if (self->database && self->is_bulk) {
        self->is_bulk = false;
        self->timeout_ms = LOCK_TIMEOUT_MS;
        sqlite_run_script(self, DEFAULT_CACHE, &ignored);
    }
}

static dibs_status commit(store *connection, dibs_error *error) {
    sqlite_store *self = (sqlite_store *)connection;
    dibs_status status = sqlite_execute(self, SQL_COMMIT, error);
    if (status == DIBS_OK) {
        status = self->is_bulk && self->staging.is_active ? publish(self, error)
                                                          : check_not_replaced(self, error);
    }
    rollback(connection);
    return status;
}

static dibs_status make_private(store *connection, dibs_error *error) {
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    const char *path = sqlite3_db_filename(((sqlite_store *)connection)->database, "main");
    ((sqlite_store *)connection)->staging.is_private = true;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char file[PATH_MAX + 16];
        snprintf(file, sizeof file, "%s%s", path, suffixes[i]);
        struct stat status;
        if (stat(file, &status) == 0 && (status.st_mode & (S_IRWXG | S_IRWXO)) &&
            chmod(file, S_IRUSR | S_IWUSR) != 0) {
            return FAIL(error, DIBS_ERROR_IO, "cannot make %s private: %s", file, strerror(errno));
        }
    }
    return DIBS_OK;
}

static const store_driver driver = {
    .close = close_store,
    .begin = begin,
    .commit = commit,
    .rollback = rollback,
    .run = run,
    .find = sqlite_find,
    .load = sqlite_load,
    .make_private = make_private,
};

dibs_status sqlite_connect(const char *path, store_mode mode, sqlite_store **connection,
                           dibs_error *error) {
    sqlite_store *self = *connection = calloc(1, sizeof *self);
    if (!self) {
        return FAIL_MEMORY(error);
    }
    self->base.driver = &driver;
    self->timeout_ms = LOCK_TIMEOUT_MS;
    self->path = strdup(path);
    return self->path ? open_path(self, mode, error) : FAIL_MEMORY(error);
}

dibs_status sqlite_store_open(const char *path, store_mode mode, store **connection,
                              dibs_error *error) {
    sqlite_store *self;
    dibs_status status = sqlite_connect(path, mode, &self, error);
    if (status == DIBS_OK) {
        *connection = &self->base;
    } else if (self) {
        close_store(&self->base);
    }
    return status;
}
