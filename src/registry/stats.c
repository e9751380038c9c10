/* Counts the registry's rows, and measures its saved filter. */
#include "base/error.h"
#include "registry/transaction.h"

static bool count_entry(void *count, dibs_text entry, dibs_text value) {
    (void)entry, (void)value;
    ++*(uint64_t *)count;
    return true;
}

static dibs_status gather_stats(transaction *txn, void *context, dibs_error *error) {
    dibs_stats *stats = context;
    store_counts counts;
    TRY(store_count(txn->connection, &counts, error));
    *stats = (dibs_stats){counts.owned, counts.owners, counts.held, counts.cooling,
                          .log_position = (uint64_t)txn->head.cursor.position};
    TRY(store_read_list(txn->connection, STORE_RESERVED, count_entry, &stats->reserved, error));
    snapshot saved;
    TRY(snapshot_load(&saved, txn->connection, &txn->head, error));
    if (saved.filter) {
        dibs_filter_info info = dibs_filter_measure(saved.filter);
        stats->filter_bytes = info.bytes;
        stats->filter_capacity = info.shape.capacity;
        stats->filter_rate = info.current_rate;
    }
    snapshot_free(&saved);
    return DIBS_OK;
}

dibs_status dibs_registry_stats(dibs_registry *registry, dibs_stats *stats, dibs_error *error) {
    return transaction_run(registry, STORE_READ, gather_stats, stats, error);
}
