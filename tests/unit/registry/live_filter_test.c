/* The filter follows the store through claims, imports, growth and damage, and misses no name. */
#include "base/text.h"
#include "fixture.h"
#include "index/snapshot.h"
#include "registry/state_cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef char spelling[16];

static void import_range(const fixture *self, const char *stem, int first, int count) {
    dibs_import *import;
    dibs_import_summary summary;
    MUST(dibs_import_begin(self->location, NULL, &import, &error));
    for (int i = first; i < first + count; i++) {
        spelling name;
        snprintf(name, sizeof name, "%s%d", stem, i);
        dibs_record record = {.name = dibs_text_of(name)};
        MUST(dibs_import_add(import, &record, (uint64_t)i, &error));
    }
    MUST(dibs_import_commit(import, &summary, &error));
    assert_int_equal(summary.added, count);
    dibs_import_free(import);
}

/* Returns the number of checks that read the store. */
static uint64_t expect_range(dibs_registry *registry, const char *stem, int count,
                             dibs_verdict verdict) {
    spelling *spellings = calloc((size_t)count, sizeof *spellings);
    dibs_text *names = calloc((size_t)count, sizeof *names);
    dibs_answer *answers = calloc((size_t)count, sizeof *answers);
    for (int i = 0; i < count; i++) {
        snprintf(spellings[i], sizeof *spellings, "%s%d", stem, i);
        names[i] = dibs_text_of(spellings[i]);
    }
    uint64_t before = dibs_registry_get_metrics(registry).store_checks;
    MUST(dibs_registry_check(registry, names, (size_t)count, NO_TEXT, answers, &error));
    for (int i = 0; i < count; i++) {
        assert_int_equal(answers[i].verdict, verdict);
    }
    free(spellings);
    free(names);
    free(answers);
    return dibs_registry_get_metrics(registry).store_checks - before;
}

static void one_check_does_not_load_it_and_many_do(void **state) {
    fixture *self = *state;
    import_range(self, "user", 0, 5000);
    assert_int_equal(get_verdict(self->registry, "user7"), DIBS_TAKEN);
    assert_false(dibs_registry_get_metrics(self->registry).filter_ready);
    assert_in_range(expect_range(self->registry, "free", 20000, DIBS_AVAILABLE), 0, 200);
    assert_int_equal(expect_range(self->registry, "user", 5000, DIBS_TAKEN), 5000);
}

static void the_threads_of_a_large_batch_share_one_load(void **state) {
    fixture *self = *state;
    import_range(self, "user", 0, 100003);
    assert_int_equal(expect_range(self->registry, "user", 100003, DIBS_TAKEN), 100003);
    assert_int_equal(dibs_registry_get_metrics(self->registry).bypassed, 0);
}

static void it_sees_the_claims_and_imports_of_others(void **state) {
    fixture *self = *state;
    import_range(self, "user", 0, 2000);
    expect_range(self->registry, "user", 2000, DIBS_TAKEN);
    dibs_registry *other = fixture_open(self, false);
    assert_int_equal(claim(other, "bat.man", "1").effect, DIBS_GRANTED);
    dibs_registry_close(other);
    assert_int_equal(get_verdict(self->registry, "batman"), DIBS_SIMILAR);

    import_range(self, "logged", 0, 100);
    expect_range(self->registry, "logged", 100, DIBS_TAKEN);
    assert_int_equal(dibs_registry_get_metrics(self->registry).bypassed, 0);

    import_range(self, "bulk", 0, 60000);
    expect_range(self->registry, "bulk", 60000, DIBS_TAKEN);
    assert_in_range(expect_range(self->registry, "free", 20000, DIBS_AVAILABLE), 0, 200);
    assert_verifies(self->registry);
}

static void it_is_rebuilt_in_the_background_as_the_store_grows(void **state) {
    fixture *self = *state;
    dibs_registry *server = fixture_open(self, true);
    for (int i = 0; i < 1100; i++) {
        spelling name;
        snprintf(name, sizeof name, "user%d", i);
        assert_int_equal(claim(server, name, name).effect, DIBS_GRANTED);
        assert_int_equal(get_verdict(server, name), DIBS_TAKEN);
    }
    for (int tries = 0; tries < 6000 && dibs_registry_get_metrics(server).filter_bytes < 2000;
         tries++) {
        usleep(10000);
    }
    assert_int_equal(dibs_registry_get_metrics(server).rebuilds, 1);
    expect_range(server, "user", 1100, DIBS_TAKEN);
    dibs_registry_close(server);
    assert_verifies(self->registry);
}

static void rebuild_filter(dibs_registry *registry) {
    cached_state state = state_cache_get(registry_get_state_cache(registry));
    MUST(index_renew(registry_get_index(registry), &state.rules->config.policy, &state.head,
                     &error));
    rules_release(state.rules);
}

static void overwrite_chunk(const fixture *self, int64_t number, dibs_text bytes) {
    store *connection;
    store_head head;
    MUST(store_open(self->location, STORE_OPEN_EXISTING, &connection, &error));
    MUST(store_begin(connection, STORE_WRITE, &head, &error));
    MUST(store_write_chunk(connection, number, bytes, &error));
    MUST(store_commit(connection, &error));
    store_close(connection);
}

static void a_damaged_snapshot_is_bypassed_and_rebuilt(void **state) {
    fixture *self = *state;
    import_range(self, "user", 0, 500);
    for (int64_t chunk = 0; chunk < 3; chunk++) {
        overwrite_chunk(self, chunk, TEXT("2 3 4 5"));
        dibs_registry *reader = fixture_open(self, false);
        expect_range(reader, "user", 500, DIBS_TAKEN);
        assert_int_equal(expect_range(reader, "free", 500, DIBS_AVAILABLE), 500);
        dibs_verification result;
        MUST(dibs_registry_verify(reader, false, NULL, NULL, &result, &error));
        assert_int_equal(result.problems, 1);
        rebuild_filter(reader);
        assert_in_range(expect_range(reader, "free", 500, DIBS_AVAILABLE), 0, 10);
        assert_verifies(reader);
        dibs_registry_close(reader);
    }
}

static void it_takes_the_kind_and_rate_of_the_policy(void **state) {
    fixture *self = *state;
    import_range(self, "user", 0, 3000);
    rebuild_filter(self->registry);
    set_policy(self->registry, "filter_kind", "classic");
    set_policy(self->registry, "filter_rate", "0.000001");
    expect_range(self->registry, "user", 3000, DIBS_TAKEN);
    rebuild_filter(self->registry);
    rebuild_filter(self->registry);
    assert_int_equal(dibs_registry_get_metrics(self->registry).rebuilds, 1);
    expect_range(self->registry, "user", 3000, DIBS_TAKEN);
    assert_in_range(expect_range(self->registry, "free", 20000, DIBS_AVAILABLE), 0, 1);
}

static bool count_entry(void *count, const log_entry *entry) {
    (void)entry;
    ++*(int *)count;
    return true;
}

static void a_long_log_is_trimmed_and_a_stale_reader_reloads(void **state) {
    fixture *self = *state;
    import_range(self, "user", 0, 60000);
    expect_range(self->registry, "user", 1000, DIBS_TAKEN);
    dibs_registry *server = fixture_open(self, false);
    for (int round = 0; round < 3; round++) {
        import_range(self, "late", round * 12000, 12000);
        dibs_policy policy = dibs_registry_get_cached_policy(server);
        MUST(index_compact_log(registry_get_index(server), &policy, &error));
    }
    store *connection;
    int entries = 0;
    MUST(pool_acquire(registry_get_pool(server), &connection, &error));
    MUST(store_read_log(connection, 0, count_entry, &entries, &error));
    pool_release(registry_get_pool(server), connection, DIBS_OK);
    assert_int_equal(entries, 2);
    expect_range(self->registry, "late", 36000, DIBS_TAKEN);
    assert_verifies(server);
    dibs_registry_close(server);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REGISTRY_TEST(one_check_does_not_load_it_and_many_do),
        REGISTRY_TEST(the_threads_of_a_large_batch_share_one_load),
        REGISTRY_TEST(it_sees_the_claims_and_imports_of_others),
        REGISTRY_TEST(it_is_rebuilt_in_the_background_as_the_store_grows),
        REGISTRY_TEST(a_damaged_snapshot_is_bypassed_and_rebuilt),
        REGISTRY_TEST(it_takes_the_kind_and_rate_of_the_policy),
        REGISTRY_TEST(a_long_log_is_trimmed_and_a_stale_reader_reloads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
