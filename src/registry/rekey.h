/* Moves names to the buckets that this process computes, after a change of Unicode version. */
#ifndef DIBS_REGISTRY_REKEY_H
#define DIBS_REGISTRY_REKEY_H

#include "registry/transaction.h"

bool is_row_in_correct_bucket(const store_row *row, const name_buckets *buckets);

/* Scans every row, so it needs STORE_BULK. Records this process's Unicode version. */
dibs_status rekey_names(transaction *txn, dibs_error *error);

/* Re-keys the store if its Unicode version is older. Sets `*is_rekeyed` if it was. */
dibs_status rekey_if_older(dibs_registry *registry, bool *is_rekeyed, dibs_error *error);

/* Returns true if a read that failed with `status` needed re-keying, which has now been done. */
bool rekey_for_retry(dibs_registry *registry, dibs_status status, dibs_error *error);

#endif
