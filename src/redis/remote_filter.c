#include "redis/remote_filter.h"

#include "redis/bits.h"
#include "redis/continuity.h"
#include "redis/transfer.h"

#include <math.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT_MS 10000
#define MAX_REPLACEMENTS 100 /* that one call retries after */

/* Reading or setting one bit takes about as long as transferring this many bytes. */
#define BYTES_PER_BIT 160

#define SMALL_FILTER_BITS (1 << 23)

struct remote_filter {
    redis_client *client;
    bitmap map;
    /* The server cannot have changed while these stay the same. */
    uint64_t verified_build;
    uint64_t verified_topology_version;
    bool is_recorded;
};

/* An operation on the current build. It is repeated if the build is replaced meanwhile. */
typedef struct filter_operation {
    dibs_status (*run)(remote_filter *filter, struct filter_operation *operation,
                       dibs_error *error);
    bool is_write;
    dibs_filter_keys keys;
    const uint64_t *positions;
    size_t position_count;
    bool *results;
    dibs_filter_info *info;
    dibs_filter *copy;
} filter_operation;

bool remote_filter_is_url(const char *location) {
    return redis_is_url(location);
}

static dibs_status create_client(const char *location, redis_client **client, dibs_error *error) {
    redis_url url;
    TRY(redis_url_parse(location, &url, error));
    if (!url.key[0]) {
        return REDIS_FAIL(&url, error, DIBS_ERROR_ARGUMENT,
                          "the URL names no key: write redis://HOST:PORT/[DATABASE/]KEY");
    }
    if (!url.timeout_ms) {
        url.timeout_ms = DEFAULT_TIMEOUT_MS;
    }
    *client = redis_client_create(&url);
    return *client ? DIBS_OK : FAIL_MEMORY(error);
}

static dibs_status check_shape(const dibs_filter_shape *shape, bool is_raw, dibs_error *error) {
    if (shape->kind != DIBS_FILTER_CLASSIC && (is_raw || shape->kind != DIBS_FILTER_BLOCKED)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "%s filters only, not %s",
                    is_raw ? "a raw Redis bitmap holds classic" : "Redis holds blocked and classic",
                    dibs_filter_kind_name(shape->kind));
    }
    dibs_filter_status status = dibs_filter_check_shape(shape);
    if (status != DIBS_FILTER_OK) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "%s", dibs_filter_status_text(status));
    }
    return DIBS_OK;
}

dibs_status remote_filter_open(const char *url, const dibs_filter_shape *raw_shape,
                               remote_filter **filter, dibs_error *error) {
    *filter = NULL;
    if (raw_shape) {
        TRY(check_shape(raw_shape, true, error));
    }
    remote_filter *opened = calloc(1, sizeof *opened);
    if (!opened) {
        return FAIL_MEMORY(error);
    }
    if (raw_shape) {
        opened->map = (bitmap){.shape = *raw_shape, .is_raw = true};
    }
    dibs_status status = create_client(url, &opened->client, error);
    if (status == DIBS_OK) {
        status = bitmap_lookup(opened->client, &opened->map, error);
    }
    if (status != DIBS_OK) {
        remote_filter_close(opened);
        return status;
    }
    *filter = opened;
    return DIBS_OK;
}

void remote_filter_close(remote_filter *filter) {
    if (filter) {
        redis_client_free(filter->client);
        free(filter);
    }
}

const char *remote_filter_get_name(const remote_filter *filter) {
    return filter->client->url.display_name;
}

dibs_filter_shape remote_filter_get_shape(const remote_filter *filter) {
    return filter->map.shape;
}

static dibs_status verify_continuity(remote_filter *filter, bool is_write, dibs_error *error) {
    /* Read first: a reconnection during the verification must cause another one. */
    uint64_t topology_version = filter->client->topology_version;
    if (filter->verified_build != filter->map.build ||
        filter->verified_topology_version != topology_version ||
        (is_write && !filter->is_recorded)) {
        TRY(continuity_verify(filter->client, &filter->map, is_write, error));
        filter->verified_build = filter->map.build;
        filter->verified_topology_version = topology_version;
        filter->is_recorded = is_write;
    }
    return DIBS_OK;
}

/* A missing part was either replaced, in which case the manifest has a new build, or lost. */
static dibs_status run_operation(remote_filter *filter, filter_operation *operation,
                                 dibs_error *error) {
    TRY(bitmap_lookup(filter->client, &filter->map, error));
    for (int attempt = 0; attempt < MAX_REPLACEMENTS; attempt++) {
        uint64_t build = filter->map.build;
        TRY(verify_continuity(filter, operation->is_write, error));
        dibs_status status = operation->run(filter, operation, error);
        /* The operation may have reconnected. */
        TRY(status == DIBS_OK ? verify_continuity(filter, operation->is_write, error) : DIBS_OK);
        /* A raw bitmap has no cursor, so only a second lookup shows that it still existed. */
        if (status != BITMAP_LOST && (status != DIBS_OK || !filter->map.is_raw)) {
            return status;
        }
        TRY(bitmap_lookup(filter->client, &filter->map, error));
        if (filter->map.build == build) {
            return status;
        }
    }
    return REDIS_FAIL(&filter->client->url, error, DIBS_ERROR_UNAVAILABLE,
                      "the filter is being replaced faster than it can be used");
}

/* Sets `operation->copy` to an empty filter of the current shape. */
static dibs_status create_copy(const remote_filter *filter, filter_operation *operation,
                               dibs_error *error) {
    dibs_filter_free(operation->copy);
    dibs_filter_status status = dibs_filter_create_shaped(&operation->copy, &filter->map.shape);
    if (status != DIBS_FILTER_OK) {
        return REDIS_FAIL(&filter->client->url, error, DIBS_ERROR_MEMORY, "%s",
                          dibs_filter_status_text(status));
    }
    return DIBS_OK;
}

static dibs_status download_filter(remote_filter *filter, filter_operation *operation,
                                   dibs_error *error) {
    TRY(create_copy(filter, operation, error));
    return transfer_download(filter->client, &filter->map, operation->copy, error);
}

dibs_status remote_filter_download(remote_filter *filter, dibs_filter **copy, dibs_error *error) {
    filter_operation operation = {.run = download_filter};
    dibs_status status = run_operation(filter, &operation, error);
    if (status != DIBS_OK) {
        dibs_filter_free(operation.copy);
        operation.copy = NULL;
    }
    *copy = operation.copy;
    return status;
}

static bool is_transfer_cheaper(const bitmap *map, uint64_t bits) {
    return bits * BYTES_PER_BIT >= map->shape.bits / 8;
}

static dibs_status add_keys(remote_filter *filter, filter_operation *operation, dibs_error *error) {
    const bitmap *map = &filter->map;
    if (is_transfer_cheaper(map, operation->keys.count * map->shape.hashes) &&
        transfer_can_merge(filter->client, map) &&
        create_copy(filter, operation, error) == DIBS_OK) {
        dibs_filter_add_many(operation->copy, operation->keys);
        return transfer_merge(filter->client, map, operation->copy, error);
    }
    return bits_add_keys(filter->client, map, operation->keys, error);
}

static dibs_status check_keys(remote_filter *filter, filter_operation *operation,
                              dibs_error *error) {
    const bitmap *map = &filter->map;
    size_t expected_bit_count = operation->keys.count * (map->shape.hashes + 1) / 2;
    if (is_transfer_cheaper(map, expected_bit_count) &&
        create_copy(filter, operation, error) == DIBS_OK) {
        TRY(transfer_download(filter->client, map, operation->copy, error));
        dibs_filter_may_contain_many(operation->copy, operation->keys, operation->results);
        return DIBS_OK;
    }
    return bits_check_keys(filter->client, map, operation->keys, operation->results, NULL, error);
}

static dibs_status run_key_operation(remote_filter *filter, filter_operation operation,
                                     dibs_error *error) {
    if (operation.keys.form != DIBS_FILTER_SLICES) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "a filter in Redis takes strings as keys");
    }
    dibs_status status = run_operation(filter, &operation, error);
    dibs_filter_free(operation.copy);
    return status;
}

/* An add reports BITMAP_LOST for a part with a log cursor too; this distinguishes the two. */
static bool has_log_cursor(remote_filter *filter) {
    cursor_array cursors = {0};
    dibs_error ignored;
    bool has_cursor =
        !filter->map.is_raw &&
        bits_read_cursors(filter->client, &filter->map, &cursors, &ignored) == DIBS_OK &&
        cursors.count && memcmp(cursors.items, &NO_LOG_CURSOR, sizeof(bitmap_cursor)) != 0;
    ARRAY_FREE(&cursors);
    return has_cursor;
}

dibs_status remote_filter_add(remote_filter *filter, dibs_filter_keys keys, dibs_error *error) {
    dibs_status status = run_key_operation(
        filter, (filter_operation){.run = add_keys, .is_write = true, .keys = keys}, error);
    if (status == BITMAP_LOST && has_log_cursor(filter)) {
        return REDIS_FAIL(&filter->client->url, error, DIBS_ERROR_ARGUMENT,
                          "this is a registry's filter, which only its servers add to");
    }
    return status;
}

dibs_status remote_filter_check(remote_filter *filter, dibs_filter_keys keys, bool *maybe,
                                dibs_error *error) {
    return run_key_operation(
        filter, (filter_operation){.run = check_keys, .keys = keys, .results = maybe}, error);
}

static dibs_status read_bits(remote_filter *filter, filter_operation *operation,
                             dibs_error *error) {
    for (size_t i = 0; i < operation->position_count; i++) {
        if (operation->positions[i] >= filter->map.shape.bits) {
            return REDIS_FAIL(&filter->client->url, error, DIBS_ERROR_ARGUMENT,
                              "a position is past the filter's end");
        }
    }
    return bits_read(filter->client, &filter->map, operation->positions, operation->position_count,
                     operation->results, NULL, error);
}

dibs_status remote_filter_read_bits(remote_filter *filter, const uint64_t *positions, size_t count,
                                    bool *set, dibs_error *error) {
    return run_operation(
        filter,
        &(filter_operation){
            .run = read_bits, .positions = positions, .position_count = count, .results = set},
        error);
}

/* A small filter's blocks fill unevenly, so its rate needs the bits. For a large one, the count of
 * set bits is enough. */
static dibs_status measure_filter(remote_filter *filter, filter_operation *operation,
                                  dibs_error *error) {
    const dibs_filter_shape *shape = &filter->map.shape;
    if (shape->bits <= SMALL_FILTER_BITS) {
        TRY(download_filter(filter, operation, error));
        *operation->info = dibs_filter_measure(operation->copy);
        return DIBS_OK;
    }
    uint64_t set;
    TRY(bits_count(filter->client, &filter->map, &set, error));
    double bits = (double)shape->bits;
    double clear = fmax(bits - (double)set, 0.5);
    uint64_t items = (uint64_t)round(log(bits / clear) * bits / shape->hashes);
    *operation->info =
        (dibs_filter_info){.shape = *shape,
                           .layers = 1,
                           .bytes = (shape->bits + 7) / 8,
                           .saturated = (double)set / bits >= DIBS_FILTER_SATURATED_FILL,
                           .fill = (double)set / bits,
                           .estimated_items = items,
                           .current_rate = dibs_filter_expected_rate(shape, items)};
    return DIBS_OK;
}

dibs_status remote_filter_measure(remote_filter *filter, dibs_filter_info *info,
                                  dibs_error *error) {
    filter_operation operation = {.run = measure_filter, .info = info};
    dibs_status status = run_operation(filter, &operation, error);
    dibs_filter_free(operation.copy);
    return status;
}

dibs_status remote_filter_upload(const char *url, const dibs_filter *source, bool is_raw,
                                 dibs_error *error) {
    dibs_filter_shape shape = dibs_filter_shape_of(source);
    TRY(check_shape(&shape, is_raw, error));
    redis_client *client;
    TRY(create_client(url, &client, error));
    bitmap map;
    dibs_status status = is_raw ? transfer_replace_raw(client, source, error)
                                : transfer_replace(client, source, NO_LOG_CURSOR, &map, error);
    redis_client_free(client);
    return status;
}
