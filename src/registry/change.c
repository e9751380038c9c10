#include "registry/change.h"

#include "base/error.h"
#include "registry/lookup.h"
#include "registry/ownership.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define DEFAULT_HOLD_SECONDS 600

/* Shared steps */

static dibs_status read_rows(change_context *context, store_key owner_key,
                             const name_buckets *buckets, dibs_error *error) {
    store_key keys[4];
    uint64_t roles[4];
    size_t key_count = 0;
    dibs_text from = context->change->from;
    if (owner_key.text.bytes) {
        roles[key_count] = FOUND_BY_OWNER;
        keys[key_count++] = owner_key;
    }
    if (from.bytes && !text_equal(from, owner_key.text)) {
        roles[key_count] = FOUND_BY_FROM;
        keys[key_count++] = (store_key){STORE_BY_ACTIVE_OWNER, from};
    }
    for (size_t i = 0; buckets && i < buckets->count; i++) {
        roles[key_count] = FOUND_BY_BUCKET + i;
        keys[key_count++] = (store_key){STORE_BY_BUCKET, name_get_bucket(buckets, i)};
    }
    transaction *txn = context->txn;
    TRY(transaction_track_read(
        txn, row_list_find(&context->rows, txn->connection, keys, key_count, error)));
    for (size_t i = 0; i < context->rows.rows.count; i++) {
        listed_row *found = &context->rows.rows.items[i];
        found->number = roles[found->number];
        /* These rows may be rewritten, so fail before the first write. */
        if (found->number < FOUND_BY_BUCKET) {
            TRY(rules_check_unicode_version(context->txn->rules, found->row.record.name, error));
        }
    }
    return DIBS_OK;
}

dibs_status change_read_rows(change_context *context, const name_buckets *buckets,
                             dibs_error *error) {
    return read_rows(context, (store_key){STORE_BY_ACTIVE_OWNER, context->owner}, buckets, error);
}

static void set_effect(change_context *context, dibs_effect effect, dibs_text name) {
    size_t length = MIN(name.length, DIBS_NAME_BYTES);
    context->outcome->effect = effect;
    *(char *)mempcpy(context->outcome->name, name.bytes, length) = '\0';
}

/* Returns false, and sets the outcome, if the change expects another name than `owned`, which is
 * NULL for an owner without a name. */
static bool check_precondition(change_context *context, const dibs_record *owned) {
    dibs_text expected = context->change->expected_name;
    if (!expected.bytes || (expected.length ? is_same_name(owned, expected) : !owned)) {
        return true;
    }
    context->outcome->answer = (dibs_answer){DIBS_UNDECIDED, DIBS_REASON_NONE};
    set_effect(context, DIBS_PRECONDITION_FAILED, owned ? owned->name : TEXT(""));
    return false;
}

static int64_t compute_expiry(const change_context *context, int64_t seconds) {
    int64_t now = context->txn->head.now;
    return seconds > (DIBS_FOREVER - now) / 1000 ? DIBS_FOREVER : now + seconds * 1000;
}

/* Returns the time at which `owned`, which may be NULL, is replaced. It is later than its `since`
 * even within one millisecond or after a clock change, so an owner's cool-downs stay in order. */
static int64_t compute_change_time(const change_context *context, const dibs_record *owned) {
    int64_t now = context->txn->head.now;
    return owned && owned->since >= now && owned->since < INT64_MAX ? owned->since + 1 : now;
}

static dibs_status delete_holds(change_context *context, dibs_error *error) {
    for (size_t i = 0; i < context->rows.rows.count; i++) {
        const listed_row *found = &context->rows.rows.items[i];
        if (found->number < FOUND_BY_BUCKET && found->row.record.state == DIBS_HELD) {
            TRY(transaction_delete(context->txn, &found->row.record, error));
        }
    }
    return DIBS_OK;
}

dibs_status change_start_cooldown(change_context *context, const dibs_record *owned,
                                  dibs_text previous_owner, dibs_error *error) {
    int64_t seconds = context->txn->rules->config.policy.cooldown;
    dibs_record cooling = {owned->name, previous_owner, DIBS_COOLING,
                           compute_expiry(context, seconds), compute_change_time(context, owned)};
    TRY(transaction_delete(context->txn, owned, error));
    return seconds > 0 ? transaction_put(context->txn, &cooling, error) : DIBS_OK;
}

dibs_status change_retire_name(change_context *context, const dibs_record *owned,
                               dibs_text new_name, dibs_error *error) {
    bool is_case_change;
    TRY(names_are_equal(&context->txn->rules->config.policy, owned->name, new_name, &is_case_change,
                        error));
    return is_case_change ? transaction_delete(context->txn, owned, error)
                          : change_start_cooldown(context, owned, context->owner, error);
}

/* Claims and holds */

/* A forced claim replaces any row with exactly its bytes, unless an owner has that name now. */
static bool is_replaced_by_force(const dibs_change *change, const dibs_record *record) {
    return change->force && text_equal(record->name, change->name) &&
           (record->state != DIBS_OWNED || !record->owner.bytes);
}

static dibs_status match_buckets(change_context *context, bucket_matcher *matcher,
                                 size_t bucket_count, dibs_error *error) {
    const dibs_change *change = context->change;
    for (size_t bucket = 0; bucket < bucket_count; bucket++) {
        bucket_matcher_clear(matcher);
        for (size_t i = 0; i < context->rows.rows.count; i++) {
            const listed_row *found = &context->rows.rows.items[i];
            if (found->number == FOUND_BY_BUCKET + bucket &&
                !is_replaced_by_force(change, &found->row.record)) {
                TRY(bucket_matcher_add(matcher, &found->row, error));
            }
        }
        TRY(bucket_matcher_match(matcher, change->name, &context->outcome->answer.verdict, error));
    }
    return DIBS_OK;
}

/* Reads the rows that affect a claim or hold, and sets the answer that a check would return. */
static dibs_status evaluate_claim(change_context *context, bool *is_retry, dibs_error *error) {
    const dibs_change *change = context->change;
    const rule_set *rules = context->txn->rules;
    dibs_answer *answer = &context->outcome->answer;
    name_buckets buckets;
    TRY(rules_evaluate(rules, change->name, answer, &buckets, error));
    bool is_forced = change->force && name_check_storable(change->name) == DIBS_REASON_NONE;
    if (is_forced) {
        TRY(rules_compute_buckets(rules, change->name, &buckets, error));
    }
    bool needs_buckets = is_forced || answer->verdict == DIBS_UNDECIDED;
    TRY(change_read_rows(context, needs_buckets ? &buckets : NULL, error));
    if (context->rows.rows.count == 0 || context->rows.rows.items[0].number != FOUND_BY_OWNER) {
        TRY(owner_validate_new(context->owner, error));
    }

    const dibs_record *owned = find_owned_record(&context->rows, context->owner);
    *is_retry = change->force ? owned && text_equal(owned->name, change->name)
                              : is_same_name(owned, change->name);
    if (*is_retry) {
        *answer = (dibs_answer){DIBS_AVAILABLE, DIBS_REASON_NONE};
    }
    if (answer->verdict != DIBS_UNDECIDED) {
        return DIBS_OK;
    }
    bucket_matcher matcher;
    dibs_status status =
        bucket_matcher_init(&matcher, &rules->config.policy, context->owner, change->from, error);
    if (status == DIBS_OK) {
        status = match_buckets(context, &matcher, buckets.count, error);
    }
    bucket_matcher_free(&matcher);
    return status;
}

/* Finds the owned name that a forced claim would duplicate, or NULL. Adopting an ownerless name
 * adds no duplicate, even if the store already has one. */
static dibs_status find_duplicate(change_context *context, const dibs_record **duplicate,
                                  dibs_error *error) {
    dibs_text name = context->change->name;
    *duplicate = NULL;
    for (size_t i = 0; i < context->rows.rows.count; i++) {
        const store_row *row = row_list_get(&context->rows, i);
        if (row->record.state != DIBS_OWNED || row_belongs_to(row, context->owner)) {
            continue;
        }
        if (text_equal(row->record.name, name)) {
            *duplicate = row->record.owner.bytes ? &row->record : NULL;
            return DIBS_OK;
        }
        if (!*duplicate && !context->allow_duplicate) {
            bool is_equal;
            TRY(names_are_equal(&context->txn->rules->config.policy, row->record.name, name,
                                &is_equal, error));
            *duplicate = is_equal ? &row->record : NULL;
        }
    }
    return DIBS_OK;
}

/* Sets `is_allowed`, and the outcome's reason for a refusal. */
static dibs_status evaluate_force(change_context *context, bool *is_allowed, dibs_error *error) {
    dibs_outcome *outcome = context->outcome;
    dibs_reason reason = name_check_storable(context->change->name);
    if (reason != DIBS_REASON_NONE) {
        outcome->answer = (dibs_answer){DIBS_INVALID, reason};
        *is_allowed = false;
        return DIBS_OK;
    }
    const dibs_record *duplicate;
    TRY(find_duplicate(context, &duplicate, error));
    if (duplicate) {
        outcome->answer = (dibs_answer){DIBS_TAKEN, DIBS_REASON_NONE};
        set_effect(context, DIBS_REFUSED, duplicate->name);
        if (duplicate->owner.bytes) {
            snprintf(outcome->holder, sizeof outcome->holder, "%.*s",
                     TEXT_ARGUMENTS(duplicate->owner));
        }
    }
    *is_allowed = !duplicate;
    return DIBS_OK;
}

/* Deletes the owner's own cool-down of `name`, and the hold or cool-down that force replaces. */
static dibs_status delete_superseded_rows(change_context *context, dibs_text name,
                                          dibs_error *error) {
    for (size_t i = 0; i < context->rows.rows.count; i++) {
        const store_row *row = row_list_get(&context->rows, i);
        bool is_superseded =
            row->record.state != DIBS_OWNED && is_replaced_by_force(context->change, &row->record);
        if (!is_superseded && row->record.state == DIBS_COOLING &&
            row_belongs_to(row, context->owner)) {
            TRY(names_are_equal(&context->txn->rules->config.policy, row->record.name, name,
                                &is_superseded, error));
        }
        if (is_superseded) {
            TRY(transaction_delete(context->txn, &row->record, error));
        }
    }
    return DIBS_OK;
}

dibs_status change_claim(change_context *context, dibs_error *error) {
    const dibs_change *change = context->change;
    bool is_retry;
    TRY(evaluate_claim(context, &is_retry, error));
    const dibs_record *owned = find_owned_record(&context->rows, context->owner);
    if (is_retry) {
        set_effect(context, DIBS_RETRIED, owned->name);
        return delete_holds(context, error);
    }
    if (!check_precondition(context, owned)) {
        return DIBS_OK;
    }
    bool is_allowed = context->outcome->answer.verdict == DIBS_AVAILABLE;
    if (change->force) {
        TRY(evaluate_force(context, &is_allowed, error));
    }
    if (!is_allowed) {
        return DIBS_OK;
    }
    dibs_record claimed = {change->force ? change->name : dibs_name_trim(change->name),
                           context->owner, DIBS_OWNED, DIBS_FOREVER,
                           compute_change_time(context, owned)};
    TRY(delete_holds(context, error));
    TRY(delete_superseded_rows(context, claimed.name, error));
    if (owned) {
        TRY(change_retire_name(context, owned, claimed.name, error));
    }
    set_effect(context, owned ? DIBS_RENAMED : DIBS_GRANTED, claimed.name);
    return transaction_put(context->txn, &claimed, error);
}

static dibs_status hold_name(change_context *context, dibs_error *error) {
    const dibs_change *change = context->change;
    int64_t max_hold = context->txn->rules->config.policy.max_hold;
    int64_t seconds = change->seconds ? change->seconds : MIN(max_hold, DEFAULT_HOLD_SECONDS);
    if (seconds < 1 || seconds > max_hold) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "a hold lasts from 1 second to the policy's max_hold of %" PRId64 " seconds",
                    max_hold);
    }
    bool is_own_name;
    TRY(evaluate_claim(context, &is_own_name, error));
    if (context->outcome->answer.verdict != DIBS_AVAILABLE) {
        return DIBS_OK;
    }
    dibs_text name = is_own_name ? find_owned_record(&context->rows, context->owner)->name
                                 : dibs_name_trim(change->name);
    dibs_record held = {name, context->owner, DIBS_HELD,
                        .expires = compute_expiry(context, seconds)};
    TRY(delete_holds(context, error));
    set_effect(context, DIBS_GRANTED, name);
    context->outcome->expires = held.expires;
    return transaction_put(context->txn, &held, error);
}

/* Releases */

/* Reports the owner's unexpired name in the lowest state from `first` to `last`, if any. */
static void set_removal_effect(change_context *context, dibs_state first, dibs_state last) {
    const dibs_record *removed = NULL;
    for (size_t i = 0; i < context->rows.rows.count; i++) {
        const store_row *row = row_list_get(&context->rows, i);
        dibs_state state = row->record.state;
        if (!row->expired && state >= first && state <= last &&
            (!removed || state < removed->state)) {
            removed = &row->record;
        }
    }
    set_effect(context, removed ? DIBS_REMOVED : DIBS_NOT_FOUND,
               removed ? removed->name : TEXT(""));
}

static dibs_status end_hold(change_context *context, dibs_error *error) {
    TRY(change_read_rows(context, NULL, error));
    set_removal_effect(context, DIBS_HELD, DIBS_HELD);
    return delete_holds(context, error);
}

/* Removes the owner's id from every row, except an owned name that the caller will cool down. */
static dibs_status erase_owner_id(change_context *context, dibs_error *error) {
    transaction *txn = context->txn;
    bool has_account = false;
    TRY(transaction_track_read(
        txn, store_has_account(txn->connection, context->owner, &has_account, error)));
    if (has_account) {
        TRY(transaction_track_write(txn,
                                    store_delete_account(txn->connection, context->owner, error)));
    }
    /* An account or an expired row has no name to report, but it was erased all the same. */
    if (has_account || context->rows.rows.count > 0) {
        context->outcome->effect = DIBS_REMOVED;
    }
    bool keeps_cooldowns = context->change->action == DIBS_ERASE;
    for (size_t i = 0; i < context->rows.rows.count; i++) {
        const store_row *row = row_list_get(&context->rows, i);
        if (keeps_cooldowns && row->record.state == DIBS_COOLING && !row->expired) {
            dibs_record ownerless = row->record;
            ownerless.owner = NO_TEXT;
            TRY(transaction_put(txn, &ownerless, error));
        } else if (!keeps_cooldowns || row->record.state != DIBS_OWNED) {
            TRY(transaction_delete(txn, &row->record, error));
        }
    }
    return DIBS_OK;
}

static dibs_status release_owner(change_context *context, dibs_error *error) {
    dibs_action action = context->change->action;
    bool erases_id = action != DIBS_RELEASE;
    store_key key = {erases_id ? STORE_BY_OWNER : STORE_BY_ACTIVE_OWNER, context->owner};
    TRY(read_rows(context, key, NULL, error));
    const dibs_record *owned = find_owned_record(&context->rows, context->owner);
    if (!check_precondition(context, owned)) {
        return DIBS_OK;
    }
    set_removal_effect(context, DIBS_OWNED, DIBS_COOLING);
    TRY(erases_id ? erase_owner_id(context, error) : delete_holds(context, error));
    if (!owned || action == DIBS_FORGET) {
        return DIBS_OK;
    }
    return change_start_cooldown(context, owned, erases_id ? NO_TEXT : context->owner, error);
}

static dibs_status find_name(change_context *context, row_list *found, bool unowned,
                             dibs_error *error) {
    transaction *txn = context->txn;
    dibs_text name = context->change->name;
    if (name_check_storable(name) == DIBS_REASON_NONE) {
        TRY(rules_check_unicode_version(txn->rules, name, error));
    }
    return transaction_track_read(
        txn, lookup_name(found, txn->connection, txn->rules, name, unowned, error));
}

static dibs_status release_name(change_context *context, row_list *found, dibs_error *error) {
    bool forgets = context->change->action == DIBS_FORGET;
    context->outcome->effect = DIBS_NOT_FOUND;
    TRY(find_name(context, found, false, error));
    if (found->rows.count > 1) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "%zu names are equal to that one; give the exact spelling, or the owner",
                    found->rows.count);
    }
    const dibs_record *owned = found->rows.count ? &row_list_get(found, 0)->record : NULL;
    if (owned && owned->owner.bytes) {
        context->owner = owned->owner;
        return release_owner(context, error);
    }
    if (!check_precondition(context, owned)) {
        return DIBS_OK;
    }
    /* Forgetting also frees a name that is only held or cooling down. */
    if (!owned && forgets) {
        TRY(find_name(context, found, true, error));
    }
    for (size_t i = 0; i < found->rows.count; i++) {
        const dibs_record *record = &row_list_get(found, i)->record;
        set_effect(context, DIBS_REMOVED, record->name);
        TRY(forgets ? transaction_delete(context->txn, record, error)
                    : change_start_cooldown(context, record, NO_TEXT, error));
    }
    return DIBS_OK;
}

static dibs_status release(change_context *context, dibs_error *error) {
    if (context->owner.bytes) {
        return release_owner(context, error);
    }
    row_list found = {0};
    dibs_status status = release_name(context, &found, error);
    row_list_free(&found);
    return status;
}

/* Dispatch */

static dibs_status validate_change(const dibs_change *change, dibs_error *error) {
    bool is_release = change->action >= DIBS_RELEASE;
    if ((unsigned)change->action > DIBS_ERASE) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "unknown action %d", (int)change->action);
    }
    if (is_release && !change->owner.bytes == !change->name.bytes) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "a release takes either a name or an owner id");
    }
    if (change->action != DIBS_CLAIM && (change->from.bytes || change->force)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "only a claim takes 'from' or 'force'");
    }
    if (change->action != DIBS_CLAIM && !is_release && change->expected_name.bytes) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "only a claim or a release takes 'expected_name'");
    }
    if (change->owner.bytes || !is_release) {
        TRY(owner_validate(change->owner, "an owner id", error));
    }
    return change->from.bytes ? owner_validate(change->from, "the id in 'from'", error) : DIBS_OK;
}

dibs_status change_apply(transaction *txn, const dibs_change *change, dibs_outcome *outcome,
                         dibs_error *error) {
    static dibs_status (*const handlers[])(change_context *, dibs_error *) = {
        [DIBS_CLAIM] = change_claim, [DIBS_HOLD] = hold_name, [DIBS_END_HOLD] = end_hold,
        [DIBS_RELEASE] = release,    [DIBS_FORGET] = release, [DIBS_ERASE] = release,
    };
    *outcome = (dibs_outcome){.effect = DIBS_REFUSED};
    TRY(validate_change(change, error));
    change_context context = {txn, change, outcome, .owner = change->owner};
    dibs_status status = handlers[change->action](&context, error);
    row_list_free(&context.rows);
    if (status == DIBS_OK &&
        (outcome->effect == DIBS_RETRIED || outcome->effect == DIBS_NOT_FOUND)) {
        transaction_confirm_state(txn);
    }
    return status;
}
