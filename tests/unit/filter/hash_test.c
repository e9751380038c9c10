/* Every kernel matches xxHash, and accesses no memory outside the caller's arrays. */
#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_KEYS = 400,
    BUFFER_SIZE = 1 << 20
};

/* Returns BUFFER_SIZE random bytes between two inaccessible guard pages. */
static uint8_t *allocate_guarded_buffer(void) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *memory =
        mmap(NULL, BUFFER_SIZE + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(memory != MAP_FAILED);
    assert_int_equal(mprotect(memory + page, BUFFER_SIZE, PROT_READ | PROT_WRITE), 0);
    uint64_t rng_state = 0;
    for (size_t i = 0; i < BUFFER_SIZE / sizeof rng_state; i++) {
        ((uint64_t *)(memory + page))[i] = next_random(&rng_state);
    }
    return memory + page;
}

static uint8_t *text, *offset_buffer, *hash_buffer;

static void assert_hashes(uint64_t seed, dibs_filter_keys keys) {
    uint64_t *hashes = (uint64_t *)(hash_buffer + BUFFER_SIZE) - keys.count;
    dibs_filter_hash_many(seed, keys, hashes);
    for (size_t i = 0; i < keys.count; i++) {
        bool slices = keys.form == DIBS_FILTER_SLICES;
        const uint8_t *key = (const uint8_t *)keys.data + (slices ? keys.starts[i] : 8 * i);
        size_t length = slices ? keys.ends[i] - keys.starts[i] : 8;
        assert_int_equal(hashes[i], dibs_filter_hash(seed, key, length));
    }
}

/* Checks the keys adjacent to the leading guard page, then to the trailing one. */
static void check_lengths(uint32_t min_length, uint32_t max_length, size_t count,
                          uint64_t *rng_state) {
    uint32_t *offsets = (uint32_t *)(offset_buffer + BUFFER_SIZE) - (count + 1);
    offsets[0] = 0;
    for (size_t i = 0; i < count; i++) {
        offsets[i + 1] =
            offsets[i] + min_length + next_random(rng_state) % (max_length - min_length + 1);
    }
    assert_hashes(0, dibs_filter_strings(text, offsets, count));
    assert_hashes(next_random(rng_state),
                  dibs_filter_strings(text + BUFFER_SIZE - offsets[count], offsets, count));
}

static void check_strings(void) {
    const uint32_t boundaries[] = {0,  1,  3,  4,  8,  9,   16,  17,  32,
                                   33, 64, 65, 96, 97, 128, 129, 241, 1100};
    uint64_t rng_state = 0;
    for (uint32_t length = 0; length <= 260; length++) {
        check_lengths(length, length, 272, &rng_state);
    }
    for (size_t low = 0; low < COUNT_OF(boundaries); low++) {
        for (size_t high = low; high < COUNT_OF(boundaries); high++) {
            check_lengths(boundaries[low], boundaries[high], MAX_KEYS, &rng_state);
        }
    }
    for (size_t count = 0; count <= MAX_KEYS; count++) {
        check_lengths(1, 40, count, &rng_state);
    }
}

static void check_slices(void) {
    uint64_t rng_state = 0;
    uint32_t starts[MAX_KEYS];
    uint32_t ends[MAX_KEYS];
    for (uint32_t size = 1; size < 20000; size += 1 + size / 16) {
        for (size_t i = 0; i < MAX_KEYS; i++) {
            starts[i] = next_random(&rng_state) % size;
            ends[i] = starts[i] + next_random(&rng_state) % (size - starts[i] + 1) % 140;
        }
        assert_hashes(size, dibs_filter_slices(text, size, starts, ends, MAX_KEYS));
        assert_hashes(size,
                      dibs_filter_slices(text + BUFFER_SIZE - size, size, starts, ends, MAX_KEYS));
    }
}

static void check_integers(void) {
    uint64_t rng_state = 0;
    for (size_t count = 0; count <= MAX_KEYS; count++) {
        assert_hashes(next_random(&rng_state),
                      dibs_filter_integers((uint64_t *)(text + BUFFER_SIZE) - count, count));
    }
}

static void batch_hashes_equal_single_key_hashes(void **state) {
    (void)state;
    text = allocate_guarded_buffer();
    offset_buffer = allocate_guarded_buffer();
    hash_buffer = allocate_guarded_buffer();
    run_with_each_kernel(check_strings);
    run_with_each_kernel(check_slices);
    run_with_each_kernel(check_integers);
}

static void hash_matches_xxh3_test_vectors(void **state) {
    (void)state;
    assert_int_equal(dibs_filter_hash(0, NULL, 0), 0x2D06800538D394C2);
    assert_int_equal(dibs_filter_hash(0, "abc", 3), 0x78AF5F94892F3950);
}

static void create_with_unknown_kernel_returns_bad_cpu(void **state) {
    (void)state;
    dibs_filter *filter;
    setenv("DIBS_CPU", "unknown", 1);
    assert_null(dibs_filter_kernel_name());
    assert_int_equal(dibs_filter_create(&filter, 10, 0.01), DIBS_FILTER_BAD_CPU);
    assert_null(filter);
    unsetenv("DIBS_CPU");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batch_hashes_equal_single_key_hashes),
        cmocka_unit_test(hash_matches_xxh3_test_vectors),
        cmocka_unit_test(create_with_unknown_kernel_returns_bad_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
