/* Internal declarations of the SQLite driver. */
#ifndef DIBS_STORE_SQLITE_SQLITE_H
#define DIBS_STORE_SQLITE_SQLITE_H

#include "store/driver.h"
#include "store/sqlite/staging.h"

#include <sqlite3.h>
#include <sys/stat.h>

#define SQLITE_APPLICATION_ID 0x64696273 /* "dibs" */
#define SQLITE_FORMAT_VERSION 1
#define SQLITE_PAGE_BYTES 4096
#define SQLITE_RETRY_MICROSECONDS 150

/* This driver's own statements follow the common ones. */
enum {
    SQL_FIND_BUCKET = SQL_STATEMENT_COUNT,
    SQL_FIND_OWNER,
    SQL_BEGIN_READ,
    SQL_BEGIN_WRITE,
    SQL_COMMIT,
    SQLITE_STATEMENT_COUNT,
};

typedef struct wal_header {
    uint32_t words[12];
} wal_header;

typedef struct head_cache {
    const volatile uint32_t *wal_index; /* NULL if there is none to watch */
    wal_header header;                  /* as it was just before `columns` were read */
    sql_value columns[SQL_MAX_COLUMNS];
    bool is_valid;
} head_cache;

typedef struct checkpoint_state {
    uint32_t salt;
    uint32_t backfilled_frames;
    uint32_t attempted_frames;
} checkpoint_state;

/* The database file as last seen, and the WAL index just before that. */
typedef struct file_watch {
    struct stat file;
    checkpoint_state checkpoint;
} file_watch;

typedef struct sqlite_store {
    store base;
    char *path;
    sqlite3 *database;
    sqlite3_stmt *statements[SQLITE_STATEMENT_COUNT]; /* prepared on first use */
    staging_file staging;                             /* in use until the store is published */
    head_cache head;
    int wal_pages; /* after this connection's last commit */
    bool is_bulk;
    int64_t timeout_ms;
    int64_t waiting_since_ms;
    int64_t slice_start_ms;
    file_watch watch;
    bool is_replaced;
    bool is_corrupt; /* a call has returned SQLITE_CORRUPT */
    bool is_wal_mode;
    bool is_open;            /* it was opened as a dibs store, so closing may checkpoint */
    bool keeps_orphaned_wal; /* of a process that crashed: a reader must not checkpoint it */
} sqlite_store;

/* connection.c. Like sqlite3_open, sets `connection` on failure too, unless out of memory, so that
 * the caller can read `is_replaced` and `is_corrupt`. The caller closes it. */
dibs_status sqlite_connect(const char *path, store_mode mode, sqlite_store **connection,
                           dibs_error *error);

/* scrubbing_vfs.c. Returns the name to pass to sqlite3_open_v2. */
const char *sqlite_register_scrubbing_vfs(void);

/* schema.c */
extern const char sqlite_tables[];
extern const char sqlite_owner_index[];
extern const char *const sqlite_statements[SQLITE_STATEMENT_COUNT];

/* statement.c */
dibs_status sqlite_fail(sqlite_store *self, int code, dibs_error *error);
dibs_status sqlite_run_script(sqlite_store *self, const char *sql, dibs_error *error);
dibs_status sqlite_query_integer(sqlite_store *self, const char *sql, int64_t *number,
                                 dibs_error *error);
dibs_status sqlite_execute(sqlite_store *self, int statement, dibs_error *error);
dibs_status sqlite_run(store *connection, sql_statement statement, const sql_value *parameters,
                       size_t count, sql_visitor *visit, void *context, dibs_error *error);
dibs_status sqlite_find(store *connection, const store_key *keys, size_t count,
                        store_row_visitor *visit, void *context, dibs_error *error);

/* wal.c */
sqlite3_file *sqlite_get_main_file(const sqlite_store *self);
const char *sqlite_get_wal_path(const sqlite_store *self);
bool sqlite_is_wal_orphaned(const sqlite_store *self);

/* Sets `is_wal_mode`, and starts watching commits if it is true. Changes no file. */
dibs_status sqlite_detect_wal_mode(sqlite_store *self, dibs_error *error);

/* Puts the database in WAL mode, without which writers block checks. */
dibs_status sqlite_prepare_to_write(sqlite_store *self, dibs_error *error);

/* replacement.c */

/* Fails if the WAL belongs to another database file than the one at the path. */
dibs_status sqlite_validate_wal(sqlite_store *self, dibs_error *error);
void sqlite_start_watching(sqlite_store *self);

/* Fails, from then on, once the file has been deleted, renamed or overwritten. One system call. */
dibs_status sqlite_detect_replacement(sqlite_store *self, dibs_error *error);

/* wal.c. Reads the head of the change log, without a query if nothing has been committed. */
dibs_status sqlite_read_head(sqlite_store *self, sql_visitor *visit, void *context,
                             dibs_error *error);

/* load.c */
dibs_status sqlite_load(store *connection, bool is_store_empty, store_row_source *next,
                        void *context, dibs_error *error);

#endif
