/* Applies one change of a followed table to the store. */
#ifndef DIBS_REGISTRY_TABLE_CHANGE_H
#define DIBS_REGISTRY_TABLE_CHANGE_H

#include "registry/transaction.h"
#include "store/following.h"

/* Dequeues a change: claims its new name, and records a departure for its old name. */
dibs_status table_apply_change(transaction *txn, const store_row_change *change, dibs_error *error);

/* Resolves a departure from store_read_departures: releases the name unless a table row has it. */
dibs_status table_resolve_departure(transaction *txn, const store_row_change *departure,
                                    dibs_error *error);

#endif
