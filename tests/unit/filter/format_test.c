/* The serialized format is stable, and only a complete, valid filter loads. */
#include "support.h"

#include <stdio.h>

enum {
    GOLDEN_KEYS = 60,
    HEADER_SIZE = 64
};

static byte_buffer read_golden(dibs_filter_kind kind) {
    char path[sizeof TESTS_DIRECTORY + 64];
    (void)sprintf(path, TESTS_DIRECTORY "/unit/filter/golden/%s.filter",
                  dibs_filter_kind_name(kind));
    return read_file(path);
}

/* The golden files contain the keys "", "x", "xx" and so on. Never regenerate them. */
static void check_golden_files(void) {
    char key[GOLDEN_KEYS];
    memset(key, 'x', sizeof key);
    FOR_EACH_KIND(kind) {
        byte_buffer golden = read_golden(kind);
        dibs_filter *loaded;
        assert_ok(dibs_filter_load_buffer(&loaded, golden.bytes, golden.size));
        dibs_filter_shape shape = dibs_filter_shape_of(loaded);
        assert_int_equal(shape.kind, kind);
        assert_int_equal(shape.seed, 0x0123456789ABCDEF);
        assert_true(shape.rate == 1e-4);
        dibs_filter *rebuilt = make_shaped(shape);
        for (size_t length = 0; length < GOLDEN_KEYS; length++) {
            assert_true(dibs_filter_may_contain(loaded, key, length));
            assert_ok(dibs_filter_add(rebuilt, key, length));
        }
        assert_same_bytes(loaded, rebuilt);
        byte_buffer resaved = save_to_buffer(loaded);
        assert_int_equal(resaved.size, golden.size);
        assert_memory_equal(resaved.bytes, golden.bytes, golden.size);
        free(resaved.bytes);
        free(golden.bytes);
        dibs_filter_free(loaded);
        dibs_filter_free(rebuilt);
    }
}

static void golden_files_load_and_rebuild_identically(void **state) {
    (void)state;
    run_with_each_kernel(check_golden_files);
}

static void assert_rejected(byte_buffer file, dibs_filter_status expected) {
    dibs_filter *filter;
    assert_int_equal(dibs_filter_load_buffer(&filter, file.bytes, file.size), expected);
    assert_null(filter);
    assert_int_equal(dibs_filter_load_stream(&filter, read_from_buffer, &file), expected);
    assert_null(filter);
}

static void every_truncation_and_bit_flip_is_rejected(void **state) {
    (void)state;
    FOR_EACH_KIND(kind) {
        byte_buffer file = read_golden(kind);
        for (size_t offset = 0; offset < file.size; offset++) {
            assert_rejected((byte_buffer){file.bytes, offset},
                            offset < 8 ? DIBS_FILTER_NOT_A_FILTER : DIBS_FILTER_TRUNCATED);
            for (int bit = 0; bit < 8; bit++) {
                file.bytes[offset] ^= 1 << bit;
                assert_rejected(file, offset < 8 ? DIBS_FILTER_NOT_A_FILTER : DIBS_FILTER_DAMAGED);
                file.bytes[offset] ^= 1 << bit;
            }
        }
        dibs_filter *filter;
        assert_int_equal(dibs_filter_load_buffer(&filter, file.bytes, file.size + 1),
                         DIBS_FILTER_DAMAGED);
        free(file.bytes);
    }
}

static void update_checksum(uint8_t *bytes, size_t size) {
    uint64_t checksum = dibs_filter_hash(0, bytes, size - sizeof checksum);
    memcpy(bytes + size - sizeof checksum, &checksum, sizeof checksum);
}

/* Returns a golden file with the word at `offset` replaced and valid checksums. */
static byte_buffer make_modified_file(dibs_filter_kind kind, size_t offset, uint64_t word) {
    byte_buffer file = read_golden(kind);
    memcpy(file.bytes + offset, &word, sizeof word);
    update_checksum(file.bytes, HEADER_SIZE);
    update_checksum(file.bytes + HEADER_SIZE, HEADER_SIZE);
    update_checksum(file.bytes, file.size);
    return file;
}

static void newer_version_or_invalid_header_field_is_rejected(void **state) {
    (void)state;
    const struct {
        size_t offset;
        uint64_t word;
        dibs_filter_kind kind;
        dibs_filter_status status;
    } cases[] = {
        {8, 2, DIBS_FILTER_BLOCKED, DIBS_FILTER_NEWER_VERSION},
        {16, 4, DIBS_FILTER_BLOCKED, DIBS_FILTER_NEWER_VERSION},
        {8, 0, DIBS_FILTER_BLOCKED, DIBS_FILTER_DAMAGED},
        {40, UINT64_MAX, DIBS_FILTER_BLOCKED, DIBS_FILTER_DAMAGED},
        {48, 0, DIBS_FILTER_BLOCKED, DIBS_FILTER_DAMAGED},
        {48, 2, DIBS_FILTER_BLOCKED, DIBS_FILTER_DAMAGED},
        {48, 33, DIBS_FILTER_GROWING, DIBS_FILTER_DAMAGED},
        {64, 0, DIBS_FILTER_CLASSIC, DIBS_FILTER_DAMAGED},
        {64, UINT64_MAX, DIBS_FILTER_CLASSIC, DIBS_FILTER_DAMAGED},
        {72, 129, DIBS_FILTER_CLASSIC, DIBS_FILTER_DAMAGED},
        {72, 0x100000008, DIBS_FILTER_BLOCKED, DIBS_FILTER_DAMAGED},
        {96, 1000, DIBS_FILTER_GROWING, DIBS_FILTER_DAMAGED},
        {304, UINT64_MAX, DIBS_FILTER_CLASSIC, DIBS_FILTER_DAMAGED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        byte_buffer file = make_modified_file(cases[i].kind, cases[i].offset, cases[i].word);
        assert_rejected(file, cases[i].status);
        free(file.bytes);
    }
}

static void layer_larger_than_the_input_is_rejected_before_allocation(void **state) {
    (void)state;
    byte_buffer file = make_modified_file(DIBS_FILTER_BLOCKED, 64, UINT64_C(1) << 40);
    dibs_filter *filter;
    assert_int_equal(dibs_filter_load_buffer(&filter, file.bytes, file.size),
                     DIBS_FILTER_TRUNCATED);
    free(file.bytes);
}

static void loaded_filter_equals_the_original_after_further_adds(void **state) {
    (void)state;
    FOR_EACH_KIND(kind) {
        dibs_filter *filter = make_filter(kind, kind == DIBS_FILTER_GROWING ? 1 : 2000000, 0.01, 3);
        add_range(filter, 0, 3000);
        byte_buffer file = save_to_buffer(filter);
        byte_buffer remaining = file;
        dibs_filter *loaded;
        assert_ok(dibs_filter_load_stream(&loaded, read_from_buffer, &remaining));
        assert_int_equal(remaining.size, 0);
        assert_int_equal(dibs_filter_save_buffer(filter, file.bytes, file.size - 1),
                         DIBS_FILTER_TRUNCATED);
        add_range(filter, 3000, 30000);
        add_range(loaded, 3000, 30000);
        assert_same_bytes(filter, loaded);
        free(file.bytes);
        dibs_filter_free(filter);
        dibs_filter_free(loaded);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(golden_files_load_and_rebuild_identically),
        cmocka_unit_test(every_truncation_and_bit_flip_is_rejected),
        cmocka_unit_test(newer_version_or_invalid_header_field_is_rejected),
        cmocka_unit_test(layer_larger_than_the_input_is_rejected_before_allocation),
        cmocka_unit_test(loaded_filter_equals_the_original_after_further_adds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
