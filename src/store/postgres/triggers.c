/* Resolves a site's table and generates the SQL that follows it. The server does all quoting. */
#include "base/error.h"
#include "base/text.h"
#include "store/following.h"
#include "store/postgres/postgres.h"

// clang-format off

/* The site's writes block behind a request to lock its table, so the request has a short timeout
 * and is retried. */
#define BEGIN_AND_DROP_TRIGGERS \
    "BEGIN;\n" \
    "SET LOCAL lock_timeout = '200ms';\n" \
    "DROP FUNCTION IF EXISTS dibs.queue_change() CASCADE;\n"

/* The function runs as its owner, so the site's roles need no privileges on the schema. */
#define TRIGGER_FUNCTION(body) \
    " FUNCTION dibs.queue_change() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER\n" \
    "  SET search_path = pg_catalog, pg_temp SET row_security = off AS " body

const char store_stop_following_script[] =
    BEGIN_AND_DROP_TRIGGERS
    "DELETE FROM dibs.queue WHERE NOT (SELECT copied FROM dibs.following);\n"
    CLEAR_FOLLOW_STATE ";\n"
    "COMMIT;\n";

/* The templates are for PostgreSQL's format(). Their first arguments are: %1 the table, %2 its name
 * column, %3 its owner column, and %4 the encoding in which names are read. */
#define TO_BYTES(column) "convert_to(left(" column "::text, 1025), %4$L)"
#define NAME_AND_OWNER(row) TO_BYTES(row ".%2$I") ", " TO_BYTES(row ".%3$I")
#define IS_CHANGED(column) \
    "OLD." column "::text COLLATE \"C\" IS DISTINCT FROM NEW." column "::text COLLATE \"C\""

static const char select_list_template[] = NAME_AND_OWNER("t");

/*
 * %5 is the select list. Whatever can fail runs in the inner block, so that the site's write
 * succeeds regardless. The INSERT is outside it: a block that writes is assigned a subtransaction
 * id, and more than 64 of those in one transaction slow down every session on the server.
 */
static const char trigger_body_template[] =
    "\nDECLARE\n"
    "  change bytea[];\n"
    "  problem text;\n"
    "  is_queue_locked boolean := false;\n"
    "BEGIN\n"
    "  BEGIN\n"
    "    LOCK TABLE dibs.queue IN ROW EXCLUSIVE MODE;\n"
    "    is_queue_locked := true;\n"
    "    IF TG_OP = $$TRUNCATE$$ THEN\n"
    "      EXECUTE concat($$INSERT INTO dibs.queue (old_name, old_owner) SELECT $$, %5$L,\n"
    "        $$ FROM $$, TG_RELID::regclass, $$ AS t$$);\n"
    "      RETURN NULL;\n"
    "    END IF;\n"
    "    change := ARRAY[" NAME_AND_OWNER("OLD") ",\n"
    "      " NAME_AND_OWNER("NEW") "];\n"
    "  EXCEPTION WHEN OTHERS THEN\n"
    "    problem := SQLERRM;\n"
    "  END;\n"
    "  IF is_queue_locked THEN\n"
    "    INSERT INTO dibs.queue (old_name, old_owner, new_name, new_owner, failure)\n"
    "      VALUES (change[1], change[2], change[3], change[4], problem);\n"
    "  ELSE\n"
    "    RAISE WARNING $$dibs missed a change: %%$$, problem;\n"
    "  END IF;\n"
    "  RETURN NULL;\n"
    "END\n";

/* %5 is one of the two conditions below. The array hides the statistics of dibs.departures, which
 * is usually empty: with them, the planner would scan the site's table once per name. */
static const char departures_template[] =
    "WITH departed AS (SELECT * FROM dibs.departures ORDER BY id LIMIT 1024),"
    " keys (bytes) AS (SELECT unnest(ARRAY(SELECT name FROM departed))),"
    " found (name, owner) AS MATERIALIZED"
    " (SELECT " NAME_AND_OWNER("t") " FROM %1$s AS t WHERE %5$s)"
    " SELECT DISTINCT ON (id) id, departed.name, departed.owner, found.name, found.owner, NULL"
    " FROM departed LEFT JOIN found USING (name)"
    " ORDER BY id, found.owner = departed.owner DESC NULLS LAST";

/* %5 is the name column's type and %6 its collation, so an index on it or its lower() applies. */
static const char text_condition_template[] =
    "(t.%2$I, lower(t.%2$I::text)) IN (SELECT decoded::%5$s, lower(decoded)"
    " FROM (SELECT convert_from(bytes, %4$L) COLLATE %6$s FROM keys) AS texts (decoded))";

/* For a database whose encoding may not represent every name in the store. */
static const char bytes_condition_template[] = TO_BYTES("t.%2$I") " IN (TABLE keys)";

/* %5 is the trigger body, %6 the TRUNCATE triggers, %7 the source and %8 the departures query. */
static const char install_template[] =
    BEGIN_AND_DROP_TRIGGERS
    "CREATE" TRIGGER_FUNCTION("%5$L") ";\n"
    "REVOKE ALL ON FUNCTION dibs.queue_change() FROM PUBLIC;\n"
    "CREATE TRIGGER dibs_rows AFTER INSERT OR DELETE ON %1$s\n"
    "  FOR EACH ROW EXECUTE FUNCTION dibs.queue_change();\n"
    "CREATE TRIGGER dibs_updates AFTER UPDATE ON %1$s FOR EACH ROW\n"
    "  WHEN (" IS_CHANGED("%2$I") "\n"
    "    OR " IS_CHANGED("%3$I") ")\n"
    "  EXECUTE FUNCTION dibs.queue_change();\n"
    "%6$s"
    "DELETE FROM dibs.queue;\n"
    "DELETE FROM dibs.following;\n"
    "INSERT INTO dibs.following VALUES (%7$L, false, %8$L);\n"
    "COMMIT;\n";

/* Without statistics on the queue, the planner might scan the table once per row. A script is one
 * implicit transaction, so the settings end with it. */
static const char deduplicate_template[] =
    "SET LOCAL enable_seqscan = on; SET LOCAL enable_nestloop = off;"
    "DELETE FROM dibs.queue USING %1$s AS t WHERE dibs.queue.id < 0"
    " AND (dibs.queue.old_name, dibs.queue.old_owner) = (" NAME_AND_OWNER("t") ")";

/* A literal match takes precedence over a match of `input` as an SQL identifier. */
#define FIND_COLUMN(input) \
    "(SELECT attname, atttypid, EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid" \
    "   AND indisunique AND indnkeyatts = 1 AND indkey[0] IN (attnum, 0)) AS is_unique" \
    " FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped" \
    "   AND (attname::text IN (" input ", lower(" input "))" \
    "     OR '\"' || replace(attname, '\"', '\"\"') || '\"' = " input ")" \
    " ORDER BY attname::text = " input " DESC LIMIT 1)"

/* Takes a store_table's fields, and returns the TABLE_ columns. to_regclass fails on a malformed
 * name, so a subquery keeps the planner from calling it early. Servers run this every second, so
 * relname is compared with each suffix of $1, which uses an index. */
static const char find_table_sql[] =
    "SELECT format('%I.%I', nspname, relname), names.attname, owners.attname,"
    "  relkind = 'p' OR relkind = 'r' AND NOT EXISTS"
    "    (SELECT FROM pg_inherits WHERE inhparent = c.oid),"
    "  (SELECT format_type(oid, NULL) FROM pg_type"
    "    WHERE oid = names.atttypid AND typcategory <> 'S'),"
    "  (SELECT min(tgrelid::regclass::text) FROM pg_trigger WHERE tgname = 'dibs_rows'"
    "    AND tgfoid = to_regproc('dibs.queue_change') AND tgparentid = 0 AND tgrelid <> c.oid"
    "    AND NOT EXISTS (SELECT FROM dibs.following"
    "      WHERE starts_with(source, format('%I.%I (', nspname, relname)))),"
    "  names.is_unique, owners.is_unique"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
    " LEFT JOIN LATERAL " FIND_COLUMN("$2::text") " AS names ON true"
    " LEFT JOIN LATERAL " FIND_COLUMN("$3::text") " AS owners ON true"
    " WHERE c.oid = coalesce((SELECT min(c.oid) FROM pg_class c"
    "   JOIN pg_namespace n ON n.oid = relnamespace"
    "   WHERE relname = ANY (ARRAY(SELECT substr($1::text, generate_series(1, length($1)))::name))"
    "    AND (relname::text = $1 AND pg_table_is_visible(c.oid)"
    "     OR nspname || '.' || relname = $1)), (SELECT to_regclass($1)))";

/* Takes the parameters in generate_plan, and returns the first five fields of store_follow_plan.
 * A partition inherits row triggers, but needs its own TRUNCATE trigger. */
static const char generate_plan_sql[] =
    "WITH input (t, n, o, e) AS (SELECT $1::text, $2::text, $3::text,"
    "   CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END),"
    " lookup (condition) AS (SELECT format(CASE e WHEN getdatabaseencoding() THEN $9 ELSE $10 END,"
    "   t, n, o, e, format('%s.%I', base.typnamespace::regnamespace, base.typname),"
    "   (pg_identify_object('pg_collation'::regclass, attcollation, 0)).identity)"
    "  FROM input, pg_attribute, pg_type declared, pg_type base"
    "  WHERE attrelid = t::regclass AND attname = n AND declared.oid = atttypid"
    "   AND base.oid = coalesce(nullif(declared.typbasetype, 0), declared.oid)),"
    " relations (id) AS (SELECT $1::regclass UNION SELECT relid FROM pg_partition_tree($1::regclass))"
    " SELECT format($6, t, n, o, e, body,"
    "   (SELECT string_agg(format(E'CREATE TRIGGER dibs_truncate BEFORE TRUNCATE ON %s\\n"
    "  EXECUTE FUNCTION dibs.queue_change();\\n', (pg_identify_object('pg_class'::regclass, id,"
    "     0)).identity), '') FROM relations), new_source, format($8, t, n, o, e, condition)),"
    "  (SELECT format('CREATE OR REPLACE" TRIGGER_FUNCTION("%L") "', body) FROM pg_proc"
    "   WHERE oid = to_regproc('dibs.queue_change') AND prosrc <> body"
    "    AND pg_has_role(proowner, 'USAGE')),"
    "  format('SELECT %s FROM %s AS t', select_list, t), format($7, t, n, o, e),"
    "  EXISTS (SELECT FROM dibs.following WHERE source = new_source)"
    "   AND (SELECT count(*) FROM pg_trigger WHERE tgfoid = to_regproc('dibs.queue_change')"
    "     AND tgenabled IN ('O', 'A') AND tgrelid IN (TABLE relations))"
    "    = (SELECT 3 * count(*) FROM relations)"
    " FROM input, lookup, format($4, t, n, o, e) AS select_list,"
    "  format($5, t, n, o, e, select_list) AS body, format('%s (%I, %I)', t, n, o) AS new_source";

// clang-format on

enum {
    TABLE_NAME,
    TABLE_NAME_COLUMN,
    TABLE_OWNER_COLUMN,
    TABLE_IS_SUPPORTED,
    TABLE_NON_TEXT_TYPE,  /* the name column's type, unless that is a text type */
    TABLE_OTHER_FOLLOWED, /* another table that has the triggers */
    TABLE_HAS_UNIQUE_NAMES,
    TABLE_HAS_UNIQUE_OWNERS,
};

static dibs_status validate_table(const store_table *input, const sql_value *table,
                                  dibs_error *error) {
    const char *name = table[TABLE_NAME].bytes.bytes;
    const char *name_column = table[TABLE_NAME_COLUMN].bytes.bytes;
    if (!name) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "the database has no table %s", input->table);
    }
    if (!table[TABLE_IS_SUPPORTED].integer) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "%s is not a plain or partitioned table", name);
    }
    if (!name_column || table[TABLE_OWNER_COLUMN].type == SQL_NULL) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "the table %s has no column %s", name,
                    name_column ? input->owner_column : input->name_column);
    }
    if (table[TABLE_NON_TEXT_TYPE].type != SQL_NULL) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "names must be text, and the column %s is %s",
                    name_column, table[TABLE_NON_TEXT_TYPE].bytes.bytes);
    }
    if (table[TABLE_OTHER_FOLLOWED].type != SQL_NULL) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "the store already follows %s; run `dibs follow --stop` first",
                    table[TABLE_OTHER_FOLLOWED].bytes.bytes);
    }
    return DIBS_OK;
}

static sql_value make_string_parameter(const char *string) {
    return make_bytes_parameter(dibs_text_of(string));
}

static dibs_status generate_plan(pg_session *session, const sql_value *table,
                                 store_follow_plan *plan, dibs_error *error) {
    sql_value parameters[PG_MAX_PARAMETERS] = {
        table[TABLE_NAME],
        table[TABLE_NAME_COLUMN],
        table[TABLE_OWNER_COLUMN],
        make_string_parameter(select_list_template),     /* $4 */
        make_string_parameter(trigger_body_template),    /* $5 */
        make_string_parameter(install_template),         /* $6 */
        make_string_parameter(deduplicate_template),     /* $7 */
        make_string_parameter(departures_template),      /* $8 */
        make_string_parameter(text_condition_template),  /* $9 */
        make_string_parameter(bytes_condition_template), /* $10 */
    };
    sql_value row[SQL_MAX_COLUMNS];
    TRY(pg_query_row(session, generate_plan_sql, parameters, COUNT_OF(parameters), &plan->texts,
                     row, error));
    *plan = (store_follow_plan){
        .install_script = row[0].bytes.bytes,
        .upgrade_script = row[1].bytes.bytes,
        .rows_query = row[2].bytes.bytes,
        .deduplicate_script = row[3].bytes.bytes,
        .is_installed = row[4].integer,
        .unique_names = table[TABLE_HAS_UNIQUE_NAMES].integer,
        .unique_owners = table[TABLE_HAS_UNIQUE_OWNERS].integer,
        .texts = plan->texts,
    };
    return plan->install_script ? DIBS_OK
                                : FAIL(error, DIBS_ERROR_UNAVAILABLE,
                                       "the table %s was altered concurrently; try again",
                                       table[TABLE_NAME].bytes.bytes);
}

dibs_status store_plan_following(store *connection, const store_table *input,
                                 store_follow_plan *plan, dibs_error *error) {
    pg_session *session = postgres_get_session(connection);
    sql_value parameters[] = {make_string_parameter(input->table),
                              make_string_parameter(input->name_column),
                              make_string_parameter(input->owner_column)};
    sql_value table[SQL_MAX_COLUMNS];
    dibs_status status = pg_query_row(session, find_table_sql, parameters, COUNT_OF(parameters),
                                      &plan->texts, table, error);
    if (status != DIBS_OK && !pg_has_sqlstate(session, SQLSTATE_INVALID_NAME)) {
        return status;
    }
    TRY(validate_table(input, table, error));
    return generate_plan(session, table, plan, error);
}

void store_free_follow_plan(store_follow_plan *plan) {
    arena_free(&plan->texts);
}
