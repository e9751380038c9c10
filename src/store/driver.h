/*
 * What a database must provide. store.c does everything else once, for all of them.
 *
 * Most of a store's work is a statement with parameters that returns rows, so a driver supplies the
 * SQL for each statement and one way to run any. Text travels and is compared as bytes.
 */
#ifndef DIBS_STORE_DRIVER_H
#define DIBS_STORE_DRIVER_H

#include "store/store.h"

/* A parameter or a column. */
typedef struct sql_value {
    enum {
        SQL_NULL,
        SQL_INTEGER,
        SQL_BYTES
    } type;
    int64_t integer; /* 64 bits wherever it is a parameter */
    dibs_text bytes;
} sql_value;

/*
 * ROW stands for: bucket, name, state, owner, expires, since, alias, expired. An owned name's
 * `expires`, and a zero `since` or `alias`, are stored as NULL. `expired` is 1 or else 0 or NULL.
 */
enum {
    ROW_BUCKET,
    ROW_NAME,
    ROW_STATE,
    ROW_OWNER,
    ROW_EXPIRES,
    ROW_SINCE,
    ROW_ALIAS,
    ROW_EXPIRED
};
#define ROW_KEY_COLUMNS 3
#define ROW_STORED_COLUMNS 7
#define SQL_MAX_COLUMNS 8

/* (parameters) -> columns */
typedef enum sql_statement {
    SQL_ALL_ROWS,     /* -> ROW */
    SQL_ALL_BUCKETS,  /* -> bucket */
    SQL_SOME_EXPIRED, /* -> ROW */
    SQL_COUNT,        /* -> the fields of store_counts */
    SQL_ANY_ROW,      /* -> 1, if there is a name */
    SQL_PUT,          /* (ROW less `expired`) */
    SQL_DELETE,       /* (bucket, name, state) */
    SQL_READ_HEAD,    /* -> position, stamp, rules_commit_id, keys, now; no row from an empty log */
    SQL_READ_LOG,     /* (position) -> position, stamp, rules_commit_id, keys, buckets */
    SQL_APPEND_LOG,   /* (position, stamp, rules_commit_id, keys, buckets) */
    SQL_TRIM_LOG,     /* (position) */
    SQL_READ_CHUNK,   /* (number) -> bytes */
    SQL_WRITE_CHUNK,  /* (number, bytes) */
    SQL_DELETE_CHUNKS,  /* */
    SQL_READ_LIST,      /* (list) -> key, value */
    SQL_PUT_LIST,       /* (list, key, value) */
    SQL_DELETE_LIST,    /* (list, key) */
    SQL_READ_ACCOUNT,   /* (owner) -> owner, full_name, password_hash */
    SQL_ALL_ACCOUNTS,   /* -> the same columns */
    SQL_HAS_ACCOUNT,    /* (owner) -> 1 */
    SQL_PUT_ACCOUNT,    /* (owner, full_name, password_hash) */
    SQL_DELETE_ACCOUNT, /* (owner) */
    SQL_INTEGRITY,      /* -> the description of a problem */
    SQL_STATEMENT_COUNT,
} sql_statement;

/* Gets SQL_MAX_COLUMNS values; those past the statement's own are NULL. */
typedef bool sql_visitor(void *context, const sql_value *columns);

typedef struct store_driver {
    bool may_have_replicas;
    void (*close)(store *connection);
    dibs_status (*begin)(store *connection, store_access access, dibs_error *error);
    dibs_status (*commit)(store *connection, dibs_error *error);
    void (*rollback)(store *connection);
    /* `visit` is NULL for a statement that writes, which may then be deferred. */
    dibs_status (*run)(store *connection, sql_statement statement, const sql_value *parameters,
                       size_t count, sql_visitor *visit, void *context, dibs_error *error);
    dibs_status (*find)(store *connection, const store_key *keys, size_t count,
                        store_row_visitor *visit, void *context, dibs_error *error);
    dibs_status (*load)(store *connection, bool is_store_empty, store_row_source *next,
                        void *context, dibs_error *error);
    dibs_status (*make_private)(store *connection, dibs_error *error);
} store_driver;

/* The first member of a driver's own connection. */
struct store {
    const store_driver *driver;
};

dibs_status sqlite_store_open(const char *path, store_mode mode, store **connection,
                              dibs_error *error);
dibs_status postgres_store_open(const char *url, store_mode mode, store **connection,
                                dibs_error *error);

store_row row_from_columns(const sql_value columns[SQL_MAX_COLUMNS]);
void row_to_columns(const store_row *row, sql_value columns[ROW_STORED_COLUMNS]);

#endif
