/* Following a site's own PostgreSQL table: see store/following.h for how it works. */
#ifndef DIBS_REGISTRY_TABLE_H
#define DIBS_REGISTRY_TABLE_H

#include "store/following.h"

#include <dibs/registry.h>

typedef struct table_summary {
    dibs_import_summary copied;
    uint64_t unstorable; /* names that cannot be stored, such as empty ones; excludes NULLs */
    uint64_t ownerless;  /* names whose id is NULL or cannot be stored */
    bool unique_names;
    bool unique_owners;
} table_summary;

/* Installs the triggers and copies the rows. Running it again resynchronizes the store. */
dibs_status table_follow(dibs_registry *registry, const store_table *table, table_summary *summary,
                         dibs_error *error);

/* Appends the SQL that table_follow would run, and a terminator. A NULL `table` means table_stop.
 */
dibs_status table_script(dibs_registry *registry, const store_table *table, buffer *script,
                         dibs_error *error);

dibs_status table_stop(dibs_registry *registry, bool *was_following, dibs_error *error);

/* Applies the table's queued changes, if any, until none is left or the registry closes. It
 * releases no name. */
dibs_status table_apply_queue(dibs_registry *registry, dibs_error *error);

/* Applies the queue, and releases the names that no row of the table has any more. */
dibs_status table_drain(dibs_registry *registry, dibs_error *error);

#endif
