#include "http/parameters.h"

#include "base/text.h"
#include "http/exchange.h"

#include <ctype.h>
#include <inttypes.h>

#define MAX_JSON_CONTAINERS 32

static bool contains_key(const char *const *keys, dibs_text key) {
    while (*keys && !text_equal(key, dibs_text_of(*keys))) {
        keys++;
    }
    return *keys != NULL;
}

/* The URL */

static int get_hex_value(char digit) {
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* A '%' without two hexadecimal digits is literal, as in the WHATWG URL standard. */
static bool decode_text(http_request *request, dibs_text encoded, char plus, dibs_text *value) {
    char *decoded = http_allocate(request, encoded.length);
    size_t length = 0;
    for (size_t i = 0; decoded && i < encoded.length; i++) {
        const char *next = &encoded.bytes[i];
        if (*next == '%' && i + 2 < encoded.length && isxdigit((uint8_t)next[1]) &&
            isxdigit((uint8_t)next[2])) {
            decoded[length++] = (char)(get_hex_value(next[1]) << 4 | get_hex_value(next[2]));
            i += 2;
        } else {
            decoded[length++] = (char)(*next == '+' ? plus : *next);
        }
    }
    *value = (dibs_text){decoded, length};
    return decoded != NULL;
}

bool http_decode_path_segment(http_request *request, dibs_text encoded, dibs_text *value) {
    return decode_text(request, encoded, '+', value);
}

/* Consumes the next "key=value" pair from `*query`. Returns false at the end. */
static bool consume_pair(const char **query, dibs_text *key, dibs_text *value) {
    const char *start = *query;
    while (*start == '&') {
        start++;
    }
    *query = strchrnul(start, '&');
    const char *equals = memchr(start, '=', *query - start);
    *key = (dibs_text){start, (equals ? equals : *query) - start};
    *value = equals ? (dibs_text){equals + 1, *query - equals - 1} : TEXT("");
    return *query != start;
}

bool http_check_query_keys(http_request *request, const char *const *keys) {
    dibs_text key;
    dibs_text value;
    for (const char *rest = request->query; consume_pair(&rest, &key, &value);) {
        if (!contains_key(keys, key)) {
            return http_reject(request, 400, "This route has no parameter '%.*s'.",
                               key.length < 60 ? (int)key.length : 60, key.bytes);
        }
    }
    return true;
}

bool http_get_query_text(http_request *request, const char *key, presence mode, dibs_text *value) {
    dibs_text match = NO_TEXT;
    dibs_text pair_key;
    dibs_text pair_value;
    for (const char *rest = request->query; consume_pair(&rest, &pair_key, &pair_value);) {
        if (!text_equal(pair_key, dibs_text_of(key))) {
            continue;
        }
        if (match.bytes) {
            return http_reject(request, 400, "The parameter '%s' is given twice.", key);
        }
        match = pair_value;
    }
    if (match.bytes) {
        return decode_text(request, match, ' ', value);
    }
    return mode == OPTIONAL || http_reject(request, 400, "The parameter '%s' is missing.", key);
}

bool http_get_query_integer(http_request *request, const char *key, uint64_t max, uint64_t *value) {
    dibs_text text = NO_TEXT;
    return http_get_query_text(request, key, OPTIONAL, &text) &&
           (!text.bytes || text_parse_uint(text, max, value) ||
            http_reject(request, 400,
                        "The parameter '%s' must be an integer from 0 to %" PRIu64 ".", key, max));
}

bool http_get_query_flag(http_request *request, const char *key, bool *value) {
    dibs_text text = NO_TEXT;
    if (!http_get_query_text(request, key, OPTIONAL, &text) || !text.bytes) {
        return get_exchange(request)->status == 0;
    }
    *value = contains_key((const char *[]){"1", "true", NULL}, text);
    return *value || contains_key((const char *[]){"0", "false", NULL}, text) ||
           http_reject(request, 400, "The parameter '%s' must be 1 or 0.", key);
}

/* The JSON body */

/* A jansson tree can be 100 times larger than its text, so its nodes are counted first. */
static bool check_json_size(http_request *request, dibs_text json) {
    size_t container_count = 0;
    size_t comma_count = 0;
    bool is_in_string = false;
    for (size_t i = 0; i < json.length; i++) {
        char byte = json.bytes[i];
        if (byte == '"') {
            is_in_string = !is_in_string;
        } else if (is_in_string) {
            i += byte == '\\';
        } else {
            container_count += byte == '[' || byte == '{';
            comma_count += byte == ',';
        }
    }
    if (container_count > MAX_JSON_CONTAINERS) {
        return http_reject(request, 400, "The body has more than %d arrays and objects.",
                           MAX_JSON_CONTAINERS);
    }
    return comma_count < HTTP_MAX_JSON_VALUES ||
           http_reject(request, 413, "The body has more than %d values.", HTTP_MAX_JSON_VALUES);
}

static bool reject_json_error(http_request *request, const json_error_t *error) {
    if (json_error_code(error) == json_error_out_of_memory) {
        return http_reject_out_of_memory(request);
    }
    if (json_error_code(error) == json_error_null_character) {
        return http_reject(request, 400, "The body has a NUL character, at byte %d.",
                           error->position);
    }
    return http_reject(request, 400, "The body is not valid JSON: %s, at byte %d.", error->text,
                       error->position);
}

bool http_parse_json(http_request *request, const char *const *keys) {
    dibs_text text = text_strip_bom(request->body);
    if (!check_json_size(request, text)) {
        return false;
    }
    json_error_t error = {0};
    json_t *root = get_exchange(request)->json =
        json_loadb(text.bytes, text.length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (!root) {
        return reject_json_error(request, &error);
    }
    if (!json_is_object(root)) {
        return http_reject(request, 400, "The body must be a JSON object.");
    }
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(root, key, value) {
        if (!contains_key(keys, dibs_text_of(key))) {
            return http_reject(request, 400, "The field '%.64s' is unknown.", key);
        }
    }
    return true;
}

json_t *http_get_field(const http_request *request, const char *key) {
    return json_object_get(get_exchange(request)->json, key);
}

static bool is_absent(const json_t *field) {
    return !field || json_is_null(field);
}

bool http_get_field_text(http_request *request, const char *key, presence mode, dibs_text *value) {
    json_t *field = http_get_field(request, key);
    if (json_is_string(field)) {
        *value = (dibs_text){json_string_value(field), json_string_length(field)};
        return true;
    }
    return (is_absent(field) && mode == OPTIONAL) ||
           http_reject(request, 400, "The field '%s' %s.", key,
                       is_absent(field) ? "is missing" : "must be a string");
}

bool http_get_field_integer(http_request *request, const char *key, int64_t min, int64_t *value) {
    json_t *field = http_get_field(request, key);
    if (json_is_integer(field) && json_integer_value(field) >= min) {
        *value = json_integer_value(field);
        return true;
    }
    return is_absent(field) ||
           http_reject(request, 400, "The field '%s' must be an integer, %" PRId64 " or more.", key,
                       min);
}

bool http_get_field_flag(http_request *request, const char *key, bool *value) {
    json_t *field = http_get_field(request, key);
    if (json_is_boolean(field)) {
        *value = json_is_true(field);
        return true;
    }
    return is_absent(field) ||
           http_reject(request, 400, "The field '%s' must be true or false.", key);
}
