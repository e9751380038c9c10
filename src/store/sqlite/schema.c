/* The tables, and the SQL of each statement. */
#include "store/sqlite/sqlite.h"

#define OWNER_INDEX "CREATE INDEX names_by_owner ON names (owner, state) WHERE owner IS NOT NULL;"

const char sqlite_owner_index[] = OWNER_INDEX;

const char sqlite_tables[] =
    "CREATE TABLE names (bucket TEXT, name TEXT, state INTEGER, owner TEXT, expires INTEGER,"
    "  since INTEGER, alias INTEGER, PRIMARY KEY (bucket, name, state)) WITHOUT ROWID;"
    "CREATE INDEX names_by_expiry ON names (expires) WHERE expires IS NOT NULL;" OWNER_INDEX
    "CREATE TABLE log (position INTEGER PRIMARY KEY, stamp INTEGER NOT NULL,"
    "  rules_stamp INTEGER NOT NULL, keys INTEGER NOT NULL, buckets BLOB NOT NULL);"
    "CREATE TABLE snapshot (number INTEGER PRIMARY KEY, bytes BLOB NOT NULL);"
    "CREATE TABLE lists (list INTEGER, key TEXT, value TEXT NOT NULL, PRIMARY KEY (list, key))"
    "  WITHOUT ROWID;"
    "CREATE TABLE accounts (owner TEXT PRIMARY KEY, full_name TEXT NOT NULL,"
    "  password_hash TEXT NOT NULL) WITHOUT ROWID;";

/* Most rows never expire, and so need not read the clock. */
#define EXPIRED "CASE WHEN expires NOTNULL THEN expires <= now_ms() ELSE 0 END"
#define SELECT_ROWS                                                                                \
    "SELECT bucket, name, state, owner, expires, since, alias, " EXPIRED " FROM names"
#define COUNT_LIVE(condition)                                                                      \
    "count(*) FILTER (WHERE " condition " AND alias ISNULL AND NOT " EXPIRED ")"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long statements span lines
const char *const sqlite_statements[SQLITE_STATEMENT_COUNT] = {
    [SQL_ALL_ROWS] = SELECT_ROWS,
    [SQL_ALL_BUCKETS] = "SELECT bucket FROM names",
    [SQL_SOME_EXPIRED] = SELECT_ROWS " WHERE expires <= (SELECT now_ms()) LIMIT 1000",
    [SQL_COUNT] = "SELECT count(*), " COUNT_LIVE("state = 0") ", " COUNT_LIVE(
        "state = 0 AND owner "
        "NOTNULL") ", " COUNT_LIVE("state = 1") ", " COUNT_LIVE("state = 2") " FROM names",
    [SQL_ANY_ROW] = "SELECT 1 FROM names LIMIT 1",
    [SQL_PUT] = "REPLACE INTO names VALUES (?, ?, ?, ?, ?, ?, ?)",
    [SQL_DELETE] = "DELETE FROM names WHERE bucket = ? AND name = ? AND state = ?",
    [SQL_READ_HEAD] = "SELECT position, stamp, rules_stamp, keys, now_ms() FROM log"
                      " ORDER BY position DESC LIMIT 1",
    [SQL_READ_LOG] = "SELECT * FROM log WHERE position >= ? ORDER BY position",
    [SQL_APPEND_LOG] = "INSERT INTO log VALUES (?, ?, ?, ?, CAST(? AS BLOB))",
    [SQL_TRIM_LOG] = "DELETE FROM log WHERE position < ?",
    [SQL_READ_CHUNK] = "SELECT bytes FROM snapshot WHERE number = ?",
    [SQL_WRITE_CHUNK] = "REPLACE INTO snapshot VALUES (?, CAST(? AS BLOB))",
    [SQL_DELETE_CHUNKS] = "DELETE FROM snapshot",
    [SQL_READ_LIST] = "SELECT key, value FROM lists WHERE list = ? ORDER BY key",
    [SQL_PUT_LIST] = "REPLACE INTO lists VALUES (?, ?, ?)",
    [SQL_DELETE_LIST] = "DELETE FROM lists WHERE list = ? AND key = ?",
    [SQL_READ_ACCOUNT] = "SELECT * FROM accounts WHERE owner = ?",
    [SQL_HAS_ACCOUNT] = "SELECT 1 FROM accounts WHERE owner = ?",
    [SQL_ALL_ACCOUNTS] = "SELECT * FROM accounts",
    [SQL_PUT_ACCOUNT] = "REPLACE INTO accounts VALUES (?, ?, ?)",
    [SQL_DELETE_ACCOUNT] = "DELETE FROM accounts WHERE owner = ?",
    [SQL_INTEGRITY] = "SELECT * FROM pragma_integrity_check WHERE integrity_check <> 'ok'"
                      " UNION ALL SELECT 'an owner has several names: ' || owner FROM names"
                      " INDEXED BY names_by_owner WHERE owner NOTNULL AND state = 0"
                      " GROUP BY owner HAVING min(name) <> max(name)",
    [SQL_FIND_BUCKET] = SELECT_ROWS " WHERE bucket = ?",
    [SQL_FIND_OWNER] = SELECT_ROWS " WHERE owner = ? AND state <= ? AND alias ISNULL",
    [SQL_BEGIN_READ] = "BEGIN",
    [SQL_BEGIN_WRITE] = "BEGIN IMMEDIATE",
    [SQL_COMMIT] = "COMMIT",
};
// NOLINTEND(bugprone-suspicious-missing-comma)
