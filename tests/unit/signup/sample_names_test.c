/* Sample names can all be claimed together. */
#include "signup/sample_names.h"

#include "names/default_list.h"
#include "names/naive.h"
#include "names/policy.h"
#include "signup/sample_words.h"

static int by_value(const void *one, const void *other) {
    uint64_t a = *(const uint64_t *)one;
    uint64_t b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

/* Gives the hash of the name's bucket. */
static uint64_t assert_claimable(const reserved_list *list, uint64_t index) {
    char name[SAMPLE_NAME_BYTES];
    size_t length = generate_sample_name(index, name);
    assert_int_equal(length, strlen(name));
    dibs_policy policy = policy_get_default();
    dibs_reason reason = DIBS_REASON_NONE;
    name_buckets buckets;
    ASSERT_CALL_OK(name_validate_with_buckets, &policy, dibs_text_of(name), &reason, &buckets);
    if (reason != DIBS_REASON_NONE || is_reserved(list, name)) {
        fail_msg("%s cannot be claimed", name);
    }
    return XXH3_64bits(buckets.bytes[0], buckets.lengths[0]);
}

static void names_are_valid_and_in_buckets_of_their_own(void **state) {
    (void)state;
    const size_t first = 1000000;
    const size_t count = first + 200000;
    dibs_policy policy = policy_get_default();
    reserved_list *list = create_default_list(&policy, NULL, 0);
    uint64_t *hashes = malloc(count * sizeof *hashes);
    assert_non_null(hashes);
    for (size_t i = 0; i < count; i++) {
        uint64_t far = i % 2 ? i * i / 1000 : INT64_MAX / count * i;
        hashes[i] = assert_claimable(list, i < first ? i : far);
    }
    qsort(hashes, count, sizeof *hashes, by_value);
    for (size_t i = 1; i < count; i++) {
        assert_true(hashes[i - 1] != hashes[i]);
    }
    free(hashes);
    reserved_list_free(list);
}

static void assert_none_starts_another(const char *words, size_t count, size_t size) {
    for (size_t i = 0; i < count; i++) {
        assert_true(strnlen(words + i * size, size) < size);
        naive_name start = naive_replace(naive_compute_bucket(words + i * size), "m", "rn");
        for (size_t j = 0; j < count; j++) {
            naive_name word = naive_replace(naive_compute_bucket(words + j * size), "m", "rn");
            assert_true(i == j || strncmp(word.text, start.text, strlen(start.text)) != 0);
        }
    }
}

static void names_split_into_words_one_way(void **state) {
    (void)state;
    assert_none_starts_another((const char *)first_words, COUNT_OF(first_words),
                               sizeof *first_words);
    assert_none_starts_another((const char *)second_words, COUNT_OF(second_words),
                               sizeof *second_words);
}

static void the_heroes_come_first(void **state) {
    (void)state;
    char name[SAMPLE_NAME_BYTES];
    generate_sample_name(0, name);
    assert_string_equal(name, "batman");
    generate_sample_name(1, name);
    assert_string_equal(name, "superman");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_valid_and_in_buckets_of_their_own),
        cmocka_unit_test(names_split_into_words_one_way),
        cmocka_unit_test(the_heroes_come_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
