#include "index/key_batch.h"

#include "base/error.h"

static void flush_batch(key_stream *stream) {
    if (stream->batch.count > 0 && !stream->batch.bytes.failed) {
        stream->consume(stream->context, key_batch_get_keys(&stream->batch));
    }
    key_batch_clear(&stream->batch);
}

void key_stream_add(key_stream *stream, dibs_text key) {
    key_batch_add(&stream->batch, key);
    if (stream->batch.count == KEY_BATCH_CAPACITY) {
        flush_batch(stream);
    }
}

dibs_status key_stream_finish(key_stream *stream, dibs_status status, dibs_error *error) {
    flush_batch(stream);
    bool is_out_of_memory = stream->batch.bytes.failed;
    buffer_free(&stream->batch.bytes);
    return status == DIBS_OK && is_out_of_memory ? FAIL_MEMORY(error) : status;
}
