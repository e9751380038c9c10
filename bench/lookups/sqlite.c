/* Lookup method: one SQLite query per name. It scans the table unless the database has an index. */
#include "method.h"

#include <err.h>
#include <sqlite3.h>

static sqlite3 *database;
static sqlite3_stmt *query;
static uint64_t query_count;

static void require_success(bool succeeded) {
    if (!succeeded) {
        errx(2, "%s", sqlite3_errmsg(database));
    }
}

static void execute_sql(const char *sql) {
    require_success(sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK);
}

static void open_database(const char *path) {
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    require_success(sqlite3_open_v2(path, &database, flags, NULL) == SQLITE_OK);
    execute_sql("PRAGMA journal_mode = WAL; PRAGMA mmap_size = 2000000000");
    const char *sql = "SELECT 1 FROM users WHERE name = ?";
    require_success(sqlite3_prepare_v2(database, sql, -1, &query, NULL) == SQLITE_OK);
}

static void check_names(const dibs_text *names, size_t count, bool *taken) {
    if (count > 1) {
        execute_sql("BEGIN");
    }
    for (size_t i = 0; i < count; i++) {
        sqlite3_bind_text(query, 1, names[i].bytes, (int)names[i].length, SQLITE_STATIC);
        taken[i] = sqlite3_step(query) == SQLITE_ROW;
        require_success(sqlite3_reset(query) == SQLITE_OK);
    }
    if (count > 1) {
        execute_sql("COMMIT");
    }
    query_count += count;
}

static uint64_t get_read_count(void) {
    return query_count;
}

const method sqlite_method = {"sqlite", open_database, check_names, get_read_count};
