/* Starting, stopping and monitoring the following of a table; its change queue and departures. */
#include "store/following.h"

#include "base/error.h"
#include "base/text.h"
#include "store/postgres/postgres.h"

#include <unistd.h>

#define MAX_TABLE_LOCK_ATTEMPTS 60
#define TABLE_LOCK_RETRY_MICROSECONDS 800000

#define FOLLOW_LOCK_KEY "(" LOCK_CLASS ", " FOLLOW_LOCK ")"

/* Restoring a dump gives a table a new OID, and fires no trigger. So if exactly one of these OIDs
 * differs from its recorded value, the store and the followed table are from different times. */
#define SELECT_OIDS                                                                                \
    "SELECT 2, 'store_oid'::bytea, tableoid::text::bytea FROM dibs.following UNION ALL"            \
    " SELECT 2, 'table_oid', min(tgrelid)::text::bytea FROM pg_trigger WHERE tgname = 'dibs_rows'" \
    " AND tgfoid = to_regproc('dibs.queue_change') AND tgparentid = 0 HAVING count(*) > 0"
#define RECORD_OIDS                                                                                \
    "INSERT INTO dibs.lists " SELECT_OIDS                                                          \
    " ON CONFLICT (list, key) DO UPDATE SET value = excluded.value"

/* The lock is transaction-level: behind a pooler, a session-level one would stay on the backend. */
dibs_status store_lock_following(store *connection, dibs_error *error) {
    pg_session *session = postgres_get_session(connection);
    TRY(PG_BEGIN(session, "READ COMMITTED", error));
    dibs_status status =
        pg_run_script(session, "SELECT pg_advisory_xact_lock" FOLLOW_LOCK_KEY, error);
    return status != DIBS_OK && pg_has_sqlstate(session, SQLSTATE_LOCK_NOT_AVAILABLE)
               ? FAIL(error, DIBS_ERROR_UNAVAILABLE, "another `dibs follow` is running")
               : status;
}

/* Runs a script that needs a lock on the site's table, retrying while the table is in use. */
static dibs_status change_triggers(pg_session *session, const char *script, dibs_error *error) {
    for (int attempt = 0; attempt < MAX_TABLE_LOCK_ATTEMPTS; attempt++) {
        dibs_status status = pg_run_script(session, script, error);
        if (status == DIBS_OK) {
            return DIBS_OK;
        }
        bool is_lock_timeout = pg_has_sqlstate(session, SQLSTATE_LOCK_NOT_AVAILABLE);
        pg_rollback_transaction(session);
        if (!is_lock_timeout) {
            return status;
        }
        usleep(TABLE_LOCK_RETRY_MICROSECONDS);
    }
    return FAIL(error, DIBS_ERROR_UNAVAILABLE,
                "could not lock the table in %d attempts: a long transaction or a vacuum is using "
                "it; try again when that has ended",
                MAX_TABLE_LOCK_ATTEMPTS);
}

dibs_status store_start_following(store *connection, const store_follow_plan *plan,
                                  dibs_error *error) {
    pg_session *session = postgres_get_session(connection);
    session->connection.allows_long_statements = true;
    if (!plan->is_installed) {
        return change_triggers(session, plan->install_script, error);
    }
    return pg_run_script(
        session, "UPDATE dibs.following SET copied = false; DELETE FROM dibs.queue WHERE id < 0",
        error);
}

dibs_status store_stop_following(store *connection, bool *was_following, dibs_error *error) {
    pg_session *session = postgres_get_session(connection);
    int64_t is_installed;
    TRY(pg_query_integer(session, "SELECT to_regproc('dibs.queue_change') IS NOT NULL",
                         &is_installed, error));
    *was_following = is_installed;
    session->connection.allows_long_statements = true;
    return change_triggers(session, store_stop_following_script, error);
}

typedef struct visitor_adapter {
    store_pair_visitor *visit_pair;
    store_change_visitor *visit_change;
    void *context;
} visitor_adapter;

static bool visit_pair_row(void *context, const sql_value *columns) {
    const visitor_adapter *adapter = context;
    return adapter->visit_pair(adapter->context, columns[0].bytes, columns[1].bytes);
}

static bool visit_change_row(void *context, const sql_value *columns) {
    const visitor_adapter *adapter = context;
    store_row_change change = {columns[0].integer, columns[1].bytes, columns[2].bytes,
                               columns[3].bytes,   columns[4].bytes, columns[5].bytes};
    return adapter->visit_change(adapter->context, &change);
}

dibs_status store_read_table(store *connection, const store_follow_plan *plan,
                             store_pair_visitor *visit, void *context, dibs_error *error) {
    visitor_adapter adapter = {.visit_pair = visit, .context = context};
    return postgres_scan_query(connection, plan->rows_query, visit_pair_row, &adapter, error);
}

/* A negative id sorts before those of the triggers' changes. */
dibs_status store_queue_correction(store *connection, const store_row_change *change,
                                   dibs_error *error) {
    sql_value values[] = {
        make_bytes_parameter(change->old_name), make_bytes_parameter(change->old_owner),
        make_bytes_parameter(change->new_name), make_bytes_parameter(change->new_owner)};
    return pg_queue_statement(
        postgres_get_session(connection),
        "INSERT INTO dibs.queue (id, old_name, old_owner, new_name, new_owner)"
        " VALUES (-nextval('dibs.queue_id_seq'), $1, $2, $3, $4)",
        values, COUNT_OF(values), error);
}

dibs_status store_finish_copy(store *connection, const store_follow_plan *plan, dibs_error *error) {
    pg_session *session = postgres_get_session(connection);
    session->connection.allows_long_statements = true;
    int64_t has_conflicts;
    TRY(pg_query_integer(session,
                         "SELECT 1 FROM dibs.queue WHERE id < 0 AND old_owner IS NOT NULL LIMIT 1",
                         &has_conflicts, error));
    if (has_conflicts) {
        TRY(pg_run_script(session, plan->deduplicate_script, error));
    }
    return pg_run_script(
        session, "UPDATE dibs.following SET copied = true;" CLEAR_FOLLOW_STATE ";" RECORD_OIDS,
        error);
}

/* `dibs.following.source` is `TABLE (NAME, OWNER)`, with each identifier quoted as in SQL. */
#define IDENTIFIER "((?:\"[^\"]*\"|[^\" ])+)"
static const char read_source_sql[] =
    "SELECT parts[1], parts[2], parts[3], has_function,"
    " (SELECT value FROM dibs.lists WHERE list = 2 AND key = 'problem' AND has_function),"
    " has_function AND NOT copied AND NOT EXISTS (SELECT FROM pg_locks"
    "  JOIN pg_database d ON d.oid = database WHERE datname = current_database()"
    "  AND locktype = 'advisory' AND mode = 'ExclusiveLock'"
    "  AND (classid, objid) = " FOLLOW_LOCK_KEY "),"
    " EXISTS (SELECT FROM dibs.queue),"
    " (SELECT count(*) FROM dibs.lists WHERE list = 2 AND (list, key, value) IN (" SELECT_OIDS "))"
    " FROM dibs.following, (SELECT to_regproc('dibs.queue_change') IS NOT NULL) AS f "
    "(has_function),"
    " regexp_match(source, '^" IDENTIFIER " [(]" IDENTIFIER ", " IDENTIFIER "[)]$') AS parts";

enum {
    SOURCE_TABLE,
    SOURCE_NAME_COLUMN,
    SOURCE_OWNER_COLUMN,
    SOURCE_HAS_FUNCTION, /* false once following has been stopped */
    SOURCE_RECORDED_CAUSE,
    SOURCE_IS_COPY_INTERRUPTED,
    SOURCE_HAS_QUEUED_CHANGES,
    SOURCE_UNCHANGED_OID_COUNT,
};

/* After a stop, the row in dibs.following keeps servers polling until no work is pending. */
static const char delete_stopped_source_sql[] =
    "DELETE FROM dibs.following WHERE to_regproc('dibs.queue_change') IS NULL"
    " AND NOT EXISTS (SELECT FROM dibs.queue) AND NOT EXISTS (SELECT FROM dibs.departures)";

typedef struct trigger_check {
    sql_value source[SQL_MAX_COLUMNS];
    store_follow_plan plan; /* its arena also holds the text of `source` */
    dibs_error plan_error;
    const char *new_cause; /* of a problem that is not recorded yet; or NULL */
} trigger_check;

static dibs_status inspect_triggers(store *connection, trigger_check *check, dibs_error *error) {
    const sql_value *source = check->source;
    check->new_cause = NULL;
    TRY(pg_query_row(postgres_get_session(connection), read_source_sql, NULL, 0, &check->plan.texts,
                     check->source, error));
    if (source[SOURCE_TABLE].type == SQL_NULL || !source[SOURCE_HAS_FUNCTION].integer ||
        source[SOURCE_RECORDED_CAUSE].type != SQL_NULL) {
        return DIBS_OK;
    }
    store_table table = {source[SOURCE_TABLE].bytes.bytes, source[SOURCE_NAME_COLUMN].bytes.bytes,
                         source[SOURCE_OWNER_COLUMN].bytes.bytes};
    dibs_status status = store_plan_following(connection, &table, &check->plan, error);
    if (status == DIBS_ERROR_ARGUMENT) {
        check->plan_error = *error;
        check->new_cause = check->plan_error.message;
        return DIBS_OK;
    }
    if (!check->plan.is_installed) {
        check->new_cause = "its triggers are missing or disabled";
    } else if (source[SOURCE_UNCHANGED_OID_COUNT].integer == 1) {
        check->new_cause = "either it or the store was restored without the other";
    }
    return status;
}

dibs_status store_record_follow_problem(store *connection, dibs_text cause, dibs_error *error) {
    sql_value value = make_bytes_parameter(cause);
    return pg_queue_statement(
        postgres_get_session(connection),
        "INSERT INTO dibs.lists VALUES (2, 'problem', $1) ON CONFLICT DO NOTHING", &value, 1,
        error);
}

/* Updates what a stop, a restore of the whole database or an earlier release has left. */
static dibs_status update_installation(pg_session *session, const trigger_check *check,
                                       dibs_error *error) {
    const sql_value *source = check->source;
    if (source[SOURCE_TABLE].type != SQL_NULL && !source[SOURCE_HAS_FUNCTION].integer) {
        return pg_run_script(session, delete_stopped_source_sql, error);
    }
    if (check->plan.is_installed && source[SOURCE_UNCHANGED_OID_COUNT].integer == 0) {
        TRY(pg_run_script(session, RECORD_OIDS, error));
    }
    if (check->plan.upgrade_script) {
        /* It fails if another server is upgrading too. The previous function is still correct. */
        pg_run_script(session, check->plan.upgrade_script, error);
    }
    return DIBS_OK;
}

static dibs_status record_new_cause(store *connection, trigger_check *check, dibs_error *error) {
    pg_session *session = postgres_get_session(connection);
    /* Inspect again under the lock: a `dibs follow` may just have repaired the triggers. */
    int64_t has_lock;
    TRY(PG_BEGIN(session, "READ COMMITTED", error));
    TRY(pg_query_integer(session, "SELECT pg_try_advisory_xact_lock_shared" FOLLOW_LOCK_KEY,
                         &has_lock, error));
    TRY(has_lock ? inspect_triggers(connection, check, error) : DIBS_OK);
    if (has_lock && check->new_cause) {
        TRY(store_record_follow_problem(connection, dibs_text_of(check->new_cause), error));
    }
    return pg_commit_transaction(session, error);
}

dibs_status store_check_following(store *connection, bool may_write, follow_status *result,
                                  dibs_error *error) {
    trigger_check check = {0};
    dibs_status status = inspect_triggers(connection, &check, error);
    if (status == DIBS_OK && may_write) {
        status = check.new_cause
                     ? record_new_cause(connection, &check, error)
                     : update_installation(postgres_get_session(connection), &check, error);
    }
    const sql_value *source = check.source;
    *result = (follow_status){.is_following = source[SOURCE_TABLE].type != SQL_NULL,
                              .has_queued_changes = source[SOURCE_HAS_QUEUED_CHANGES].integer};
    const char *cause =
        check.new_cause ? check.new_cause : source[SOURCE_RECORDED_CAUSE].bytes.bytes;
    if (status == DIBS_OK && (cause || source[SOURCE_IS_COPY_INTERRUPTED].integer)) {
        snprintf(result->problem, sizeof result->problem,
                 "changes to the followed table %.100s may be missing (%.200s); run `dibs follow` "
                 "again",
                 source[SOURCE_TABLE].bytes.bytes, cause ? cause : "its copy has not finished");
    }
    store_free_follow_plan(&check.plan);
    return status;
}

dibs_status store_read_queue(store *connection, size_t max_count, store_change_visitor *visit,
                             void *context, dibs_error *error) {
    visitor_adapter adapter = {.visit_change = visit, .context = context};
    sql_value limit = {.type = SQL_INTEGER, .integer = (int64_t)max_count};
    return pg_run_query(postgres_get_session(connection),
                        "SELECT id, old_name, old_owner, new_name, new_owner, failure"
                        " FROM dibs.queue WHERE (SELECT copied FROM dibs.following)"
                        " ORDER BY id LIMIT $1",
                        &limit, 1, visit_change_row, &adapter, error);
}

/* Deletes one id, not a range: a change with a lower id may commit later. */
dibs_status store_dequeue(store *connection, int64_t id, dibs_error *error) {
    sql_value key = {.type = SQL_INTEGER, .integer = id};
    return pg_queue_statement(postgres_get_session(connection),
                              "DELETE FROM dibs.queue WHERE id = $1", &key, 1, error);
}

dibs_status store_add_departure(store *connection, dibs_text name, dibs_text owner,
                                dibs_error *error) {
    sql_value values[] = {make_bytes_parameter(name), make_bytes_parameter(owner)};
    return pg_queue_statement(postgres_get_session(connection),
                              "INSERT INTO dibs.departures (name, owner) VALUES ($1, $2)", values,
                              COUNT_OF(values), error);
}

dibs_status store_cancel_departures(store *connection, dibs_text name, dibs_error *error) {
    pg_session *session = postgres_get_session(connection);
    sql_value key = make_bytes_parameter(name);
    return name.bytes ? pg_queue_statement(session, "DELETE FROM dibs.departures WHERE name = $1",
                                           &key, 1, error)
                      : pg_run_script(session, "DELETE FROM dibs.departures", error);
}

dibs_status store_read_departures(store *connection, store_change_visitor *visit, void *context,
                                  dibs_error *error) {
    arena texts = {0};
    sql_value row[SQL_MAX_COLUMNS];
    dibs_status status = pg_query_row(postgres_get_session(connection),
                                      "SELECT departures_query FROM dibs.following"
                                      " WHERE copied AND (SELECT min(id) FROM dibs.departures) > 0",
                                      NULL, 0, &texts, row, error);
    if (status == DIBS_OK && row[0].type != SQL_NULL) {
        visitor_adapter adapter = {.visit_change = visit, .context = context};
        status =
            postgres_scan_query(connection, row[0].bytes.bytes, visit_change_row, &adapter, error);
    }
    arena_free(&texts);
    return status;
}

dibs_status store_end_departure(store *connection, int64_t id, bool *was_pending,
                                dibs_error *error) {
    sql_value key = {.type = SQL_INTEGER, .integer = id};
    sql_value row[SQL_MAX_COLUMNS];
    dibs_status status = pg_query_row(postgres_get_session(connection),
                                      "DELETE FROM dibs.departures WHERE id = $1 RETURNING id",
                                      &key, 1, NULL, row, error);
    *was_pending = row[0].type != SQL_NULL;
    return status;
}
