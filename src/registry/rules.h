/* A store's policy and reserved entries at one commit, and the verdicts that need nothing else. */
#ifndef DIBS_REGISTRY_RULES_H
#define DIBS_REGISTRY_RULES_H

#include "base/text_list.h"
#include "names/reserved.h"
#include "store/store.h"

#include <stdatomic.h>

/* The one setting that is not policy: the Unicode version that the buckets were computed with. */
#define UNICODE_VERSION_KEY "unicode_version"

/* The rules as stored, in an editable form. */
typedef struct rule_config {
    dibs_policy policy;
    text_list entries; /* normalized by reserved_normalize_entry */
    char unicode_version[16];
} rule_config;

/* Compiled rules. Immutable, reference-counted and shared between threads. */
typedef struct rule_set {
    atomic_int reference_count;
    int64_t commit_id;
    rule_config config; /* its entries are sorted */
    reserved_list *reserved;
    bool has_other_unicode_version;
    bool has_same_icu_version;      /* only the revision may differ */
    bool has_older_unicode_version; /* this process may re-key the store */
} rule_set;

/* Initializes `config` with a copy of `source`, or with a new store's rules if that is NULL. The
 * caller frees `config->entries`, even after a failure. */
dibs_status rule_config_init(rule_config *config, const rule_set *source, dibs_error *error);

/* Normalizes an entry as a user typed it, and appends it. */
dibs_status rules_append_entry(text_list *entries, dibs_text entry, dibs_error *error);

/* Compiles `config`, taking ownership of its entries, and replaces `*rules`, which may be NULL. */
dibs_status rules_compile(rule_config *config, int64_t commit_id, rule_set **rules,
                          dibs_error *error);

/* Replaces `*rules`, which may be NULL, unless it is current at `head`. Needs a transaction. */
dibs_status rules_refresh(rule_set **rules, store *connection, const store_head *head,
                          dibs_error *error);

/* Both accept NULL. */
void rules_retain(rule_set *rules);
void rules_release(rule_set *rules);

/* Fails for a name whose buckets this process might compute differently from the stored ones. */
dibs_status rules_check_unicode_version(const rule_set *rules, dibs_text name, dibs_error *error);

/* The name must be storable. */
dibs_status rules_compute_buckets(const rule_set *rules, dibs_text name, name_buckets *buckets,
                                  dibs_error *error);

/* Sets the answer to "invalid" or "reserved". Otherwise leaves it undecided and sets `buckets`. */
dibs_status rules_evaluate(const rule_set *rules, dibs_text name, dibs_answer *answer,
                           name_buckets *buckets, dibs_error *error);

#endif
