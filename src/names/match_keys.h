/* The similarity rules, as keys: two names match under a rule if they have the same key for it. */
#ifndef DIBS_NAMES_MATCH_KEYS_H
#define DIBS_NAMES_MATCH_KEYS_H

#include "base/buffer.h"

#define MAX_MATCH_KEYS 5

/* In order of precedence. */
typedef enum match_rule {
    RULE_EQUAL,
    RULE_SEPARATORS,
    RULE_LOOKALIKES,
    RULE_SKELETON, /* applies only to names whose non_ascii_form differs */
} match_rule;

/* A range of a buffer that stays valid when the buffer is reallocated. */
typedef struct buffer_span {
    size_t offset;
    size_t length;
} buffer_span;

typedef struct match_key {
    match_rule rule;
    buffer_span text;
    /* For RULE_SKELETON: equal for names that differ only within ASCII. Without it, skeletons would
     * make `marnie` similar to `mamie`. */
    buffer_span non_ascii_form;
} match_key;

typedef struct match_keys {
    size_t count;
    match_key items[MAX_MATCH_KEYS];
} match_keys;

static inline dibs_text span_get_text(const buffer *storage, buffer_span span) {
    return (dibs_text){buffer_text(storage).bytes + span.offset, span.length};
}

/* Computes a storable name's keys, in order of precedence, and appends their text to `storage`. */
dibs_status match_keys_compute(const dibs_policy *policy, dibs_text name, buffer *storage,
                               match_keys *keys, dibs_error *error);

#endif
