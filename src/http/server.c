/* Opens one listening socket per event loop on the same port, and starts and stops the loops. */
#include "base/error.h"
#include "base/text.h"
#include "http/loop.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <unistd.h>

#define HOST_BYTES 256

struct http_server {
    http_server_options options;
    struct sockaddr_in6 address; /* or a sockaddr_in, whose port has the same offset */
    socklen_t address_size;
    char url[HOST_BYTES + 32];
    _Atomic size_t response_memory;
    unsigned started_count;
    event_loop loops[];
};

/* Raises the limit on open files, and leaves descriptors for the rest of the process. */
static unsigned fit_connection_limit(unsigned max_connections, unsigned loop_count) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    struct rlimit raised = {files.rlim_max, files.rlim_max};
    rlim_t limit = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
    rlim_t reserved = 128 + 16 * loop_count;
    rlim_t available = limit > 2 * reserved ? limit - reserved : limit / 2;
    return available < max_connections ? available : max_connections;
}

static bool split_address(const char *address, char host[HOST_BYTES], const char **port) {
    const char *colon = strrchr(address, ':');
    if (!colon) {
        return false;
    }
    size_t length = colon - address;
    size_t bracket = length >= 2 && address[0] == '[' && colon[-1] == ']';
    snprintf(host, HOST_BYTES, "%.*s", (int)(length - 2 * bracket), address + bracket);
    *port = colon + 1;
    return host[0] && length < HOST_BYTES && (bracket || !strchr(host, ':')) &&
           text_parse_uint(dibs_text_of(*port), UINT16_MAX, &(uint64_t){0});
}

static dibs_status resolve_address(http_server *server, dibs_error *error) {
    const char *address = server->options.address;
    char host[HOST_BYTES];
    const char *port = NULL;
    if (!split_address(address, host, &port)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "cannot listen on '%s': give HOST:PORT, such as 127.0.0.1:8080 or [::]:8080",
                    address);
    }
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *result = NULL;
    int code = getaddrinfo(host, port, &hints, &result);
    if (code != 0) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "cannot listen on %s: %s", address,
                    gai_strerror(code));
    }
    memcpy(&server->address, result->ai_addr, result->ai_addrlen);
    server->address_size = result->ai_addrlen;
    freeaddrinfo(result);
    return DIBS_OK;
}

static bool enable_option(int socket, int level, int option) {
    return setsockopt(socket, level, option, &(int){1}, sizeof(int)) == 0;
}

/* The first socket sets SO_REUSEPORT only after binding, so a second server on the port fails. */
static dibs_status open_listener(http_server *server, int *result, dibs_error *error) {
    struct sockaddr *address = (struct sockaddr *)&server->address;
    int listener = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 && enable_option(listener, SOL_SOCKET, SO_REUSEADDR) &&
        enable_option(listener, IPPROTO_TCP, TCP_NODELAY) &&
        (server->started_count == 0 || enable_option(listener, SOL_SOCKET, SO_REUSEPORT)) &&
        bind(listener, address, server->address_size) == 0 && listen(listener, INT_MAX) == 0 &&
        enable_option(listener, SOL_SOCKET, SO_REUSEPORT) &&
        getsockname(listener, address, &server->address_size) == 0) {
        *result = listener;
        return DIBS_OK;
    }
    error_set(error, DIBS_ERROR_IO, "cannot listen on %s: %s; --listen chooses another address",
              server->options.address, strerror(errno));
    if (listener >= 0) {
        close(listener);
    }
    return DIBS_ERROR_IO;
}

dibs_status http_server_start(const http_server_options *options, http_server **result,
                              dibs_error *error) {
    /* Otherwise one large request raises both thresholds, and each thread keeps that much. */
    mallopt(M_MMAP_THRESHOLD, 512 << 10);
    mallopt(M_TRIM_THRESHOLD, 1 << 20);
    unsigned loop_count = options->loop_count;
    http_server *server = *result = calloc(1, sizeof *server + loop_count * sizeof(event_loop));
    if (!server) {
        return FAIL_MEMORY(error);
    }
    server->options = *options;
    server->options.max_connections = fit_connection_limit(options->max_connections, loop_count);
    TRY(resolve_address(server, error));
    while (server->started_count < loop_count) {
        event_loop *loop = &server->loops[server->started_count];
        loop->options = &server->options;
        loop->max_connections = (server->options.max_connections + loop_count - 1) / loop_count;
        loop->memory_usage[MEMORY_RESPONSES] = &server->response_memory;
        TRY(open_listener(server, &loop->listener, error));
        server->started_count++;
        TRY(loop_start(loop, error));
    }
    int host_length = (int)(strrchr(options->address, ':') - options->address);
    snprintf(server->url, sizeof server->url, "http://%.*s:%d", host_length, options->address,
             ntohs(server->address.sin6_port));
    return DIBS_OK;
}

void http_server_stop(http_server *server) {
    for (unsigned i = 0; server && i < server->started_count; i++) {
        loop_request_stop(&server->loops[i]);
    }
    for (unsigned i = 0; server && i < server->started_count; i++) {
        loop_destroy(&server->loops[i]);
    }
    free(server);
}

const char *http_server_get_url(const http_server *server) {
    return server->url;
}

void http_server_get_metrics(const http_server *server, http_metrics *metrics) {
    *metrics = (http_metrics){.max_connections = server->options.max_connections};
    for (unsigned i = 0; i < server->options.loop_count; i++) {
        const event_loop *loop = &server->loops[i];
        metrics->connections += loop->connection_count;
        metrics->dropped_connections += loop->dropped_count;
        for (int status = 0; status < HTTP_STATUS_COUNT; status++) {
            metrics->responses[status] += loop->response_counts[status];
        }
    }
}
