/* Routes as data, so that the router enforces access and limits in one place, and the functions
 * that route handlers share. http/request.h explains steps. */
#ifndef DIBS_SERVER_ROUTE_H
#define DIBS_SERVER_ROUTE_H

#include "http/parameters.h"
#include "server/server.h"

/* Zero is the strictest value, so that a route is never public by omission. */
typedef enum route_access {
    ACCESS_TOKEN,
    ACCESS_CHECK, /* public, unless the server is private */
    ACCESS_PUBLIC,
} route_access;

/* A client without a token has a separate quota in each class. */
typedef enum rate_class {
    RATE_GENERAL,
    RATE_PASSWORD, /* a tenth of the general rate, for routes that hash a password */
    RATE_UNLIMITED,
} rate_class;

/* A table of routes ends with a zeroed entry. */
typedef struct route {
    const char *method; /* "GET" also matches HEAD */
    const char *path;   /* "{id}" matches one segment */
    http_step *handler;
    route_access access;
    rate_class rate_class;
    bool accepts_large_body;
} route;

/* Separate pools, so that one kind of work never delays another. */
typedef enum pool_kind {
    POOL_READS,
    POOL_BATCHES,
    POOL_PASSWORDS, /* low priority */
    POOL_COUNT,
} pool_kind;

dibs_registry *get_registry(const http_request *request);
const server_options *get_server_options(const http_request *request);

/* Runs `next` on a worker thread, or responds 503 if that pool's queue is full. */
void defer_to_pool(http_request *request, pool_kind pool, http_step *next);

/* Responds 400 for an invalid argument, 503 for a temporary failure, and otherwise 500. The cause
 * of a 5xx is logged, and is sent only to a client with a token. */
void respond_with_error(http_request *request, const dibs_error *error);

/* Begins the 409 or 422 problem for a refused name. The caller ends the JSON object. */
buffer *begin_refusal(http_request *request, dibs_answer answer);

/* Responds 200 with a static file of the given type. */
void respond_with_file(http_request *request, const char *content_type, dibs_text content);

#endif
