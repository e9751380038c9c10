#include "index/change_log.h"

#include "base/error.h"

bool log_encode_bucket(buffer *entry, dibs_text bucket) {
    uint8_t length = (uint8_t)bucket.length;
    return buffer_append(entry, &length, 1) && buffer_append(entry, bucket.bytes, length);
}

typedef struct replay_state {
    log_cursor cursor;
    size_t bucket_count;
    size_t max_buckets;
    bool has_started;
    bool is_contiguous;
    key_stream buckets;
} replay_state;

/* Returns false for a malformed entry. */
static bool decode_buckets(replay_state *replay, dibs_text entry) {
    for (size_t offset = 0; offset < entry.length; replay->bucket_count++) {
        size_t length = (uint8_t)entry.bytes[offset++];
        if (length > entry.length - offset) {
            return false;
        }
        key_stream_add(&replay->buckets, (dibs_text){entry.bytes + offset, length});
        offset += length;
    }
    return true;
}

/* The first entry must be the cursor itself, and each later one must follow without a gap. */
static bool replay_entry(void *context, const log_entry *entry) {
    replay_state *replay = context;
    replay->is_contiguous = replay->has_started
                                ? entry->cursor.position == replay->cursor.position + 1 &&
                                      decode_buckets(replay, entry->buckets)
                                : log_cursor_equal(entry->cursor, replay->cursor);
    replay->has_started = true;
    replay->cursor = entry->cursor;
    return replay->is_contiguous && replay->bucket_count < replay->max_buckets;
}

dibs_status log_replay(store *connection, log_cursor *cursor, size_t max_buckets, bool *is_lost,
                       key_consumer *consume, void *context, dibs_error *error) {
    replay_state replay = {*cursor, .max_buckets = max_buckets,
                           .buckets = {consume, .context = context}};
    dibs_status status = store_read_log(connection, cursor->position, replay_entry, &replay, error);
    *is_lost = false;
    TRY(key_stream_finish(&replay.buckets, status, error));
    *is_lost = !replay.is_contiguous;
    if (replay.is_contiguous) {
        *cursor = replay.cursor;
    }
    return DIBS_OK;
}

static bool copy_first_cursor(void *cursor, const log_entry *entry) {
    *(log_cursor *)cursor = entry->cursor;
    return false;
}

dibs_status log_contains(store *connection, log_cursor cursor, bool *is_found, dibs_error *error) {
    log_cursor first = {.position = -1};
    TRY(store_read_log(connection, cursor.position, copy_first_cursor, &first, error));
    *is_found = log_cursor_equal(first, cursor);
    return DIBS_OK;
}
