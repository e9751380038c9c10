#include "formats/line_reader.h"

#include "base/buffer.h"
#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static line_reader *open_descriptor(int descriptor, size_t max_line_bytes) {
    static char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", descriptor);
    line_reader *reader;
    dibs_error error;
    assert_int_equal(lines_open(path, max_line_bytes, &reader, &error), DIBS_OK);
    close(descriptor);
    return reader;
}

static line_reader *open_text(dibs_text text, size_t max_line_bytes) {
    int file = memfd_create("lines", 0);
    assert_int_equal(write(file, text.bytes, text.length), text.length);
    return open_descriptor(file, max_line_bytes);
}

/* `expected` has a "|" after each line. */
static void assert_lines(dibs_text input, dibs_text expected) {
    line_reader *reader = open_text(input, LINES_MAX_LINE_BYTES);
    buffer joined = {0};
    uint64_t lines = 0;
    for (line_batch batch = {0}; !batch.is_last; lines += batch.count) {
        dibs_error error;
        assert_int_equal(lines_next(reader, &batch, &error), DIBS_OK);
        assert_int_equal(batch.first_line, lines + 1);
        assert_true(batch.count <= LINES_MAX_BATCH_SIZE);
        assert_false(batch.is_paused);
        for (size_t i = 0; i < batch.count; i++) {
            buffer_append(&joined, lines_get_text(&batch, i).bytes,
                          lines_get_text(&batch, i).length);
            buffer_append(&joined, "|", 1);
        }
    }
    assert_true(text_equal(buffer_text(&joined), expected));
    buffer_free(&joined);
    lines_close(reader);
}

static void lines_are_split_at_lf_crlf_and_cr(void **state) {
    (void)state;
    assert_lines(TEXT(""), TEXT(""));
    assert_lines(TEXT("\n"), TEXT("|"));
    assert_lines(TEXT("a\rb\rc\r\n"), TEXT("a|b|c|"));
    assert_lines(TEXT("a\r\n\r\nb\n\nc"), TEXT("a||b||c|"));
    assert_lines(TEXT("a\0b\nc\rd\r\r\n\x8a\x0b\n"), TEXT("a\0b|c\rd\r|\x8a\x0b|"));
}

static void lines_are_intact_across_chunks(void **state) {
    (void)state;
    static const long max_line_bytes[] = {1, 3, 20, 200, 3 * LINES_MAX_BATCH_SIZE};
    srand48(1);
    for (size_t round = 0; round < COUNT_OF(max_line_bytes); round++) {
        buffer input = {0};
        buffer expected = {0};
        while (input.length < (size_t)8 * LINES_MAX_BATCH_SIZE) {
            for (long remaining_count = lrand48() % max_line_bytes[round]; remaining_count > 0;
                 remaining_count--) {
                char byte = (char)(14 + lrand48() % 242);
                buffer_append(&input, &byte, 1);
                buffer_append(&expected, &byte, 1);
            }
            dibs_text ending = round && lrand48() % 2 ? TEXT("\r\n") : TEXT("\n");
            buffer_append(&input, ending.bytes, ending.length);
            buffer_append(&expected, "|", 1);
        }
        assert_lines(buffer_text(&input), buffer_text(&expected));
        buffer_free(&input);
        buffer_free(&expected);
    }
}

static void line_over_the_limit_fails_with_its_number(void **state) {
    (void)state;
    line_reader *reader = open_text(TEXT("1234\r\n12345\n"), 4);
    line_batch batch;
    dibs_error error;
    assert_int_equal(lines_next(reader, &batch, &error), DIBS_ERROR_FORMAT);
    assert_non_null(strstr(error.message, "line 2 is longer than 4 bytes"));
    lines_close(reader);

    assert_int_equal(lines_open("/dev/zero", 1000, &reader, &error), DIBS_OK);
    assert_int_equal(lines_next(reader, &batch, &error), DIBS_ERROR_FORMAT);
    lines_close(reader);
}

static void paused_pipe_returns_its_complete_lines(void **state) {
    (void)state;
    int pipe_fds[2];
    assert_int_equal(pipe(pipe_fds), 0);
    line_reader *reader = open_descriptor(pipe_fds[0], 100);
    line_batch batch;
    dibs_error error;

    assert_int_equal(write(pipe_fds[1], "one\ntw", 6), 6);
    assert_int_equal(lines_next(reader, &batch, &error), DIBS_OK);
    assert_true(batch.is_paused && !batch.is_last && batch.count == 1);

    assert_int_equal(write(pipe_fds[1], "o", 1), 1);
    close(pipe_fds[1]);
    assert_int_equal(lines_next(reader, &batch, &error), DIBS_OK);
    assert_true(batch.is_last && batch.count == 1);
    assert_true(text_equal(lines_get_text(&batch, 0), TEXT("two")));
    lines_close(reader);
}

static void cr_endings_are_detected_across_a_pause(void **state) {
    (void)state;
    int pipe_fds[2];
    assert_int_equal(pipe(pipe_fds), 0);
    line_reader *reader = open_descriptor(pipe_fds[0], 100);
    line_batch batch;
    dibs_error error;

    assert_int_equal(write(pipe_fds[1], "one\r", 4), 4);
    assert_int_equal(lines_next(reader, &batch, &error), DIBS_OK);
    assert_int_equal(batch.count, 0);

    assert_int_equal(write(pipe_fds[1], "two\r", 4), 4);
    close(pipe_fds[1]);
    assert_int_equal(lines_next(reader, &batch, &error), DIBS_OK);
    assert_int_equal(batch.count, 2);
    assert_true(text_equal(lines_get_text(&batch, 0), TEXT("one")));
    lines_close(reader);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_split_at_lf_crlf_and_cr),
        cmocka_unit_test(lines_are_intact_across_chunks),
        cmocka_unit_test(line_over_the_limit_fails_with_its_number),
        cmocka_unit_test(paused_pipe_returns_its_complete_lines),
        cmocka_unit_test(cr_endings_are_detected_across_a_pause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
