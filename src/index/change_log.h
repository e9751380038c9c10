/* Encodes and replays the change log. An entry lists the buckets that one commit wrote, each as a
 * length byte followed by its bytes. */
#ifndef DIBS_INDEX_CHANGE_LOG_H
#define DIBS_INDEX_CHANGE_LOG_H

#include "index/key_batch.h"
#include "store/store.h"

/* Returns false if out of memory. */
bool log_encode_bucket(buffer *entry, dibs_text bucket);

/*
 * Passes the buckets written after `*cursor` to `consume`, and advances the cursor. Stops at the
 * end of the log, or of the entry that reaches `max_buckets`.
 *
 * Sets `*is_lost` instead if the log no longer contains the cursor: it was trimmed, an import
 * restarted it, or the store was restored from a backup.
 */
dibs_status log_replay(store *connection, log_cursor *cursor, size_t max_buckets, bool *is_lost,
                       key_consumer *consume, void *context, dibs_error *error);

dibs_status log_contains(store *connection, log_cursor cursor, bool *is_found, dibs_error *error);

#endif
