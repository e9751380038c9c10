/* Encodes rows for an external sort. A row that is read stays valid until the next read. */
#ifndef DIBS_REGISTRY_SPOOL_H
#define DIBS_REGISTRY_SPOOL_H

#include "base/sorter.h"
#include "registry/row_list.h"

/* Orders rows by `row.bucket`, which may hold any short text without NUL; then by line. */
dibs_status spool_add_by_line(sorter *spool, const listed_row *listed, dibs_error *error);

/* Orders rows by the store's key; then those with an owner first; then by line. */
dibs_status spool_add_by_key(sorter *spool, const listed_row *listed, dibs_error *error);

/* After the last row, the name's `bytes` is NULL. */
dibs_status spool_read_next(sorter *spool, listed_row *listed, dibs_error *error);

#endif
