#include "registry/rules.h"

#include "base/error.h"
#include "base/text.h"
#include "names/policy.h"
#include "names/reserved.h"

#include <stdio.h>

dibs_status rule_config_init(rule_config *config, const rule_set *source, dibs_error *error) {
    *config = source ? source->config : (rule_config){.policy = policy_get_default()};
    config->entries = (text_list){0};
    if (source) {
        text_list_append_all(&config->entries, &source->config.entries);
    } else {
        COPY_TEXT(config->unicode_version, dibs_text_of(name_get_unicode_version()));
        size_t count;
        const char *const *defaults = reserved_get_defaults(&count);
        for (size_t i = 0; i < count; i++) {
            text_list_append(&config->entries, dibs_text_of(defaults[i]));
        }
    }
    return config->entries.failed ? FAIL_MEMORY(error) : DIBS_OK;
}

dibs_status rules_append_entry(text_list *entries, dibs_text entry, dibs_error *error) {
    buffer normalized = {0};
    dibs_status status = reserved_normalize_entry(entry, &normalized, error);
    if (status == DIBS_OK && !text_list_append(entries, buffer_text(&normalized))) {
        status = FAIL_MEMORY(error);
    }
    buffer_free(&normalized);
    return status;
}

dibs_status rules_compile(rule_config *config, int64_t commit_id, rule_set **rules,
                          dibs_error *error) {
    text_list_sort_unique(&config->entries);
    rule_set *compiled = config->entries.failed ? NULL : malloc(sizeof *compiled);
    if (!compiled) {
        return FAIL_MEMORY(error);
    }
    *compiled = (rule_set){
        .reference_count = 1,
        .commit_id = commit_id,
        .config = *config,
        .has_other_unicode_version =
            strcmp(config->unicode_version, name_get_unicode_version()) != 0,
        .has_older_unicode_version =
            config->unicode_version[0] &&
            strverscmp(config->unicode_version, name_get_unicode_version()) < 0,
    };
    size_t length = strcspn(name_get_unicode_version(), "+");
    compiled->has_same_icu_version =
        strcspn(config->unicode_version, "+") == length &&
        strncmp(config->unicode_version, name_get_unicode_version(), length) == 0;
    dibs_status status =
        reserved_list_create(&config->policy, config->entries.texts.items,
                             config->entries.texts.count, &compiled->reserved, error);
    config->entries = (text_list){0};
    if (status != DIBS_OK) {
        rules_release(compiled);
        return status;
    }
    rules_release(*rules);
    *rules = compiled;
    return DIBS_OK;
}

typedef struct config_reader {
    rule_config config;
    dibs_error policy_error;
} config_reader;

static bool read_setting(void *context, dibs_text key, dibs_text value) {
    config_reader *reader = context;
    if (text_equal(key, TEXT(UNICODE_VERSION_KEY))) {
        COPY_TEXT(reader->config.unicode_version, value);
        return true;
    }
    char key_string[64];
    char value_string[64];
    COPY_TEXT(key_string, key);
    COPY_TEXT(value_string, value);
    dibs_setting setting = {key_string, value_string};
    return policy_set(&reader->config.policy, setting, &reader->policy_error) == DIBS_OK;
}

static bool read_entry(void *entries, dibs_text entry, dibs_text value) {
    (void)value;
    return text_list_append(entries, entry);
}

dibs_status rules_refresh(rule_set **rules, store *connection, const store_head *head,
                          dibs_error *error) {
    if (*rules && (*rules)->commit_id == head->rules_commit_id) {
        return DIBS_OK;
    }
    config_reader reader = {.config.policy = policy_get_default()};
    TRY(store_read_list(connection, STORE_SETTINGS, read_setting, &reader, error));
    if (reader.policy_error.status != DIBS_OK) {
        return FAIL(error, DIBS_ERROR_FORMAT, "the store's policy is damaged or newer: %s",
                    reader.policy_error.message);
    }
    dibs_status status =
        store_read_list(connection, STORE_RESERVED, read_entry, &reader.config.entries, error);
    if (status == DIBS_OK) {
        status = rules_compile(&reader.config, head->rules_commit_id, rules, error);
    }
    text_list_free(&reader.config.entries);
    return status;
}

void rules_retain(rule_set *rules) {
    if (rules) {
        atomic_fetch_add(&rules->reference_count, 1);
    }
}

void rules_release(rule_set *rules) {
    if (rules && atomic_fetch_sub(&rules->reference_count, 1) == 1) {
        reserved_list_free(rules->reserved);
        text_list_free(&rules->config.entries);
        free(rules);
    }
}

dibs_status rules_check_unicode_version(const rule_set *rules, dibs_text name, dibs_error *error) {
    if (rules->has_other_unicode_version && !name_is_ascii(name) &&
        !(rules->has_same_icu_version && rules->has_older_unicode_version &&
          !name_has_revised_buckets(name))) {
        return FAIL(error, DIBS_ERROR_FORMAT,
                    "the store's names are keyed by Unicode %s, and this dibs has Unicode %s; "
                    "upgrade this dibs, or re-key them with 'dibs verify --repair'",
                    rules->config.unicode_version, name_get_unicode_version());
    }
    return DIBS_OK;
}

dibs_status rules_compute_buckets(const rule_set *rules, dibs_text name, name_buckets *buckets,
                                  dibs_error *error) {
    TRY(rules_check_unicode_version(rules, name, error));
    return name_compute_buckets(name, buckets, error);
}

dibs_status rules_evaluate(const rule_set *rules, dibs_text name, dibs_answer *answer,
                           name_buckets *buckets, dibs_error *error) {
    *answer = (dibs_answer){DIBS_UNDECIDED, DIBS_REASON_NONE};
    TRY(name_validate_with_buckets(&rules->config.policy, name, &answer->reason, buckets, error));
    if (answer->reason != DIBS_REASON_NONE) {
        answer->verdict = DIBS_INVALID;
        return DIBS_OK;
    }
    TRY(rules_check_unicode_version(rules, name, error));
    bool is_reserved;
    TRY(reserved_list_match(rules->reserved, name, buckets, &is_reserved, error));
    answer->verdict = is_reserved ? DIBS_RESERVED : DIBS_UNDECIDED;
    return DIBS_OK;
}
