/* Starts and stops following a table. Its existing rows are copied by an import. */
#include "base/error.h"
#include "names/name.h"
#include "registry/ownership.h"
#include "registry/state_cache.h"
#include "registry/table.h"

typedef struct table_copy {
    store *connection;
    dibs_import *import;
    table_summary *summary;
    uint64_t rows;
    dibs_error failure; /* inside a callback */
} table_copy;

static bool add_row(void *context, dibs_text name, dibs_text owner) {
    table_copy *copy = context;
    copy->rows++;
    if (!name.bytes || name_check_storable(name) != DIBS_REASON_NONE) {
        copy->summary->unstorable += name.bytes != NULL;
        return true;
    }
    dibs_record record = {.name = name, .owner = get_owner_if_storable(owner), .state = DIBS_OWNED};
    copy->summary->ownerless += !record.owner.bytes;
    return dibs_import_add(copy->import, &record, copy->rows, &copy->failure) == DIBS_OK;
}

/* An import gives precedence to the store, but here the table is authoritative. */
static bool queue_correction(void *context, const dibs_import_note *note) {
    table_copy *copy = context;
    store_row_change correction = {.new_name = note->name, .new_owner = note->owner};
    if (note->finding == DIBS_FINDING_CONFLICT) {
        correction.old_name = note->name;
        correction.old_owner = note->other;
    } else if (note->finding == DIBS_FINDING_SECOND_NAME) {
        correction.old_name = note->other;
        correction.old_owner = note->owner;
    } else if (note->finding != DIBS_FINDING_SUPERSEDED) {
        return true;
    }
    return store_queue_correction(copy->connection, &correction, &copy->failure) == DIBS_OK;
}

static dibs_status copy_rows(table_copy *copy, const char *location, const store_follow_plan *plan,
                             dibs_error *error) {
    dibs_import_options options = {.note = queue_correction, .context = copy};
    TRY(dibs_import_begin(location, &options, &copy->import, error));
    dibs_status status = store_read_table(copy->connection, plan, add_row, copy, error);
    if (status == DIBS_OK && copy->failure.status == DIBS_OK) {
        status = dibs_import_commit(copy->import, &copy->summary->copied, error);
    }
    dibs_import_free(copy->import);
    if (copy->failure.status != DIBS_OK) {
        *error = copy->failure;
        return error->status;
    }
    copy->summary->copied.rows = copy->rows;
    return status;
}

static dibs_status install_and_copy(dibs_registry *registry, table_copy *copy,
                                    const store_table *table, store_follow_plan *plan,
                                    dibs_error *error) {
    TRY(store_plan_following(copy->connection, table, plan, error));
    copy->summary->unique_names = plan->unique_names;
    copy->summary->unique_owners = plan->unique_owners;
    /* Changes queued before the triggers were interrupted must not be applied after the copy. */
    TRY(table_apply_queue(registry, error));
    TRY(store_start_following(copy->connection, plan, error));
    TRY(copy_rows(copy, pool_get_location(registry_get_pool(registry)), plan, error));
    TRY(store_finish_copy(copy->connection, plan, error));
    return table_drain(registry, error);
}

/* These calls do not use the pool, since they change a connection's timeouts. */
static dibs_status open_unpooled(dibs_registry *registry, store **connection, dibs_error *error) {
    return store_open(pool_get_location(registry_get_pool(registry)), STORE_OPEN_EXISTING,
                      connection, error);
}

/* The caller closes both connections, even after a failure. */
static dibs_status connect_and_lock(dibs_registry *registry, store **connection, store **lock,
                                    dibs_error *error) {
    TRY(open_unpooled(registry, lock, error));
    TRY(store_lock_following(*lock, error));
    return open_unpooled(registry, connection, error);
}

dibs_status table_follow(dibs_registry *registry, const store_table *table, table_summary *summary,
                         dibs_error *error) {
    *summary = (table_summary){0};
    table_copy copy = {.summary = summary};
    store *lock = NULL;
    store_follow_plan plan = {0};
    dibs_status status = connect_and_lock(registry, &copy.connection, &lock, error);
    if (status == DIBS_OK) {
        status = install_and_copy(registry, &copy, table, &plan, error);
    }
    store_free_follow_plan(&plan);
    store_close(copy.connection);
    store_close(lock);
    return status;
}

dibs_status table_script(dibs_registry *registry, const store_table *table, buffer *script,
                         dibs_error *error) {
    store *connection;
    TRY(open_unpooled(registry, &connection, error));
    store_follow_plan plan = {0};
    dibs_status status = table ? store_plan_following(connection, table, &plan, error) : DIBS_OK;
    const char *text = table ? plan.install_script : store_stop_following_script;
    if (status == DIBS_OK && !buffer_append(script, text, strlen(text) + 1)) {
        status = FAIL_MEMORY(error);
    }
    store_free_follow_plan(&plan);
    store_close(connection);
    return status;
}

static dibs_status stop_and_drain(dibs_registry *registry, store *connection, bool *was_following,
                                  dibs_error *error) {
    TRY(store_stop_following(connection, was_following, error));
    TRY(table_apply_queue(registry, error));
    /* A dropped or altered table cannot be queried, so its names stay taken. */
    dibs_status status = table_drain(registry, error);
    return status == DIBS_OK || status == DIBS_ERROR_UNAVAILABLE
               ? status
               : store_cancel_departures(connection, NO_TEXT, error);
}

dibs_status table_stop(dibs_registry *registry, bool *was_following, dibs_error *error) {
    store *connection = NULL;
    store *lock = NULL;
    dibs_status status = connect_and_lock(registry, &connection, &lock, error);
    if (status == DIBS_OK) {
        status = stop_and_drain(registry, connection, was_following, error);
    }
    store_close(connection);
    store_close(lock);
    return status;
}
