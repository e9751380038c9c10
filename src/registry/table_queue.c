/* Processes a followed table's queue and departures in short transactions. */
#include "base/clock.h"
#include "base/error.h"
#include "names/name.h"
#include "registry/ownership.h"
#include "registry/state_cache.h"
#include "registry/table.h"
#include "registry/table_change.h"

#include <stdio.h>

/* Limits per transaction, so that other writers are not starved. */
#define MAX_CHANGES_PER_COMMIT 256
#define MAX_COMMIT_MS 25

typedef struct change_batch {
    ARRAY(store_row_change) changes;
    bool is_out_of_memory;
    size_t done;
    arena texts;
} change_batch;

static size_t get_change_count(const change_batch *batch) {
    return batch->changes.count;
}

static void clear_batch(change_batch *batch) {
    batch->changes.count = batch->done = 0;
    arena_clear(&batch->texts);
}

static void free_batch(change_batch *batch) {
    ARRAY_FREE(&batch->changes);
    arena_free(&batch->texts);
}

static dibs_text get_name_if_storable(dibs_text name) {
    return name.bytes && name_check_storable(name) == DIBS_REASON_NONE ? name : NO_TEXT;
}

static bool copy_change(void *context, const store_row_change *change) {
    change_batch *batch = context;
    store_row_change copy = {change->id,
                             get_name_if_storable(change->old_name),
                             get_owner_if_storable(change->old_owner),
                             get_name_if_storable(change->new_name),
                             get_owner_if_storable(change->new_owner),
                             change->failure};
    dibs_text *texts[] = {&copy.old_name, &copy.old_owner, &copy.new_name, &copy.new_owner,
                          &copy.failure};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        batch->is_out_of_memory |= !arena_copy_text(&batch->texts, texts[i]);
    }
    batch->is_out_of_memory |= !ARRAY_PUSH(&batch->changes, copy);
    return !batch->is_out_of_memory;
}

static dibs_status read_queue(change_batch *batch, store *connection, size_t max_count,
                              dibs_error *error) {
    clear_batch(batch);
    TRY(store_read_queue(connection, max_count, copy_change, batch, error));
    return batch->is_out_of_memory ? FAIL_MEMORY(error) : DIBS_OK;
}

static dibs_status read_departures(change_batch *batch, store *connection, dibs_error *error) {
    clear_batch(batch);
    TRY(store_read_departures(connection, copy_change, batch, error));
    return batch->is_out_of_memory ? FAIL_MEMORY(error) : DIBS_OK;
}

typedef dibs_status change_handler(transaction *txn, const store_row_change *change,
                                   dibs_error *error);

static dibs_status process_changes(transaction *txn, change_batch *batch, change_handler *handle,
                                   dibs_error *error) {
    int64_t deadline = clock_monotonic_ms() + MAX_COMMIT_MS;
    while (batch->done < get_change_count(batch) && clock_monotonic_ms() < deadline) {
        const store_row_change *change = &batch->changes.items[batch->done++];
        if (change->failure.bytes) {
            TRY(transaction_track_write(
                txn, store_record_follow_problem(txn->connection, change->failure, error)));
        }
        TRY(handle(txn, change, error));
    }
    return DIBS_OK;
}

static dibs_status apply_changes(transaction *txn, void *batch, dibs_error *error) {
    TRY(read_queue(batch, txn->connection, MAX_CHANGES_PER_COMMIT, error));
    return process_changes(txn, batch, table_apply_change, error);
}

static dibs_status resolve_departures(transaction *txn, void *batch, dibs_error *error) {
    return process_changes(txn, batch, table_resolve_departure, error);
}

static bool should_continue(dibs_registry *registry, dibs_status status) {
    return status == DIBS_OK && !registry_is_closing(registry);
}

dibs_status table_apply_queue(dibs_registry *registry, dibs_error *error) {
    /* The queue is usually empty, so it is first read without the write lock. */
    store *connection;
    TRY(pool_acquire(registry_get_pool(registry), &connection, error));
    change_batch batch = {0};
    dibs_status status = pool_release(registry_get_pool(registry), connection,
                                      read_queue(&batch, connection, 1, error));
    while (should_continue(registry, status) &&
           (batch.done < get_change_count(&batch) || batch.done == MAX_CHANGES_PER_COMMIT)) {
        status = transaction_run(registry, STORE_WRITE, apply_changes, &batch, error);
    }
    free_batch(&batch);
    return status;
}

/* The table is queried without the write lock, since it may be locked or lack an index. */
static dibs_status resolve_departure_batch(dibs_registry *registry, change_batch *batch,
                                           dibs_error *error) {
    store *connection;
    TRY(pool_acquire(registry_get_pool(registry), &connection, error));
    dibs_status status = pool_release(registry_get_pool(registry), connection,
                                      read_departures(batch, connection, error));
    while (should_continue(registry, status) && batch->done < get_change_count(batch)) {
        status = transaction_run(registry, STORE_WRITE, resolve_departures, batch, error);
    }
    return status;
}

dibs_status table_drain(dibs_registry *registry, dibs_error *error) {
    change_batch batch = {0};
    dibs_status status;
    do {
        status = table_apply_queue(registry, error);
        if (status == DIBS_OK) {
            status = resolve_departure_batch(registry, &batch, error);
        }
    } while (should_continue(registry, status) && get_change_count(&batch) > 0);
    free_batch(&batch);
    return status;
}
