/* Threads that run the steps given to http_defer, from a bounded queue. */
#ifndef DIBS_HTTP_WORKER_POOL_H
#define DIBS_HTTP_WORKER_POOL_H

#include "http/request.h"

typedef struct worker_pool_options {
    unsigned thread_count;
    size_t max_queued;
    bool is_low_priority;
} worker_pool_options;

/* Call worker_pool_stop even if this fails. */
dibs_status worker_pool_start(worker_pool_options options, worker_pool **result, dibs_error *error);

/* Runs the queued steps first. Accepts NULL. */
void worker_pool_stop(worker_pool *pool);

#endif
