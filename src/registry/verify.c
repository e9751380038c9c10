/* Verifies a whole store, and repairs what can be derived from its names. */
#include "base/error.h"
#include "base/text.h"
#include "registry/registry.h"
#include "registry/rekey.h"
#include "store/following.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_DESCRIBED_PROBLEMS = 20,
    RATE_TRIALS = 1 << 20
};

typedef struct inspection {
    dibs_text_visitor *describe;
    void *context;
    dibs_verification *result;
    snapshot saved;
    key_batch buckets;
    uint64_t false_negative_count;
    uint64_t secondary_count;
    uint64_t expected_secondary_count;
    uint64_t corruption_count;
    bool needs_rekey;
    bool awaits_rekey; /* the store is of an older Unicode version, which is not a problem */
    bool out_of_memory;
} inspection;

__attribute__((format(printf, 2, 3))) static void report_problem(inspection *state,
                                                                 const char *format, ...) {
    if (state->result->problems++ < MAX_DESCRIBED_PROBLEMS && state->describe) {
        char message[DIBS_NAME_BYTES + 128];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        if (!state->describe(state->context, dibs_text_of(message))) {
            state->describe = NULL;
        }
    }
}

static bool report_corruption(void *context, dibs_text text) {
    inspection *state = context;
    report_problem(state, "the database is damaged: %.*s", TEXT_ARGUMENTS(text));
    state->corruption_count++;
    return true;
}

static uint64_t count_matches(const dibs_filter *filter, dibs_filter_keys keys) {
    bool matches[KEY_BATCH_CAPACITY];
    uint64_t count = 0;
    dibs_filter_may_contain_many(filter, keys, matches);
    for (size_t i = 0; i < keys.count; i++) {
        count += matches[i];
    }
    return count;
}

static void probe_buckets(inspection *state) {
    state->out_of_memory |= state->buckets.bytes.failed;
    if (state->saved.filter && !state->out_of_memory) {
        state->false_negative_count +=
            state->buckets.count -
            count_matches(state->saved.filter, key_batch_get_keys(&state->buckets));
    }
    key_batch_clear(&state->buckets);
}

static bool inspect_row(void *context, size_t key_index, const store_row *row) {
    (void)key_index;
    inspection *state = context;
    dibs_text name = row->record.name;
    key_batch_add(&state->buckets, row->bucket);
    if (state->buckets.count == KEY_BATCH_CAPACITY) {
        probe_buckets(state);
    }
    state->result->names += !row->is_secondary && row->record.state == DIBS_OWNED;
    name_buckets buckets;
    dibs_error error;
    if (name_check_storable(name) != DIBS_REASON_NONE ||
        (unsigned)row->record.state > DIBS_COOLING) {
        report_corruption(state, TEXT("a row holds no name, or is in no known state"));
    } else if (name_compute_buckets(name, &buckets, &error) != DIBS_OK) {
        state->out_of_memory = true;
    } else if (state->awaits_rekey && !name_is_ascii(name)) {
        return true;
    } else if (!is_row_in_correct_bucket(row, &buckets)) {
        report_problem(state, "the name \"%.*s\" is in the wrong bucket", TEXT_ARGUMENTS(name));
        state->needs_rekey = true;
    } else if (!row->expired) {
        state->secondary_count += row->is_secondary;
        state->expected_secondary_count += !row->is_secondary && buckets.count > 1;
    }
    return !state->out_of_memory;
}

/* These keys are certainly absent: each has zero bytes, and no bucket does. */
static double measure_rate(const dibs_filter *filter) {
    uint64_t hits = 0;
    for (uint64_t first = 0; first < RATE_TRIALS; first += KEY_BATCH_CAPACITY) {
        uint64_t absent[KEY_BATCH_CAPACITY];
        for (size_t i = 0; i < KEY_BATCH_CAPACITY; i++) {
            absent[i] = first + i;
        }
        hits += count_matches(filter, dibs_filter_integers(absent, KEY_BATCH_CAPACITY));
    }
    return (double)hits / RATE_TRIALS;
}

static dibs_status inspect_store(transaction *txn, void *context, dibs_error *error) {
    inspection *state = context;
    state->awaits_rekey = txn->rules->has_older_unicode_version;
    TRY(store_check_integrity(txn->connection, report_corruption, state, error));
    TRY(snapshot_load(&state->saved, txn->connection, &txn->head, error));
    TRY(store_scan(txn->connection, STORE_ALL_ROWS, inspect_row, state, error));
    probe_buckets(state);
    if (state->out_of_memory) {
        return FAIL_MEMORY(error);
    }
    if (txn->rules->has_other_unicode_version && !state->awaits_rekey) {
        report_problem(state, "the names are keyed by Unicode %s, and this dibs has Unicode %s",
                       txn->rules->config.unicode_version, name_get_unicode_version());
        state->needs_rekey = true;
    } else if (!state->needs_rekey && state->secondary_count != state->expected_secondary_count) {
        report_problem(state, "some names outside ASCII are in only one of their two buckets");
        state->needs_rekey = true;
    }
    if (!state->saved.filter) {
        report_problem(state, "the saved filter is missing or damaged, so checks bypass it");
        return DIBS_OK;
    }
    if (state->false_negative_count) {
        report_problem(state, "the filter misses %" PRIu64 " names", state->false_negative_count);
    }
    state->result->false_positive_rate = measure_rate(state->saved.filter);
    return DIBS_OK;
}

static dibs_status inspect_following(store *connection, void *context, dibs_error *error) {
    follow_status followed;
    TRY(store_check_following(connection, false, &followed, error));
    if (followed.problem[0]) {
        report_problem(context, "%s", followed.problem);
    }
    return DIBS_OK;
}

static dibs_status run_inspection(dibs_registry *registry, inspection *state, dibs_error *error) {
    *state->result = (dibs_verification){0};
    dibs_status status = transaction_run(registry, STORE_READ, inspect_store, state, error);
    snapshot_free(&state->saved);
    buffer_free(&state->buckets.bytes);
    connection_pool *pool = registry_get_pool(registry);
    return status == DIBS_OK && store_is_remote(pool_get_location(pool))
               ? pool_run(pool, inspect_following, state, error)
               : status;
}

static dibs_status repair_store(transaction *txn, void *context, dibs_error *error) {
    const inspection *state = context;
    TRY(state->needs_rekey ? rekey_names(txn, error) : DIBS_OK);
    return transaction_replace_filter(txn, NULL, error);
}

dibs_status dibs_registry_verify(dibs_registry *registry, bool repair, dibs_text_visitor *describe,
                                 void *context, dibs_verification *result, dibs_error *error) {
    inspection state = {describe, context, .result = result};
    TRY(run_inspection(registry, &state, error));
    /* Writing to a damaged database could lose more of it. */
    if (!repair || result->problems == 0 || state.corruption_count) {
        return DIBS_OK;
    }
    uint64_t problem_count = result->problems;
    TRY(transaction_run(registry, STORE_BULK, repair_store, &state, error));
    state = (inspection){describe, context, .result = result};
    TRY(run_inspection(registry, &state, error));
    result->repaired = problem_count > result->problems ? problem_count - result->problems : 0;
    return DIBS_OK;
}
