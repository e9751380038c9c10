/*
 * The live Bloom filter in front of a store, with its loading and rebuilding. Thread-safe.
 *
 * Invariant: the filter contains every bucket written up to its log cursor. It is probed only after
 * it has advanced to the reader's head, and it is discarded when the log no longer contains its
 * cursor. So "absent" is always exact, and a missing filter only costs database reads.
 */
#ifndef DIBS_INDEX_INDEX_H
#define DIBS_INDEX_INDEX_H

#include "store/pool.h"

#include <dibs/filter.h>

typedef struct name_index name_index;

/* Keeps the filter in memory if `redis_url` is NULL. `pool` must outlive the index. */
dibs_status index_create(connection_pool *pool, const char *redis_url, name_index **index,
                         dibs_error *error);

/* Accepts NULL. */
void index_free(name_index *index);

/* Checks */

/* Replays the log to at least `head`, or else discards the filter. Fails only if the store does. */
dibs_status index_advance(name_index *index, store *connection, log_cursor head, dibs_error *error);

/* Call it after a successful advance to `head`. Returns false if the filter must be bypassed. */
bool index_probe(name_index *index, log_cursor head, dibs_filter_keys buckets, bool *maybe);

/* For a process without a maintenance thread: counts checks, and loads the saved filter once
 * bypassing it has cost about as much as loading it. */
void index_load_on_demand(name_index *index, store *connection, const store_head *head,
                          size_t check_count);

/* Maintenance. These are slow, and never change an answer. */

/* Loads or rebuilds the filter if it is missing, over capacity, or not what `policy` specifies. */
dibs_status index_renew(name_index *index, const dibs_policy *policy, const store_head *head,
                        dibs_error *error);

/* Merges a long log into the saved filter, and trims the log. */
dibs_status index_compact_log(name_index *index, const dibs_policy *policy, dibs_error *error);

/* Makes the current rebuild and all later ones fail quickly. */
void index_cancel_rebuilds(name_index *index);

/* Inspection. These do no I/O. */

typedef struct index_status {
    bool is_loaded; /* otherwise `shape` and `max_key_count` are zero */
    dibs_filter_shape shape;
    int64_t max_key_count; /* as in snapshot_header */
    uint64_t rebuild_count;
} index_status;

index_status index_get_status(name_index *index);

typedef void probe_visitor(void *context, const dibs_filter *filter, dibs_text bucket);

/* Calls `visit` with the filter locked for reading, if one is loaded in this process's memory. */
void index_inspect_probe(name_index *index, dibs_text bucket, probe_visitor *visit, void *context);

#endif
