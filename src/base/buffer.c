#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool buffer_reserve(buffer *target, size_t extra) {
    if (extra < target->capacity - target->length) {
        return true;
    }
    size_t needed = target->length + extra + 64;
    size_t capacity = needed > target->capacity * 2 ? needed : target->capacity * 2;
    char *bytes = extra < SIZE_MAX / 4 ? realloc(target->bytes, capacity) : NULL;
    if (!bytes) {
        target->failed = true;
        return false;
    }
    target->bytes = bytes;
    target->capacity = capacity;
    return true;
}

void buffer_free(buffer *target) {
    free(target->bytes);
    *target = (buffer){0};
}

void buffer_append_uint(buffer *target, uint64_t value) {
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + value % 10);
    } while ((value /= 10) > 0);
    buffer_append(target, digits + start, sizeof digits - start);
}

void buffer_format(buffer *target, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        target->failed = true;
        return;
    }
    buffer_append(target, text, length);
    free(text);
}
