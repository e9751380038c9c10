#include "base/json_writer.h"

#include "base/text.h"

#include <math.h>
#include <unicode/utf8.h>

/* Appends the first character of `text`, escaped if necessary. Returns its length in bytes. */
static size_t append_character(buffer *output, dibs_text text) {
    size_t length = 0;
    UChar32 character = 0;
    U8_NEXT_OR_FFFD((const uint8_t *)text.bytes, length, text.length, character);
    if (character == '"' || character == '\\') {
        buffer_append(output, (char[]){'\\', (char)character}, 2);
    } else if (character == 0xFFFD || is_display_control(character)) {
        char escape[] = "\\u0000";
        for (size_t i = 0; i < 4; i++) {
            escape[5 - i] = "0123456789abcdef"[character >> 4 * i & 15];
        }
        APPEND(output, escape);
    } else {
        buffer_append(output, text.bytes, length);
    }
    return length;
}

void json_append_quoted(buffer *output, dibs_text text) {
    if (json_count_plain_bytes(text) == text.length) {
        char *end = buffer_extend(output, text.length + 2);
        if (end) {
            *end = '"';
            *(char *)mempcpy(end + 1, text.bytes, text.length) = '"';
        }
        return;
    }
    APPEND(output, "\"");
    while (text.length > 0) {
        size_t consumed = json_count_plain_bytes(text);
        buffer_append(output, text.bytes, consumed);
        if (consumed < text.length) {
            consumed += append_character(output, text_slice_from(text, consumed));
        }
        text = text_slice_from(text, consumed);
    }
    APPEND(output, "\"");
}

void json_write_string(buffer *output, const char *key, const char *string) {
    json_write_text(output, key, dibs_text_of(string));
}

void json_write_uint(buffer *output, const char *key, uint64_t value) {
    json_begin_value(output, key);
    buffer_append_uint(output, value);
}

void json_write_real(buffer *output, const char *key, double value) {
    if (!isfinite(value)) {
        json_write_null(output, key);
        return;
    }
    json_begin_value(output, key);
    buffer_format(output, "%.15g", value);
}
