/* Fault injection: fails each allocation and system call in sequence, using the linker's --wrap. */
#include "support.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* The call that decrements this to 0 fails. */
static int countdown;

static bool should_fail(int error_number) {
    if (countdown == 0 || --countdown > 0) {
        return false;
    }
    errno = error_number;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names
#define WRAP(type, name, parameters, arguments, error_number, failure)                             \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return should_fail(error_number) ? failure : __real_##name arguments;                      \
    }

WRAP(void *, malloc, (size_t size), (size), ENOMEM, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), ENOMEM, NULL)
WRAP(void *, aligned_alloc, (size_t to, size_t size), (to, size), ENOMEM, NULL)
WRAP(void *, mmap, (void *address, size_t size, int access, int flags, int file, off_t offset),
     (address, size, access, flags, file, offset), ENOMEM, MAP_FAILED)
WRAP(int, fsync, (int file), (file), ENOSPC, -1)
WRAP(int, renameat, (int from, const char *old, int to, const char *name), (from, old, to, name),
     ENOSPC, -1)
/* Successful writes are partial. */
WRAP(ssize_t, write, (int file, const void *bytes, size_t size), (file, bytes, size / 2 + size % 2),
     ENOSPC, -1)
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

/* Returns whether the fault was injected, and disables injection. */
static bool did_fail(void) {
    bool reached = countdown == 0;
    countdown = 0;
    return reached;
}

static dibs_filter_status create_like_file(dibs_filter **filter, const char *path) {
    int saved_countdown = countdown;
    countdown = 0;
    assert_ok(dibs_filter_map(filter, path));
    dibs_filter_shape shape = dibs_filter_shape_of(*filter);
    dibs_filter_free(*filter);
    countdown = saved_countdown;
    return dibs_filter_create_shaped(filter, &shape);
}

static void fail_each_call_of(dibs_filter_status (*make)(dibs_filter **, const char *)) {
    for (int call_index = 1;; call_index++) {
        dibs_filter *filter;
        countdown = call_index;
        dibs_filter_status status = make(&filter, "f");
        if (!did_fail()) {
            assert_ok(status);
            assert_true(call_index > 2);
            dibs_filter_free(filter);
            return;
        }
        assert_int_equal(status, DIBS_FILTER_NO_MEMORY);
        assert_null(filter);
    }
}

static void create_load_and_map_return_no_memory_when_allocation_fails(void **state) {
    (void)state;
    FOR_EACH_KIND(kind) {
        dibs_filter *filter =
            make_filter(kind, kind == DIBS_FILTER_BLOCKED ? 2000000 : 10, 0.01, 0);
        add_range(filter, 0, 6000);
        assert_ok(dibs_filter_save(filter, "f"));
        dibs_filter_free(filter);
        fail_each_call_of(create_like_file);
        fail_each_call_of(dibs_filter_load);
        fail_each_call_of(dibs_filter_map);
    }
}

static void growing_filter_keeps_its_keys_when_layer_allocation_fails(void **state) {
    (void)state;
    dibs_filter *filter = make_filter(DIBS_FILTER_GROWING, 2000, 1e-9, 0);
    uint64_t key = 2000;
    add_range(filter, 0, 2000);
    countdown = 1;
    assert_int_equal(dibs_filter_add(filter, &key, sizeof key), DIBS_FILTER_NO_MEMORY);
    countdown = 1;
    assert_int_equal(dibs_filter_add_many(filter, dibs_filter_integers(&key, 1)),
                     DIBS_FILTER_NO_MEMORY);
    add_range(filter, 2000, 2000);
    assert_int_equal(count_matches(filter, 0, 4000), 4000);
    dibs_filter_free(filter);
}

/* Only the last call, the fsync() of the directory, follows the rename. */
static void failed_save_keeps_the_old_file_and_removes_the_temporary_file(void **state) {
    (void)state;
    dibs_filter *filter = make_filter(DIBS_FILTER_BLOCKED, 100, 0.01, 0);
    int replaced = 0;
    int failures = 0;
    for (;; failures++) {
        write_file("f", "old", 3);
        countdown = failures + 1;
        dibs_filter_status status = dibs_filter_save(filter, "f");
        if (!did_fail()) {
            assert_ok(status);
            break;
        }
        assert_true(status == DIBS_FILTER_NO_MEMORY ||
                    (status == DIBS_FILTER_IO && errno == ENOSPC));
        assert_int_equal(count_files(), 1);
        assert_int_equal(replaced, 0);
        byte_buffer file = read_file("f");
        replaced += file.size != 3;
        free(file.bytes);
    }
    assert_true(failures > 5 && replaced == 1);
    assert_file_equals("f", filter);
    dibs_filter_free(filter);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(create_load_and_map_return_no_memory_when_allocation_fails,
                                        enter_temporary_directory, remove_temporary_directory),
        cmocka_unit_test_setup_teardown(growing_filter_keeps_its_keys_when_layer_allocation_fails,
                                        enter_temporary_directory, remove_temporary_directory),
        cmocka_unit_test_setup_teardown(
            failed_save_keeps_the_old_file_and_removes_the_temporary_file,
            enter_temporary_directory, remove_temporary_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
