/* Helpers and fixtures shared by the filter tests. */
#ifndef TESTS_FILTER_SUPPORT_H
#define TESTS_FILTER_SUPPORT_H

#include "dibs/filter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define assert_ok(call) assert_int_equal(call, DIBS_FILTER_OK)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define FOR_EACH_KIND(kind)                                                                        \
    for (dibs_filter_kind kind = DIBS_FILTER_BLOCKED; (kind) <= DIBS_FILTER_GROWING; (kind)++)

/* Calls `test_function` once for each kernel that this CPU supports. */
void run_with_each_kernel(void (*test_function)(void));

uint64_t next_random(uint64_t *state);

dibs_filter *make_filter(dibs_filter_kind kind, uint64_t items, double rate, uint64_t seed);
dibs_filter *make_shaped(dibs_filter_shape shape);

/* The keys are the integers [first, first + count). */
void add_range(dibs_filter *filter, uint64_t first, uint64_t count);
uint64_t count_matches(const dibs_filter *filter, uint64_t first, uint64_t count);

/* Allows five standard deviations over the expected number of false positives. */
void assert_within_rate(uint64_t matches, uint64_t queries, double rate);

/* The caller frees `bytes`. */
typedef struct byte_buffer {
    uint8_t *bytes;
    size_t size;
} byte_buffer;
byte_buffer save_to_buffer(const dibs_filter *filter);
byte_buffer read_file(const char *path);
void write_file(const char *path, const void *bytes, size_t size);

/* A reader that consumes the byte_buffer passed as its context. */
dibs_filter_reader read_from_buffer;

void assert_same_bytes(const dibs_filter *left, const dibs_filter *right);
void assert_file_equals(const char *path, const dibs_filter *filter);

/* Fixture: runs the test in an empty temporary directory. */
int enter_temporary_directory(void **state);
int remove_temporary_directory(void **state);
size_t count_files(void);

#endif
