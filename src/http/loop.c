/*
 * An event loop: accepts connections, runs their requests' steps, and enforces the limits on
 * connections, memory and time. Each limit closes the connection that has waited longest.
 */
#include "http/loop.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define TICK_MS 100
#define STALL_MS 1000 /* after this wait, a connection may be closed to stay within a limit */
#define STOP_GRACE_MS 5000
#define LINGER_MS 5000
#define REQUESTS_PER_BATCH 32 /* few enough to stay in the CPU cache */
#define TRIM_AFTER_WORK 1000

static const size_t memory_limits[MEMORY_CLASS_COUNT] = {
    [MEMORY_SMALL_REQUESTS] = 32 << 20,
    [MEMORY_LARGE_REQUESTS] = 128 << 20,
    [MEMORY_RESPONSES] = 128 << 20,
};

static _Thread_local event_loop *current_loop;

/* Running requests */

void http_resume(http_request *request) {
    exchange *resumed = get_exchange(request);
    event_loop *loop = resumed->connection->loop;
    if (loop == current_loop) {
        STAILQ_INSERT_TAIL(&loop->ready, resumed, link);
        return;
    }
    /* The write is under the lock, since the loop may be freed once it has the request. */
    pthread_mutex_lock(&loop->lock);
    if (STAILQ_EMPTY(&loop->resumed)) {
        eventfd_write(loop->wakeup, 1);
    }
    STAILQ_INSERT_TAIL(&loop->resumed, resumed, link);
    pthread_mutex_unlock(&loop->lock);
}

static void run_ready_requests(event_loop *loop) {
    while (!STAILQ_EMPTY(&loop->ready)) {
        exchange *next = STAILQ_FIRST(&loop->ready);
        STAILQ_REMOVE_HEAD(&loop->ready, link);
        exchange_run_steps(next);
        http_step *handoff = next->handoff;
        next->handoff = NULL;
        if (handoff) {
            handoff(&next->request);
        } else {
            connection_send_response(next->connection);
        }
        if (STAILQ_EMPTY(&loop->ready)) {
            loop->options->on_idle();
        }
    }
    loop->new_request_count = 0;
}

/* Limits */

static bool is_over_memory_limit(const event_loop *loop, memory_class class) {
    return *loop->memory_usage[class] > memory_limits[class];
}

void http_wait_for_output_memory(const http_request *request) {
    while (is_over_memory_limit(get_exchange(request)->connection->loop, MEMORY_RESPONSES)) {
        usleep(1000);
    }
}

static bool is_full(const event_loop *loop) {
    return loop->connection_count >= loop->max_connections;
}

static bool must_close(const event_loop *loop, const connection *client, int64_t now_ms) {
    int64_t wait_ms = now_ms - client->waiting_since_ms;
    if (client->charged_bytes > 0 && is_over_memory_limit(loop, client->charged_class) &&
        (client->state != CONNECTION_WRITING || now_ms - client->last_write_ms >= STALL_MS)) {
        return true;
    }
    if (loop->stopped_at_ms) {
        /* One tick of delay lets a request that was already sent be read. */
        int64_t stopping_ms = now_ms - loop->stopped_at_ms;
        return client->exchange ? stopping_ms >= STOP_GRACE_MS && wait_ms >= STALL_MS
                                : stopping_ms >= TICK_MS;
    }
    return wait_ms >= loop->options->timeout_seconds * INT64_C(1000) ||
           (wait_ms >= STALL_MS && is_full(loop)) ||
           (wait_ms >= LINGER_MS && client->state == CONNECTION_LINGERING);
}

static void enforce_limits(event_loop *loop) {
    int64_t now_ms = clock_monotonic_ms();
    for (connection *client = TAILQ_FIRST(&loop->waiting), *next; client; client = next) {
        next = TAILQ_NEXT(client, link);
        if (must_close(loop, client, now_ms)) {
            loop->dropped_count += client->exchange || is_full(loop);
            connection_close(client);
        }
    }
}

void loop_after_read(event_loop *loop, memory_class charged_class) {
    if (loop->new_request_count >= REQUESTS_PER_BATCH) {
        run_ready_requests(loop);
    }
    if (charged_class != MEMORY_RESPONSES && is_over_memory_limit(loop, charged_class)) {
        enforce_limits(loop);
    }
}

/* malloc would keep the memory that a burst of connections or a large request needed. */
static void trim_memory_when_idle(event_loop *loop) {
    loop->untrimmed_work += loop->recent_work;
    if (loop->recent_work <= 1 && loop->untrimmed_work > TRIM_AFTER_WORK) {
        malloc_trim(0);
        loop->untrimmed_work = 0;
    }
    loop->recent_work = 0;
}

/* Events */

static void on_tick(evutil_socket_t unused, short events, void *context) {
    (void)unused, (void)events;
    event_loop *loop = context;
    enforce_limits(loop);
    trim_memory_when_idle(loop);
    if (!loop->stopped_at_ms && !is_full(loop)) {
        event_add(loop->accept_event, NULL);
    }
}

/* At the limit, or after an error such as EMFILE, the next tick resumes accepting. */
static void on_accept(evutil_socket_t listener, short events, void *context) {
    (void)events;
    event_loop *loop = context;
    while (!is_full(loop)) {
        struct sockaddr_in6 peer = {0};
        int socket = accept4(listener, (struct sockaddr *)&peer, &(socklen_t){sizeof peer},
                             SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket >= 0) {
            connection_open(loop, socket, &peer);
        } else if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) {
            return;
        } else {
            char message[128];
            snprintf(message, sizeof message, "cannot accept a connection: %s", strerror(errno));
            loop->options->warn(loop->options->context, message);
            break;
        }
    }
    event_del(loop->accept_event);
}

static void on_wakeup(evutil_socket_t wakeup, short events, void *context) {
    (void)events;
    event_loop *loop = context;
    eventfd_read(wakeup, &(eventfd_t){0});
    pthread_mutex_lock(&loop->lock);
    STAILQ_CONCAT(&loop->ready, &loop->resumed);
    bool must_stop = loop->must_stop;
    pthread_mutex_unlock(&loop->lock);
    if (must_stop && !loop->stopped_at_ms) {
        loop->stopped_at_ms = clock_monotonic_ms();
        event_del(loop->accept_event);
        close(loop->listener);
        loop->listener = -1;
    }
}

/* Life cycle */

static void *run_loop(void *context) {
    event_loop *loop = current_loop = context;
    while (!loop->stopped_at_ms || loop->connection_count > 0) {
        event_base_loop(loop->base, EVLOOP_ONCE);
        run_ready_requests(loop);
    }
    return NULL;
}

static bool add_event(event_loop *loop, int descriptor, event_callback_fn callback,
                      struct event **event) {
    struct timeval tick = {.tv_usec = (suseconds_t)TICK_MS * 1000};
    *event = event_new(loop->base, descriptor, descriptor < 0 ? EV_PERSIST : EV_PERSIST | EV_READ,
                       callback, loop);
    return *event && event_add(*event, descriptor < 0 ? &tick : NULL) == 0;
}

dibs_status loop_start(event_loop *loop, dibs_error *error) {
    TAILQ_INIT(&loop->waiting);
    STAILQ_INIT(&loop->ready);
    STAILQ_INIT(&loop->unused);
    STAILQ_INIT(&loop->resumed);
    loop->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; i < MEMORY_RESPONSES; i++) {
        loop->memory_usage[i] = &loop->request_memory[i];
    }
    loop->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop->wakeup < 0 || !(loop->base = event_base_new()) ||
        !add_event(loop, loop->wakeup, on_wakeup, &loop->wakeup_event) ||
        !add_event(loop, loop->listener, on_accept, &loop->accept_event) ||
        !add_event(loop, -1, on_tick, &loop->tick_event)) {
        return FAIL(error, DIBS_ERROR_IO, "cannot start an event loop: %s", strerror(errno));
    }
    TRY(thread_start(&loop->thread, run_loop, loop, error));
    loop->has_thread = true;
    return DIBS_OK;
}

void loop_request_stop(event_loop *loop) {
    pthread_mutex_lock(&loop->lock);
    loop->must_stop = true;
    eventfd_write(loop->wakeup, 1);
    pthread_mutex_unlock(&loop->lock);
}

void loop_destroy(event_loop *loop) {
    if (loop->has_thread) {
        pthread_join(loop->thread, NULL);
    }
    for (exchange *unused = STAILQ_FIRST(&loop->unused), *next; unused; unused = next) {
        next = STAILQ_NEXT(unused, link);
        exchange_reset(unused, 0);
        free(unused);
    }
    struct event *events[] = {loop->wakeup_event, loop->accept_event, loop->tick_event};
    for (size_t i = 0; i < sizeof events / sizeof(struct event *) && events[i]; i++) {
        event_free(events[i]);
    }
    if (loop->base) {
        event_base_free(loop->base);
    }
    close(loop->wakeup);
    close(loop->listener);
}
