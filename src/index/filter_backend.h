/* The interface of the live filter's storage: process memory or Redis. All functions are
 * thread-safe. Private to this module. */
#ifndef DIBS_INDEX_FILTER_BACKEND_H
#define DIBS_INDEX_FILTER_BACKEND_H

#include "index/index.h"
#include "index/snapshot.h"

/* The first member of each backend. index.h documents the functions that it forwards. */
typedef struct filter_backend {
    dibs_status (*advance)(struct filter_backend *self, store *connection, log_cursor head,
                           dibs_error *error);
    bool (*probe)(struct filter_backend *self, log_cursor head, dibs_filter_keys buckets,
                  bool *maybe);
    index_status (*get_status)(struct filter_backend *self);
    void (*inspect_probe)(struct filter_backend *self, dibs_text bucket, probe_visitor *visit,
                          void *context); /* or NULL */

    /* Catches `source` up with the log and makes it the live filter. The caller frees `source`. */
    dibs_status (*install)(struct filter_backend *self, store *connection, snapshot *source,
                           dibs_error *error);
    void (*free)(struct filter_backend *self);
} filter_backend;

dibs_status memory_backend_create(filter_backend **backend, dibs_error *error);

/* Validates the URL, but does not connect yet. `pool` must outlive the backend. */
dibs_status redis_backend_create(const char *url, connection_pool *pool, filter_backend **backend,
                                 dibs_error *error);

#endif
