#include "redis/transfer.h"

#include "base/random.h"
#include "redis/bits.h"
#include "redis/continuity.h"

#include <stdio.h>

/* Parts have a TTL until all are written, so that an interrupted upload leaks no memory. */
#define STAGING_SECONDS "3600"

/* ARGV is the cursor's offset, the expected cursor, and the bits. KEYS[2] is a temporary key. */
static const char merge_script[] =
    "if redis.call('GETRANGE', KEYS[1], ARGV[1], -1) ~= ARGV[2] then return 0 end"
    " redis.call('SET', KEYS[2], ARGV[3], 'EX', 60)"
    " redis.call('BITOP', 'OR', KEYS[1], KEYS[1], KEYS[2])"
    " redis.call('DEL', KEYS[2])"
    " return 1";

/* Redis counts a byte's bits from the highest, and the filter from the lowest. */
static void copy_bit_reversed(uint8_t *restrict to, const uint8_t *restrict from, size_t size) {
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)(from[i] >> 4 | from[i] << 4);
        byte = (uint8_t)((byte & 0xCC) >> 2 | (byte & 0x33) << 2);
        to[i] = (uint8_t)((byte & 0xAA) >> 1 | (byte & 0x55) << 1);
    }
}

static uint8_t *get_filter_bytes(const dibs_filter *filter) {
    dibs_filter_layer layer;
    dibs_filter_layer_at(filter, 0, &layer);
    return layer.bytes;
}

/* Appends the filter's bytes as an argument, followed by `cursor` unless it is NULL. */
static void write_bits(redis_batch *batch, const uint8_t *bytes, size_t size,
                       const bitmap_cursor *cursor) {
    uint8_t *argument = redis_batch_reserve_argument(batch, size + (cursor ? sizeof *cursor : 0));
    if (argument) {
        copy_bit_reversed(argument, bytes, size);
        if (cursor) {
            bitmap_encode_cursor(*cursor, argument + size);
        }
    }
}

dibs_status transfer_download(redis_client *client, const bitmap *map, dibs_filter *copy,
                              dibs_error *error) {
    uint8_t *bytes = get_filter_bytes(copy);
    for (size_t index = 0; index < bitmap_count_parts(map); index++) {
        bitmap_part part = bitmap_get_part(client, map, index);
        TRY(bitmap_run_on_bytes(client, &part, "GETRANGE", error));

        /* A raw bitmap ends after its last set bit. */
        const redisReply *reply = redis_client_get_reply(client, 0);
        if (reply->len > part.size || (reply->len < part.size && !map->is_raw)) {
            return bitmap_fail_lost(client, error);
        }
        copy_bit_reversed(bytes + part.start, (const uint8_t *)reply->str, reply->len);
    }
    if (map->shape.bits % 8) {
        bytes[map->shape.bits / 8] &= (uint8_t)((1U << map->shape.bits % 8) - 1);
    }
    return DIBS_OK;
}

/* The temporary key must be in its part's slot, and an empty hash tag disables the part's tag. */
bool transfer_can_merge(const redis_client *client, const bitmap *map) {
    return !map->is_raw && !strstr(client->url.key, "{}");
}

dibs_status transfer_merge(redis_client *client, const bitmap *map, const dibs_filter *source,
                           dibs_error *error) {
    /* Also resolves each part's node, so that no large command is redirected. */
    TRY(bits_read_cursors(client, map, NULL, error));
    for (size_t index = 0; index < bitmap_count_parts(map); index++) {
        bitmap_part part = bitmap_get_part(client, map, index);
        char scratch[sizeof part.key + sizeof ":merge"];
        snprintf(scratch, sizeof scratch, "%s:merge", part.key);
        redis_batch *batch = redis_client_begin(client);
        REDIS_COMMAND(batch, part.key, 3, "EVAL", merge_script, "2", part.key, scratch);
        redis_batch_append_number(batch, part.size);
        bitmap_append_cursor(batch, NO_LOG_CURSOR);
        write_bits(batch, get_filter_bytes(source) + part.start, part.size, NULL);
        TRY(redis_client_run(client, error));
        if (redis_client_get_reply(client, 0)->integer != 1) {
            return bitmap_fail_lost(client, error);
        }
    }
    return DIBS_OK;
}

static dibs_status run_on_all_parts(redis_client *client, const bitmap *map, const char *command,
                                    dibs_error *error) {
    redis_batch *batch = redis_client_begin(client);
    for (size_t index = 0; index < bitmap_count_parts(map); index++) {
        bitmap_part part = bitmap_get_part(client, map, index);
        REDIS_COMMAND(batch, part.key, 0, command, part.key);
    }
    return redis_client_run(client, error);
}

void transfer_discard(redis_client *client, const bitmap *map) {
    dibs_error ignored;
    run_on_all_parts(client, map, "UNLINK", &ignored);
}

static dibs_status upload_parts(redis_client *client, const bitmap *map, const dibs_filter *source,
                                bitmap_cursor cursor, dibs_error *error) {
    /* Resolves each part's node, so that no large command is redirected. */
    TRY(run_on_all_parts(client, map, "EXISTS", error));
    for (size_t index = 0; index < bitmap_count_parts(map); index++) {
        bitmap_part part = bitmap_get_part(client, map, index);
        redis_batch *batch = redis_client_begin(client);
        REDIS_COMMAND(batch, part.key, 1, "SETEX", part.key, STAGING_SECONDS);
        write_bits(batch, get_filter_bytes(source) + part.start, part.size, &cursor);
        TRY(redis_client_run(client, error));
    }
    TRY(run_on_all_parts(client, map, "PERSIST", error));
    dibs_status status = bits_read_cursors(client, map, NULL, error);
    if (status == BITMAP_LOST) {
        return REDIS_FAIL(
            &client->url, error, DIBS_ERROR_UNAVAILABLE,
            "Redis dropped part of the filter as it was written: is it out of memory?");
    }
    return status;
}

dibs_status transfer_replace(redis_client *client, const dibs_filter *source, bitmap_cursor cursor,
                             bitmap *map, dibs_error *error) {
    int64_t build;
    TRY(random_generate(&build, error));
    *map = (bitmap){.shape = dibs_filter_shape_of(source), .build = (uint64_t)build};
    TRY(bitmap_check_replaceable(client, error));
    /* A registry's filter needs no records: its log positions reveal a rollback. */
    server_record_array records = {0};
    dibs_status status = cursor.position == NO_LOG_CURSOR.position
                             ? continuity_create_records(client, map, &records, error)
                             : DIBS_OK;
    status = status == DIBS_OK ? upload_parts(client, map, source, cursor, error) : status;
    bitmap unused = *map;
    if (status == DIBS_OK) {
        /* If the reply is lost, the swap may have happened, so both builds' parts must stay. */
        unused = (bitmap){0};
        status = bitmap_publish(client, map, &records, &unused, error);
    }
    transfer_discard(client, &unused);
    ARRAY_FREE(&records);
    return status;
}

dibs_status transfer_replace_raw(redis_client *client, const dibs_filter *source,
                                 dibs_error *error) {
    const char *key = client->url.key;
    const uint8_t *bytes = get_filter_bytes(source);
    size_t size = (dibs_filter_shape_of(source).bits + 7) / 8;
    while (size > 1 && bytes[size - 1] == 0) {
        size--;
    }
    /* SET would overwrite a key of any type; STRLEN refuses all but strings. */
    REDIS_COMMAND(redis_client_begin(client), key, 0, "STRLEN", key);
    TRY(redis_client_run(client, error));
    bitmap map = {.shape = dibs_filter_shape_of(source), .is_raw = true};
    server_record_array records = {0};
    dibs_status status = continuity_create_records(client, &map, &records, error);
    if (status == DIBS_OK) {
        redis_batch *batch = redis_client_begin(client);
        REDIS_COMMAND(batch, key, 1, "SET", key);
        write_bits(batch, bytes, size, NULL);
        status = redis_client_run(client, error);
    }
    if (status == DIBS_OK && records.count > 0) {
        status = continuity_write_record(client, &map, records.items, error);
    }
    ARRAY_FREE(&records);
    return status;
}
