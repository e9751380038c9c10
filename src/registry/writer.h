/* Group commit: one thread applies all of this process's changes, so that those that arrive
 * together share one transaction. */
#ifndef DIBS_REGISTRY_WRITER_H
#define DIBS_REGISTRY_WRITER_H

#include "registry/registry.h"

/* The thread starts with the first change. */
dibs_status writer_create(dibs_registry *registry, writer **created, dibs_error *error);

/* Completes the queued requests first. Accepts NULL. */
void writer_free(writer *self);

#endif
