/* Buckets stored contiguously, in the layout that the filter's batch functions accept. */
#ifndef DIBS_INDEX_KEY_BATCH_H
#define DIBS_INDEX_KEY_BATCH_H

#include "base/buffer.h"

#include <dibs/filter.h>

#define KEY_BATCH_CAPACITY 2048

typedef struct key_batch {
    buffer bytes;
    size_t count;
    uint32_t offsets[KEY_BATCH_CAPACITY + 1];
} key_batch;

/* Leaves `offsets` uninitialized: zeroing 8 KiB would cost more than checking one name. */
static inline void key_batch_init(key_batch *batch) {
    batch->bytes = (buffer){0};
    batch->count = 0;
    batch->offsets[0] = 0;
}

static inline void key_batch_clear(key_batch *batch) {
    batch->bytes.length = 0;
    batch->count = 0;
}

/* The batch must not be full. An allocation failure sets `bytes.failed`. */
static inline void key_batch_add(key_batch *batch, dibs_text key) {
    buffer_append_text(&batch->bytes, key);
    batch->offsets[++batch->count] = (uint32_t)batch->bytes.length;
}

static inline dibs_text key_batch_get(const key_batch *batch, size_t index) {
    return (dibs_text){buffer_text(&batch->bytes).bytes + batch->offsets[index],
                       batch->offsets[index + 1] - batch->offsets[index]};
}

static inline dibs_filter_keys key_batch_get_keys(const key_batch *batch) {
    return dibs_filter_strings(buffer_text(&batch->bytes).bytes, batch->offsets, batch->count);
}

typedef void key_consumer(void *context, dibs_filter_keys keys);

/* Accepts keys one at a time, and passes them to `consume` in batches. */
typedef struct key_stream {
    key_consumer *consume;
    void *context;
    key_batch batch;
} key_stream;

void key_stream_add(key_stream *stream, dibs_text key);

/* Flushes and frees the stream. Returns `status`, unless that is DIBS_OK and memory ran out. */
dibs_status key_stream_finish(key_stream *stream, dibs_status status, dibs_error *error);

#endif
