#include "redis/bitmap.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define FORMAT_FIELD "dibs_filter"
#define FORMAT_VERSION "1"
#define MAX_BITS (UINT64_C(1) << 41)

/* The manifest's integer fields. RATE holds the bits of an IEEE 754 double. */
enum {
    BUILD,
    KIND,
    BITS,
    HASHES,
    SEED,
    CAPACITY,
    RATE,
    FIELD_COUNT
};
static const char *const field_names[FIELD_COUNT] = {"build", "kind",     "bits",     "hashes",
                                                     "seed",  "capacity", "rate_bits"};

/* Sets the fields in ARGV, if any, and returns the previous build and bits. */
static const char publish_script[] =
    "if redis.call('EXISTS', KEYS[1]) == 1 and"
    "    redis.pcall('HGET', KEYS[1], '" FORMAT_FIELD "') ~= '" FORMAT_VERSION "' then"
    "  return redis.error_reply('WRONGTYPE not a filter')"
    " end"
    " local old = redis.call('HMGET', KEYS[1], 'build', 'bits')"
    " for i = 1, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end"
    " return old";

static uint64_t count_bytes(const bitmap *map) {
    return (map->shape.bits + 7) / 8;
}

size_t bitmap_count_parts(const bitmap *map) {
    return (count_bytes(map) + PART_BYTES - 1) / PART_BYTES;
}

bitmap_part bitmap_get_part(const redis_client *client, const bitmap *map, size_t index) {
    bitmap_part part = {.start = index * PART_BYTES};
    uint64_t rest = count_bytes(map) - part.start;
    part.size = rest < PART_BYTES ? rest : PART_BYTES;
    if (map->is_raw) {
        part.offset = part.start;
        snprintf(part.key, sizeof part.key, "%s", client->url.key);
    } else {
        snprintf(part.key, sizeof part.key, "%s:{%" PRIu64 ".%zu}", client->url.key, map->build,
                 index);
    }
    return part;
}

dibs_status bitmap_run_on_bytes(redis_client *client, const bitmap_part *part, const char *command,
                                dibs_error *error) {
    redis_batch *batch = redis_client_begin(client);
    REDIS_COMMAND(batch, part->key, 2, command, part->key);
    redis_batch_append_number(batch, part->offset);
    redis_batch_append_number(batch, part->offset + part->size - 1);
    return redis_client_run(client, error);
}

void bitmap_encode_cursor(bitmap_cursor cursor, uint8_t bytes[sizeof(bitmap_cursor)]) {
    uint64_t halves[] = {htobe64((uint64_t)cursor.position), htobe64((uint64_t)cursor.commit_id)};
    memcpy(bytes, halves, sizeof halves);
}

void bitmap_append_cursor(redis_batch *batch, bitmap_cursor cursor) {
    uint8_t *argument = redis_batch_reserve_argument(batch, sizeof cursor);
    if (argument) {
        bitmap_encode_cursor(cursor, argument);
    }
}

dibs_status bitmap_fail_lost(const redis_client *client, dibs_error *error) {
    return REDIS_FAIL(&client->url, error, BITMAP_LOST,
                      "part of the filter is lost (evicted or deleted): build it again");
}

static dibs_status fail_missing(const redis_client *client, dibs_error *error) {
    return REDIS_FAIL(&client->url, error, DIBS_ERROR_NO_STORE,
                      "no such key (never built, or flushed, evicted or deleted)");
}

static bool read_number(const redisReply *reply, uint64_t *number) {
    if (reply->type != REDIS_REPLY_STRING || reply->len == 0) {
        return false;
    }
    char *end;
    *number = strtoull(reply->str, &end, 10);
    return *end == '\0';
}

static bool decode_manifest(redisReply *const *values, bitmap *map) {
    uint64_t fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (!read_number(values[i], &fields[i])) {
            return false;
        }
    }
    dibs_filter_shape shape = {.kind = fields[KIND] ? DIBS_FILTER_CLASSIC : DIBS_FILTER_BLOCKED,
                               .hashes = (uint32_t)fields[HASHES],
                               .bits = fields[BITS],
                               .seed = fields[SEED],
                               .capacity = fields[CAPACITY]};
    memcpy(&shape.rate, &fields[RATE], sizeof shape.rate);
    if (fields[KIND] > 1 || fields[HASHES] != shape.hashes ||
        dibs_filter_check_shape(&shape) != DIBS_FILTER_OK) {
        return false;
    }
    *map = (bitmap){.shape = shape, .build = fields[BUILD]};
    return true;
}

static bool is_array_of(const redisReply *reply, size_t count) {
    return reply->type == REDIS_REPLY_ARRAY && reply->elements == count;
}

/* Distinguishes a missing key from another program's, so that only this rare case runs TYPE. */
static dibs_status fail_no_manifest(redis_client *client, dibs_error *error) {
    const char *key = client->url.key;
    REDIS_COMMAND(redis_client_begin(client), key, 0, "TYPE", key);
    TRY(redis_client_run(client, error));
    const redisReply *type = redis_client_get_reply(client, 0);
    if (type->type != REDIS_REPLY_STATUS || strcmp(type->str, "none") == 0) {
        return fail_missing(client, error);
    }
    return REDIS_FAIL(&client->url, error, DIBS_ERROR_FORMAT, "the key holds a %s, not a filter%s",
                      type->str,
                      strcmp(type->str, "string") == 0 ? " (for a raw bitmap, use --raw)" : "");
}

static dibs_status read_manifest(redis_client *client, bitmap *map, dibs_error *error) {
    const redis_url *url = &client->url;
    redis_batch *batch = redis_client_begin(client);
    REDIS_COMMAND(batch, url->key, FIELD_COUNT, "HMGET", url->key, FORMAT_FIELD);
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        redis_batch_append_text(batch, dibs_text_of(field_names[i]));
    }
    dibs_status status = redis_client_run(client, error);
    if (status != DIBS_OK) {
        return status == DIBS_ERROR_FORMAT ? fail_no_manifest(client, error) : status;
    }
    const redisReply *reply = redis_client_get_reply(client, 0);
    if (!is_array_of(reply, 1 + FIELD_COUNT) || reply->element[0]->type != REDIS_REPLY_STRING) {
        return fail_no_manifest(client, error);
    }
    if (strcmp(reply->element[0]->str, FORMAT_VERSION) != 0) {
        return REDIS_FAIL(url, error, DIBS_ERROR_FORMAT, "a newer release wrote the filter");
    }
    if (!decode_manifest(reply->element + 1, map)) {
        return REDIS_FAIL(url, error, DIBS_ERROR_FORMAT, "the filter is damaged: build it again");
    }
    return DIBS_OK;
}

static dibs_status check_raw(redis_client *client, const bitmap *map, dibs_error *error) {
    const redis_url *url = &client->url;
    REDIS_COMMAND(redis_client_begin(client), url->key, 0, "STRLEN", url->key);
    dibs_status status = redis_client_run(client, error);
    if (status == DIBS_ERROR_FORMAT) {
        return REDIS_FAIL(url, error, status, "the key holds no raw bitmap: omit --raw");
    }
    TRY(status);
    uint64_t length = (uint64_t)redis_client_get_reply(client, 0)->integer;
    if (length > count_bytes(map)) {
        return REDIS_FAIL(url, error, DIBS_ERROR_ARGUMENT,
                          "the bitmap has %" PRIu64 " bits, more than the %" PRIu64 " given",
                          8 * length, map->shape.bits);
    }
    return length ? DIBS_OK : fail_missing(client, error);
}

dibs_status bitmap_lookup(redis_client *client, bitmap *map, dibs_error *error) {
    return map->is_raw ? check_raw(client, map, error) : read_manifest(client, map, error);
}

dibs_status bitmap_check_replaceable(redis_client *client, dibs_error *error) {
    const char *key = client->url.key;
    REDIS_COMMAND(redis_client_begin(client), key, 0, "EVAL", publish_script, "1", key);
    return redis_client_run(client, error);
}

dibs_status bitmap_publish(redis_client *client, const bitmap *map,
                           const server_record_array *records, bitmap *old, dibs_error *error) {
    const dibs_filter_shape *shape = &map->shape;
    uint64_t fields[FIELD_COUNT] = {
        [BUILD] = map->build, [KIND] = shape->kind == DIBS_FILTER_CLASSIC,
        [BITS] = shape->bits, [HASHES] = shape->hashes,
        [SEED] = shape->seed, [CAPACITY] = shape->capacity};
    memcpy(&fields[RATE], &shape->rate, sizeof shape->rate);

    const char *key = client->url.key;
    redis_batch *batch = redis_client_begin(client);
    REDIS_COMMAND(batch, key, 2 * (FIELD_COUNT + records->count), "EVAL", publish_script, "1", key,
                  FORMAT_FIELD, FORMAT_VERSION);
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        redis_batch_append_text(batch, dibs_text_of(field_names[i]));
        redis_batch_append_number(batch, fields[i]);
    }
    for (size_t i = 0; i < records->count; i++) {
        redis_batch_append_text(batch, dibs_text_of(records->items[i].field));
        redis_batch_append_text(batch, dibs_text_of(records->items[i].value));
    }
    TRY(redis_client_run(client, error));

    /* A script that was retried returns the new build as the previous one. */
    const redisReply *reply = redis_client_get_reply(client, 0);
    *old = (bitmap){0};
    if (!is_array_of(reply, 2) || !read_number(reply->element[0], &old->build) ||
        !read_number(reply->element[1], &old->shape.bits) || old->build == map->build ||
        old->shape.bits > MAX_BITS) {
        old->shape.bits = 0;
    }
    return DIBS_OK;
}
