/* The private state of an event loop and its connections. */
#ifndef DIBS_HTTP_LOOP_H
#define DIBS_HTTP_LOOP_H

#include "http/exchange.h"
#include "http/server.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>

#define RECEIVE_BUFFER_BYTES (64 << 10)

typedef enum connection_state {
    CONNECTION_READING,   /* also when idle */
    CONNECTION_HANDLING,  /* a step owns the exchange, so the connection must stay open */
    CONNECTION_WRITING,   /* the socket's buffer is full */
    CONNECTION_LINGERING, /* discarding input, since closing now would reset the last response */
} connection_state;

/* Memory held for slow clients. Separate limits keep anonymous clients from evicting an upload. */
typedef enum memory_class {
    MEMORY_SMALL_REQUESTS,
    MEMORY_LARGE_REQUESTS,
    MEMORY_RESPONSES,
    MEMORY_CLASS_COUNT,
} memory_class;

typedef struct connection {
    struct event_loop *loop;
    TAILQ_ENTRY(connection) link;
    int socket;
    connection_state state;
    exchange *exchange; /* NULL between requests */
    buffer pipelined;   /* input that follows the current request */
    size_t pipelined_offset;
    int64_t waiting_since_ms;
    int64_t last_write_ms;
    size_t charged_bytes;
    memory_class charged_class;
    short watched_events;
    struct event event;
    struct sockaddr_in6 peer; /* or a sockaddr_in */
} connection;

typedef struct event_loop {
    const http_server_options *options;
    size_t max_connections;
    pthread_t thread;
    bool has_thread;
    struct event_base *base;
    int listener;
    struct event *accept_event;
    struct event *tick_event;
    int64_t stopped_at_ms; /* 0 while accepting */

    TAILQ_HEAD(, connection) waiting; /* all that are not HANDLING, longest wait first */
    exchange_queue ready;             /* requests with a step to run or a response to send */
    size_t new_request_count;         /* read since `ready` was last drained */
    exchange_queue unused;
    size_t unused_count;
    size_t recent_work, untrimmed_work;

    /* Points to this loop's counters, except for MEMORY_RESPONSES, which all loops share. */
    _Atomic size_t *memory_usage[MEMORY_CLASS_COUNT];
    _Atomic size_t request_memory[MEMORY_RESPONSES];

    /* Other threads use only these fields, so libevent needs no locks. */
    pthread_mutex_t lock;
    exchange_queue resumed;
    bool must_stop;
    int wakeup;
    struct event *wakeup_event;
    _Atomic uint64_t connection_count, dropped_count, response_counts[HTTP_STATUS_COUNT];

    char receive_buffer[RECEIVE_BUFFER_BYTES];
} event_loop;

/* Takes a zeroed loop with `options`, `max_connections`, `listener` and the shared counter set.
 * Call loop_destroy even if this fails. */
dibs_status loop_start(event_loop *loop, dibs_error *error);
void loop_request_stop(event_loop *loop);

/* Waits for the loop's thread, if it has one. */
void loop_destroy(event_loop *loop);

/* Called after a read: runs a full batch of requests, and enforces the limits on memory. */
void loop_after_read(event_loop *loop, memory_class charged_class);

/* Takes ownership of `socket`. */
void connection_open(event_loop *loop, int socket, const struct sockaddr_in6 *peer);
void connection_send_response(connection *self);
void connection_close(connection *self);

#endif
