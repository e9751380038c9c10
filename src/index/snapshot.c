/* In the store, chunk 0 is the header as four decimal numbers, and the chunks from 1 are a filter
 * file. */
#include "index/snapshot.h"

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "index/change_log.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#define HEADER_BYTES 96

void snapshot_free(snapshot *self) {
    dibs_filter_free(self->filter);
    self->filter = NULL;
}

static dibs_status convert_filter_status(dibs_filter_status status, const char *action,
                                         dibs_error *error) {
    if (status == DIBS_FILTER_NO_MEMORY) {
        return FAIL_MEMORY(error);
    }
    return status == DIBS_FILTER_OK ? DIBS_OK
                                    : FAIL(error, DIBS_ERROR_ARGUMENT, "cannot %s the filter: %s",
                                           action, dibs_filter_status_text(status));
}

/* A store that is too large for the classic kind's 32-bit hashes gets the blocked kind. */
static dibs_filter_status plan_shape(dibs_filter_shape *shape, const dibs_policy *policy,
                                     uint64_t capacity) {
    if (policy->classic_filter && dibs_filter_plan(shape, DIBS_FILTER_CLASSIC, capacity,
                                                   policy->filter_rate) == DIBS_FILTER_OK) {
        return DIBS_FILTER_OK;
    }
    return dibs_filter_plan(shape, DIBS_FILTER_BLOCKED, capacity, policy->filter_rate);
}

bool snapshot_is_adequate(const dibs_filter_shape *shape, int64_t max_key_count,
                          const dibs_policy *policy, const store_head *head) {
    dibs_filter_shape expected;
    return head->keys <= max_key_count &&
           plan_shape(&expected, policy, shape->capacity) == DIBS_FILTER_OK &&
           expected.kind == shape->kind && expected.rate == shape->rate;
}

dibs_status snapshot_create(snapshot *self, const dibs_policy *policy, uint64_t row_count,
                            bool is_growing, const store_head *head, dibs_error *error) {
    /* Small stores double. Large ones get a fixed fraction, so that the amortized cost of rebuilds
     * per claim is constant. */
    uint64_t spare_capacity =
        MAX(row_count / (is_growing ? 16 : 256), MIN(row_count + 1000, 75000));
    *self = (snapshot){.header = {head->cursor, head->keys, head->keys + (int64_t)spare_capacity}};
    int64_t seed;
    TRY(random_generate(&seed, error));
    dibs_filter_shape shape;
    TRY(convert_filter_status(plan_shape(&shape, policy, row_count + spare_capacity), "size",
                              error));
    shape.seed = shape.kind == DIBS_FILTER_CLASSIC ? (uint32_t)seed : (uint64_t)seed;
    return convert_filter_status(dibs_filter_create_shaped(&self->filter, &shape), "create", error);
}

void snapshot_add_buckets(void *self, dibs_filter_keys buckets) {
    /* Cannot fail: a snapshot's filter is neither growing nor memory-mapped. */
    dibs_filter_add_many(((snapshot *)self)->filter, buckets);
}

dibs_status snapshot_catch_up(snapshot *self, store *connection, dibs_error *error) {
    bool is_lost = false;
    if (self->filter) {
        TRY(log_replay(connection, &self->header.cursor, SIZE_MAX, &is_lost, snapshot_add_buckets,
                       self, error));
    }
    if (is_lost) {
        snapshot_free(self);
    }
    return DIBS_OK;
}

typedef struct build_state {
    const atomic_bool *is_cancelled;
    key_stream buckets;
} build_state;

static bool add_row(void *context, size_t key_index, const store_row *row) {
    (void)key_index;
    build_state *build = context;
    key_stream_add(&build->buckets, row->bucket);
    return !build->is_cancelled || !atomic_load(build->is_cancelled);
}

dibs_status snapshot_build(snapshot *self, store *connection, const dibs_policy *policy,
                           bool is_growing, const store_head *head, const atomic_bool *is_cancelled,
                           dibs_error *error) {
    store_counts counts;
    self->filter = NULL;
    TRY(store_count(connection, &counts, error));
    TRY(snapshot_create(self, policy, counts.rows, is_growing, head, error));
    build_state build = {is_cancelled, {snapshot_add_buckets, .context = self}};
    dibs_status status = store_scan(connection, STORE_ALL_BUCKETS, add_row, &build, error);
    status = key_stream_finish(&build.buckets, status, error);
    if (status == DIBS_OK && is_cancelled && atomic_load(is_cancelled)) {
        status = FAIL(error, DIBS_ERROR_UNAVAILABLE, "the registry is closing");
    }
    if (status != DIBS_OK) {
        snapshot_free(self);
    }
    return status;
}

dibs_status snapshot_read_header(store *connection, snapshot_header *header, dibs_error *error) {
    buffer chunk = {0};
    dibs_status status = store_read_chunk(connection, 0, &chunk, error);
    char numbers[HEADER_BYTES];
    snprintf(numbers, sizeof numbers, "%.*s", TEXT_ARGUMENTS(buffer_text(&chunk)));
    buffer_free(&chunk);
    char *rest = numbers;
    header->cursor.position = strtoll(rest, &rest, 10);
    header->cursor.commit_id = strtoll(rest, &rest, 10);
    header->key_count = strtoll(rest, &rest, 10);
    header->max_key_count = strtoll(rest, &rest, 10);
    if (header->cursor.position < 0 || header->key_count < 0) {
        *header = (snapshot_header){0};
    }
    return status;
}

/* Adapts the store's chunks to the filter library's stream callbacks. */
typedef struct chunk_stream {
    store *connection;
    int64_t chunk_number;
    buffer chunk;
    size_t offset; /* of the unread part of `chunk` */
    dibs_status status;
    dibs_error *error;
} chunk_stream;

static dibs_filter_status read_chunks(void *context, void *bytes, size_t size) {
    chunk_stream *stream = context;
    for (size_t copied = 0; copied < size;) {
        if (stream->offset == stream->chunk.length) {
            stream->offset = 0;
            stream->status = store_read_chunk(stream->connection, ++stream->chunk_number,
                                              &stream->chunk, stream->error);
            if (stream->status != DIBS_OK || stream->chunk.length == 0) {
                return DIBS_FILTER_TRUNCATED;
            }
        }
        size_t length = MIN(stream->chunk.length - stream->offset, size - copied);
        memcpy((char *)bytes + copied, stream->chunk.bytes + stream->offset, length);
        stream->offset += length;
        copied += length;
    }
    return DIBS_FILTER_OK;
}

dibs_status snapshot_load(snapshot *self, store *connection, const store_head *head,
                          dibs_error *error) {
    self->filter = NULL;
    TRY(snapshot_read_header(connection, &self->header, error));
    self->header.key_count = head->keys;
    chunk_stream stream = {.connection = connection, .error = error};
    dibs_filter_status load_status = dibs_filter_load_stream(&self->filter, read_chunks, &stream);
    buffer_free(&stream.chunk);
    TRY(stream.status);
    /* Reporting these as corruption would make the caller overwrite a good snapshot. */
    if (load_status == DIBS_FILTER_NO_MEMORY || load_status == DIBS_FILTER_NEWER_VERSION ||
        load_status == DIBS_FILTER_BAD_CPU) {
        return convert_filter_status(load_status, "load", error);
    }
    dibs_status status = snapshot_catch_up(self, connection, error);
    if (status != DIBS_OK) {
        snapshot_free(self);
    }
    return status;
}

static dibs_filter_status write_chunk(void *context, const void *bytes, size_t size) {
    chunk_stream *stream = context;
    if (size > 0) {
        stream->status = store_write_chunk(stream->connection, ++stream->chunk_number,
                                           (dibs_text){bytes, size}, stream->error);
    }
    return stream->status == DIBS_OK ? DIBS_FILTER_OK : DIBS_FILTER_IO;
}

dibs_status snapshot_save(const snapshot *self, store *connection, dibs_error *error) {
    const snapshot_header *header = &self->header;
    char numbers[HEADER_BYTES];
    snprintf(numbers, sizeof numbers, "%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64,
             header->cursor.position, header->cursor.commit_id, header->key_count,
             header->max_key_count);
    TRY(store_delete_chunks(connection, error));
    TRY(store_write_chunk(connection, 0, dibs_text_of(numbers), error));
    chunk_stream stream = {.connection = connection, .error = error};
    dibs_filter_status save_status = dibs_filter_save_stream(self->filter, write_chunk, &stream);
    TRY(stream.status);
    return convert_filter_status(save_status, "save", error);
}
