/* A record is "BUILD RUN_ID PROMOTION_ID DURABLE PORT HOST", in the manifest's field "server.PART".
 * A raw bitmap has no manifest, so its record is in the hash KEY:dibs. */
#include "redis/continuity.h"

#include <inttypes.h>

#define NO_PROMOTION_ID "0000000000000000000000000000000000000000"
#define RAW_KEY_SUFFIX ":dibs"

typedef struct server_identity {
    char run_id[41];       /* changes on restart; empty if INFO is denied */
    char promotion_id[41]; /* master_replid2, which changes when a replica becomes a primary */
    bool is_primary;
    bool is_clustered;
    bool is_durable; /* it syncs every write, and has no replica that could replace it */
    redis_address address;
} server_identity;

/* ARGV is the field, the record, and the build that the manifest must have ('' if raw). */
static const char write_script[] =
    "if ARGV[3] == '' or redis.call('HGET', KEYS[1], 'build') == ARGV[3] then"
    " redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end";

typedef struct record_key {
    char name[REDIS_MAX_KEY_BYTES + sizeof RAW_KEY_SUFFIX];
} record_key;

static record_key get_record_key(const redis_client *client, const bitmap *map) {
    record_key key;
    snprintf(key.name, sizeof key.name, "%s%s", client->url.key, map->is_raw ? RAW_KEY_SUFFIX : "");
    return key;
}

static size_t count_records(const bitmap *map) {
    return map->is_raw ? 1 : bitmap_count_parts(map);
}

/* Returns the text after `name` in an INFO reply, or `fallback`. */
static const char *find_info_value(const char *info, const char *name, const char *fallback) {
    const char *field = strstr(info, name);
    return field ? field + strlen(name) : fallback;
}

/* Fills in `server` from its address. */
static dibs_status query_server(redis_client *client, server_identity *server, dibs_error *error) {
    REDIS_COMMAND(redis_client_begin(client), "", 0, "INFO");
    TRY(redis_client_run_at(client, &server->address, error));
    const redisReply *reply = redis_client_get_reply(client, 0);
    const char *info = reply->type == REDIS_REPLY_STRING ? reply->str : "";
    snprintf(server->run_id, sizeof server->run_id, "%s", find_info_value(info, "run_id:", ""));
    snprintf(server->promotion_id, sizeof server->promotion_id, "%s",
             find_info_value(info, "master_replid2:", NO_PROMOTION_ID));
    server->is_primary = strstr(info, "role:master");
    server->is_clustered = strstr(info, "cluster_enabled:1");
    server->is_durable = server->is_primary && strstr(info, "aof_enabled:1") &&
                         strstr(info, "connected_slaves:0") &&
                         strcmp(server->promotion_id, NO_PROMOTION_ID) == 0;
    if (server->is_durable) {
        /* Managed servers deny CONFIG, and then count as not durable. */
        REDIS_COMMAND(redis_client_begin(client), "", 0, "CONFIG", "GET", "appendfsync");
        TRY(redis_client_run_at(client, &server->address, error));
        reply = redis_client_get_reply(client, 0);
        server->is_durable = reply->type == REDIS_REPLY_ARRAY && reply->elements == 2 &&
                             reply->element[1]->str &&
                             strcmp(reply->element[1]->str, "always") == 0;
    }
    return DIBS_OK;
}

static dibs_status query_part_server(redis_client *client, const bitmap *map, size_t part_index,
                                     server_identity *server, dibs_error *error) {
    bitmap_part part = bitmap_get_part(client, map, part_index);
    REDIS_COMMAND(redis_client_begin(client), part.key, 0, "EXISTS", part.key);
    TRY(redis_client_run(client, error));
    server->address = redis_client_get_address(client, 0);
    TRY(query_server(client, server, error));
    if (!server->run_id[0] && !client->url.allows_data_loss) {
        return REDIS_FAIL(&client->url, error, DIBS_ERROR_IO,
                          "INFO returned no run_id, so a restart cannot be detected: allow that "
                          "command (ACL +info), or add allow_data_loss=1 to the URL's query");
    }
    return DIBS_OK;
}

static server_record format_record(const bitmap *map, size_t part_index,
                                   const server_identity *server) {
    server_record record;
    snprintf(record.field, sizeof record.field, "server.%zu", part_index);
    snprintf(record.value, sizeof record.value, "%" PRIu64 " %s %s %d %d %s", map->build,
             server->run_id, server->promotion_id, server->is_durable, server->address.port,
             server->address.host);
    return record;
}

/* Returns false for a missing record, or one of another build. */
static bool parse_record(const redisReply *reply, const bitmap *map, server_identity *server) {
    char *fields = NULL;
    char durable;
    char port[6];
    if (reply->type != REDIS_REPLY_STRING || strtoull(reply->str, &fields, 10) != map->build ||
        sscanf(fields, "%40s %40s %c %5s %255s", server->run_id, server->promotion_id, &durable,
               port, server->address.host) != 5) {
        return false;
    }
    server->is_durable = durable == '1';
    server->address.port = (int)strtol(port, NULL, 10);
    return true;
}

/* A demoted primary keeps its run_id but takes another server's data. Redis clears the promotion id
 * when it frees an unused replication backlog, which loses nothing. */
static bool is_same_primary(const server_identity *recorded, const server_identity *current) {
    return current->is_primary && strcmp(recorded->run_id, current->run_id) == 0 &&
           (strcmp(current->promotion_id, recorded->promotion_id) == 0 ||
            strcmp(current->promotion_id, NO_PROMOTION_ID) == 0);
}

static bool has_all_writes(redis_client *client, const server_identity *recorded,
                           const server_identity *current) {
    if (is_same_primary(recorded, current) || (recorded->is_durable && current->is_durable)) {
        return true;
    }
    /* A cluster migrates a key between running primaries without losing writes. */
    server_identity source = {.address = recorded->address};
    dibs_error ignored;
    return current->is_primary && current->is_clustered &&
           query_server(client, &source, &ignored) == DIBS_OK && is_same_primary(recorded, &source);
}

dibs_status continuity_write_record(redis_client *client, const bitmap *map,
                                    const server_record *record, dibs_error *error) {
    record_key key = get_record_key(client, map);
    char build[24];
    snprintf(build, sizeof build, "%" PRIu64, map->build);
    REDIS_COMMAND(redis_client_begin(client), key.name, 0, "EVAL", write_script, "1", key.name,
                  record->field, record->value, map->is_raw ? "" : build);
    return redis_client_run(client, error);
}

dibs_status continuity_verify(redis_client *client, const bitmap *map, bool is_write,
                              dibs_error *error) {
    record_key key = get_record_key(client, map);
    for (size_t i = 0; !client->url.allows_data_loss && i < count_records(map); i++) {
        server_identity recorded = {0};
        server_record record = format_record(map, i, &recorded);
        REDIS_COMMAND(redis_client_begin(client), key.name, 0, "HGET", key.name, record.field);
        TRY(redis_client_run(client, error));
        bool has_record = parse_record(redis_client_get_reply(client, 0), map, &recorded);
        if (!has_record && !is_write) {
            continue;
        }
        server_identity current;
        TRY(query_part_server(client, map, i, &current, error));
        if (has_record && !has_all_writes(client, &recorded, &current)) {
            return REDIS_FAIL(&client->url, error, DIBS_ERROR_IO,
                              "%s, or add allow_data_loss=1 to the URL's query to accept that",
                              current.is_primary
                                  ? "Redis has restarted or failed over since the filter was "
                                    "written, so added keys may be missing: build it again"
                                  : "this server is a replica, so added keys may be missing: "
                                    "use the primary");
        }
        /* Record the identity that was verified: a second query could follow a restart. */
        record = format_record(map, i, &current);
        TRY(is_write ? continuity_write_record(client, map, &record, error) : DIBS_OK);
    }
    return DIBS_OK;
}

dibs_status continuity_create_records(redis_client *client, const bitmap *map,
                                      server_record_array *records, dibs_error *error) {
    for (size_t i = 0; i < count_records(map); i++) {
        server_identity server;
        TRY(query_part_server(client, map, i, &server, error));
        if (server.run_id[0] && !ARRAY_PUSH(records, format_record(map, i, &server))) {
            return FAIL_MEMORY(error);
        }
    }
    return DIBS_OK;
}
