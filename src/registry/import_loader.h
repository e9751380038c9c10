/* Writes an import's new rows to the store, and adds their buckets to the filter. */
#ifndef DIBS_REGISTRY_IMPORT_LOADER_H
#define DIBS_REGISTRY_IMPORT_LOADER_H

#include "registry/import.h"

#include <pthread.h>
#include <semaphore.h>

#define LOADER_SLOTS 4

/* An empty store needs no queries, so a thread inserts rows while the caller validates more. */
typedef struct loader {
    transaction *txn;
    bool is_threaded;
    snapshot new_snapshot;
    key_stream bucket_stream;
    uint64_t rows;

    pthread_t thread;
    row_list slots[LOADER_SLOTS]; /* an empty one ends the load */
    sem_t full_slots;
    sem_t empty_slots;
    size_t enqueued_count;
    size_t dequeued_count;
    const row_list *current_batch;
    size_t next_row;
    atomic_bool failed;
    dibs_error error;
} loader;

/* On success, loader_finish must follow. */
dibs_status loader_start(loader *self, dibs_import *import, dibs_error *error);

/* `rows` must be in key order. Its contents are unspecified afterwards. */
dibs_status loader_add(loader *self, row_list *rows, dibs_error *error);

/* Returns `status` if that is a failure. */
dibs_status loader_finish(loader *self, dibs_status status, dibs_error *error);

#endif
