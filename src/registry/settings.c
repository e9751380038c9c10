/* The public functions that read and change the policy and the reserved entries. */
#include "base/error.h"
#include "names/name_set.h"
#include "names/policy.h"
#include "names/reserved.h"
#include "registry/state_cache.h"
#include "registry/transaction.h"

/* The caller releases the rules. */
static dibs_status read_current_rules(dibs_registry *registry, rule_set **rules,
                                      dibs_error *error) {
    state_cache *cache = registry_get_state_cache(registry);
    TRY(pool_run(registry_get_pool(registry), state_cache_refresh, cache, error));
    *rules = state_cache_get(cache).rules;
    return DIBS_OK;
}

dibs_status dibs_registry_policy(dibs_registry *registry, dibs_policy *policy, dibs_error *error) {
    rule_set *rules;
    TRY(read_current_rules(registry, &rules, error));
    *policy = rules->config.policy;
    rules_release(rules);
    return DIBS_OK;
}

dibs_status dibs_registry_reserved(dibs_registry *registry, dibs_text_visitor *visit, void *context,
                                   dibs_error *error) {
    rule_set *rules;
    TRY(read_current_rules(registry, &rules, error));
    const text_array *entries = &rules->config.entries.texts;
    for (size_t i = 0; i < entries->count && visit(context, entries->items[i]); i++) {
    }
    rules_release(rules);
    return DIBS_OK;
}

typedef struct rules_edit {
    const dibs_setting *settings;
    size_t setting_count;
    text_list entries; /* to add, or to remove */
    bool removes_entries;
    size_t changed_count;
    rule_config config;
} rules_edit;

/* Removes each of `entries` that differs only in case from one of `removed`. */
static dibs_status remove_equal_entries(text_array *entries, const text_array *removed,
                                        dibs_error *error) {
    name_set *removed_set = name_set_create(&(dibs_policy){0});
    dibs_status status = removed_set ? DIBS_OK : FAIL_MEMORY(error);
    for (size_t i = 0; status == DIBS_OK && i < removed->count; i++) {
        status = name_set_add(removed_set, removed->items[i], error);
    }
    size_t kept_count = 0;
    for (size_t i = 0; status == DIBS_OK && i < entries->count; i++) {
        name_match match;
        status = name_set_match(removed_set, entries->items[i], &match, error);
        if (status == DIBS_OK && match.verdict != DIBS_TAKEN) {
            entries->items[kept_count++] = entries->items[i];
        }
    }
    entries->count = kept_count;
    name_set_free(removed_set);
    return status;
}

static dibs_status apply_edit(transaction *txn, void *context, dibs_error *error) {
    rules_edit *edit = context;
    rule_config *config = &edit->config;
    TRY(rule_config_init(config, txn->rules, error));
    for (size_t i = 0; i < edit->setting_count; i++) {
        TRY(policy_set(&config->policy, edit->settings[i], error));
    }
    TRY(policy_validate(&config->policy, error));
    size_t old_count = config->entries.texts.count;
    if (edit->removes_entries) {
        TRY(remove_equal_entries(&config->entries.texts, &edit->entries.texts, error));
        edit->changed_count = old_count - config->entries.texts.count;
    } else {
        TRY(text_list_append_all(&config->entries, &edit->entries) ? DIBS_OK : FAIL_MEMORY(error));
        text_list_sort_unique(&config->entries);
        edit->changed_count = config->entries.texts.count - old_count;
    }
    transaction_confirm_state(txn);
    return edit->setting_count || edit->changed_count ? transaction_write_rules(txn, config, error)
                                                      : DIBS_OK;
}

dibs_status dibs_registry_set_policy(dibs_registry *registry, const dibs_setting *settings,
                                     size_t count, dibs_error *error) {
    rules_edit edit = {.settings = settings, .setting_count = count};
    dibs_status status = transaction_run(registry, STORE_WRITE, apply_edit, &edit, error);
    text_list_free(&edit.config.entries);
    return status;
}

static dibs_status edit_entries(dibs_registry *registry, const dibs_text *entries, size_t count,
                                bool removes_entries, size_t *changed, dibs_error *error) {
    rules_edit edit = {.removes_entries = removes_entries};
    dibs_status status = DIBS_OK;
    for (size_t i = 0; i < count && status == DIBS_OK; i++) {
        status = rules_append_entry(&edit.entries, entries[i], error);
        if (status == DIBS_OK && !removes_entries) {
            status = reserved_check_matchable(edit.entries.texts.items[i], error);
        }
    }
    if (status == DIBS_OK) {
        status = transaction_run(registry, STORE_WRITE, apply_edit, &edit, error);
    }
    *changed = status == DIBS_OK ? edit.changed_count : 0;
    text_list_free(&edit.entries);
    text_list_free(&edit.config.entries);
    return status;
}

dibs_status dibs_registry_reserve(dibs_registry *registry, const dibs_text *entries, size_t count,
                                  size_t *changed, dibs_error *error) {
    return edit_entries(registry, entries, count, false, changed, error);
}

dibs_status dibs_registry_unreserve(dibs_registry *registry, const dibs_text *entries, size_t count,
                                    size_t *changed, dibs_error *error) {
    return edit_entries(registry, entries, count, true, changed, error);
}
