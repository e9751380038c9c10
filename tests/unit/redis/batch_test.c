/* The wire format, and cluster slots. */
#include "redis/batch.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void batch_encodes_binary_arguments_unchanged(void **state) {
    (void)state;
    redis_batch batch = {0};
    REDIS_COMMAND(&batch, "k", 0, "GET", "k");
    REDIS_COMMAND(&batch, "k", 4, "X");
    redis_batch_append_text(&batch, TEXT("\r\n\0%s"));
    redis_batch_append_text(&batch, TEXT(""));
    redis_batch_append_number(&batch, 0);
    redis_batch_append_number(&batch, UINT64_MAX);

    assert_int_equal(batch.commands.count, 2);
    assert_true(
        text_equal(redis_batch_get_encoded(&batch, 0), TEXT("*2\r\n$3\r\nGET\r\n$1\r\nk\r\n")));
    assert_true(text_equal(redis_batch_get_encoded(&batch, 1),
                           TEXT("*5\r\n$1\r\nX\r\n$5\r\n\r\n\0%s\r\n$0\r\n\r\n$1\r\n0\r\n"
                                "$20\r\n18446744073709551615\r\n")));
    redis_batch_free(&batch);
}

/* The numbers are CLUSTER KEYSLOT's. */
static void slot_matches_cluster_keyslot(void **state) {
    (void)state;
    assert_int_equal(redis_compute_slot(""), 0);
    assert_int_equal(redis_compute_slot("123456789"), 12739);
    assert_int_equal(redis_compute_slot("a{123456789}{b}"), 12739);
    assert_int_equal(redis_compute_slot("a{{b}}"), redis_compute_slot("{b"));
    assert_int_not_equal(redis_compute_slot("a{}{b}"), redis_compute_slot("b"));
    assert_int_not_equal(redis_compute_slot("a{}{b}"), redis_compute_slot(""));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batch_encodes_binary_arguments_unchanged),
        cmocka_unit_test(slot_matches_cluster_keyslot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
