/*
 * Writes compact JSON directly into a buffer. Check the buffer's `failed` flag at the end.
 *
 *     json_begin_object(output, NULL);
 *     json_write_text(output, "name", name);
 *     json_write_bool(output, "available", true);
 *     json_end_object(output);
 *
 * `key` is the member name inside an object, and NULL elsewhere. It is written unescaped, so it
 * must be a constant. The writer has no state: the buffer's last byte determines whether a comma
 * is needed, so a top-level value must start the buffer or a line.
 */
#ifndef DIBS_BASE_JSON_WRITER_H
#define DIBS_BASE_JSON_WRITER_H

#include "base/buffer.h"
#include "base/text.h"

/* Writes the comma and `"key":` that precede a value. Call it before appending a raw value. */
__attribute__((always_inline)) static inline void json_begin_value(buffer *output,
                                                                   const char *key) {
    const char *last = output->length > 0 ? &output->bytes[output->length - 1] : "\n";
    bool needs_comma = *last != '[' && *last != '{' && *last != '\n';
    size_t key_length = key ? strlen(key) : 0;
    char *end = buffer_extend(output, needs_comma + (key ? key_length + 3 : 0));
    if (end) {
        *end = ','; /* a buffer always has a spare byte */
        end += needs_comma;
    }
    if (end && key) {
        *end = '"';
        memcpy(mempcpy(end + 1, key, key_length), (char[]){'"', ':'}, 2);
    }
}

static inline void json_begin_object(buffer *output, const char *key) {
    json_begin_value(output, key);
    APPEND(output, "{");
}

static inline void json_end_object(buffer *output) {
    APPEND(output, "}");
}

static inline void json_begin_array(buffer *output, const char *key) {
    json_begin_value(output, key);
    APPEND(output, "[");
}

static inline void json_end_array(buffer *output) {
    APPEND(output, "]");
}

static inline void json_write_null(buffer *output, const char *key) {
    json_begin_value(output, key);
    APPEND(output, "null");
}

static inline void json_write_bool(buffer *output, const char *key, bool value) {
    json_begin_value(output, key);
    buffer_append_string(output, value ? "true" : "false");
}

/* The out-of-line part of json_write_text, which is inline so that a constant key is folded. */
void json_append_quoted(buffer *output, dibs_text text);

/* Writes a string, or null if `text.bytes` is NULL. Invalid UTF-8 becomes U+FFFD. Characters that
 * could alter a terminal's display are escaped. */
static inline void json_write_text(buffer *output, const char *key, dibs_text text) {
    json_begin_value(output, key);
    if (text.bytes) {
        json_append_quoted(output, text);
    } else {
        APPEND(output, "null");
    }
}

/* The same for a C string, which may be NULL. */
void json_write_string(buffer *output, const char *key, const char *string);

void json_write_uint(buffer *output, const char *key, uint64_t value);

/* Writes 15 significant digits, or null for an infinity or NaN. */
void json_write_real(buffer *output, const char *key, double value);

/* Returns the length of the leading bytes that are printable ASCII and need no escape. */
static inline size_t json_count_plain_bytes(dibs_text text) {
    const uint64_t ones = 0x0101010101010101;
    size_t length = 0;
    /* Eight bytes at a time: each term sets a high bit if a byte is below ' ', above '~', '"' or
     * '\\'. */
    for (uint64_t word; length + sizeof word <= text.length; length += sizeof word) {
        memcpy(&word, text.bytes + length, sizeof word);
        if (((word - ones * ' ') | word | (word + ones) | ((word ^ ones * '"') - ones) |
             ((word ^ ones * '\\') - ones)) &
            ones * 0x80) {
            break;
        }
    }
    for (; length < text.length; length++) {
        uint8_t byte = text.bytes[length];
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\') {
            break;
        }
    }
    return length;
}

/* For parsers' fast paths: consumes a quoted string from `rest`, if it has only such bytes. */
static inline bool json_consume_plain_string(dibs_text *rest, dibs_text *string) {
    if (!text_consume_prefix(rest, TEXT("\""))) {
        return false;
    }
    *string = (dibs_text){rest->bytes, json_count_plain_bytes(*rest)};
    *rest = text_slice_from(*rest, string->length);
    return text_consume_prefix(rest, TEXT("\""));
}

#endif
