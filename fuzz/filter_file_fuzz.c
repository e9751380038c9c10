/* A filter file is either rejected, or saves back to the same bytes and has no false negatives. */
#include "filter/format.h"
#include "fuzz.h"

/* Without valid checksums, almost no mutated input would reach the field validation. */
static void update_checksums(uint8_t *file, size_t size) {
    for (size_t offset = 0; offset + HEADER_SIZE <= size; offset += HEADER_SIZE) {
        uint64_t header[HEADER_WORDS];
        memcpy(header, file + offset, HEADER_SIZE);
        header[HEADER_CHECKSUM] = get_header_checksum(header);
        memcpy(file + offset, header, HEADER_SIZE);
    }
    if (size >= CHECKSUM_SIZE) {
        uint64_t checksum = XXH3_64bits(file, size - CHECKSUM_SIZE);
        memcpy(file + size - CHECKSUM_SIZE, &checksum, CHECKSUM_SIZE);
    }
}

static void exercise_filter(dibs_filter *filter) {
    dibs_filter_info info = dibs_filter_measure(filter);
    REQUIRE(info.fill >= 0 && info.fill <= 1 && info.current_rate >= 0 && info.current_rate <= 1);
    /* A valid growing filter's next layer may exceed the fuzzer's memory limit. */
    if (info.shape.kind == DIBS_FILTER_GROWING && info.shape.capacity > 100000) {
        return;
    }
    const uint64_t keys[] = {0, 1, UINT64_MAX};
    bool maybe[COUNT_OF(keys)];
    dibs_filter_keys batch = dibs_filter_integers(keys, COUNT_OF(keys));
    if (dibs_filter_add_many(filter, batch) == DIBS_FILTER_OK) {
        REQUIRE(dibs_filter_may_contain_many(filter, batch, maybe) == DIBS_FILTER_OK);
        REQUIRE(maybe[0] && maybe[1] && maybe[2]);
    }
    if (dibs_filter_add(filter, "key", 3) == DIBS_FILTER_OK) {
        REQUIRE(dibs_filter_may_contain(filter, "key", 3));
    }
}

static void check_round_trip(const uint8_t *file, size_t size) {
    dibs_filter *filter;
    if (dibs_filter_load_buffer(&filter, file, size) != DIBS_FILTER_OK) {
        REQUIRE(!filter);
        return;
    }
    uint8_t *saved = malloc(size + 1);
    REQUIRE(saved && dibs_filter_saved_size(filter) == size);
    REQUIRE(dibs_filter_save_buffer(filter, saved, size) == DIBS_FILTER_OK);
    REQUIRE(memcmp(saved, file, size) == 0);
    free(saved);
    exercise_filter(filter);
    dibs_filter_free(filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_round_trip(data, size);
    uint8_t *copy = malloc(size ? size : 1);
    REQUIRE(copy);
    memcpy(copy, data, size);
    update_checksums(copy, size);
    check_round_trip(copy, size);
    free(copy);
    return 0;
}
