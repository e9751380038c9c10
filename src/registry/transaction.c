#include "registry/transaction.h"

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "index/change_log.h"
#include "registry/rekey.h"
#include "registry/state_cache.h"

typedef struct transaction_call {
    store_access access;
    transaction_body *body;
    void *context;
    state_cache *cache; /* NULL for transaction_run_on */
    bool has_stale_cache;
    bool needs_bulk_access;
} transaction_call;

static dibs_status append_log_entry(transaction *txn, dibs_error *error) {
    const store_head *next = &txn->next_head;
    log_entry entry = {next->cursor, next->rules_commit_id, next->keys,
                       txn->restarts_log ? TEXT("") : buffer_text(&txn->log_entry)};
    TRY(store_append_log(txn->connection, &entry, error));
    return txn->restarts_log ? store_trim_log(txn->connection, next->cursor.position, error)
                             : DIBS_OK;
}

static dibs_status run_body(transaction *txn, transaction_call *call, dibs_error *error) {
    TRY(rules_refresh(&txn->rules, txn->connection, &txn->head, error));
    txn->next_head.cursor.position++;
    if (call->access != STORE_READ) {
        TRY(random_generate(&txn->next_head.cursor.commit_id, error));
    }
    if (call->access != STORE_READ && txn->rules->has_older_unicode_version) {
        call->needs_bulk_access = call->access != STORE_BULK;
        if (call->needs_bulk_access) {
            return DIBS_OK;
        }
        TRY(rekey_names(txn, error));
    }
    TRY(call->body(txn, call->context, error));
    return txn->write_count > 0 ? append_log_entry(txn, error) : DIBS_OK;
}

static dibs_status run_in_transaction(store *connection, const store_head *head, void *context,
                                      dibs_error *error) {
    transaction_call *call = context;
    transaction txn = {connection, *head, call->cache ? state_cache_get(call->cache).rules : NULL,
                       .next_head = *head};
    int64_t cached_rules_id = txn.rules ? txn.rules->commit_id : 0;
    dibs_status status = run_body(&txn, call, error);
    /* A process that only writes would otherwise compile changed rules in every transaction. */
    call->has_stale_cache = txn.rules && txn.rules->commit_id != cached_rules_id;
    rules_release(txn.rules);
    buffer_free(&txn.log_entry);
    return status;
}

static dibs_status run_on_connection(store *connection, void *context, dibs_error *error) {
    transaction_call *call = context;
    dibs_status status = store_transact(connection, call->access, run_in_transaction, call, error);
    if (status == DIBS_OK && call->needs_bulk_access) {
        call->access = STORE_BULK;
        status = store_transact(connection, call->access, run_in_transaction, call, error);
    }
    if (call->cache && call->access != STORE_READ) {
        dibs_error ignored;
        if (status == DIBS_OK && call->has_stale_cache) {
            state_cache_refresh(connection, call->cache, &ignored);
        }
        /* A commit whose reply was lost may have taken effect too. */
        state_cache_invalidate(call->cache, status == DIBS_OK ? connection : NULL);
    }
    return status;
}

dibs_status transaction_run(dibs_registry *registry, store_access access, transaction_body *body,
                            void *context, dibs_error *error) {
    transaction_call call = {access, body, context, .cache = registry_get_state_cache(registry)};
    return pool_run(registry_get_pool(registry), run_on_connection, &call, error);
}

dibs_status transaction_run_on(store *connection, store_access access, transaction_body *body,
                               void *context, dibs_error *error) {
    return run_on_connection(connection, &(transaction_call){access, body, .context = context},
                             error);
}

dibs_status transaction_track_read(transaction *txn, dibs_status status) {
    txn->is_aborted |= status != DIBS_OK;
    return status;
}

dibs_status transaction_track_write(transaction *txn, dibs_status status) {
    txn->write_count++;
    return transaction_track_read(txn, status);
}

void transaction_confirm_state(transaction *txn) {
    txn->write_count += store_may_have_replicas(txn->connection);
}

dibs_status transaction_log_bucket(transaction *txn, dibs_text bucket, dibs_error *error) {
    txn->next_head.keys++;
    return transaction_track_write(
        txn, log_encode_bucket(&txn->log_entry, bucket) ? DIBS_OK : FAIL_MEMORY(error));
}

dibs_status transaction_put(transaction *txn, const dibs_record *record, dibs_error *error) {
    name_buckets buckets;
    TRY(rules_compute_buckets(txn->rules, record->name, &buckets, error));
    for (size_t i = 0; i < buckets.count; i++) {
        store_row row = {name_get_bucket(&buckets, i), *record, .is_secondary = i > 0};
        TRY(transaction_log_bucket(txn, row.bucket, error));
        TRY(transaction_track_write(txn, store_put(txn->connection, &row, error)));
    }
    return DIBS_OK;
}

dibs_status transaction_delete(transaction *txn, const dibs_record *record, dibs_error *error) {
    name_buckets buckets;
    TRY(rules_compute_buckets(txn->rules, record->name, &buckets, error));
    for (size_t i = 0; i < buckets.count; i++) {
        store_row row = {.bucket = name_get_bucket(&buckets, i), .record = *record};
        TRY(transaction_track_write(txn, store_delete(txn->connection, &row, error)));
    }
    return DIBS_OK;
}

static dibs_status write_list_item(transaction *txn, store_list list, dibs_text key,
                                   dibs_text value, dibs_error *error) {
    return transaction_track_write(txn, store_write_list(txn->connection, list, key, value, error));
}

/* Writes `value` for each of `entries` that is not in `excluded`. */
static dibs_status write_difference(transaction *txn, const text_list *entries,
                                    const text_list *excluded, dibs_text value, dibs_error *error) {
    for (size_t i = 0; i < entries->texts.count; i++) {
        if (!text_list_contains(excluded, entries->texts.items[i])) {
            TRY(write_list_item(txn, STORE_RESERVED, entries->texts.items[i], value, error));
        }
    }
    return DIBS_OK;
}

dibs_status transaction_write_rules(transaction *txn, rule_config *config, dibs_error *error) {
    const text_list *stored = &txn->rules->config.entries;
    text_list_sort_unique(&config->entries);
    TRY(write_difference(txn, stored, &config->entries, NO_TEXT, error));
    TRY(write_difference(txn, &config->entries, stored, TEXT(""), error));
    for (size_t i = 0; i < DIBS_POLICY_KEYS; i++) {
        char value[DIBS_POLICY_VALUE_BYTES];
        dibs_setting setting = dibs_policy_get(&config->policy, i, value);
        TRY(write_list_item(txn, STORE_SETTINGS, dibs_text_of(setting.key),
                            dibs_text_of(setting.value), error));
    }
    TRY(write_list_item(txn, STORE_SETTINGS, TEXT(UNICODE_VERSION_KEY),
                        dibs_text_of(config->unicode_version), error));
    txn->next_head.rules_commit_id = txn->next_head.cursor.commit_id;
    return rules_compile(config, txn->next_head.rules_commit_id, &txn->rules, error);
}

dibs_status transaction_replace_filter(transaction *txn, const snapshot *prebuilt,
                                       dibs_error *error) {
    txn->restarts_log = true;
    snapshot built = {0};
    if (!prebuilt || !prebuilt->filter) {
        TRY(snapshot_build(&built, txn->connection, &txn->rules->config.policy, false,
                           &txn->next_head, NULL, error));
        prebuilt = &built;
    }
    dibs_status status = snapshot_save(prebuilt, txn->connection, error);
    snapshot_free(&built);
    return transaction_track_write(txn, status);
}
