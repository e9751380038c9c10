/* A Bloom filter of every bucket in the store at one log cursor: building, loading and saving it.
 */
#ifndef DIBS_INDEX_SNAPSHOT_H
#define DIBS_INDEX_SNAPSHOT_H

#include "index/key_batch.h"
#include "store/store.h"

#include <stdatomic.h>

typedef struct snapshot_header {
    log_cursor cursor;
    int64_t key_count;     /* the log's `keys` when the snapshot was saved */
    int64_t max_key_count; /* above this value of `keys`, the filter exceeds its rate */
} snapshot_header;

typedef struct snapshot {
    dibs_filter *filter; /* NULL if there is no usable filter */
    snapshot_header header;
} snapshot;

void snapshot_free(snapshot *self);

/* Returns true if a filter has the policy's kind and rate, and is within its capacity. */
bool snapshot_is_adequate(const dibs_filter_shape *shape, int64_t max_key_count,
                          const dibs_policy *policy, const store_head *head);

/* Creates an empty filter for `row_count` rows at `head`. A store that `is_growing` gets more spare
 * capacity. */
dibs_status snapshot_create(snapshot *self, const dibs_policy *policy, uint64_t row_count,
                            bool is_growing, const store_head *head, dibs_error *error);

/* A key_consumer whose context is a snapshot. */
void snapshot_add_buckets(void *self, dibs_filter_keys buckets);

/* Replays the log into the filter. Frees the filter if the log no longer contains its cursor. */
dibs_status snapshot_catch_up(snapshot *self, store *connection, dibs_error *error);

/* The functions below need an open transaction whose head is `head`. */

/* Scans every row. Fails early once `*is_cancelled`, which may be NULL, is set. */
dibs_status snapshot_build(snapshot *self, store *connection, const dibs_policy *policy,
                           bool is_growing, const store_head *head, const atomic_bool *is_cancelled,
                           dibs_error *error);

/* The position is 0 if no snapshot is saved. */
dibs_status snapshot_read_header(store *connection, snapshot_header *header, dibs_error *error);

/* Loads the saved filter and replays the log. If it is missing, corrupt or older than the log,
 * `filter` is NULL. A filter that is intact but unusable in this process is an error. */
dibs_status snapshot_load(snapshot *self, store *connection, const store_head *head,
                          dibs_error *error);

dibs_status snapshot_save(const snapshot *self, store *connection, dibs_error *error);

#endif
