/* Runs batches on a server or, by following its redirects, on a cluster. One thread at a time. */
#ifndef DIBS_REDIS_CLIENT_H
#define DIBS_REDIS_CLIENT_H

#include "base/error.h"
#include "redis/batch.h"
#include "redis/url.h"

/* Fails with a message that names the filter. */
#define REDIS_FAIL(url, error, status, format, ...)                                                \
    FAIL(error, status, "%s: " format, (url)->display_name, ##__VA_ARGS__)

typedef struct redis_connection {
    redis_address address;
    const redis_url *url;   /* for the credentials, database and timeout */
    redisContext *context;  /* NULL while closed */
    bool is_closed_by_peer; /* describes the last failure */
} redis_connection;

typedef struct redis_client {
    redis_url url;
    redis_batch batch;
    ARRAY(redis_connection) connections; /* the URL's node, then redirect targets */
    size_t seed_node;                    /* for slots whose node is unknown */
    uint16_t slot_nodes[REDIS_SLOTS];    /* a node's index plus one, or 0 */
    uint64_t topology_version;           /* incremented by each new connection and each MOVED */
} redis_client;

/* Connects on first use. `url->timeout_ms` must be set. Returns NULL if out of memory. */
redis_client *redis_client_create(const redis_url *url);

/* Accepts NULL. */
void redis_client_free(redis_client *client);

/* Clears and returns the client's batch. */
redis_batch *redis_client_begin(redis_client *client);

/*
 * Gets a reply to every command of the batch. An error reply fails the call: WRONGTYPE as
 * DIBS_ERROR_FORMAT. A command may be sent twice, and commands may run in any order.
 */
dibs_status redis_client_run(redis_client *client, dibs_error *error);

/* Runs a batch of one command on the node at `address`, whatever its key. An error reply
 * that is not retryable, such as NOPERM, is returned as the reply and does not fail the call. */
dibs_status redis_client_run_at(redis_client *client, const redis_address *address,
                                dibs_error *error);

/* Returns the address of the node that answered a command. */
redis_address redis_client_get_address(const redis_client *client, size_t index);

/* The reply is valid until redis_client_begin. */
static inline const redisReply *redis_client_get_reply(const redis_client *client, size_t index) {
    return client->batch.commands.items[index].reply;
}

#endif
