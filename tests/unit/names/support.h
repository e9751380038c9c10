/* cmocka, a seeded random number generator, and generators of names and near matches. */
#ifndef DIBS_TESTS_NAMES_SUPPORT_H
#define DIBS_TESTS_NAMES_SUPPORT_H

#include "base/hash.h"
#include "base/text.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEST_NAME_BYTES 64

/* Calls `function` with a trailing dibs_error argument, and asserts that it returns DIBS_OK. */
#define ASSERT_CALL_OK(function, ...)                                                              \
    assert_int_equal(function(__VA_ARGS__, &(dibs_error){0}), DIBS_OK)

typedef struct test_rng {
    uint64_t seed;
    uint64_t counter;
} test_rng;

static inline size_t rng_next_below(test_rng *rng, size_t bound) {
    return hash_uint64(rng->counter++, rng->seed) % bound;
}

#define RNG_PICK(rng, array) ((array)[rng_next_below(rng, COUNT_OF(array))])

static inline char rng_pick_character(test_rng *rng, const char *characters) {
    return characters[rng_next_below(rng, strlen(characters))];
}

static inline void generate_random_name(test_rng *rng, const char *characters, size_t length,
                                        char *name) {
    for (size_t i = 0; i < length; i++) {
        name[i] = rng_pick_character(rng, characters);
    }
    name[length] = '\0';
}

static inline void replace_range(char *position, size_t removed_length, const char *replacement) {
    size_t length = strlen(replacement);
    memmove(position + length, position + removed_length, strlen(position + removed_length) + 1);
    for (size_t i = 0; i < length; i++) {
        position[i] = replacement[i];
    }
}

/* Applies one mutation that the similarity rules cover. The name grows by at most one byte. */
static inline void mutate_name(test_rng *rng, char *name) {
    char *position = name + rng_next_below(rng, strlen(name));
    size_t kind = rng_next_below(rng, 12);
    if (kind == 0) {
        replace_range(name, 0, rng_next_below(rng, 2) ? "@" : " ");
    } else if (kind < 3) {
        replace_range(position, 0, (char[]){rng_pick_character(rng, "._-"), '\0'});
    } else if (kind < 5) {
        *position = (char)(islower(*position) ? toupper(*position) : tolower(*position));
    } else if (strchr("iIlL1", *position)) {
        *position = rng_pick_character(rng, "iIlL1");
    } else if (strchr("oO0", *position)) {
        *position = rng_pick_character(rng, "oO0");
    } else if (*position == 'm') {
        replace_range(position, 1, "rn");
    }
}

/* Copies `original` with up to three mutations. */
static inline void generate_near_match(test_rng *rng, const char *original,
                                       char name[TEST_NAME_BYTES]) {
    snprintf(name, TEST_NAME_BYTES, "%.*s", TEST_NAME_BYTES - 4, original);
    for (size_t mutation_count = rng_next_below(rng, 4); mutation_count > 0; mutation_count--) {
        mutate_name(rng, name);
    }
}

#endif
