/* The module's only interface to ICU. Every text argument must be valid UTF-8. */
#ifndef DIBS_NAMES_UNICODE_H
#define DIBS_NAMES_UNICODE_H

#include "base/buffer.h"

/* Flags for unicode_transform, in the order in which they are applied. */
enum {
    UNICODE_COMPOSE = 1 << 0,           /* folds full and half width, then NFC */
    UNICODE_UPPERCASE_I = 1 << 1,       /* NFKC, then I to l */
    UNICODE_CASEFOLD = 1 << 2,          /* NFKD, NFKC_Casefold, then Turkish i and Greek accents */
    UNICODE_REMOVE_SEPARATORS = 1 << 3, /* . _ - */
    UNICODE_SKELETON = 1 << 4,          /* the skeleton of UTS #39, then NFKC_Casefold and NFD */
    UNICODE_REMOVE_MARKS = 1 << 5,      /* NFKD, then removes marks */
    UNICODE_REMOVE_DISALLOWED = 1 << 6, /* if any non-ASCII is disallowed: NFKC, then removes it */
};

/* The properties of a name's characters that validation depends on. */
typedef struct name_analysis {
    size_t character_count;
    size_t wide_count; /* ideographs and Hangul syllables, which count twice toward min_length */
    bool has_bad_character;
    bool has_bad_separator; /* leading, trailing or doubled */
    bool has_letter;
    bool has_mixed_script;
} name_analysis;

/* Applies `transforms` to `text` and appends the result to `output`. */
dibs_status unicode_transform(dibs_text text, unsigned transforms, buffer *output,
                              dibs_error *error);

/* Runs in linear time. Call it before normalizing untrusted text. */
bool unicode_has_too_many_marks(dibs_text text);

/* Returns the longest prefix of `text` whose NFKD form has at most `max_units` UTF-16 units. */
dibs_text unicode_truncate(dibs_text text, int32_t max_units);

/* Analyzes the NFC form of `name` against the identifier profile of UTS #39. */
dibs_status unicode_analyze(dibs_text name, name_analysis *analysis, dibs_error *error);

#endif
