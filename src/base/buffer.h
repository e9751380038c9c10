/* A growable byte string. A zero-initialized buffer is empty. */
#ifndef DIBS_BASE_BUFFER_H
#define DIBS_BASE_BUFFER_H

#include <dibs/types.h>

#include <string.h>

typedef struct buffer {
    char *bytes;
    size_t length;
    size_t capacity;
    bool failed; /* an allocation failed; stays set, so that many appends need one check */
} buffer;

/* Ensures capacity for `extra` more bytes. Invalidates pointers into the buffer. */
bool buffer_reserve(buffer *target, size_t extra);

void buffer_free(buffer *target);

/* Appends `length` uninitialized bytes and returns their address, or NULL. */
static inline void *buffer_extend(buffer *target, size_t length) {
    if (length >= target->capacity - target->length && !buffer_reserve(target, length)) {
        return NULL;
    }
    target->length += length;
    return target->bytes + target->length - length;
}

static inline bool buffer_append(buffer *target, const void *bytes, size_t length) {
    void *end = buffer_extend(target, length);
    if (end && length) {
        memcpy(end, bytes, length);
    }
    return end != NULL;
}

static inline bool buffer_append_text(buffer *target, dibs_text text) {
    return buffer_append(target, text.bytes, text.length);
}

static inline bool buffer_append_string(buffer *target, const char *string) {
    return buffer_append(target, string, strlen(string));
}

#define APPEND(target, literal) buffer_append(target, literal, sizeof(literal) - 1)

/* Appends `value` in decimal. Unlike buffer_format, it does not allocate a temporary string. */
void buffer_append_uint(buffer *target, uint64_t value);

__attribute__((format(printf, 2, 3))) void buffer_format(buffer *target, const char *format, ...);

static inline dibs_text buffer_text(const buffer *source) {
    return (dibs_text){source->bytes ? source->bytes : "", source->length};
}

#endif
