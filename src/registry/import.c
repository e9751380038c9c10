/* Collects an import's rows, and runs the transaction that commits them. */
#include "registry/import.h"

#include "base/clock.h"
#include "base/error.h"
#include "names/policy.h"
#include "registry/lookup.h"
#include "registry/ownership.h"

#include <stdlib.h>

const char *dibs_finding_name(dibs_finding finding) {
    static const char *const names[DIBS_FINDING_KINDS] = {
        "invalid",     "reserved",  "equal",    "similar",
        "second_name", "duplicate", "conflict", "superseded",
    };
    return (unsigned)finding < DIBS_FINDING_KINDS ? names[finding] : NULL;
}

dibs_status dibs_import_begin(const char *location, const dibs_import_options *options,
                              dibs_import **import, dibs_error *error) {
    /* Fail before a long file is read, if the store is unusable. */
    store *connection;
    dibs_status status = store_open(location, STORE_OPEN_EXISTING, &connection, error);
    store_close(connection);
    *import = NULL;
    TRY(status == DIBS_ERROR_NO_STORE ? DIBS_OK : status);

    dibs_import *created_import = malloc(sizeof *created_import);
    if (!created_import) {
        return FAIL_MEMORY(error);
    }
    *created_import = (dibs_import){
        .location = strdup(location),
        .options = options ? *options : (dibs_import_options){0},
        .by_owner = sorter_create(),
        .by_bucket = sorter_create(),
        .accounts = sorter_create(),
        .rules.policy = policy_get_default(),
    };
    if (!created_import->location || !created_import->by_owner || !created_import->by_bucket ||
        !created_import->accounts) {
        dibs_import_free(created_import);
        return FAIL_MEMORY(error);
    }
    *import = created_import;
    return DIBS_OK;
}

void dibs_import_free(dibs_import *import) {
    if (!import) {
        return;
    }
    sorter_free(import->by_owner);
    sorter_free(import->by_bucket);
    sorter_free(import->accounts);
    text_list_free(&import->rules.entries);
    free(import->location);
    free(import);
}

dibs_status import_spool_by_bucket(dibs_import *import, const listed_row *listed,
                                   dibs_error *error) {
    name_buckets buckets;
    TRY(name_compute_buckets(listed->row.record.name, &buckets, error));
    listed_row copy = *listed;
    for (size_t i = 0; i < buckets.count; i++) {
        copy.row.bucket = name_get_bucket(&buckets, i);
        copy.row.is_secondary = i > 0;
        TRY(spool_add_by_key(import->by_bucket, &copy, error));
    }
    import->bucket_rows += buckets.count;
    return DIBS_OK;
}

static dibs_status validate_record(const dibs_import *import, const dibs_record *record,
                                   dibs_error *error) {
    switch (name_check_storable(record->name)) {
    case DIBS_REASON_NONE:
        break;
    case DIBS_REASON_EMPTY:
        return FAIL(error, DIBS_ERROR_ARGUMENT, "the name is empty");
    case DIBS_REASON_TOO_LONG:
        return FAIL(error, DIBS_ERROR_ARGUMENT, "the name has %zu bytes, over the limit of %d",
                    record->name.length, DIBS_NAME_BYTES);
    default:
        return FAIL(error, DIBS_ERROR_ARGUMENT, "the name is not UTF-8, or has a NUL");
    }
    if ((unsigned)record->state > DIBS_COOLING) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "there is no state %d", (int)record->state);
    }
    /* An export may have such an id from an earlier release. */
    TRY(import->has_policy ? DIBS_OK : owner_validate_new(record->owner, error));
    return record->owner.bytes ? owner_validate(record->owner, "an owner id", error) : DIBS_OK;
}

static dibs_status validate_not_committed(const dibs_import *import, dibs_error *error) {
    return import->committed ? FAIL(error, DIBS_ERROR_ARGUMENT, "the import has ended") : DIBS_OK;
}

dibs_status dibs_import_add(dibs_import *import, const dibs_record *record, uint64_t line,
                            dibs_error *error) {
    TRY(validate_not_committed(import, error));
    TRY(validate_record(import, record, error));
    listed_row listed = {{.bucket = record->owner, .record = *record}, .number = line};
    import->summary.rows++;
    if ((!record->owner.bytes || record->state != DIBS_OWNED) && name_is_ascii(record->name)) {
        return import_spool_by_bucket(import, &listed, error);
    }
    listed.row.bucket = record->owner.bytes ? record->owner : TEXT("");
    import->owner_row_count++;
    listed.row.record.owner = NO_TEXT; /* the sort key holds it */
    return spool_add_by_line(import->by_owner, &listed, error);
}

dibs_status dibs_import_set_policy(dibs_import *import, dibs_setting setting, dibs_error *error) {
    import->has_policy = true;
    return policy_set(&import->rules.policy, setting, error);
}

dibs_status dibs_import_reserve(dibs_import *import, dibs_text entry, dibs_error *error) {
    return rules_append_entry(&import->rules.entries, entry, error);
}

dibs_status dibs_import_add_account(dibs_import *import, const dibs_account *account,
                                    dibs_error *error) {
    TRY(validate_not_committed(import, error));
    TRY(owner_validate(account->owner, "an account's owner id", error));
    char value[SORTER_RECORD_BYTES - DIBS_OWNER_BYTES];
    size_t length = account->password_hash.length + 1 + account->full_name.length;
    if (length >= sizeof value || !text_is_valid_utf8(account->password_hash) ||
        !text_is_valid_utf8(account->full_name)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "an account must be UTF-8 without NUL, of under %zu bytes", sizeof value);
    }
    snprintf(value, sizeof value, "%.*s%c%.*s", TEXT_ARGUMENTS(account->password_hash), '\0',
             TEXT_ARGUMENTS(account->full_name));
    return sorter_add(import->accounts, account->owner, (dibs_text){value, length}, error);
}

/* In a store with names, an account is kept only if its owner has a name and no account: otherwise
 * the store has erased or replaced it since the export. */
static dibs_status write_account(dibs_import *import, const dibs_account *account,
                                 dibs_error *error) {
    store *connection = import->txn->connection;
    if (!import->is_store_empty) {
        bool has_account;
        row_list rows = {0};
        dibs_status status = row_list_find(
            &rows, connection, &(store_key){STORE_BY_ACTIVE_OWNER, account->owner}, 1, error);
        bool has_name = find_owned_record(&rows, account->owner) != NULL;
        row_list_free(&rows);
        TRY(status);
        TRY(store_has_account(connection, account->owner, &has_account, error));
        if (has_account || !has_name) {
            return DIBS_OK;
        }
    }
    TRY(import->summary.accounts++ == 0 ? store_make_private(connection, error) : DIBS_OK);
    return transaction_track_write(import->txn, store_put_account(connection, account, error));
}

static dibs_status write_accounts(dibs_import *import, dibs_error *error) {
    for (;;) {
        dibs_account account;
        dibs_text value;
        TRY(sorter_next(import->accounts, &account.owner, &value, error));
        if (!account.owner.bytes) {
            return DIBS_OK;
        }
        account.password_hash = dibs_text_of(value.bytes);
        account.full_name = text_slice_from(value, account.password_hash.length + 1);
        TRY(write_account(import, &account, error));
    }
}

dibs_status import_find_newer_name(dibs_import *import, const dibs_record *record,
                                   const listed_row *stored, size_t stored_count,
                                   dibs_text *newer_name, dibs_error *error) {
    *newer_name = NO_TEXT;
    for (size_t i = 0; i < stored_count; i++) {
        const store_row *row = &stored[i].row;
        if (row->record.state == DIBS_OWNED && text_equal(row->record.name, record->name)) {
            *newer_name = NO_TEXT; /* the row adds no name */
            return DIBS_OK;
        }
        bool is_from_dibs = row->record.state != DIBS_OWNED || row->record.since != 0;
        /* An export's hold or cool-down cannot give the name to a second owner. */
        if (!newer_name->bytes && record->state == DIBS_OWNED && is_from_dibs &&
            row_can_conflict(row, record->owner, NO_TEXT)) {
            dibs_verdict verdict;
            TRY(compare_names(&import->txn->rules->config.policy, row->record.name, record->name,
                              &verdict, error));
            *newer_name = verdict == DIBS_AVAILABLE ? NO_TEXT : row->record.name;
        }
    }
    return DIBS_OK;
}

dibs_status import_report_finding(dibs_import *import, const listed_row *listed,
                                  dibs_finding finding, dibs_reason reason, dibs_text other,
                                  dibs_error *error) {
    const dibs_record *record = &listed->row.record;
    dibs_import_note note = {finding, reason, listed->number, record->name, record->owner, other};
    import->summary.findings[finding]++;
    import->summary.skipped += finding >= DIBS_FINDING_DUPLICATE;
    if (import->options.note && !import->options.note(import->options.context, &note)) {
        return FAIL(error, DIBS_ERROR_IO, "the import's report could not be written");
    }
    return DIBS_OK;
}

void import_report_progress(const dibs_import *import, const char *step, uint64_t done,
                            uint64_t total) {
    if (import->options.progress) {
        import->options.progress(import->options.context, step, done, total);
    }
}

static dibs_status merge_rules(dibs_import *import, rule_config *config, dibs_error *error) {
    transaction *txn = import->txn;
    bool created = import->summary.created;
    TRY(rule_config_init(config, created ? NULL : txn->rules, error));
    bool is_replacing = import->is_store_empty && import->has_policy;
    if (is_replacing) {
        TRY(policy_validate(&import->rules.policy, error));
        config->policy = import->rules.policy;
        config->entries.texts.count = 0;
    }
    size_t old_count = config->entries.texts.count;
    TRY(text_list_append_all(&config->entries, &import->rules.entries) ? DIBS_OK
                                                                       : FAIL_MEMORY(error));
    text_list_sort_unique(&config->entries);
    bool has_new_entries = config->entries.texts.count > old_count;
    if (import->options.dry_run) {
        return rules_compile(config, 0, &txn->rules, error);
    }
    return created || is_replacing || has_new_entries ? transaction_write_rules(txn, config, error)
                                                      : DIBS_OK;
}

static dibs_status apply_import(transaction *txn, void *context, dibs_error *error) {
    dibs_import *import = context;
    import->txn = txn;
    import->summary.created = import->is_store_empty = txn->head.cursor.position == 0;
    if (!import->summary.created) {
        TRY(store_is_empty(txn->connection, &import->is_store_empty, error));
    }
    rule_config config = {0};
    dibs_status status = merge_rules(import, &config, error);
    text_list_free(&config.entries);
    TRY(status);
    TRY(import_resolve_owners(import, error));
    sorter_free(import->by_owner);
    import->by_owner = NULL;
    TRY(import_merge(import, error));
    if (!import->options.dry_run) {
        TRY(write_accounts(import, error));
        transaction_confirm_state(txn);
    }
    import_report_progress(import, "saving", 0, 0);
    return DIBS_OK;
}

dibs_status dibs_import_commit(dibs_import *import, dibs_import_summary *summary,
                               dibs_error *error) {
    TRY(validate_not_committed(import, error));
    import->committed = true;
    bool dry_run = import->options.dry_run;
    store *connection;
    dibs_status status = store_open(
        import->location, dry_run ? STORE_OPEN_EXISTING : STORE_OPEN_OR_CREATE, &connection, error);
    if (status == DIBS_ERROR_NO_STORE && dry_run) {
        transaction empty = {.head.now = clock_wall_ms()};
        status = apply_import(&empty, import, error);
        rules_release(empty.rules);
    } else if (status == DIBS_OK) {
        status = transaction_run_on(connection, dry_run ? STORE_READ : STORE_BULK, apply_import,
                                    import, error);
    }
    store_close(connection);
    *summary = import->summary;
    return status;
}
