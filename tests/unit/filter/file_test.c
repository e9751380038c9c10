/* Saving, loading and mapping files. */
#include "support.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void save_range(const char *path, dibs_filter_kind kind, uint64_t count) {
    dibs_filter *filter = make_filter(kind, 2000, 0.01, 0);
    add_range(filter, 0, count);
    assert_ok(dibs_filter_save(filter, path));
    dibs_filter_free(filter);
}

static void assert_rejected(const char *path, dibs_filter_status expected, int error_number) {
    for (int map = 0; map < 2; map++) {
        dibs_filter *filter;
        assert_int_equal((map ? dibs_filter_map : dibs_filter_load)(&filter, path), expected);
        assert_true(error_number == 0 || errno == error_number);
        assert_null(filter);
    }
}

static void mapped_filter_equals_loaded_filter_and_rejects_writes(void **state) {
    (void)state;
    FOR_EACH_KIND(kind) {
        dibs_filter *loaded;
        dibs_filter *mapped;
        save_range("f", kind, 3000);
        assert_ok(dibs_filter_load(&loaded, "f"));
        assert_ok(dibs_filter_map(&mapped, "f"));
        save_range("f", kind, 0);
        assert_int_equal(count_matches(mapped, 0, 3000), 3000);
        assert_int_equal(dibs_filter_add(mapped, "a", 1), DIBS_FILTER_READ_ONLY);
        assert_int_equal(dibs_filter_add_many(mapped, dibs_filter_integers(NULL, 0)),
                         DIBS_FILTER_READ_ONLY);
        assert_int_not_equal(dibs_filter_unite(mapped, loaded), DIBS_FILTER_OK);
        assert_same_bytes(loaded, mapped);
        assert_int_equal(count_files(), 1);
        dibs_filter_free(loaded);
        dibs_filter_free(mapped);
    }
}

static void invalid_file_is_rejected_with_status_and_errno(void **state) {
    (void)state;
    assert_rejected("missing", DIBS_FILTER_IO, ENOENT);
    assert_rejected(".", DIBS_FILTER_IO, EISDIR);
    write_file("f", "", 0);
    assert_rejected("f", DIBS_FILTER_NOT_A_FILTER, 0);
    write_file("f", "batman\nrobin\n", 13);
    assert_rejected("f", DIBS_FILTER_NOT_A_FILTER, 0);
    save_range("f", DIBS_FILTER_BLOCKED, 10);
    byte_buffer file = read_file("f");
    write_file("f", file.bytes, file.size - 1);
    assert_rejected("f", DIBS_FILTER_TRUNCATED, 0);
    file.bytes[200] ^= 1;
    write_file("f", file.bytes, file.size);
    assert_rejected("f", DIBS_FILTER_DAMAGED, 0);
    free(file.bytes);
}

static void save_preserves_permissions_and_symlinks(void **state) {
    (void)state;
    struct stat metadata;
    umask(027);
    assert_int_equal(symlink("f", "link"), 0);
    save_range("./link", DIBS_FILTER_BLOCKED, 1);
    assert_true(stat("f", &metadata) == 0 && (metadata.st_mode & 0777) == 0640);
    assert_int_equal(chmod("f", 0604), 0);
    save_range("link", DIBS_FILTER_CLASSIC, 1);
    assert_true(lstat("link", &metadata) == 0 && S_ISLNK(metadata.st_mode));
    assert_true(stat("f", &metadata) == 0 && (metadata.st_mode & 0777) == 0604);
    dibs_filter *filter;
    assert_ok(dibs_filter_load(&filter, "f"));
    assert_int_equal(dibs_filter_shape_of(filter).kind, DIBS_FILTER_CLASSIC);
    dibs_filter_free(filter);
}

static void save_to_a_non_regular_file_fails(void **state) {
    (void)state;
    dibs_filter *filter = make_filter(DIBS_FILTER_BLOCKED, 10, 0.01, 0);
    assert_int_equal(mkfifo("pipe", 0600) | symlink("loop", "loop"), 0);
    const struct {
        const char *path;
        int error_number;
    } cases[] = {
        {"pipe", ENOTSUP}, {".", EISDIR}, {"missing/f", ENOENT}, {"loop", ELOOP}, {"", ENOENT}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(dibs_filter_save(filter, cases[i].path), DIBS_FILTER_IO);
        assert_int_equal(errno, cases[i].error_number);
    }
    assert_int_equal(count_files(), 2);
    dibs_filter_free(filter);
}

static void save_interrupted_by_sigkill_leaves_a_valid_file(void **state) {
    (void)state;
    dibs_filter *filter = make_filter(DIBS_FILTER_BLOCKED, 500000, 0.01, 0);
    add_range(filter, 0, 1000);
    assert_ok(dibs_filter_save(filter, "f"));
    for (useconds_t delay = 0; delay < 4000; delay += 200) {
        pid_t child = fork();
        assert_true(child >= 0);
        while (child == 0) {
            if (dibs_filter_save(filter, "f") != DIBS_FILTER_OK) {
                _exit(1);
            }
        }
        usleep(delay);
        assert_true(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
        assert_file_equals("f", filter);
    }
    dibs_filter_free(filter);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(mapped_filter_equals_loaded_filter_and_rejects_writes,
                                        enter_temporary_directory, remove_temporary_directory),
        cmocka_unit_test_setup_teardown(invalid_file_is_rejected_with_status_and_errno,
                                        enter_temporary_directory, remove_temporary_directory),
        cmocka_unit_test_setup_teardown(save_preserves_permissions_and_symlinks,
                                        enter_temporary_directory, remove_temporary_directory),
        cmocka_unit_test_setup_teardown(save_to_a_non_regular_file_fails, enter_temporary_directory,
                                        remove_temporary_directory),
        cmocka_unit_test_setup_teardown(save_interrupted_by_sigkill_leaves_a_valid_file,
                                        enter_temporary_directory, remove_temporary_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
