/* A reference implementation of the ASCII rules in docs/names.md, for differential tests. */
#ifndef DIBS_TESTS_NAMES_NAIVE_H
#define DIBS_TESTS_NAMES_NAIVE_H

#include "names/support.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define SEPARATORS "._-"

typedef struct naive_name {
    char text[3 * TEST_NAME_BYTES];
} naive_name;

static inline naive_name naive_trim(const char *name) {
    name += strspn(name, " ");
    naive_name trimmed;
    snprintf(trimmed.text, sizeof trimmed.text, "%.*s", TEST_NAME_BYTES, name + (*name == '@'));
    for (size_t end = strlen(trimmed.text); end > 0 && trimmed.text[end - 1] == ' '; end--) {
        trimmed.text[end - 1] = '\0';
    }
    return trimmed;
}

static inline naive_name naive_replace(naive_name name, const char *old, const char *replacement) {
    for (char *position = strstr(name.text, old); position;
         position = strstr(position + strlen(replacement), old)) {
        replace_range(position, strlen(old), replacement);
    }
    return name;
}

static inline naive_name naive_lower(naive_name name) {
    for (char *c = name.text; *c; c++) {
        *c = (char)tolower(*c);
    }
    return name;
}

static inline naive_name naive_remove_separators(naive_name name) {
    return naive_replace(naive_replace(naive_replace(name, ".", ""), "_", ""), "-", "");
}

static inline naive_name naive_fold_lookalikes(naive_name name) {
    return naive_replace(naive_replace(naive_replace(name, "I", "l"), "1", "l"), "0", "o");
}

static inline naive_name naive_compute_bucket(const char *name) {
    static const char *const steps[][2] = {{"i", "l"},   {"|", "l"},   {"`", "'"},
                                           {"\"", "''"}, {"%", "o/o"}, {"rn", "m"}};
    naive_name bucket =
        naive_fold_lookalikes(naive_remove_separators(naive_lower(naive_trim(name))));
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        bucket = naive_replace(bucket, steps[i][0], steps[i][1]);
    }
    return bucket;
}

static inline dibs_reason naive_validate(const dibs_policy *policy, const char *input) {
    naive_name trimmed = naive_trim(input);
    const char *name = trimmed.text;
    int length = (int)strlen(name);
    if (length == 0) {
        return DIBS_REASON_EMPTY;
    }
    if (name[strspn(name, LETTERS DIGITS SEPARATORS)]) {
        return DIBS_REASON_BAD_CHARACTER;
    }
    if (length < policy->min_length) {
        return DIBS_REASON_TOO_SHORT;
    }
    if (length > policy->max_length) {
        return DIBS_REASON_TOO_LONG;
    }
    for (int i = 0; i < length; i++) {
        if (strchr(SEPARATORS, name[i]) && (i == 0 || i == length - 1 || !isalnum(name[i + 1]))) {
            return DIBS_REASON_BAD_SEPARATOR;
        }
    }
    return strpbrk(name, LETTERS) ? DIBS_REASON_NONE : DIBS_REASON_NO_LETTER;
}

static inline bool naive_equal(naive_name a, naive_name b) {
    return strcasecmp(a.text, b.text) == 0;
}

static inline dibs_verdict naive_compare(const dibs_policy *policy, const char *one,
                                         const char *other) {
    naive_name a = naive_trim(one);
    naive_name b = naive_trim(other);
    if (naive_equal(a, b)) {
        return DIBS_TAKEN;
    }
    if (policy->ignore_separators) {
        a = naive_remove_separators(a);
        b = naive_remove_separators(b);
    }
    bool is_similar =
        policy->block_lookalikes && naive_equal(naive_fold_lookalikes(a), naive_fold_lookalikes(b));
    return is_similar || naive_equal(a, b) ? DIBS_SIMILAR : DIBS_AVAILABLE;
}

static inline bool naive_is_reserved(const dibs_policy *policy, const char *entry,
                                     const char *name) {
    naive_name lowercase = naive_lower(naive_trim(name));
    size_t length = strlen(lowercase.text);
    size_t part = strlen(entry) - 1;
    if (entry[0] == '*') {
        return length >= part && strcmp(lowercase.text + length - part, entry + 1) == 0;
    }
    if (entry[part] == '*') {
        return strncmp(lowercase.text, entry, part) == 0;
    }
    for (unsigned mask = 0, one_count = 0; mask < 1U << one_count; mask++) {
        char candidate[TEST_NAME_BYTES];
        snprintf(candidate, sizeof candidate, "%s", name);
        one_count = 0;
        for (char *one = strchr(candidate, '1'); one; one = strchr(one + 1, '1')) {
            *one = mask >> one_count++ & 1 ? 'i' : '1';
        }
        if (naive_compare(policy, entry, candidate) != DIBS_AVAILABLE) {
            return true;
        }
    }
    return false;
}

#endif
