/* ASCII character classes, and folds of the ASCII characters in a name. */
#ifndef DIBS_NAMES_ASCII_H
#define DIBS_NAMES_ASCII_H

#include "base/buffer.h"

/* Flags for ascii_fold, which always lowercases. */
enum {
    FOLD_CASE_ONLY = 0,
    FOLD_SEPARATORS = 1,  /* . _ - */
    FOLD_LOOKALIKES = 2,  /* I and 1 to l, 0 to o */
    FOLD_LOWERCASE_I = 4, /* i to l */
    FOLD_CONFUSABLES = 8, /* the other ASCII confusables of UTS #39: rn to m, and " % ` | */
    FOLD_BUCKET = FOLD_SEPARATORS | FOLD_LOOKALIKES | FOLD_LOWERCASE_I | FOLD_CONFUSABLES,
};

/* The maximum number of output bytes per input byte. */
#define FOLD_MAX_EXPANSION 3

/* Unlike <ctype.h>, these ignore the locale. */
static inline bool ascii_is_upper(int c) {
    return (unsigned)c - 'A' < 26;
}

static inline bool ascii_is_letter(int c) {
    return ascii_is_upper(c & ~0x20);
}

static inline bool ascii_is_digit(int c) {
    return (unsigned)c - '0' < 10;
}

static inline bool ascii_is_separator(int c) {
    return c == '.' || c == '_' || c == '-';
}

static inline char ascii_to_lower(char c) {
    return (char)(c | ascii_is_upper(c) << 5);
}

/* Writes the fold to `output` and returns its length. Non-ASCII bytes are copied unchanged. */
size_t ascii_fold(dibs_text text, unsigned folds, char *output);

/* Like buffer_append, returns false if out of memory. */
bool ascii_append_fold(dibs_text text, unsigned folds, buffer *output);

#endif
