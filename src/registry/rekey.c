#include "registry/rekey.h"

#include "base/error.h"
#include "base/text.h"
#include "registry/spool.h"
#include "registry/state_cache.h"

bool is_row_in_correct_bucket(const store_row *row, const name_buckets *buckets) {
    return row->is_secondary < buckets->count &&
           text_equal(row->bucket, name_get_bucket(buckets, row->is_secondary));
}

typedef struct rekey_plan {
    sorter *old_rows;
    sorter *new_rows;
    dibs_status status;
    dibs_error *error;
} rekey_plan;

/* A name with two buckets is always rewritten, since one row does not show that both exist. */
static dibs_status plan_row(rekey_plan *plan, const store_row *row) {
    name_buckets buckets;
    TRY(name_compute_buckets(row->record.name, &buckets, plan->error));
    if (buckets.count == 1 && is_row_in_correct_bucket(row, &buckets)) {
        return DIBS_OK;
    }
    listed_row listed = {.row = *row};
    TRY(spool_add_by_key(plan->old_rows, &listed, plan->error));
    for (size_t i = 0; i < buckets.count && !row->expired; i++) {
        listed.row.bucket = name_get_bucket(&buckets, i);
        listed.row.is_secondary = i > 0;
        TRY(spool_add_by_key(plan->new_rows, &listed, plan->error));
    }
    return DIBS_OK;
}

static bool visit_row(void *context, size_t key_index, const store_row *row) {
    (void)key_index;
    rekey_plan *plan = context;
    plan->status = plan_row(plan, row);
    return plan->status == DIBS_OK;
}

static dibs_status write_rows(transaction *txn, sorter *rows, bool is_insert, dibs_error *error) {
    for (;;) {
        listed_row listed;
        TRY(spool_read_next(rows, &listed, error));
        if (!listed.row.record.name.bytes) {
            return DIBS_OK;
        }
        TRY(is_insert ? transaction_log_bucket(txn, listed.row.bucket, error) : DIBS_OK);
        TRY((is_insert ? store_put : store_delete)(txn->connection, &listed.row, error));
    }
}

static dibs_status execute_plan(transaction *txn, rekey_plan *plan, rule_config *config,
                                dibs_error *error) {
    if (!plan->old_rows || !plan->new_rows) {
        return FAIL_MEMORY(error);
    }
    TRY(store_scan(txn->connection, STORE_ALL_ROWS, visit_row, plan, error));
    TRY(plan->status);
    TRY(write_rows(txn, plan->old_rows, false, error));
    TRY(write_rows(txn, plan->new_rows, true, error));
    TRY(rule_config_init(config, txn->rules, error));
    COPY_TEXT(config->unicode_version, dibs_text_of(name_get_unicode_version()));
    return transaction_write_rules(txn, config, error);
}

dibs_status rekey_names(transaction *txn, dibs_error *error) {
    rekey_plan plan = {sorter_create(), sorter_create(), DIBS_OK, error};
    rule_config config = {0};
    dibs_status status = execute_plan(txn, &plan, &config, error);
    sorter_free(plan.old_rows);
    sorter_free(plan.new_rows);
    text_list_free(&config.entries);
    return status;
}

static dibs_status do_nothing(transaction *txn, void *context, dibs_error *error) {
    (void)txn, (void)context, (void)error;
    return DIBS_OK;
}

dibs_status rekey_if_older(dibs_registry *registry, bool *is_rekeyed, dibs_error *error) {
    rule_set *rules = state_cache_get(registry_get_state_cache(registry)).rules;
    *is_rekeyed = rules->has_older_unicode_version;
    rules_release(rules);
    /* Every write transaction re-keys an older store before its body runs. */
    return *is_rekeyed ? transaction_run(registry, STORE_BULK, do_nothing, NULL, error) : DIBS_OK;
}

bool rekey_for_retry(dibs_registry *registry, dibs_status status, dibs_error *error) {
    bool is_rekeyed = false;
    if (status == DIBS_ERROR_FORMAT && rekey_if_older(registry, &is_rekeyed, error) != DIBS_OK) {
        error->status = status;
        error_prepend(error, "cannot re-key the store for Unicode %s", name_get_unicode_version());
        return false;
    }
    return is_rekeyed;
}
