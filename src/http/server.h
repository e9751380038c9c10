/* An HTTP/1.1 server: event loops on their own threads that share one listening address. */
#ifndef DIBS_HTTP_SERVER_H
#define DIBS_HTTP_SERVER_H

#include "http/request.h"

#define HTTP_STATUS_COUNT 600

typedef struct http_server http_server;

typedef struct http_server_options {
    const char *address; /* "HOST:PORT" or "[IPV6]:PORT"; port 0 selects a free port */
    unsigned loop_count;
    unsigned max_connections; /* lowered to fit the limit on open files */
    unsigned timeout_seconds; /* for a client to idle, to send a request or to read a response */

    /* The first step, before the body is read: responds, or calls http_read_body. The request's
     * `context` starts as the one below. */
    http_step *on_headers;
    /* Called on an event loop that has no more steps to run. It may resume suspended requests. */
    void (*on_idle)(void);
    void (*warn)(void *context, const char *message);
    void *context;
} http_server_options;

typedef struct http_metrics {
    uint64_t max_connections;
    uint64_t connections;
    uint64_t dropped_connections; /* closed for stalling, or to stay within a limit */
    uint64_t responses[HTTP_STATUS_COUNT];
} http_metrics;

/* Sets `*result` before the first request arrives. Call http_server_stop even if this fails. */
dibs_status http_server_start(const http_server_options *options, http_server **result,
                              dibs_error *error);

/* Stops accepting, completes the requests in progress, and frees the server. Accepts NULL. */
void http_server_stop(http_server *server);

const char *http_server_get_url(const http_server *server);
void http_server_get_metrics(const http_server *server, http_metrics *metrics);

#endif
