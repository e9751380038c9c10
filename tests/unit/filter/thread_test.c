/* The thread-safety guarantees of dibs/filter.h. */
#include "support.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    KEY_COUNT = 60000,
    WRITER_COUNT = 4,
    READER_ROUNDS = 5,
    BATCH_SIZE = 100
};

typedef struct writer_context {
    dibs_filter *filter;
    atomic_ullong added;
    atomic_int failures;
    atomic_int *reader_rounds; /* if not NULL, the writer periodically waits for it to advance */
} writer_context;

/* Adds half of the keys in batches and half singly. Only the main thread may assert. */
static void *add_all_keys(void *context) {
    writer_context *shared = context;
    for (uint64_t first = 0; first < KEY_COUNT; first += BATCH_SIZE) {
        uint64_t keys[BATCH_SIZE];
        bool added[BATCH_SIZE];
        for (size_t i = 0; i < BATCH_SIZE; i++) {
            keys[i] = first + i;
        }
        shared->failures += dibs_filter_add_if_new_many(
            shared->filter, dibs_filter_integers(keys, BATCH_SIZE / 2), added);
        for (size_t i = BATCH_SIZE / 2; i < BATCH_SIZE; i++) {
            shared->failures +=
                dibs_filter_add_if_new(shared->filter, &keys[i], sizeof *keys, &added[i]);
        }
        unsigned count = 0;
        for (size_t i = 0; i < BATCH_SIZE; i++) {
            count += added[i];
        }
        shared->added += count;
        while (shared->reader_rounds &&
               *shared->reader_rounds < (int)(first * READER_ROUNDS / KEY_COUNT)) {
            sched_yield();
        }
    }
    return NULL;
}

static dibs_filter *make_low_rate_filter(dibs_filter_kind kind) {
    return make_filter(kind, kind == DIBS_FILTER_GROWING ? 1 : KEY_COUNT, 1e-9, 0);
}

static void concurrent_writers_report_each_key_as_new_exactly_once(void **state) {
    (void)state;
    FOR_EACH_KIND(kind) {
        writer_context shared = {.filter = make_low_rate_filter(kind)};
        pthread_t writers[WRITER_COUNT];
        dibs_filter_share(shared.filter);
        for (size_t i = 0; i < WRITER_COUNT; i++) {
            assert_int_equal(pthread_create(&writers[i], NULL, add_all_keys, &shared), 0);
        }
        for (size_t i = 0; i < WRITER_COUNT; i++) {
            pthread_join(writers[i], NULL);
        }
        assert_int_equal(shared.failures, 0);
        assert_int_equal(shared.added, KEY_COUNT);
        assert_int_equal(count_matches(shared.filter, 0, KEY_COUNT), KEY_COUNT);
        dibs_filter_free(shared.filter);
    }
}

static void check_concurrent_reads(void) {
    enum {
        BUFFER_SIZE = 4 << 20
    };
    uint8_t *buffer = malloc(BUFFER_SIZE);
    FOR_EACH_KIND(kind) {
        atomic_int round = 0;
        writer_context shared = {.filter = make_low_rate_filter(kind), .reader_rounds = &round};
        pthread_t writer;
        assert_int_equal(pthread_create(&writer, NULL, add_all_keys, &shared), 0);
        /* Each round starts when the writer is halfway to its next synchronization point. */
        for (; round < READER_ROUNDS - 1; round++) {
            while (shared.added < (uint64_t)(2 * round + 1) * KEY_COUNT / READER_ROUNDS / 2) {
                sched_yield();
            }
            uint64_t added = shared.added;
            assert_in_range(added, 1, KEY_COUNT - 1);
            assert_int_equal(count_matches(shared.filter, 0, added), added);
            assert_ok(dibs_filter_save_buffer(shared.filter, buffer, BUFFER_SIZE));
            dibs_filter *copy;
            assert_ok(dibs_filter_load_stream(&copy, read_from_buffer,
                                              &(byte_buffer){buffer, BUFFER_SIZE}));
            assert_int_equal(count_matches(copy, 0, added), added);
            dibs_filter_free(copy);
        }
        pthread_join(writer, NULL);
        assert_int_equal(shared.failures, 0);
        dibs_filter_free(shared.filter);
    }
    free(buffer);
}

static void reads_and_saves_during_writes_find_all_earlier_keys(void **state) {
    (void)state;
    run_with_each_kernel(check_concurrent_reads);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concurrent_writers_report_each_key_as_new_exactly_once),
        cmocka_unit_test(reads_and_saves_during_writes_find_all_earlier_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
