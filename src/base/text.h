/* Comparing, stepping through and checking borrowed bytes. */
#ifndef DIBS_BASE_TEXT_H
#define DIBS_BASE_TEXT_H

#include <dibs/types.h>

#include <endian.h>
#include <stdio.h>
#include <string.h>

#define NO_TEXT ((dibs_text){NULL, 0})
#define TEXT(literal) ((dibs_text){literal, sizeof(literal) - 1})
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The arguments for a "%.*s". */
#define TEXT_ARGUMENTS(text) (int)(text).length, (text).bytes

/* Copies a text into a char array as a C string, truncating it to fit. */
#define COPY_TEXT(array, text) snprintf(array, sizeof(array), "%.*s", TEXT_ARGUMENTS(text))

/* Byte order, as the stores sort. "None" compares as empty. */
static inline int text_compare(dibs_text a, dibs_text b) {
    size_t shared = a.length < b.length ? a.length : b.length;
    int order = shared ? memcmp(a.bytes, b.bytes, shared) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static inline bool text_equal(dibs_text a, dibs_text b) {
    return a.length == b.length && text_compare(a, b) == 0;
}

static inline dibs_text text_slice_from(dibs_text text, size_t length) {
    return (dibs_text){text.bytes + length, text.length - length};
}

static inline bool text_starts_with(dibs_text text, dibs_text start) {
    return text.length >= start.length && memcmp(text.bytes, start.bytes, start.length) == 0;
}

static inline bool text_ends_with(dibs_text text, dibs_text end) {
    return text.length >= end.length &&
           text_starts_with(text_slice_from(text, text.length - end.length), end);
}

/* Drops `start` if the text starts with it. */
static inline bool text_consume_prefix(dibs_text *text, dibs_text start) {
    bool starts = text_starts_with(*text, start);
    if (starts) {
        *text = text_slice_from(*text, start.length);
    }
    return starts;
}

static inline bool text_contains(dibs_text text, char byte) {
    return text.length && memchr(text.bytes, byte, text.length);
}

/* Returns the first occurrence of `part` in the text, or NULL. */
static inline const char *text_find(dibs_text text, dibs_text part) {
    return text.length ? memmem(text.bytes, text.length, part.bytes, part.length) : NULL;
}

static inline bool is_ascii_whitespace(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static inline dibs_text text_skip_whitespace(dibs_text text) {
    while (text.length > 0 && is_ascii_whitespace(text.bytes[0])) {
        text = text_slice_from(text, 1);
    }
    return text;
}

static inline dibs_text text_trim_whitespace(dibs_text text) {
    while (text.length > 0 && is_ascii_whitespace(text.bytes[text.length - 1])) {
        text.length--;
    }
    return text_skip_whitespace(text);
}

/* Removes the first line from `rest`, and returns it without its LF or CRLF. */
static inline dibs_text text_consume_line(dibs_text *rest) {
    const char *end = memchr(rest->bytes, '\n', rest->length);
    dibs_text line = {rest->bytes, end ? (size_t)(end - rest->bytes) : rest->length};
    *rest = text_slice_from(*rest, line.length + (end != NULL));
    line.length -= line.length > 0 && line.bytes[line.length - 1] == '\r';
    return line;
}

static inline dibs_text text_strip_bom(dibs_text text) {
    text_consume_prefix(&text, TEXT("\xEF\xBB\xBF"));
    return text;
}

/* Going by its byte-order mark. */
static inline bool text_has_utf16_bom(dibs_text text) {
    return text_starts_with(text, TEXT("\xFF\xFE")) || text_starts_with(text, TEXT("\xFE\xFF"));
}

/* Eight bytes from `offset`, padded with zeros, as a number that sorts as they do. */
static inline uint64_t text_load_be64(dibs_text text, size_t offset) {
    uint64_t word = 0;
    if (offset + sizeof word <= text.length) {
        memcpy(&word, text.bytes + offset, sizeof word);
    } else if (offset < text.length) {
        memcpy(&word, text.bytes + offset, text.length - offset);
    }
    return be64toh(word);
}

/* Returns true if the text is valid UTF-8 without NUL. */
bool text_is_valid_utf8(dibs_text text);

/* Returns true for a code point that starts a terminal escape sequence, breaks a line or reorders
 * one. All of them are in the Basic Multilingual Plane. */
bool is_display_control(int32_t code_point);

/* Accepts only digits. strtoull would accept a sign and spaces, and needs a terminator. */
bool text_parse_uint(dibs_text text, uint64_t max, uint64_t *number);

#endif
