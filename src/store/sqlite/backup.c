/* Copies a SQLite store, and replaces one with a copy, while it may be in use. */
#include "base/error.h"
#include "store/sqlite/sqlite.h"

#include <unistd.h>

static bool is_same_file(const char *path, const char *other_path) {
    struct stat file;
    struct stat other;
    return stat(path, &file) == 0 && stat(other_path, &other) == 0 && file.st_ino == other.st_ino &&
           file.st_dev == other.st_dev;
}

/* A file that receives password hashes is made private, whatever its mode was. */
static dibs_status count_accounts(sqlite_store *source, int64_t *count, dibs_error *error) {
    return sqlite_query_integer(source, "SELECT count(*) FROM accounts", count, error);
}

static dibs_status write_copy(sqlite_store *source, const staging_file *staging,
                              dibs_error *error) {
    char *sql = sqlite3_mprintf("VACUUM INTO %Q", staging->path);
    dibs_status status = sql ? sqlite_run_script(source, sql, error) : FAIL_MEMORY(error);
    sqlite3_free(sql);
    return status == DIBS_OK ? staging_publish(staging, error) : status;
}

/* Replaces the file at `path`, and its WAL, with a compacted copy. */
static dibs_status replace_with_copy(sqlite_store *source, const char *path, dibs_error *error) {
    int64_t account_count;
    TRY(count_accounts(source, &account_count, error));
    staging_file staging = {.is_private = account_count > 0};
    dibs_status status = staging_begin(&staging, path, error);
    if (status == DIBS_OK) {
        status = write_copy(source, &staging, error);
    }
    staging_end(&staging);
    return status;
}

static dibs_status open_sqlite_store(const char *location, sqlite_store **opened,
                                     dibs_error *error) {
    *opened = NULL;
    if (store_is_remote(location)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "backup and restore are for SQLite; on PostgreSQL use pg_dump --schema=dibs, "
                    "or 'dibs export'");
    }
    store *connection;
    TRY(store_open(location, STORE_OPEN_EXISTING, &connection, error));
    *opened = (sqlite_store *)connection;
    return DIBS_OK;
}

/* Only an earlier backup may be overwritten. A store that has been written to is in WAL mode. */
static dibs_status check_overwritable(const char *path, dibs_error *error) {
    sqlite_store *existing;
    dibs_status status = open_sqlite_store(path, &existing, error);
    bool is_store = existing && existing->is_wal_mode;
    store_close((store *)existing);
    if (status == DIBS_ERROR_FORMAT || is_store) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "%s exists and is not a backup, so it will not be overwritten", path);
    }
    return status == DIBS_ERROR_NO_STORE ? DIBS_OK : status;
}

dibs_status store_backup(const char *location, const char *path, dibs_error *error) {
    sqlite_store *source;
    TRY(open_sqlite_store(location, &source, error));
    dibs_status status =
        is_same_file(path, location) || is_same_file(path, sqlite_get_wal_path(source))
            ? FAIL(error, DIBS_ERROR_ARGUMENT, "%s is the store itself", path)
            : check_overwritable(path, error);
    if (status == DIBS_OK) {
        status = replace_with_copy(source, path, error);
    }
    store_close(&source->base);
    return status;
}

/* One write transaction, so every process that has the store open sees the old state or the new. */
static dibs_status copy_pages(sqlite_store *source, sqlite_store *target, dibs_error *error) {
    int64_t account_count;
    TRY(count_accounts(source, &account_count, error));
    TRY(account_count > 0 ? store_make_private(&target->base, error) : DIBS_OK);
    TRY(sqlite_prepare_to_write(target, error));
    sqlite3_backup *copy = sqlite3_backup_init(target->database, "main", source->database, "main");
    int code = copy ? sqlite3_backup_step(copy, -1) : sqlite3_errcode(target->database);
    sqlite3_backup_finish(copy);
    return code == SQLITE_DONE ? DIBS_OK : sqlite_fail(target, code, error);
}

static dibs_status restore_from(sqlite_store *source, const char *location, dibs_error *error) {
    int64_t is_intact;
    TRY(sqlite_query_integer(source, "SELECT min(quick_check = 'ok') FROM pragma_quick_check",
                             &is_intact, error));
    if (!is_intact) {
        return FAIL(error, DIBS_ERROR_FORMAT, "%s is damaged, so the store is unchanged",
                    source->path);
    }
    if (is_same_file(location, source->path)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "%s is the store itself", source->path);
    }
    sqlite_store *target;
    dibs_status status = sqlite_connect(location, STORE_OPEN_EXISTING, &target, error);
    if (status == DIBS_OK) {
        status = copy_pages(source, target, error);
    }
    /* SQLite cannot write to a store that is missing, corrupt or mismatched with its WAL. */
    bool is_unusable = status == DIBS_ERROR_NO_STORE ||
                       (status != DIBS_OK && target && (target->is_corrupt || target->is_replaced));
    store_close((store *)target);
    return is_unusable ? replace_with_copy(source, location, error) : status;
}

dibs_status store_restore(const char *location, const char *path, dibs_error *error) {
    /* This rejects a `location` that is not a path, without quoting it. */
    sqlite_store *source;
    dibs_status status = open_sqlite_store(location, &source, error);
    store_close((store *)source);
    TRY(status == DIBS_ERROR_ARGUMENT ? status : open_sqlite_store(path, &source, error));
    status = restore_from(source, location, error);
    store_close(&source->base);
    return status;
}
