/* The private state of one request and its response, shared by the files of the http module. */
#ifndef DIBS_HTTP_EXCHANGE_H
#define DIBS_HTTP_EXCHANGE_H

#include "http/request.h"

#include <llhttp.h>
#include <stddef.h>
#include <sys/queue.h>

#define HTTP_MAX_HEADER_BYTES (32 << 10)
#define EXCHANGE_ARENA_BYTES 1024

typedef struct exchange {
    http_request request; /* first, so that the two pointers convert */
    struct connection *connection;
    STAILQ_ENTRY(exchange) link;

    llhttp_t parser;
    size_t framing_bytes; /* parsed since the last byte of body data */
    size_t headers_offset;
    size_t max_body_bytes;
    char last_head_byte;
    bool is_head_complete;
    bool is_complete;
    bool has_body;
    bool keep_alive;
    struct json_t *json;

    http_step *next;
    http_step *handoff;
    worker_pool *pool;

    int status; /* 0 until there is a response */
    const char *content_type;
    size_t sent_bytes;

    size_t arena_used;
    struct allocation *allocations;

    /* exchange_reset zeroes the fields above, and keeps the capacity of those below. */
    buffer
        head; /* NUL-terminated: the target, then header names and values; later the response's */
    buffer body;
    buffer response_headers;
    buffer response_body;
    _Alignas(max_align_t) char arena[EXCHANGE_ARENA_BYTES];
} exchange;

typedef STAILQ_HEAD(exchange_queue, exchange) exchange_queue;

static inline exchange *get_exchange(const http_request *request) {
    return (exchange *)request;
}

/* Prepares a used or zeroed exchange for a new request. Frees buffers above `max_kept_bytes`. */
void exchange_reset(exchange *self, size_t max_kept_bytes);

/* Runs scheduled steps until one responds or suspends. */
void exchange_run_steps(exchange *self);

typedef enum parse_result {
    PARSE_INCOMPLETE, /* all input is consumed */
    PARSE_HEAD,       /* the headers have ended: set `max_body_bytes` and call again */
    PARSE_COMPLETE,   /* the rest of the input belongs to the next request */
    PARSE_REJECTED,   /* the error response is set */
} parse_result;

/* Consumes the next bytes of the request from `input`. */
parse_result exchange_parse(exchange *self, dibs_text *input);

/* Replaces `head` with the response's status line and headers. Returns false if out of memory. */
bool exchange_serialize_response(exchange *self);

#endif
