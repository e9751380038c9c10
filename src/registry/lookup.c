#include "registry/lookup.h"

#include "base/error.h"
#include "names/name_set.h"
#include "registry/ownership.h"
#include "registry/rekey.h"
#include "registry/state_cache.h"

#include <stdlib.h>

dibs_status compare_names(const dibs_policy *policy, dibs_text a, dibs_text b,
                          dibs_verdict *verdict, dibs_error *error) {
    name_set *set = name_set_create(policy);
    name_match match = {.verdict = DIBS_UNDECIDED};
    dibs_status status = set ? name_set_add(set, a, error) : FAIL_MEMORY(error);
    status = status == DIBS_OK ? name_set_match(set, b, &match, error) : status;
    name_set_free(set);
    *verdict = match.verdict;
    return status;
}

dibs_status names_are_equal(const dibs_policy *policy, dibs_text a, dibs_text b, bool *equal,
                            dibs_error *error) {
    dibs_verdict verdict;
    dibs_status status = compare_names(policy, a, b, &verdict, error);
    *equal = verdict == DIBS_TAKEN;
    return status;
}

/* How closely a stored name matches the query. Only rows of the best rank are returned. */
typedef enum match_rank {
    UNRELATED,
    EQUAL,
    EXACT_WHEN_TRIMMED,
    EXACT
} match_rank;

static dibs_status rank_name(const dibs_policy *policy, dibs_text stored, dibs_text name,
                             match_rank *result, dibs_error *error) {
    bool equal;
    TRY(names_are_equal(policy, stored, name, &equal, error));
    if (text_equal(stored, name)) {
        *result = EXACT;
    } else if (text_equal(dibs_name_trim(stored), dibs_name_trim(name))) {
        *result = EXACT_WHEN_TRIMMED;
    } else {
        *result = equal ? EQUAL : UNRELATED;
    }
    return DIBS_OK;
}

static bool is_listed(const row_list *rows, size_t count, const dibs_record *record) {
    for (size_t i = 0; i < count; i++) {
        const dibs_record *listed = &row_list_get(rows, i)->record;
        if (listed->state == record->state && text_equal(listed->name, record->name)) {
            return true;
        }
    }
    return false;
}

static dibs_status keep_best_matches(row_list *rows, const dibs_policy *policy, dibs_text name,
                                     bool is_unowned, dibs_error *error) {
    listed_row *all = rows->rows.items;
    match_rank best = EQUAL;
    size_t kept = 0;
    for (size_t i = 0; i < rows->rows.count; i++) {
        const store_row *row = &all[i].row;
        match_rank found = UNRELATED;
        if (!row->expired && (row->record.state != DIBS_OWNED) == is_unowned) {
            TRY(rank_name(policy, row->record.name, name, &found, error));
        }
        if (found > best) {
            best = found;
            kept = 0;
        }
        /* The second bucket may repeat the first one's names. */
        if (found == best && (all[i].number == 0 || !is_listed(rows, kept, &row->record))) {
            all[kept++] = all[i];
        }
    }
    rows->rows.count = kept;
    return DIBS_OK;
}

dibs_status lookup_name(row_list *found, store *connection, const rule_set *rules, dibs_text name,
                        bool is_unowned, dibs_error *error) {
    row_list_clear(found);
    if (name_check_storable(name) != DIBS_REASON_NONE) {
        return DIBS_OK;
    }
    name_buckets buckets;
    store_key keys[2];
    TRY(rules_compute_buckets(rules, name, &buckets, error));
    for (size_t i = 0; i < buckets.count; i++) {
        keys[i] = (store_key){STORE_BY_BUCKET, name_get_bucket(&buckets, i)};
    }
    TRY(row_list_find(found, connection, keys, buckets.count, error));
    return keep_best_matches(found, &rules->config.policy, name, is_unowned, error);
}

/* Runs after the connection is released, so that a visitor may call the registry. */
static dibs_status visit_rows(row_list *rows, dibs_status status, dibs_record_visitor *visit,
                              void *context) {
    for (size_t i = 0; status == DIBS_OK && i < rows->rows.count; i++) {
        const store_row *row = row_list_get(rows, i);
        if (!row->expired && !visit(context, &row->record)) {
            break;
        }
    }
    row_list_free(rows);
    return status;
}

static dibs_status find_owned_names(dibs_registry *registry, dibs_text name, row_list *found,
                                    dibs_error *error) {
    store *connection;
    connection_pool *pool = registry_get_pool(registry);
    state_cache *cache = registry_get_state_cache(registry);
    TRY(pool_acquire(pool, &connection, error));
    dibs_status status = state_cache_refresh(connection, cache, error);
    if (status == DIBS_OK) {
        rule_set *rules = state_cache_get(cache).rules;
        status = lookup_name(found, connection, rules, name, false, error);
        rules_release(rules);
    }
    return pool_release(pool, connection, status);
}

dibs_status dibs_registry_lookup(dibs_registry *registry, dibs_text name,
                                 dibs_record_visitor *visit, void *context, dibs_error *error) {
    row_list found = {0};
    dibs_status status = find_owned_names(registry, name, &found, error);
    if (rekey_for_retry(registry, status, error)) {
        status = find_owned_names(registry, name, &found, error);
    }
    return visit_rows(&found, status, visit, context);
}

static int compare_by_state_then_newest(const void *left, const void *right) {
    const dibs_record *a = &((const listed_row *)left)->row.record;
    const dibs_record *b = &((const listed_row *)right)->row.record;
    if (a->state != b->state) {
        return (int)a->state - (int)b->state;
    }
    return (a->since < b->since) - (a->since > b->since);
}

dibs_status dibs_registry_names_of(dibs_registry *registry, dibs_text owner,
                                   dibs_record_visitor *visit, void *context, dibs_error *error) {
    store *connection;
    TRY(owner_validate(owner, "an owner id", error));
    TRY(pool_acquire(registry_get_pool(registry), &connection, error));
    row_list found = {0};
    store_key key = {STORE_BY_OWNER, owner};
    /* Reading the head also detects a replaced store. */
    dibs_status status = state_cache_refresh(connection, registry_get_state_cache(registry), error);
    if (status == DIBS_OK) {
        status = row_list_find(&found, connection, &key, 1, error);
    }
    if (found.rows.count > 1) {
        qsort(found.rows.items, found.rows.count, sizeof(listed_row), compare_by_state_then_newest);
    }
    return visit_rows(&found, pool_release(registry_get_pool(registry), connection, status), visit,
                      context);
}
