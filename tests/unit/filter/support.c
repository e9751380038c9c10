/* Helpers and fixtures shared by the filter tests. */
#include "support.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum {
    BATCH_SIZE = 4096
};

void run_with_each_kernel(void (*test_function)(void)) {
    const char *names[] = {"portable", "avx2", "avx512"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        setenv("DIBS_CPU", names[i], 1);
        if (i == 0 || dibs_filter_kernel_name()) {
            assert_string_equal(dibs_filter_kernel_name(), names[i]);
            test_function();
        }
    }
    unsetenv("DIBS_CPU");
}

uint64_t next_random(uint64_t *state) {
    *state += 1;
    return dibs_filter_hash(0, state, sizeof *state);
}

dibs_filter *make_shaped(dibs_filter_shape shape) {
    dibs_filter *filter;
    assert_ok(dibs_filter_create_shaped(&filter, &shape));
    return filter;
}

dibs_filter *make_filter(dibs_filter_kind kind, uint64_t items, double rate, uint64_t seed) {
    dibs_filter_shape shape;
    assert_ok(dibs_filter_plan(&shape, kind, items, rate));
    shape.seed = seed;
    return make_shaped(shape);
}

static dibs_filter_keys make_integer_batch(uint64_t integers[BATCH_SIZE], uint64_t first,
                                           uint64_t remaining) {
    size_t count = remaining < BATCH_SIZE ? remaining : BATCH_SIZE;
    for (size_t i = 0; i < count; i++) {
        integers[i] = first + i;
    }
    return dibs_filter_integers(integers, count);
}

void add_range(dibs_filter *filter, uint64_t first, uint64_t count) {
    uint64_t integers[BATCH_SIZE];
    for (uint64_t done = 0; done < count; done += BATCH_SIZE) {
        assert_ok(
            dibs_filter_add_many(filter, make_integer_batch(integers, first + done, count - done)));
    }
}

uint64_t count_matches(const dibs_filter *filter, uint64_t first, uint64_t count) {
    uint64_t integers[BATCH_SIZE];
    bool maybe[BATCH_SIZE];
    uint64_t matches = 0;
    for (uint64_t done = 0; done < count; done += BATCH_SIZE) {
        dibs_filter_keys keys = make_integer_batch(integers, first + done, count - done);
        assert_ok(dibs_filter_may_contain_many(filter, keys, maybe));
        for (size_t i = 0; i < keys.count; i++) {
            matches += maybe[i];
        }
    }
    return matches;
}

void assert_within_rate(uint64_t matches, uint64_t queries, double rate) {
    double expected = rate * (double)queries;
    assert_in_range(matches, 0, (uint64_t)(expected + 5 * sqrt(expected)));
}

byte_buffer save_to_buffer(const dibs_filter *filter) {
    byte_buffer copy = {.size = dibs_filter_saved_size(filter)};
    copy.bytes = malloc(copy.size);
    assert_ok(dibs_filter_save_buffer(filter, copy.bytes, copy.size));
    return copy;
}

byte_buffer read_file(const char *path) {
    enum {
        MAX_FILE_SIZE = 1 << 20
    };
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    byte_buffer copy = {.bytes = malloc(MAX_FILE_SIZE)};
    copy.size = fread(copy.bytes, 1, MAX_FILE_SIZE, file);
    assert_true(feof(file));
    assert_int_equal(fclose(file), 0);
    return copy;
}

void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

dibs_filter_status read_from_buffer(void *context, void *bytes, size_t size) {
    byte_buffer *remaining = context;
    assert_in_range(size, 1, 1 << 20);
    if (size > remaining->size) {
        return DIBS_FILTER_TRUNCATED;
    }
    memcpy(bytes, remaining->bytes, size);
    *remaining = (byte_buffer){remaining->bytes + size, remaining->size - size};
    return DIBS_FILTER_OK;
}

void assert_same_bytes(const dibs_filter *left, const dibs_filter *right) {
    byte_buffer first = save_to_buffer(left);
    byte_buffer second = save_to_buffer(right);
    assert_int_equal(first.size, second.size);
    assert_true(memcmp(first.bytes, second.bytes, first.size) == 0);
    free(first.bytes);
    free(second.bytes);
}

void assert_file_equals(const char *path, const dibs_filter *filter) {
    dibs_filter *loaded;
    assert_ok(dibs_filter_load(&loaded, path));
    assert_same_bytes(filter, loaded);
    dibs_filter_free(loaded);
}

static size_t visit_files(bool delete) {
    DIR *directory = opendir(".");
    size_t count = 0;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            count++;
            assert_true(!delete || remove(entry->d_name) == 0);
        }
    }
    assert_true(directory && closedir(directory) == 0);
    return count;
}

size_t count_files(void) {
    return visit_files(false);
}

int enter_temporary_directory(void **state) {
    *state = strdup(P_tmpdir "/dibs-filter-XXXXXX");
    return *state && mkdtemp(*state) ? chdir(*state) : -1;
}

int remove_temporary_directory(void **state) {
    visit_files(true);
    int result = chdir("/") | rmdir(*state);
    free(*state);
    return result;
}
