/* An import in progress. Its rows are sorted by owner, to decide which name each owner keeps, and
 * then by bucket, to find collisions and to insert in the store's key order. */
#ifndef DIBS_REGISTRY_IMPORT_H
#define DIBS_REGISTRY_IMPORT_H

#include "registry/spool.h"
#include "registry/transaction.h"

/* Rows per store query. */
#define IMPORT_BATCH_ROWS 4096

struct dibs_import {
    char *location;
    dibs_import_options options;
    dibs_import_summary summary;
    bool committed;

    sorter *by_owner;
    sorter *by_bucket;
    uint64_t owner_row_count;
    uint64_t bucket_rows;

    rule_config rules; /* from an export */
    bool has_policy;
    sorter *accounts;

    transaction *txn; /* with no connection in a dry run on a missing store */
    bool is_store_empty;
};

dibs_status import_spool_by_bucket(dibs_import *import, const listed_row *listed,
                                   dibs_error *error);

dibs_status import_report_finding(dibs_import *import, const listed_row *listed,
                                  dibs_finding finding, dibs_reason reason, dibs_text other,
                                  dibs_error *error);

void import_report_progress(const dibs_import *import, const char *step, uint64_t done,
                            uint64_t total);

/* Sets `*newer_name` if one of the `stored` rows of the record's buckets is a claim, hold or
 * cool-down of someone else that conflicts with it. Such a row is newer than the file. */
dibs_status import_find_newer_name(dibs_import *import, const dibs_record *record,
                                   const listed_row *stored, size_t stored_count,
                                   dibs_text *newer_name, dibs_error *error);

/* The first pass. */
dibs_status import_resolve_owners(dibs_import *import, dibs_error *error);

/* The second pass. */
dibs_status import_merge(dibs_import *import, dibs_error *error);

#endif
