/* The state that the router and the API's handlers share. */
#ifndef DIBS_SERVER_SERVICE_H
#define DIBS_SERVER_SERVICE_H

#include "http/server.h"
#include "server/rate_limit.h"
#include "server/route.h"
#include "server/tokens.h"

#include <stdatomic.h>

typedef struct service {
    dibs_registry *registry;
    server_options options;
    http_server *http;
    token_set tokens;
    address_ranges trusted_proxies;
    rate_limiter *rate_limiter;
    worker_pool *pools[POOL_COUNT];
    _Atomic int64_t last_warning_ms;
    atomic_bool has_warned_of_proxy;
} service;

/* The `context` of a request that the router has accepted. */
typedef struct request_context {
    service *service;
    bool has_token;
    dibs_text path_id; /* the path's "{id}", percent-encoded */
} request_context;

static inline request_context *get_context(const http_request *request) {
    return request->context;
}

/* Passes on at most one message per second, so that a failing store cannot flood the log. */
void log_warning(void *context, const char *message);

/* Runs `next`, which reads the store: on a worker if that may wait for a network, else now. */
void run_store_read(http_request *request, http_step *next);

#endif
