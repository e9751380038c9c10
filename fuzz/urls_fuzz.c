/* Parses Redis and PostgreSQL URLs without connecting. An encoded password must round-trip, and an
 * unencoded one must not appear in any message. */
#include "fuzz.h"
#include "redis/url.h"
#include "store/postgres/connection.h"

#include <stdio.h>

#define SECRET "Zq7secretZq7"

static char *format_url(const char *scheme, const char *password, const char *suffix) {
    char *url;
    REQUIRE(asprintf(&url, "%s://user:%s%s@host.invalid/base", scheme, password, suffix) >= 0);
    return url;
}

static void check_whole_url(const char *text) {
    redis_url url;
    dibs_error error;
    if (redis_url_parse(text, &url, &error) == DIBS_OK) {
        REQUIRE(redis_is_url(text) && strncasecmp(text, "rediss", 6) != 0);
        REQUIRE(url.address.host[0] && url.address.port > 0 && url.address.port <= UINT16_MAX);
        REQUIRE(url.database >= 0 && url.timeout_ms >= 0);
    }
    postgres_check_url(text, &error);
}

static void check_encoded_password(const char *password) {
    char *encoded = percent_encode_all(dibs_text_of(password));
    char *text = format_url("redis", encoded, "");
    redis_url url;
    dibs_error error;
    if (*password && strlen(password) < sizeof url.password) {
        REQUIRE(redis_url_parse(text, &url, &error) == DIBS_OK);
        REQUIRE(strcmp(url.password, password) == 0 && strcmp(url.key, "base") == 0);
    }
    free(text);
    text = format_url("postgres", encoded, "");
    REQUIRE((postgres_check_url(text, &error) == DIBS_OK) == !strcasestr(password, "password="));
    free(text);
    free(encoded);
}

static void check_raw_password(const char *password) {
    char *text = format_url("redis", password, SECRET);
    redis_url url;
    dibs_error error;
    REQUIRE(!strstr(
        redis_url_parse(text, &url, &error) == DIBS_OK ? url.display_name : error.message, SECRET));
    free(text);
    text = format_url("postgres", password, SECRET);
    PQconninfoOption *options =
        postgres_check_url(text, &error) == DIBS_OK ? PQconninfoParse(text, NULL) : NULL;
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        REQUIRE(!option->val || !strstr(option->val, SECRET) ||
                strcmp(option->keyword, "password") == 0);
    }
    PQconninfoFree(options);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = copy_exact_string(make_input_text(data, size));
    check_whole_url(text);
    check_encoded_password(text);
    /* With an equals sign it could form a valid URL, in which the rest is a parameter. */
    if (!strchr(text, '=')) {
        check_raw_password(text);
    }
    free(text);
    return 0;
}
