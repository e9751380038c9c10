#include "server/cors.h"

#include "base/error.h"

#include <strings.h>

static bool is_origin(const char *text) {
    const char *host = strstr(text, "://");
    return host && host != text && host[3] != '\0' && !strpbrk(host + 3, "/?#*, ");
}

/* Browsers omit a default port, so an origin that has one would never match. */
static bool has_default_port(const char *origin) {
    const char *port = strncasecmp(origin, "https:", 6) == 0 ? ":443" : ":80";
    return strcmp(strrchr(origin, ':'), port) == 0;
}

dibs_status cors_validate_origins(const string_array *origins, dibs_error *error) {
    for (size_t i = 0; i < origins->count; i++) {
        const char *origin = origins->items[i];
        if (strcmp(origin, "*") != 0 && (!is_origin(origin) || has_default_port(origin))) {
            return FAIL(error, DIBS_ERROR_ARGUMENT,
                        "CORS origin '%s' must be * or like https://example.com, with no path, "
                        "default port or trailing slash",
                        origin);
        }
    }
    return DIBS_OK;
}

static bool allow_origin(http_request *request, const string_array *origins) {
    if (origins->count == 0) {
        return false;
    }
    http_add_header(request, "Vary", "Origin");
    const char *origin = http_get_header(request, "Origin");
    for (size_t i = 0; origin && i < origins->count; i++) {
        bool is_wildcard = strcmp(origins->items[i], "*") == 0;
        if (is_wildcard || strcasecmp(origins->items[i], origin) == 0) {
            http_add_header(request, "Access-Control-Allow-Origin", is_wildcard ? "*" : origin);
            return true;
        }
    }
    return false;
}

void cors_add_headers(http_request *request, const string_array *origins) {
    if (allow_origin(request, origins)) {
        http_add_header(request, "Access-Control-Expose-Headers", "Retry-After");
    }
}

void cors_add_preflight_headers(http_request *request, const string_array *origins,
                                const char *methods) {
    if (allow_origin(request, origins)) {
        http_add_header(request, "Access-Control-Allow-Methods", methods);
        http_add_header(request, "Access-Control-Allow-Headers", "Content-Type");
        http_add_header(request, "Access-Control-Max-Age", "7200");
    }
}
