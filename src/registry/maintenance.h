/* The background threads of a long-lived registry. One polls the store's head; one renews the
 * filter, compacts the log and deletes expired rows; on PostgreSQL, one applies a followed table's
 * changes. */
#ifndef DIBS_REGISTRY_MAINTENANCE_H
#define DIBS_REGISTRY_MAINTENANCE_H

#include <dibs/registry.h>

typedef struct maintenance maintenance;

/* Call maintenance_stop even if this fails. */
dibs_status maintenance_start(dibs_registry *registry, maintenance **started, dibs_error *error);

/* Joins the threads and frees `self`, which may be NULL. The registry must be closing. */
void maintenance_stop(maintenance *self);

#endif
