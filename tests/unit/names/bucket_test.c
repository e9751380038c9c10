/* Names that match under any rule share a bucket. Otherwise the filter has false negatives. */
#include "base/array.h"
#include "names/match_keys.h"
#include "names/name.h"
#include "names/support.h"
#include "names/unicode.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

/* One match key of one name. The key and the buckets are stored as hashes. */
typedef struct keyed_name {
    uint64_t key;
    match_rule rule;
    uint64_t buckets[2];
    char name[TEST_NAME_BYTES];
} keyed_name;

typedef ARRAY(keyed_name) keyed_name_array;

static uint64_t hash_text(dibs_text text) {
    return XXH3_64bits(text.bytes, text.length);
}

static void add_keys(keyed_name_array *list, keyed_name keyed, bool ignore_separators) {
    dibs_policy policy = {
        .ignore_separators = ignore_separators, .block_lookalikes = true, .unicode = true};
    buffer storage = {0};
    match_keys keys;
    ASSERT_CALL_OK(match_keys_compute, &policy, dibs_text_of(keyed.name), &storage, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        keyed.rule = keys.items[i].rule;
        keyed.key = hash_text(span_get_text(&storage, keys.items[i].text)) + 2ULL * keyed.rule +
                    ignore_separators;
        assert_true(ARRAY_PUSH(list, keyed));
    }
    buffer_free(&storage);
}

static void add_name(keyed_name_array *list, dibs_text name) {
    if (name.length >= TEST_NAME_BYTES) {
        return;
    }
    keyed_name keyed = {0};
    memcpy(keyed.name, name.bytes, name.length);
    name_buckets buckets;
    ASSERT_CALL_OK(name_compute_buckets, name, &buckets);
    keyed.buckets[0] = hash_text(name_get_bucket(&buckets, 0));
    keyed.buckets[1] = hash_text(name_get_bucket(&buckets, buckets.count - 1));
    add_keys(list, keyed, true);
    add_keys(list, keyed, false);
}

/* Also adds the name's folded forms, which are often ASCII and so exercise the non-ICU path. */
static void add_name_and_folds(keyed_name_array *list, const char *name) {
    static const unsigned transforms[] = {0, UNICODE_CASEFOLD, UNICODE_SKELETON,
                                          UNICODE_UPPERCASE_I | UNICODE_REMOVE_SEPARATORS};
    for (size_t i = 0; i < COUNT_OF(transforms); i++) {
        buffer folded = {0};
        ASSERT_CALL_OK(unicode_transform, dibs_text_of(name), transforms[i], &folded);
        if (i == 0 || !text_equal(buffer_text(&folded), dibs_text_of(name))) {
            add_name(list, buffer_text(&folded));
        }
        buffer_free(&folded);
    }
}

static int compare_keyed_names(const void *left, const void *right) {
    const keyed_name *a = left;
    const keyed_name *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : memcmp(a->buckets, b->buckets, sizeof a->buckets);
}

static bool have_common_bucket(const keyed_name *a, const keyed_name *b) {
    return a->buckets[0] == b->buckets[0] ||
           (a->rule != RULE_EQUAL &&
            (a->buckets[0] == b->buckets[1] || a->buckets[1] == b->buckets[0] ||
             a->buckets[1] == b->buckets[1]));
}

static void assert_matches_share_bucket(keyed_name_array *list) {
    keyed_name *names = list->items;
    size_t count = list->count;
    qsort(names, count, sizeof *names, compare_keyed_names);
    size_t match_count = 0;
    for (size_t i = 1; i < count; i++) {
        match_count += names[i].key == names[i - 1].key;
        bool is_duplicate = compare_keyed_names(&names[i], &names[i - 1]) == 0;
        for (size_t j = i; !is_duplicate && j-- > 0 && names[j].key == names[i].key;) {
            if (!have_common_bucket(&names[i], &names[j])) {
                fail_msg("\"%s\" and \"%s\" match under rule %d", names[i].name, names[j].name,
                         names[i].rule);
            }
        }
    }
    assert_true(match_count > 10000);
    ARRAY_FREE(list);
}

/* Returns true if any rule changes or reorders the character. */
static bool is_folded(UChar32 c, const char *text) {
    buffer skeleton = {0};
    ASSERT_CALL_OK(unicode_transform, dibs_text_of(text), UNICODE_SKELETON, &skeleton);
    bool changed = !text_equal(buffer_text(&skeleton), dibs_text_of(text));
    buffer_free(&skeleton);
    bool syllable = ublock_getCode(c) == UBLOCK_HANGUL_SYLLABLES;
    return c < 0x80 || u_getCombiningClass(c) || (changed && !syllable);
}

static void matches_share_a_bucket_for_every_code_point(void **state) {
    (void)state;
    keyed_name_array list = {0};
    for (UChar32 c = 1; c <= UCHAR_MAX_VALUE; c++) {
        if (U_GET_GC_MASK(c) & (U_GC_CN_MASK | U_GC_CO_MASK | U_GC_CS_MASK)) {
            continue;
        }
        char character[U8_MAX_LENGTH + 1] = {0};
        size_t length = 0;
        U8_APPEND_UNSAFE(character, length, c);
        if (is_folded(c, character)) {
            char name[TEST_NAME_BYTES];
            snprintf(name, sizeof name, "Ar%sn1", character);
            add_name_and_folds(&list, name);
            snprintf(name, sizeof name, "I%s\u0301", character);
            add_name_and_folds(&list, name);
        }
    }
    assert_matches_share_bucket(&list);
}

static void matches_share_a_bucket_for_random_confusables(void **state) {
    (void)state;
    static const char *const parts[] = {
        "r", "n", "m",      "M",      "I",      "i",      "l",      "1",      "0",  "o",  ".", "-",
        "|", "%", "\"",     "`",      "@",      " ",      "ı",      "İ",      "ß",  "ſ",  "ĺ", "Ó",
        "І", "і", "М",      "Ι",      "ι",      "Ν",      "Σ",      "ς",      "ᾳ",  "ⅿ",  "Ⅰ", "．",
        "‐", "٪", "\u0301", "\u0307", "\u0323", "\u0345", "\u05B9", "\u200B", "ᄀ", "ᅡ",
    };
    test_rng rng = {.seed = 2};
    keyed_name_array list = {0};
    for (int i = 0; i < 30000; i++) {
        char name[TEST_NAME_BYTES];
        char *end = name;
        for (size_t count = 2 + rng_next_below(&rng, 3); count > 0; count--) {
            end = stpcpy(end, RNG_PICK(&rng, parts));
        }
        add_name_and_folds(&list, name);
    }
    assert_matches_share_bucket(&list);
}

/* Appending an ignorable character selects the ICU path, which must compute the same bucket. */
static void ascii_and_icu_paths_compute_the_same_bucket(void **state) {
    (void)state;
    for (int a = 1; a < 0x80; a++) {
        for (int b = 1; b < 0x80; b++) {
            char name[TEST_NAME_BYTES];
            int length = snprintf(name, sizeof name, "x%c%cx\u200B", a, b);
            name_buckets ascii_buckets;
            name_buckets icu_buckets;
            ASSERT_CALL_OK(name_compute_buckets, (dibs_text){name, 4}, &ascii_buckets);
            ASSERT_CALL_OK(name_compute_buckets, (dibs_text){name, (size_t)length}, &icu_buckets);
            assert_int_equal(icu_buckets.count, 1);
            assert_true(
                text_equal(name_get_bucket(&ascii_buckets, 0), name_get_bucket(&icu_buckets, 0)));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_share_a_bucket_for_every_code_point),
        cmocka_unit_test(matches_share_a_bucket_for_random_confusables),
        cmocka_unit_test(ascii_and_icu_paths_compute_the_same_bucket),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
