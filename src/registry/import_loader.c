#include "registry/import_loader.h"

#include "base/error.h"
#include "base/thread.h"
#include "index/change_log.h"

/* Replaying more log rows than this would delay the checks of every other process. */
#define MAX_LOGGED_ROWS 50000
#define PREFETCH_ROWS 16

static const store_row *get_next_row(void *context) {
    loader *self = context;
    size_t count = self->current_batch->rows.count;
    /* The rows were written on another core. */
    if (self->next_row + PREFETCH_ROWS < count) {
        const store_row *near_row =
            row_list_get(self->current_batch, self->next_row + PREFETCH_ROWS / 2);
        const store_row *far_row =
            row_list_get(self->current_batch, self->next_row + PREFETCH_ROWS);
        __builtin_prefetch(far_row);
        __builtin_prefetch(&far_row->is_secondary);
        __builtin_prefetch(near_row->record.name.bytes);
    }
    return self->next_row < count ? row_list_get(self->current_batch, self->next_row++) : NULL;
}

/* Returns false after the last batch. */
static bool dequeue_batch(loader *self) {
    if (self->current_batch && self->current_batch->rows.count == 0) {
        return false;
    }
    if (self->current_batch) {
        sem_post(&self->empty_slots);
    }
    semaphore_wait(&self->full_slots);
    self->current_batch = &self->slots[self->dequeued_count++ % LOADER_SLOTS];
    self->next_row = 0;
    return self->current_batch->rows.count > 0;
}

static const store_row *get_next_queued_row(void *context) {
    loader *self = context;
    const store_row *row = self->current_batch ? get_next_row(self) : NULL;
    return row || !dequeue_batch(self) ? row : get_next_row(self);
}

static void *run_loader(void *context) {
    loader *self = context;
    if (store_load(self->txn->connection, true, get_next_queued_row, self, &self->error) !=
        DIBS_OK) {
        atomic_store(&self->failed, true);
    }
    while (dequeue_batch(self)) {
    }
    return NULL;
}

static void enqueue_batch(loader *self, row_list *rows) {
    semaphore_wait(&self->empty_slots);
    row_list *slot = &self->slots[self->enqueued_count++ % LOADER_SLOTS];
    row_list recycled = *slot;
    *slot = *rows;
    *rows = recycled;
    sem_post(&self->full_slots);
}

dibs_status loader_start(loader *self, dibs_import *import, dibs_error *error) {
    transaction *txn = import->txn;
    *self = (loader){.txn = txn, .is_threaded = import->is_store_empty};
    if (!self->is_threaded) {
        return DIBS_OK;
    }
    txn->next_head.keys += (int64_t)import->bucket_rows;
    TRY(snapshot_create(&self->new_snapshot, &txn->rules->config.policy, import->bucket_rows, false,
                        &txn->next_head, error));
    self->bucket_stream.consume = snapshot_add_buckets;
    self->bucket_stream.context = &self->new_snapshot;
    sem_init(&self->full_slots, 0, 0);
    sem_init(&self->empty_slots, 0, LOADER_SLOTS);
    dibs_status status = thread_start(&self->thread, run_loader, self, error);
    if (status != DIBS_OK) {
        snapshot_free(&self->new_snapshot);
    }
    return status;
}

static dibs_status load_synchronously(loader *self, const row_list *rows, dibs_error *error) {
    transaction *txn = self->txn;
    for (size_t i = 0; i < rows->rows.count; i++) {
        if (++self->rows <= MAX_LOGGED_ROWS) {
            TRY(transaction_log_bucket(txn, row_list_get(rows, i)->bucket, error));
        } else {
            txn->next_head.keys++;
        }
    }
    self->current_batch = rows;
    self->next_row = 0;
    return transaction_track_write(txn,
                                   store_load(txn->connection, false, get_next_row, self, error));
}

dibs_status loader_add(loader *self, row_list *rows, dibs_error *error) {
    if (rows->rows.count == 0) {
        return DIBS_OK;
    }
    if (!self->is_threaded) {
        return load_synchronously(self, rows, error);
    }
    for (size_t i = 0; i < rows->rows.count; i++) {
        key_stream_add(&self->bucket_stream, row_list_get(rows, i)->bucket);
    }
    enqueue_batch(self, rows);
    if (atomic_load(&self->failed)) {
        *error = self->error;
        return error->status;
    }
    return DIBS_OK;
}

static dibs_status finish_logged(loader *self, dibs_error *error) {
    transaction *txn = self->txn;
    snapshot_header saved;
    TRY(snapshot_read_header(txn->connection, &saved, error));
    bool is_log_sufficient =
        self->rows <= MAX_LOGGED_ROWS && txn->next_head.keys <= saved.max_key_count;
    return is_log_sufficient || self->rows == 0 ? DIBS_OK
                                                : transaction_replace_filter(txn, NULL, error);
}

dibs_status loader_finish(loader *self, dibs_status status, dibs_error *error) {
    if (!self->is_threaded) {
        return status == DIBS_OK ? finish_logged(self, error) : status;
    }
    row_list end = {0};
    enqueue_batch(self, &end);
    pthread_join(self->thread, NULL);
    row_list_free(&end);
    for (size_t i = 0; i < LOADER_SLOTS; i++) {
        row_list_free(&self->slots[i]);
    }
    bool has_all_buckets =
        key_stream_finish(&self->bucket_stream, DIBS_OK, &self->error) == DIBS_OK;
    if (status == DIBS_OK && (!has_all_buckets || atomic_load(&self->failed))) {
        *error = self->error;
        status = error->status;
    }
    if (status == DIBS_OK) {
        status = transaction_replace_filter(self->txn, &self->new_snapshot, error);
    }
    snapshot_free(&self->new_snapshot);
    return status;
}
