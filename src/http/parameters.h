/* Reads a request's query parameters and JSON body. On false, the error response is set. */
#ifndef DIBS_HTTP_PARAMETERS_H
#define DIBS_HTTP_PARAMETERS_H

#include "http/request.h"

#include <jansson.h>

#define HTTP_MAX_JSON_VALUES 1000000

/* An absent optional value leaves `*value` unchanged. Integers and flags are always optional. */
typedef enum presence {
    OPTIONAL,
    REQUIRED
} presence;

/* Percent-decodes to arbitrary bytes, NUL included. */
bool http_decode_path_segment(http_request *request, dibs_text encoded, dibs_text *value);

bool http_get_query_text(http_request *request, const char *key, presence mode, dibs_text *value);
bool http_get_query_integer(http_request *request, const char *key, uint64_t max, uint64_t *value);
bool http_get_query_flag(http_request *request, const char *key, bool *value);

/* Rejects any query parameter outside the NULL-terminated `keys`. */
bool http_check_query_keys(http_request *request, const char *const *keys);

/* Parses the body as a JSON object with no fields outside the NULL-terminated `keys`. */
bool http_parse_json(http_request *request, const char *const *keys);

/* Returns a field of that object, or NULL if it is absent. */
json_t *http_get_field(const http_request *request, const char *key);

/* For these, JSON null counts as absent. Text is NUL-terminated UTF-8 with no other NUL. */
bool http_get_field_text(http_request *request, const char *key, presence mode, dibs_text *value);
bool http_get_field_integer(http_request *request, const char *key, int64_t min, int64_t *value);
bool http_get_field_flag(http_request *request, const char *key, bool *value);

#endif
