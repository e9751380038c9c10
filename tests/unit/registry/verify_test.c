/* verify detects each kind of corruption, and repair corrects it. */
#include "base/text.h"
#include "fixture.h"
#include "registry/transaction.h"

/* Uppercase Greek letters resemble Latin ones and lowercase do not, so it has two buckets. */
#define TWO_BUCKETS "\xce\x91\xce\x92\xce\x97"

static dibs_verification verify(const fixture *self, bool repair) {
    dibs_verification result;
    MUST(dibs_registry_verify(self->registry, repair, NULL, NULL, &result, &error));
    return result;
}

static void expect_repair(const fixture *self) {
    assert_true(verify(self, false).problems > 0);
    dibs_verification result = verify(self, true);
    assert_int_equal(result.problems, 0);
    assert_true(result.repaired > 0);
    assert_verifies(self->registry);
}

static dibs_status put_unlogged(transaction *work, void *row, dibs_error *error) {
    return transaction_track_write(work, store_put(work->connection, row, error));
}

static void a_name_that_the_filter_misses(void **state) {
    fixture *self = *state;
    store_row row = {TEXT("batman"), .record.name = TEXT("Batman")};
    MUST(transaction_run(self->registry, STORE_WRITE, put_unlogged, &row, &error));
    expect_repair(self);
}

static void a_name_in_the_wrong_bucket(void **state) {
    fixture *self = *state;
    store_row row = {TEXT("elsewhere"), .record.name = TEXT("Batman")};
    MUST(transaction_run(self->registry, STORE_WRITE, put_unlogged, &row, &error));
    expect_repair(self);
    assert_int_equal(get_verdict(self->registry, "batman"), DIBS_TAKEN);
    assert_int_equal(verify(self, false).names, 1);
}

static dibs_status delete_secondary_row(transaction *work, void *context, dibs_error *error) {
    (void)context;
    name_buckets buckets;
    assert_int_equal(name_compute_buckets(TEXT(TWO_BUCKETS), &buckets, error), DIBS_OK);
    assert_int_equal(buckets.count, 2);
    store_row row = {name_get_bucket(&buckets, 1), .record.name = TEXT(TWO_BUCKETS)};
    return transaction_track_write(work, store_delete(work->connection, &row, error));
}

static void a_name_in_only_one_of_its_buckets(void **state) {
    fixture *self = *state;
    set_policy(self->registry, "unicode", "on");
    assert_int_equal(claim(self->registry, TWO_BUCKETS, "1").effect, DIBS_GRANTED);
    assert_verifies(self->registry);
    MUST(transaction_run(self->registry, STORE_WRITE, delete_secondary_row, NULL, &error));
    expect_repair(self);
}

static dibs_status set_unicode_version(transaction *txn, void *version, dibs_error *error) {
    txn->next_head.rules_commit_id++;
    return transaction_track_write(txn, store_write_list(txn->connection, STORE_SETTINGS,
                                                         TEXT(UNICODE_VERSION_KEY),
                                                         dibs_text_of(version), error));
}

static void store_name_with_unicode_version(const fixture *self, char *version) {
    set_policy(self->registry, "unicode", "on");
    claim(self->registry, TWO_BUCKETS, "1");
    MUST(transaction_run(self->registry, STORE_WRITE, delete_secondary_row, NULL, &error));
    MUST(transaction_run(self->registry, STORE_WRITE, set_unicode_version, version, &error));
}

static void a_store_of_a_newer_unicode_is_rekeyed_only_by_a_repair(void **state) {
    fixture *self = *state;
    store_name_with_unicode_version(self, "99.0");
    dibs_text name = TEXT(TWO_BUCKETS);
    dibs_answer answer;
    dibs_error failure;
    assert_int_equal(dibs_registry_check(self->registry, &name, 1, NO_TEXT, &answer, &failure),
                     DIBS_ERROR_FORMAT);
    assert_non_null(strstr(failure.message, "dibs verify --repair"));
    assert_int_equal(answer.verdict, DIBS_UNDECIDED);
    assert_int_equal(claim(self->registry, "batman", "2").effect, DIBS_GRANTED);
    expect_repair(self);
    assert_int_equal(get_verdict(self->registry, TWO_BUCKETS), DIBS_TAKEN);
}

static void a_store_of_an_older_unicode_is_rekeyed_by_the_next_change(void **state) {
    fixture *self = *state;
    store_name_with_unicode_version(self, "9.0");
    assert_int_equal(claim(self->registry, "batman", "2").effect, DIBS_GRANTED);
    assert_verifies(self->registry);
    assert_int_equal(get_verdict(self->registry, TWO_BUCKETS), DIBS_TAKEN);
}

static void a_store_of_an_older_unicode_is_rekeyed_by_a_check_that_needs_it(void **state) {
    fixture *self = *state;
    store_name_with_unicode_version(self, "9.0");
    assert_int_equal(get_verdict(self->registry, TWO_BUCKETS), DIBS_TAKEN);
    assert_verifies(self->registry);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REGISTRY_TEST(a_name_that_the_filter_misses),
        REGISTRY_TEST(a_name_in_the_wrong_bucket),
        REGISTRY_TEST(a_store_of_an_older_unicode_is_rekeyed_by_a_check_that_needs_it),
        REGISTRY_TEST(a_name_in_only_one_of_its_buckets),
        REGISTRY_TEST(a_store_of_a_newer_unicode_is_rekeyed_only_by_a_repair),
        REGISTRY_TEST(a_store_of_an_older_unicode_is_rekeyed_by_the_next_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
