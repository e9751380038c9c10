/* For every kind and kernel, batch calls must equal single-key calls on the portable kernel. */
#include "support.h"

#include <stdio.h>

enum {
    KEY_COUNT = 9000,
    DISTINCT_KEY_COUNT = 7000,
    SEED = 77
};

static char text[KEY_COUNT * 64];
static uint32_t offsets[KEY_COUNT + 1];
static uint64_t hashes[KEY_COUNT];

/* Generates keys of varying length, with duplicates. */
static void make_keys(void) {
    uint64_t rng_state = 0;
    for (size_t i = 0; i < KEY_COUNT; i++) {
        int number = (int)(next_random(&rng_state) % DISTINCT_KEY_COUNT);
        offsets[i + 1] = offsets[i] + sprintf(text + offsets[i], "%*d", number % 40, number);
    }
    dibs_filter_hash_many(SEED, dibs_filter_strings(text, offsets, KEY_COUNT), hashes);
}

typedef enum operation {
    ADD,
    CHECK,
    ADD_IF_NEW,
    REMOVE,
    OPERATION_COUNT
} operation;

static bool apply_one(dibs_filter *filter, operation op, size_t index) {
    const char *key = text + offsets[index];
    size_t length = offsets[index + 1] - offsets[index];
    bool answer = false;
    if (op == CHECK) {
        return dibs_filter_may_contain(filter, key, length);
    }
    if (op == ADD) {
        assert_ok(dibs_filter_add(filter, key, length));
    } else {
        assert_ok((op == REMOVE ? dibs_filter_remove : dibs_filter_add_if_new)(filter, key, length,
                                                                               &answer));
    }
    return answer;
}

static dibs_filter_status apply_many(dibs_filter *filter, operation op, dibs_filter_keys keys,
                                     bool *answers) {
    if (op == ADD) {
        return dibs_filter_add_many(filter, keys);
    }
    if (op == CHECK) {
        return dibs_filter_may_contain_many(filter, keys, answers);
    }
    return (op == REMOVE ? dibs_filter_remove_many : dibs_filter_add_if_new_many)(filter, keys,
                                                                                  answers);
}

static void assert_equivalent(dibs_filter *reference, dibs_filter *single, dibs_filter *batched) {
    const size_t sizes[] = {0,   1,   7,   8,   9,    17,   127,  128, 129,
                            176, 185, 256, 300, 1024, 1025, 2500, 4100};
    dibs_filter_kind kind = dibs_filter_shape_of(reference).kind;
    uint64_t rng_state = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (operation op = ADD; op < (kind == DIBS_FILTER_COUNTING ? OPERATION_COUNT : REMOVE);
             op++) {
            size_t first = next_random(&rng_state) % (KEY_COUNT - sizes[i]);
            bool hashed = kind != DIBS_FILTER_CLASSIC && next_random(&rng_state) % 3 == 0;
            bool *answers = calloc(sizes[i] + !sizes[i], sizeof *answers);
            assert_ok(apply_many(batched, op,
                                 hashed ? dibs_filter_hashes(hashes + first, sizes[i])
                                        : dibs_filter_strings(text, offsets + first, sizes[i]),
                                 answers));
            for (size_t j = 0; j < sizes[i]; j++) {
                bool expected = apply_one(reference, op, first + j);
                assert_int_equal(answers[j], expected);
                assert_int_equal(apply_one(single, op, first + j), expected);
            }
            free(answers);
        }
    }
    assert_same_bytes(reference, single);
    assert_same_bytes(reference, batched);
}

static void check_all_kinds(void) {
    const double rates[] = {0.3, 0.01, 1e-4, 1e-9};
    const char *kernel = dibs_filter_kernel_name();
    FOR_EACH_KIND(kind) {
        for (size_t i = 0; i < COUNT_OF(rates); i++) {
            uint64_t items = kind == DIBS_FILTER_GROWING ? 1 : 4000;
            setenv("DIBS_CPU", "portable", 1);
            dibs_filter *reference = make_filter(kind, items, rates[i], SEED);
            setenv("DIBS_CPU", kernel, 1);
            dibs_filter *single = make_filter(kind, items, rates[i], SEED);
            dibs_filter *batched = make_filter(kind, items, rates[i], SEED);
            assert_equivalent(reference, single, batched);
            dibs_filter_free(reference);
            dibs_filter_free(single);
            dibs_filter_free(batched);
        }
    }
}

static void batch_and_single_calls_match_the_portable_kernel(void **state) {
    (void)state;
    make_keys();
    run_with_each_kernel(check_all_kinds);
}

static void integer_key_equals_its_little_endian_bytes(void **state) {
    (void)state;
    FOR_EACH_KIND(kind) {
        dibs_filter *filter = make_filter(kind, 10, 1e-6, 0);
        add_range(filter, 0x0201, 1);
        assert_true(dibs_filter_may_contain(filter, "\1\2\0\0\0\0\0\0", 8));
        assert_false(dibs_filter_may_contain(filter, "\1\2", 2));
        dibs_filter_free(filter);
    }
}

static void empty_and_1_mib_keys_are_found_after_add(void **state) {
    (void)state;
    enum {
        HUGE_KEY = 1 << 20
    };
    char *huge = calloc(HUGE_KEY, 1);
    FOR_EACH_KIND(kind) {
        dibs_filter *filter = make_filter(kind, 10, 1e-6, 0);
        assert_ok(dibs_filter_add_many(filter, dibs_filter_strings(NULL, NULL, 0)));
        assert_false(dibs_filter_may_contain(filter, NULL, 0));
        assert_ok(dibs_filter_add_many(filter, dibs_filter_strings(NULL, (uint32_t[]){0, 0}, 1)));
        assert_true(dibs_filter_may_contain(filter, NULL, 0));
        assert_ok(dibs_filter_add(filter, huge, HUGE_KEY));
        assert_true(dibs_filter_may_contain(filter, huge, HUGE_KEY));
        assert_false(dibs_filter_may_contain(filter, huge, HUGE_KEY - 1));
        dibs_filter_free(filter);
    }
    free(huge);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batch_and_single_calls_match_the_portable_kernel),
        cmocka_unit_test(integer_key_equals_its_little_endian_bytes),
        cmocka_unit_test(empty_and_1_mib_keys_are_found_after_add),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
