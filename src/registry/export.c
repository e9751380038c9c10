/* Exports the whole registry from one consistent snapshot. */
#include "base/error.h"
#include "names/policy.h"
#include "registry/transaction.h"

typedef struct export_state {
    const dibs_exporter *exporter;
    bool should_continue;
} export_state;

static bool export_entry(void *context, dibs_text entry, dibs_text value) {
    (void)value;
    export_state *state = context;
    state->should_continue = state->exporter->reserved(state->exporter->context, entry);
    return state->should_continue;
}

static bool export_row(void *context, size_t key_index, const store_row *row) {
    (void)key_index;
    export_state *state = context;
    const dibs_exporter *exporter = state->exporter;
    state->should_continue =
        row->is_secondary || row->expired || exporter->record(exporter->context, &row->record);
    return state->should_continue;
}

static dibs_status export_all(transaction *txn, void *context, dibs_error *error) {
    export_state *state = context;
    for (size_t i = 0; i < DIBS_POLICY_KEYS; i++) {
        char value[DIBS_POLICY_VALUE_BYTES];
        dibs_setting setting = dibs_policy_get(&txn->rules->config.policy, i, value);
        if (!state->exporter->setting(state->exporter->context, setting)) {
            return DIBS_OK;
        }
    }
    TRY(store_read_list(txn->connection, STORE_RESERVED, export_entry, state, error));
    const dibs_exporter *exporter = state->exporter;
    TRY(state->should_continue
            ? store_scan(txn->connection, STORE_ALL_ROWS, export_row, state, error)
            : DIBS_OK);
    return state->should_continue && exporter->account
               ? store_scan_accounts(txn->connection, exporter->account, exporter->context, error)
               : DIBS_OK;
}

dibs_status dibs_registry_export(dibs_registry *registry, const dibs_exporter *exporter,
                                 dibs_error *error) {
    export_state state = {exporter, true};
    return transaction_run(registry, STORE_READ, export_all, &state, error);
}
