/*
 * The layout of a filter in Redis.
 *
 * The URL's key is a hash, the manifest, with the shape and a random build number. The bits are
 * split into parts, which spread over a cluster and are too small to block the server for long:
 *
 *     KEY:{BUILD.INDEX}  =  up to PART_BYTES of bits | position | commit id   (big-endian, 8 + 8)
 *
 * The last two are the part's cursor. A lost key reads as zeros and no position is zero, so every
 * read of bits includes the cursor. A replacement writes the parts of a new build and then swaps
 * the manifest, so the shape of a part never changes.
 *
 * A raw bitmap is one string under the URL's key, with no manifest and no cursor.
 */
#ifndef DIBS_REDIS_BITMAP_H
#define DIBS_REDIS_BITMAP_H

#include "base/array.h"
#include "redis/client.h"

#include <dibs/filter.h>

/* Just under 8 MiB, so that the server's allocator does not round a part up to 10. */
#define PART_BYTES ((UINT64_C(1) << 23) - 64)
#define PART_BITS (8 * PART_BYTES)

/* The status returned when a part is missing. */
#define BITMAP_LOST DIBS_ERROR_FORMAT

typedef struct bitmap {
    dibs_filter_shape shape;
    uint64_t build;
    bool is_raw;
} bitmap;

/* The change-log entry up to which a part is complete. */
typedef struct bitmap_cursor {
    int64_t position; /* 0 for a lost part */
    int64_t commit_id;
} bitmap_cursor;
typedef ARRAY(bitmap_cursor) cursor_array;

/* The cursor of a filter that follows no log. */
#define NO_LOG_CURSOR ((bitmap_cursor){-1, -1})

typedef struct bitmap_part {
    char key[REDIS_MAX_KEY_BYTES + 64];
    uint64_t start;  /* byte offset in the filter */
    uint64_t offset; /* byte offset in `key` */
    uint64_t size;   /* in bytes, without the cursor */
} bitmap_part;

/* The hash field that identifies the server of one part. See continuity.h. */
typedef struct server_record {
    char field[32];
    char value[400];
} server_record;
typedef ARRAY(server_record) server_record_array;

size_t bitmap_count_parts(const bitmap *map);

/* A raw bitmap's parts are ranges of its one key. */
bitmap_part bitmap_get_part(const redis_client *client, const bitmap *map, size_t index);

/* Runs one command that takes a key and a range of bytes, on the part's bits. */
dibs_status bitmap_run_on_bytes(redis_client *client, const bitmap_part *part, const char *command,
                                dibs_error *error);

void bitmap_encode_cursor(bitmap_cursor cursor, uint8_t bytes[sizeof(bitmap_cursor)]);

/* Appends the cursor as an argument of the current command. */
void bitmap_append_cursor(redis_batch *batch, bitmap_cursor cursor);

/* Reads the manifest into `map`. For a raw bitmap, checks that the key exists and fits the shape.
 * Returns DIBS_ERROR_NO_STORE if the key does not exist. */
dibs_status bitmap_lookup(redis_client *client, bitmap *map, dibs_error *error);

/* Fails unless the key is missing, or is a manifest of a supported version. */
dibs_status bitmap_check_replaceable(redis_client *client, dibs_error *error);

/* Atomically makes `map` the key's filter. `old` is the previous one, or has 0 bits. */
dibs_status bitmap_publish(redis_client *client, const bitmap *map,
                           const server_record_array *records, bitmap *old, dibs_error *error);

dibs_status bitmap_fail_lost(const redis_client *client, dibs_error *error);

#endif
