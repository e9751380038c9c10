/*
 * An HTTP request, its response, and the steps that produce one from the other.
 *
 * A step either responds or schedules the next step. Scheduling takes effect when the step returns,
 * so exactly one thread owns a request at any time. Steps on an event loop must not block. A
 * request stays valid after its client disconnects, and so does all text obtained from it.
 *
 * A function here that returns false or NULL has set an error response: the step just returns.
 */
#ifndef DIBS_HTTP_REQUEST_H
#define DIBS_HTTP_REQUEST_H

#include "base/buffer.h"

#include <sys/socket.h>

#define CONTENT_TYPE_JSON "application/json"
#define CONTENT_TYPE_TEXT "text/plain; charset=utf-8"
#define CONTENT_TYPE_SCRIPT "text/javascript; charset=utf-8"

typedef struct http_request http_request;
typedef void http_step(http_request *request);

/* Only the http module writes these fields, except `context` and `state`. */
struct http_request {
    const char *method;
    const char *path;  /* percent-encoded */
    const char *query; /* percent-encoded; "" if absent */
    dibs_text body;
    const struct sockaddr *peer;
    void *context; /* the application's data for every route */
    void *state;   /* the route handler's data */
};

/* Returns zeroed memory that is freed with the request. */
void *http_allocate(http_request *request, size_t size);

/* Returns the value of the first header called `name` that follows the value `previous`, or NULL.
 * A NULL `previous` starts at the first header. */
const char *http_find_header(const http_request *request, const char *name, const char *previous);

static inline const char *http_get_header(const http_request *request, const char *name) {
    return http_find_header(request, name, NULL);
}

/* Compares the Content-Type with `type`, ignoring its parameters. */
bool http_has_content_type(const http_request *request, const char *type);

/* Returns true if the client has closed its side of the connection. Asks the kernel, so the result
 * is current even if the event loop is not. */
bool http_is_disconnected(const http_request *request);

/* Responding. A later response replaces an earlier one and cancels a scheduled step. */

/* Returns the empty response body. `content_type` is a constant, or NULL for no body. */
buffer *http_respond(http_request *request, int status, const char *content_type);

/* Adds a header. Cache-Control, Retry-After and WWW-Authenticate replace a default. */
void http_add_header(http_request *request, const char *name, const char *value);

/* Responds with an RFC 9457 problem. The caller may add members, and then ends the object. */
buffer *http_begin_problem(http_request *request, int status, const char *detail);

/* Responds with a complete problem. Always returns false. */
__attribute__((format(printf, 3, 4))) bool http_reject(http_request *request, int status,
                                                       const char *format, ...);

bool http_reject_out_of_memory(http_request *request);

/* Scheduling */

/* For the handler of the headers: reads a body of at most `max_bytes`, then runs `next`. */
void http_read_body(http_request *request, size_t max_bytes, http_step *next);

/* Calls `handoff` on the event loop. Its recipient owns the request until it calls http_resume. */
void http_suspend(http_request *request, http_step *handoff, http_step *next);

/* Runs the scheduled step on the request's event loop. Any thread may call it. */
void http_resume(http_request *request);

typedef struct worker_pool worker_pool;

/* Runs `next` on a worker thread, where it may block. Responds 503 if the pool's queue is full. */
void http_defer(http_request *request, worker_pool *pool, http_step *next);

/* For a worker about to build a large response: blocks while unsent responses exceed their limit.
 */
void http_wait_for_output_memory(const http_request *request);

#endif
