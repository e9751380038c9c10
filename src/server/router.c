#include "server/router.h"

#include "base/clock.h"
#include "base/text.h"
#include "server/cors.h"
#include "server/handlers.h"

#include <inttypes.h>

#define MAX_BODY_BYTES (64 << 10)
#define MAX_LARGE_BODY_BYTES (16 << 20)
#define METHOD_LIST_BYTES 64
#define NS_PER_SECOND INT64_C(1000000000)
#define BURST_SECONDS 6
#define PASSWORD_RATE_DIVISOR 10

const route api_routes[] = {
    {"GET", "/v1/check", handle_check, .access = ACCESS_CHECK},
    {"POST", "/v1/check", handle_batch_check, .accepts_large_body = true},
    {"PUT", "/v1/owners/{id}", handle_claim, .access = ACCESS_TOKEN},
    {"GET", "/v1/owners/{id}", handle_get_owner, .access = ACCESS_TOKEN},
    {"DELETE", "/v1/owners/{id}", handle_release, .access = ACCESS_TOKEN},
    {"PUT", "/v1/owners/{id}/hold", handle_hold, .access = ACCESS_TOKEN},
    {"DELETE", "/v1/owners/{id}/hold", handle_end_hold, .access = ACCESS_TOKEN},
    {"GET", "/v1/lookup", handle_lookup, .access = ACCESS_TOKEN},
    {"GET", "/v1/policy", handle_policy, .access = ACCESS_PUBLIC},
    {"GET", "/healthz", handle_health, .access = ACCESS_PUBLIC, .rate_class = RATE_UNLIMITED},
    {"GET", "/readyz", handle_readiness, .access = ACCESS_PUBLIC, .rate_class = RATE_UNLIMITED},
    {"GET", "/dibs.js", handle_field_script, .access = ACCESS_PUBLIC, .rate_class = RATE_UNLIMITED},
    {"GET", "/openapi.json", handle_openapi, .access = ACCESS_PUBLIC},
    {"GET", "/metrics", handle_metrics, .access = ACCESS_TOKEN},
    {0},
};

/* Matching */

static bool match_path(const char *pattern, const char *path, dibs_text *id) {
    for (; *pattern == *path && *pattern != '{'; pattern++, path++) {
        if (*path == '\0') {
            return true;
        }
    }
    if (*pattern != '{') {
        return false;
    }
    *id = (dibs_text){path, strcspn(path, "/")};
    return id->length > 0 && strcmp(pattern + strlen("{id}"), path + id->length) == 0;
}

static const route *find_route(http_request *request, const char *method) {
    const route *const *extra = get_server_options(request)->extra_routes;
    const route *tables[] = {api_routes, extra[0], extra[1]};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const route *candidate = tables[i]; candidate && candidate->path; candidate++) {
            if (strcmp(candidate->method, method) == 0 &&
                match_path(candidate->path, request->path, &get_context(request)->path_id)) {
                return candidate;
            }
        }
    }
    return NULL;
}

static bool requires_token(const http_request *request, const route *matched) {
    return matched->access == ACCESS_TOKEN ||
           (matched->access == ACCESS_CHECK && get_server_options(request)->is_private);
}

/* Writes the methods of the request's path. Returns false if it has none. */
static bool list_methods(http_request *request, bool only_public, char list[METHOD_LIST_BYTES]) {
    static const char *const methods[] = {"GET", "POST", "PUT", "DELETE"};
    char *end = list;
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        const route *matched = find_route(request, methods[i]);
        if (matched && !(only_public && requires_token(request, matched))) {
            end = stpcpy(stpcpy(end, methods[i]), i == 0 ? ", HEAD, " : ", ");
        }
    }
    stpcpy(end, "OPTIONS");
    return end != list;
}

static void respond_without_route(http_request *request) {
    char methods[METHOD_LIST_BYTES];
    if (!list_methods(request, false, methods)) {
        http_reject(request, 404, "There is no such route. /openapi.json lists them.");
        return;
    }
    http_add_header(request, "Allow", methods);
    if (strcmp(request->method, "OPTIONS") != 0) {
        http_reject(request, 405, "This path accepts %s.", methods);
        return;
    }
    if (list_methods(request, true, methods)) {
        cors_add_preflight_headers(request, &get_server_options(request)->cors_origins, methods);
    }
    http_respond(request, 204, NULL);
}

/* Admission */

static ip_address get_client_address(http_request *request) {
    service *self = get_context(request)->service;
    ip_address client = get_socket_address(request->peer);
    const char *value = http_get_header(request, "X-Forwarded-For");
    if (value && !ranges_contain(&self->trusted_proxies, client)) {
        if (!atomic_exchange(&self->has_warned_of_proxy, true)) {
            char peer[ADDRESS_TEXT_BYTES];
            char message[256];
            format_address(client, peer);
            snprintf(message, sizeof message,
                     "ignoring X-Forwarded-For from %s, so its clients share one rate limit; if "
                     "that is your proxy and it sets this header, pass --trusted-proxy %s",
                     peer, peer);
            self->options.warn(self->options.context, message);
        }
        return client;
    }
    /* Repeated headers are one list. */
    buffer hops = {0};
    for (; value; value = http_find_header(request, "X-Forwarded-For", value)) {
        APPEND(&hops, ",");
        buffer_append_string(&hops, value);
    }
    client = resolve_forwarded_client(&self->trusted_proxies, client,
                                      hops.failed ? TEXT("") : buffer_text(&hops));
    buffer_free(&hops);
    return client;
}

static bool check_rate_limit(http_request *request, rate_class class) {
    service *self = get_context(request)->service;
    int64_t rate = self->options.rate_limit;
    if (rate == 0 || get_context(request)->has_token || class == RATE_UNLIMITED) {
        return true;
    }
    rate_quota quota = class == RATE_PASSWORD
                           ? (rate_quota){class, PASSWORD_RATE_DIVISOR * NS_PER_SECOND / rate, rate}
                           : (rate_quota){class, NS_PER_SECOND / rate, BURST_SECONDS * rate};
    int64_t wait_ns = rate_limiter_acquire(self->rate_limiter, get_client_address(request), quota,
                                           clock_nanoseconds(CLOCK_MONOTONIC));
    if (wait_ns == 0) {
        return true;
    }
    char seconds[24];
    snprintf(seconds, sizeof seconds, "%" PRId64, (wait_ns + NS_PER_SECOND - 1) / NS_PER_SECOND);
    http_add_header(request, "Retry-After", seconds);
    return http_reject(request, 429, "Too many requests came from this address.");
}

static void reject_unauthorized(http_request *request) {
    const char *detail = "This route needs the token, as 'Authorization: Bearer TOKEN'.";
    if (get_context(request)->service->tokens.count == 0) {
        detail = "This route needs a token, and the server has none: see DIBS_TOKEN.";
    } else if (http_get_header(request, "Authorization")) {
        detail = "The token is wrong.";
    }
    http_reject(request, 401, "%s", detail);
}

void route_request(http_request *request) {
    service *self = request->context;
    request_context *context = request->context = http_allocate(request, sizeof *context);
    if (!context) {
        return;
    }
    context->service = self;
    context->has_token = tokens_accept(&self->tokens, http_get_header(request, "Authorization"));
    bool is_head = strcmp(request->method, "HEAD") == 0;
    const route *matched = find_route(request, is_head ? "GET" : request->method);
    if (!matched) {
        respond_without_route(request);
        return;
    }
    bool is_public = !requires_token(request, matched);
    if (is_public) {
        cors_add_headers(request, &self->options.cors_origins);
    }
    if (!check_rate_limit(request, matched->rate_class)) {
        return;
    }
    if (is_public || context->has_token) {
        http_read_body(request, matched->accepts_large_body ? MAX_LARGE_BODY_BYTES : MAX_BODY_BYTES,
                       matched->handler);
    } else {
        reject_unauthorized(request);
    }
}
