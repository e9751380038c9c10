/* The Redis client: connections, authentication, cluster redirects and retries. */
#include "redis/client.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/socket.h>

#define IMMEDIATE_ATTEMPTS 3 /* enough for a MOVED and then an ASK */
#define RETRY_DELAY_NS 20000000

/* Connections. Every wait has a timeout, and any failure closes the connection. */

static void close_connection(redis_connection *connection) {
    redisFree(connection->context);
    connection->context = NULL;
}

/* `cause` is an errno value, or 0 if hiredis has the reason. */
static dibs_status fail_connection(redis_connection *connection, const char *action, int cause,
                                   dibs_error *error) {
    char text[128];
    const char *reason = cause ? strerror_r(cause, text, sizeof text) : connection->context->errstr;
    if (cause == EAGAIN) {
        reason = "timed out";
    }
    connection->is_closed_by_peer =
        cause == EPIPE || cause == ECONNRESET || connection->context->err == REDIS_ERR_EOF;
    error_set(error, DIBS_ERROR_UNAVAILABLE, "%s: cannot %s %s:%d: %s",
              connection->url->display_name, action, connection->address.host,
              connection->address.port, reason);
    close_connection(connection);
    return DIBS_ERROR_UNAVAILABLE;
}

/* Bypasses hiredis, whose write to a closed connection raises SIGPIPE. */
static dibs_status send_all(redis_connection *connection, dibs_text encoded, dibs_error *error) {
    for (size_t offset = 0; offset < encoded.length;) {
        ssize_t sent = send(connection->context->fd, encoded.bytes + offset,
                            encoded.length - offset, MSG_NOSIGNAL);
        if (sent >= 0) {
            offset += (size_t)sent;
        } else if (errno != EINTR) {
            return fail_connection(connection, "write to", errno, error);
        }
    }
    return DIBS_OK;
}

static dibs_status receive_reply(redis_connection *connection, redisReply **reply,
                                 dibs_error *error) {
    void *received = NULL;
    if (redisGetReply(connection->context, &received) != REDIS_OK) {
        return fail_connection(connection, "read from",
                               connection->context->err == REDIS_ERR_IO ? errno : 0, error);
    }
    *reply = received;
    return DIBS_OK;
}

/* Redis sends an error to a client that it rejects, whatever the command. Other replies to AUTH are
 * not quoted, because some contain its arguments. */
static dibs_status fail_setup(const redis_url *url, const redisReply *reply, bool is_auth,
                              dibs_error *error) {
    if (redis_reply_is(reply, "DENIED") || strstr(reply->str, "ERR max number of clients")) {
        return REDIS_FAIL(url, error, DIBS_ERROR_UNAVAILABLE, "Redis replied: %s", reply->str);
    }
    return is_auth
               ? REDIS_FAIL(url, error, DIBS_ERROR_IO, "Redis refused the user name or password")
               : REDIS_FAIL(url, error, DIBS_ERROR_IO, "cannot use database %d: %s", url->database,
                            reply->str);
}

/* Sends a batch of one command, and frees it. */
static dibs_status run_setup_command(redis_connection *connection, redis_batch *batch, bool is_auth,
                                     dibs_error *error) {
    redisReply *reply = NULL;
    dibs_status status = batch->encoded.failed
                             ? FAIL_MEMORY(error)
                             : send_all(connection, buffer_text(&batch->encoded), error);
    if (status == DIBS_OK) {
        status = receive_reply(connection, &reply, error);
    }
    if (status == DIBS_OK && reply->type == REDIS_REPLY_ERROR) {
        status = fail_setup(connection->url, reply, is_auth, error);
    }
    freeReplyObject(reply);
    redis_batch_free(batch);
    return status;
}

static dibs_status open_connection(redis_connection *connection, dibs_error *error) {
    const redis_url *url = connection->url;
    struct timeval timeout = {url->timeout_ms / 1000, url->timeout_ms % 1000 * 1000};
    connection->context =
        redisConnectWithTimeout(connection->address.host, connection->address.port, timeout);
    if (!connection->context) {
        return FAIL_MEMORY(error);
    }
    if (connection->context->err || redisSetTimeout(connection->context, timeout) != REDIS_OK) {
        return fail_connection(connection, "connect to", 0, error);
    }
    if (url->user[0] || url->password[0]) {
        redis_batch batch = {0};
        REDIS_COMMAND(&batch, "", 0, "AUTH", url->user[0] ? url->user : "default", url->password);
        TRY(run_setup_command(connection, &batch, true, error));
    }
    if (url->database) {
        redis_batch batch = {0};
        REDIS_COMMAND(&batch, "", 1, "SELECT");
        redis_batch_append_number(&batch, (uint64_t)url->database);
        TRY(run_setup_command(connection, &batch, false, error));
    }
    return DIBS_OK;
}

static dibs_status send_command(redis_connection *connection, dibs_text encoded,
                                dibs_error *error) {
    connection->is_closed_by_peer = false;
    dibs_status status = connection->context ? DIBS_OK : open_connection(connection, error);
    if (status != DIBS_OK) {
        close_connection(connection);
        return status;
    }
    return send_all(connection, encoded, error);
}

/* Routing and retries */

static bool find_node(redis_client *client, const redis_address *address, size_t *node) {
    for (*node = 0; *node < client->connections.count; ++*node) {
        const redis_address *known = &client->connections.items[*node].address;
        if (known->port == address->port && strcmp(known->host, address->host) == 0) {
            return true;
        }
    }
    redis_connection connection = {.address = *address, .url = &client->url};
    return *node < UINT16_MAX && ARRAY_PUSH(&client->connections, connection);
}

redis_client *redis_client_create(const redis_url *url) {
    redis_client *client = calloc(1, sizeof *client);
    if (!client || !find_node(client, &url->address, &client->seed_node)) {
        free(client);
        return NULL;
    }
    client->url = *url;
    return client;
}

static void close_connections(redis_client *client) {
    for (size_t node = 0; node < client->connections.count; node++) {
        close_connection(&client->connections.items[node]);
    }
}

void redis_client_free(redis_client *client) {
    if (client) {
        close_connections(client);
        ARRAY_FREE(&client->connections);
        redis_batch_free(&client->batch);
        free(client);
    }
}

redis_batch *redis_client_begin(redis_client *client) {
    redis_batch_clear(&client->batch);
    return &client->batch;
}

/* Selects the node for a command without a reply. Returns false if it has a reply. */
static bool route_command(const redis_client *client, redis_command *command) {
    if (!command->reply && !command->needs_asking && !command->is_pinned) {
        size_t owner = client->slot_nodes[command->slot];
        command->node = owner ? owner - 1 : client->seed_node;
    }
    return !command->reply;
}

/* Sends every command without a reply, then reads the replies. On failure, `node` is the failed
 * node. */
static dibs_status exchange_commands(redis_client *client, size_t *node, dibs_error *error) {
    const redis_batch *batch = &client->batch;
    size_t count = batch->commands.count;
    for (size_t i = 0; i < count; i++) {
        redis_command *command = &batch->commands.items[i];
        if (route_command(client, command)) {
            *node = command->node;
            client->topology_version += !client->connections.items[*node].context;
            if (command->needs_asking) {
                TRY(send_command(&client->connections.items[*node], TEXT("*1\r\n$6\r\nASKING\r\n"),
                                 error));
            }
            TRY(send_command(&client->connections.items[*node], redis_batch_get_encoded(batch, i),
                             error));
        }
    }
    for (size_t i = 0; i < count; i++) {
        redis_command *command = &batch->commands.items[i];
        if (!command->reply) {
            *node = command->node;
            if (command->needs_asking) {
                redisReply *asking_reply;
                TRY(receive_reply(&client->connections.items[*node], &asking_reply, error));
                freeReplyObject(asking_reply);
                command->needs_asking = false;
            }
            TRY(receive_reply(&client->connections.items[*node], &command->reply, error));
        }
    }
    return DIBS_OK;
}

/* Parses "MOVED 3999 host:port", or ASK. An empty host means the replying node's host. */
static bool follow_redirect(redis_client *client, redis_command *command) {
    const char *host = strrchr(command->reply->str, ' ');
    const char *colon = host ? strrchr(++host, ':') : NULL;
    if (!colon) {
        return false;
    }
    redis_address address = client->connections.items[command->node].address;
    address.port = (int)strtol(colon + 1, NULL, 10);
    if (colon > host) {
        snprintf(address.host, sizeof address.host, "%.*s", (int)(colon - host), host);
    }
    if (!find_node(client, &address, &command->node)) {
        return false;
    }
    command->needs_asking = redis_reply_is(command->reply, "ASK");
    if (!command->needs_asking) {
        client->slot_nodes[command->slot] = (uint16_t)(command->node + 1);
        client->topology_version++;
    }
    return true;
}

static bool may_retry(redis_client *client, redis_command *command) {
    const redisReply *reply = command->reply;
    if (redis_reply_is(reply, "MOVED") || redis_reply_is(reply, "ASK")) {
        return follow_redirect(client, command);
    }
    return redis_reply_is(reply, "TRYAGAIN") || redis_reply_is(reply, "CLUSTERDOWN") ||
           redis_reply_is(reply, "LOADING") || redis_reply_is(reply, "BUSY");
}

static dibs_status fail_reply(redis_client *client, const redisReply *reply, dibs_error *error) {
    const redis_url *url = &client->url;
    if (redis_reply_is(reply, "WRONGTYPE")) {
        return REDIS_FAIL(url, error, DIBS_ERROR_FORMAT, "the key holds something else");
    }
    if (redis_reply_is(reply, "NOAUTH")) {
        return REDIS_FAIL(url, error, DIBS_ERROR_IO, "Redis requires a password");
    }
    /* After a failover, the host name may resolve to the new primary. */
    if (redis_reply_is(reply, "READONLY")) {
        close_connections(client);
    }
    return REDIS_FAIL(url, error, DIBS_ERROR_UNAVAILABLE, "Redis replied: %s", reply->str);
}

/* Discards retryable error replies before the deadline, and fails for other errors. */
static dibs_status handle_error_replies(redis_client *client, bool is_before_deadline,
                                        bool *is_complete, dibs_error *error) {
    *is_complete = true;
    for (size_t i = 0; i < client->batch.commands.count; i++) {
        redis_command *command = &client->batch.commands.items[i];
        if (command->reply->type == REDIS_REPLY_ERROR) {
            bool is_retryable = may_retry(client, command);
            if (command->is_pinned && !is_retryable) {
                continue;
            }
            if (!is_before_deadline || !is_retryable) {
                return fail_reply(client, command->reply, error);
            }
            freeReplyObject(command->reply);
            command->reply = NULL;
            *is_complete = false;
        }
    }
    return DIBS_OK;
}

/* Other nodes may have unread replies, and the failed node's slots may have moved. */
static void reset_connections(redis_client *client, size_t failed_node) {
    close_connections(client);
    memset(client->slot_nodes, 0, sizeof client->slot_nodes);
    if (failed_node == client->seed_node) {
        client->seed_node = failed_node + 1 < client->connections.count ? failed_node + 1 : 0;
    }
}

dibs_status redis_client_run(redis_client *client, dibs_error *error) {
    if (client->batch.encoded.failed) {
        return FAIL_MEMORY(error);
    }
    int64_t deadline = clock_monotonic_ms() + client->url.timeout_ms;
    bool has_reconnected = false;
    bool is_complete = false;
    for (int round = 0; !is_complete; round++) {
        if (round >= IMMEDIATE_ATTEMPTS) {
            nanosleep(&(struct timespec){.tv_nsec = RETRY_DELAY_NS}, NULL);
        }
        size_t node = 0;
        dibs_status status = exchange_commands(client, &node, error);
        if (status == DIBS_OK) {
            TRY(handle_error_replies(client,
                                     round < IMMEDIATE_ATTEMPTS || clock_monotonic_ms() < deadline,
                                     &is_complete, error));
            continue;
        }
        reset_connections(client, node);
        /* Servers close idle connections, so reconnect once. */
        if (has_reconnected || !client->connections.items[node].is_closed_by_peer) {
            return status;
        }
        has_reconnected = true;
    }
    return DIBS_OK;
}

dibs_status redis_client_run_at(redis_client *client, const redis_address *address,
                                dibs_error *error) {
    if (client->batch.commands.count == 0 ||
        !find_node(client, address, &client->batch.commands.items[0].node)) {
        return FAIL_MEMORY(error);
    }
    client->batch.commands.items[0].is_pinned = true;
    return redis_client_run(client, error);
}

redis_address redis_client_get_address(const redis_client *client, size_t index) {
    return client->connections.items[client->batch.commands.items[index].node].address;
}
