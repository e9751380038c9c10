#include "registry/table_change.h"

#include "base/error.h"
#include "registry/change.h"
#include "registry/ownership.h"

typedef dibs_status name_action(change_context *context, dibs_error *error);

/* Runs `action` on the rows of a name and an owner. Unlike in change_apply, the owner may be
 * absent. */
static dibs_status run_action(transaction *txn, dibs_text name, dibs_text owner,
                              name_action *action, dibs_error *error) {
    name_buckets buckets;
    TRY(rules_compute_buckets(txn->rules, name, &buckets, error));
    dibs_change change = {.action = DIBS_CLAIM, .name = name, .owner = owner, .force = true};
    dibs_outcome outcome = {.effect = DIBS_REFUSED};
    change_context context = {txn, &change, &outcome, .owner = owner, .allow_duplicate = true};
    dibs_status status = change_read_rows(&context, &buckets, error);
    if (status == DIBS_OK) {
        status = action(&context, error);
    }
    row_list_free(&context.rows);
    return status;
}

/* Returns the owned name whose bytes are identical to the change's, or NULL. */
static const dibs_record *find_exact_record(const change_context *context) {
    for (size_t i = 0; i < context->rows.rows.count; i++) {
        const dibs_record *record = &row_list_get(&context->rows, i)->record;
        if (record->state == DIBS_OWNED && text_equal(record->name, context->change->name)) {
            return record;
        }
    }
    return NULL;
}

static bool has_other_owner(const change_context *context, const dibs_record *record) {
    return record && record->owner.bytes && !text_equal(record->owner, context->owner);
}

static dibs_status remove_owner(transaction *txn, const dibs_record *record, dibs_error *error) {
    dibs_record ownerless = *record;
    ownerless.owner = NO_TEXT;
    return transaction_put(txn, &ownerless, error);
}

static dibs_status record_departure(transaction *txn, dibs_text name, dibs_text owner,
                                    dibs_error *error) {
    return transaction_track_write(txn, store_add_departure(txn->connection, name, owner, error));
}

/* A table row has the name, and the table is authoritative. A displaced name stays taken. */
static dibs_status assign_name(change_context *context, dibs_error *error) {
    transaction *txn = context->txn;
    const dibs_record *exact = find_exact_record(context);
    if (has_other_owner(context, exact)) {
        TRY(remove_owner(txn, exact, error));
    }
    const dibs_record *owned = find_owned_record(&context->rows, context->owner);
    if (owned && !text_equal(owned->name, context->change->name)) {
        TRY(remove_owner(txn, owned, error));
        /* One departure is enough for a name without an owner. */
        TRY(store_cancel_departures(txn->connection, owned->name, error));
        TRY(record_departure(txn, owned->name, context->owner, error));
    }
    return change_claim(context, error);
}

/* Like assign_name, but an owner who has another name keeps it, and this one has no owner. */
static dibs_status retain_name(change_context *context, dibs_error *error) {
    const dibs_record *owned = find_owned_record(&context->rows, context->owner);
    return owned && !text_equal(owned->name, context->change->name)
               ? run_action(context->txn, context->change->name, NO_TEXT, assign_name, error)
               : assign_name(context, error);
}

/* No row has the name. Another owner may have claimed it, ahead of an INSERT. */
static dibs_status release_name(change_context *context, dibs_error *error) {
    const dibs_record *exact = find_exact_record(context);
    if (!exact || has_other_owner(context, exact)) {
        return DIBS_OK;
    }
    if (exact->owner.bytes) {
        dibs_change release = {.action = DIBS_RELEASE, .owner = context->owner};
        return change_apply(context->txn, &release, context->outcome, error);
    }
    const dibs_record *owned = find_owned_record(&context->rows, context->owner);
    return owned ? change_retire_name(context, exact, owned->name, error)
                 : change_start_cooldown(context, exact, context->owner, error);
}

dibs_status table_apply_change(transaction *txn, const store_row_change *change,
                               dibs_error *error) {
    if (change->old_name.bytes) {
        TRY(record_departure(txn, change->old_name, change->old_owner, error));
    }
    if (change->new_name.bytes) {
        /* Another process may have queried the table before this row existed. */
        TRY(store_cancel_departures(txn->connection, change->new_name, error));
        TRY(run_action(txn, change->new_name, change->new_owner, assign_name, error));
    }
    return transaction_track_write(txn, store_dequeue(txn->connection, change->id, error));
}

dibs_status table_resolve_departure(transaction *txn, const store_row_change *departure,
                                    dibs_error *error) {
    bool was_pending;
    TRY(transaction_track_write(
        txn, store_end_departure(txn->connection, departure->id, &was_pending, error)));
    if (!was_pending) {
        return DIBS_OK;
    }
    return departure->new_name.bytes
               ? run_action(txn, departure->new_name, departure->new_owner, retain_name, error)
               : run_action(txn, departure->old_name, departure->old_owner, release_name, error);
}
