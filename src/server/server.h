/* The HTTP API of a registry. */
#ifndef DIBS_SERVER_SERVER_H
#define DIBS_SERVER_SERVER_H

#include "base/array.h"

#include <dibs/registry.h>

#define SERVER_DEFAULT_ADDRESS "127.0.0.1:8080"
#define SERVER_DEFAULT_RATE_LIMIT 10
#define SERVER_DEFAULT_TIMEOUT_SECONDS 60
#define SERVER_DEFAULT_MAX_CONNECTIONS 20000

typedef ARRAY(const char *) string_array;

typedef struct server_options {
    const char *address;      /* "HOST:PORT"; port 0 selects a free port */
    unsigned thread_count;    /* event loops; 0 means one per CPU that the process may use */
    unsigned max_connections; /* further connections wait to be accepted */
    unsigned timeout_seconds; /* for a client to idle, to send a request or to read a response */
    const char *token;        /* or NULL */
    const char *token_file;   /* or NULL; one token per line */
    bool is_token_expected;   /* warn at startup if there is no token */
    unsigned rate_limit;      /* requests per second per client without a token; 0 is unlimited */
    string_array trusted_proxies; /* addresses or CIDR ranges */
    string_array cors_origins;
    bool is_private; /* checks require a token */

    /* Up to two more route tables, and data for their handlers. */
    const struct route *extra_routes[2];
    const void *extra_config;

    /* Called once, when the server accepts connections at `url`. */
    void (*on_listening)(void *context, const char *url);
    /* Receives messages for the operator, on any thread. */
    void (*warn)(void *context, const char *message);
    void *context;
} server_options;

/* Serves until SIGTERM or SIGINT, then completes the requests in progress and returns. */
dibs_status server_run(dibs_registry *registry, const server_options *options, dibs_error *error);

#endif
