#include "redis/url.h"

#include "base/error.h"
#include "base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define FAIL_URL(error, ...) FAIL(error, DIBS_ERROR_ARGUMENT, "the Redis URL " __VA_ARGS__)
#define DIGITS "0123456789"

static const struct scheme {
    const char *prefix;
    bool uses_tls;
} schemes[] = {
    {"redis://", false}, {"valkey://", false}, {"rediss://", true}, {"valkeys://", true}};

static const struct scheme *find_scheme(const char *location) {
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (strncasecmp(location, schemes[i].prefix, strlen(schemes[i].prefix)) == 0) {
            return &schemes[i];
        }
    }
    return NULL;
}

bool redis_is_url(const char *location) {
    return find_scheme(location) != NULL;
}

static dibs_status percent_decode(const char *component, const char *from, const char *end,
                                  char *to, size_t size, dibs_error *error) {
    size_t length = 0;
    for (; from < end; from++) {
        char byte = *from;
        if (byte == '%') {
            if (end - from < 3 || !isxdigit((uint8_t)from[1]) || !isxdigit((uint8_t)from[2])) {
                return FAIL_URL(error, "has a stray %% in its %s: write it as %%25", component);
            }
            byte = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        }
        if (byte == '\0') {
            return FAIL_URL(error, "has a NUL byte in its %s", component);
        }
        if (length + 1 == size) {
            return FAIL_URL(error, "has a %s of more than %zu bytes", component, length);
        }
        to[length++] = byte;
    }
    to[length] = '\0';
    return DIBS_OK;
}

static bool parse_number(const char *from, const char *end, int max, int *number) {
    uint64_t value = 0;
    bool is_valid = text_parse_uint((dibs_text){from, (size_t)(end - from)}, (uint64_t)max, &value);
    *number = (int)value;
    return is_valid;
}

static dibs_status parse_credentials(const char *from, const char *end, redis_url *url,
                                     dibs_error *error) {
    const char *colon = memchr(from, ':', (size_t)(end - from));
    if (colon) {
        TRY(percent_decode("user name", from, colon, url->user, sizeof url->user, error));
        from = colon + 1;
    }
    return percent_decode("password", from, end, url->password, sizeof url->password, error);
}

static dibs_status parse_address(const char *from, const char *end, redis_address *address,
                                 dibs_error *error) {
    bool is_bracketed = *from == '[';
    const char *host_end = memchr(from, is_bracketed ? ']' : ':', (size_t)(end - from));
    if (!host_end) {
        host_end = is_bracketed ? from : end;
    }
    if (host_end <= from + is_bracketed) {
        return FAIL_URL(error, "names no host");
    }
    TRY(percent_decode("host", from + is_bracketed, host_end, address->host, sizeof address->host,
                       error));

    const char *port = host_end + is_bracketed;
    address->port = 6379;
    if (port < end && (*port != ':' || !parse_number(port + 1, end, 65535, &address->port) ||
                       address->port == 0)) {
        return FAIL_URL(error, "needs a port from 1 to 65535");
    }
    return DIBS_OK;
}

static dibs_status parse_database(const char *from, const char *end, redis_url *url,
                                  dibs_error *error) {
    if (!parse_number(from, end, INT_MAX, &url->database)) {
        return FAIL_URL(error, "has a database that is not a number from 0 to %d", INT_MAX);
    }
    return DIBS_OK;
}

static dibs_status parse_timeout(const char *from, const char *end, redis_url *url,
                                 dibs_error *error) {
    char *stop;
    double seconds = strtod(from, &stop);
    if (stop != end || !(seconds >= 0.001 && seconds <= 3600)) {
        return FAIL_URL(error, "needs a timeout from 0.001 to 3600 seconds");
    }
    url->timeout_ms = (int)(seconds * 1000);
    return DIBS_OK;
}

/* `from` is at the question mark, or at the end. */
static dibs_status parse_query(const char *from, redis_url *url, dibs_error *error) {
    while (*from++) {
        const char *end = from + strcspn(from, "&");
        if (strncmp(from, "db=", 3) == 0) {
            TRY(parse_database(from + 3, end, url, error));
        } else if (strncmp(from, "timeout=", 8) == 0) {
            TRY(parse_timeout(from + 8, end, url, error));
        } else if (text_equal((dibs_text){from, (size_t)(end - from)}, TEXT("allow_data_loss=1"))) {
            url->allows_data_loss = true;
        } else {
            return FAIL_URL(error, "has an option other than db, timeout and allow_data_loss=1: "
                                   "write a ? in a key as %%3F");
        }
        from = end;
    }
    return DIBS_OK;
}

/* A first segment of digits is the database, unless an option has given one. */
static dibs_status parse_path(const char *from, const char *end, redis_url *url,
                              dibs_error *error) {
    from += from < end;
    const char *segment_end = from + strspn(from, DIGITS);
    if (url->database < 0) {
        url->database = 0;
        if (segment_end > from && (segment_end == end || *segment_end == '/')) {
            TRY(parse_database(from, segment_end, url, error));
            from = segment_end + (segment_end < end);
        }
    }
    return percent_decode("key", from, end, url->key, sizeof url->key, error);
}

dibs_status redis_url_parse(const char *location, redis_url *url, dibs_error *error) {
    const struct scheme *scheme = find_scheme(location);
    if (!scheme) {
        return FAIL_URL(error, "must start with redis://");
    }
    if (scheme->uses_tls) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "%s (TLS) is not supported: use redis:// through a local TLS tunnel",
                    scheme->prefix);
    }
    const char *host = location + strlen(scheme->prefix);
    const char *path = host + strcspn(host, "/?");
    const char *options = path + strcspn(path, "?");
    const char *at = strrchr(host, '@');
    if (at && at > path) {
        return FAIL_URL(error, "is ambiguous: write an @ in a key as %%40, "
                               "and a / or ? in a password as %%2F or %%3F");
    }
    *url = (redis_url){.database = -1};
    if (at) {
        TRY(parse_credentials(host, at, url, error));
        host = at + 1;
    }
    TRY(parse_address(host, path, &url->address, error));
    TRY(parse_query(options, url, error));
    TRY(parse_path(path, options, url, error));
    snprintf(url->display_name, sizeof url->display_name, "%s%.*s", scheme->prefix,
             (int)(options - host), host);
    return DIBS_OK;
}
