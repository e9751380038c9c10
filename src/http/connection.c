/*
 * One client connection: reads a request, waits for its response, writes it, and repeats.
 *
 * Pipelined requests run one at a time, so each sees the effects of those before it. The common
 * case costs one recv and one sendmsg, with no allocation and no change to the epoll set.
 */
#include "base/clock.h"
#include "base/text.h"
#include "http/loop.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define MAX_UNUSED_EXCHANGES 64
#define MAX_REUSED_BUFFER_BYTES (8 << 10)
#define MAX_SMALL_BODY_BYTES (64 << 10)

static void on_socket_event(evutil_socket_t socket, short events, void *context);

/* If this fails, the connection's timeout closes it. */
static void watch_events(connection *self, short events) {
    if (events == self->watched_events) {
        return;
    }
    if (self->watched_events) {
        event_del(&self->event);
    }
    self->watched_events = events;
    if (events) {
        event_assign(&self->event, self->loop->base, self->socket, (short)(events | EV_PERSIST),
                     on_socket_event, self);
        event_add(&self->event, NULL);
    }
}

static void charge_memory(connection *self, memory_class class, size_t bytes) {
    if (bytes > 0 || self->charged_bytes > 0) {
        *self->loop->memory_usage[self->charged_class] -= self->charged_bytes;
        *self->loop->memory_usage[class] += bytes;
        self->charged_class = class;
        self->charged_bytes = bytes;
    }
}

/* Also restarts the timeout. */
static void set_state(connection *self, connection_state state) {
    if (self->state != CONNECTION_HANDLING) {
        TAILQ_REMOVE(&self->loop->waiting, self, link);
    }
    self->state = state;
    if (state != CONNECTION_HANDLING) {
        self->waiting_since_ms = clock_monotonic_ms();
        TAILQ_INSERT_TAIL(&self->loop->waiting, self, link);
    }
}

static bool begin_exchange(connection *self) {
    event_loop *loop = self->loop;
    self->exchange = STAILQ_FIRST(&loop->unused);
    if (self->exchange) {
        STAILQ_REMOVE_HEAD(&loop->unused, link);
        loop->unused_count--;
    } else if (!(self->exchange = calloc(1, sizeof(exchange)))) {
        return false;
    }
    self->exchange->connection = self;
    self->exchange->request.peer = (const struct sockaddr *)&self->peer;
    self->exchange->request.context = loop->options->context;
    return true;
}

static void end_exchange(connection *self) {
    event_loop *loop = self->loop;
    charge_memory(self, MEMORY_SMALL_REQUESTS, 0);
    if (!self->exchange) {
        return;
    }
    loop->recent_work += 1 + self->exchange->body.length / 1024;
    bool is_reused = loop->unused_count < MAX_UNUSED_EXCHANGES;
    exchange_reset(self->exchange, is_reused ? MAX_REUSED_BUFFER_BYTES : 0);
    if (is_reused) {
        STAILQ_INSERT_HEAD(&loop->unused, self->exchange, link);
        loop->unused_count++;
    } else {
        free(self->exchange);
    }
    self->exchange = NULL;
}

void connection_open(event_loop *loop, int socket, const struct sockaddr_in6 *peer) {
    connection *self = malloc(sizeof *self);
    if (!self) {
        close(socket);
        return;
    }
    *self =
        (connection){.loop = loop, .socket = socket, .state = CONNECTION_HANDLING, .peer = *peer};
    loop->connection_count++;
    set_state(self, CONNECTION_READING);
    watch_events(self, EV_READ);
}

void connection_close(connection *self) {
    set_state(self, CONNECTION_HANDLING);
    watch_events(self, 0);
    end_exchange(self);
    close(self->socket);
    buffer_free(&self->pipelined);
    self->loop->connection_count--;
    self->loop->recent_work++;
    free(self);
}

bool http_is_disconnected(const http_request *request) {
    struct pollfd client = {get_exchange(request)->connection->socket, POLLRDHUP, 0};
    return poll(&client, 1, 0) > 0;
}

/* Reading */

/* Returns false if the request was answered from its headers and its body must not be read. */
static bool handle_headers(connection *self) {
    exchange *current = self->exchange;
    self->loop->options->on_headers(&current->request);
    if (!current->has_body || current->status != 0) {
        return !current->has_body;
    }
    const char *expectation = http_get_header(&current->request, "Expect");
    if (expectation && current->parser.http_minor > 0 &&
        strcasecmp(expectation, "100-continue") == 0) {
        dibs_text interim = TEXT("HTTP/1.1 100 Continue\r\n\r\n");
        ssize_t sent = send(self->socket, interim.bytes, interim.length, MSG_NOSIGNAL);
        if (sent > 0 && (size_t)sent < interim.length) {
            shutdown(self->socket, SHUT_RDWR); /* the response stream is now corrupt */
        }
    }
    return true;
}

/* Consumes `input` up to the end of one request. Returns false if out of memory. */
static bool parse_input(connection *self, dibs_text *input) {
    bool is_new = !self->exchange;
    if (is_new && !begin_exchange(self)) {
        return false;
    }
    exchange *current = self->exchange;
    parse_result result = exchange_parse(current, input);
    if (result == PARSE_HEAD && handle_headers(self)) {
        result = exchange_parse(current, input);
    }
    if (result == PARSE_INCOMPLETE) {
        bool is_large = current->max_body_bytes > MAX_SMALL_BODY_BYTES;
        charge_memory(self, is_large ? MEMORY_LARGE_REQUESTS : MEMORY_SMALL_REQUESTS,
                      sizeof *current + current->head.capacity + current->body.capacity);
        if (is_new) {
            set_state(self, CONNECTION_READING);
        }
        return true;
    }
    /* After an incomplete request, the start of the next one is unknown. */
    current->keep_alive &= result == PARSE_COMPLETE;
    charge_memory(self, MEMORY_SMALL_REQUESTS, 0);
    set_state(self, CONNECTION_HANDLING);
    STAILQ_INSERT_TAIL(&self->loop->ready, current, link);
    self->loop->new_request_count++;
    return true;
}

static void read_input(connection *self) {
    event_loop *loop = self->loop;
    ssize_t length = recv(self->socket, loop->receive_buffer, sizeof loop->receive_buffer, 0);
    if (length < 0 && (errno == EAGAIN || errno == EINTR)) {
        return;
    }
    dibs_text input = {loop->receive_buffer, length};
    if (length > 0 && self->state == CONNECTION_LINGERING) {
        return;
    }
    if (length <= 0 || !parse_input(self, &input)) {
        connection_close(self);
        return;
    }
    if (input.length > 0 && self->exchange->keep_alive) {
        self->exchange->keep_alive = buffer_append_text(&self->pipelined, input);
    }
    loop_after_read(loop, self->charged_class);
}

static void begin_next_request(connection *self) {
    set_state(self, CONNECTION_READING);
    if (self->pipelined.length == 0) {
        return;
    }
    dibs_text input = text_slice_from(buffer_text(&self->pipelined), self->pipelined_offset);
    if (!parse_input(self, &input)) {
        connection_close(self);
        return;
    }
    self->pipelined_offset = self->pipelined.length - input.length;
    if (input.length == 0) {
        buffer_free(&self->pipelined);
        self->pipelined_offset = 0;
    }
}

/* Writing */

static void finish_response(connection *self) {
    bool keep_alive = self->exchange->keep_alive;
    end_exchange(self);
    watch_events(self, EV_READ);
    if (keep_alive) {
        begin_next_request(self);
    } else {
        shutdown(self->socket, SHUT_WR);
        buffer_free(&self->pipelined);
        set_state(self, CONNECTION_LINGERING);
    }
}

static void write_output(connection *self) {
    exchange *current = self->exchange;
    buffer *head = &current->head;
    buffer *body = &current->response_body;
    size_t head_offset = current->sent_bytes < head->length ? current->sent_bytes : head->length;
    dibs_text body_rest = text_slice_from(buffer_text(body), current->sent_bytes - head_offset);
    struct iovec parts[] = {{head->bytes + head_offset, head->length - head_offset},
                            {(char *)body_rest.bytes, body_rest.length}};
    ssize_t sent =
        sendmsg(self->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        connection_close(self);
        return;
    }
    current->sent_bytes += sent > 0 ? sent : 0;
    if (current->sent_bytes == head->length + body->length) {
        finish_response(self);
        return;
    }
    self->last_write_ms = clock_monotonic_ms();
    if (self->state != CONNECTION_WRITING) {
        charge_memory(self, MEMORY_RESPONSES,
                      body->length + current->body.length + self->pipelined.length);
        set_state(self, CONNECTION_WRITING);
        watch_events(self, EV_WRITE);
    }
}

void connection_send_response(connection *self) {
    exchange *current = self->exchange;
    current->keep_alive &= self->loop->stopped_at_ms == 0;
    if (!exchange_serialize_response(current)) {
        connection_close(self);
        return;
    }
    self->loop->response_counts[current->status]++;
    write_output(self);
}

static void on_socket_event(evutil_socket_t socket, short events, void *context) {
    (void)socket, (void)events;
    connection *self = context;
    if (self->state == CONNECTION_HANDLING) {
        watch_events(self, 0); /* the input can wait until the response is sent */
    } else if (self->state == CONNECTION_WRITING) {
        write_output(self);
    } else {
        read_input(self);
    }
}
