#include "registry/maintenance.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"
#include "registry/rekey.h"
#include "registry/state_cache.h"
#include "registry/table.h"
#include "registry/transaction.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    HEAD_POLL_MS = 20,
    /* On SQLite each check reads the head itself, so polling only serves the readiness report. */
    LOCAL_HEAD_POLL_MS = 200,
    TABLE_POLL_MS = 40,
    FOLLOW_CHECK_INTERVAL_MS = 1000,
    FILTER_POLL_MS = 100,
    CLEANUP_INTERVAL_MS = 10000,
    MAX_POLL_BACKOFF_MS = 200,
    MAX_FILTER_BACKOFF_MS = 5000,
};

/* One thread, which calls `run` at an interval that doubles after each failure. */
typedef struct periodic_task {
    dibs_status (*run)(maintenance *self, dibs_error *error);
    const char *description; /* completes "cannot ..." */
    int64_t interval_ms;
    int64_t max_interval_ms;
    maintenance *owner;
    pthread_t thread;
} periodic_task;

struct maintenance {
    dibs_registry *registry;
    pthread_mutex_t lock;
    pthread_cond_t is_closing;
    periodic_task tasks[3];
    size_t task_count;
    follow_status followed; /* table thread only, as is the next field */
    int64_t next_follow_check_ms;
    int64_t next_cleanup_ms; /* filter thread only */
};

static dibs_status poll_head(maintenance *self, dibs_error *error) {
    return pool_run(registry_get_pool(self->registry), state_cache_refresh,
                    registry_get_state_cache(self->registry), error);
}

static dibs_status check_following(store *connection, void *status, dibs_error *error) {
    return store_check_following(connection, true, status, error);
}

/* The queue is polled often, but only while a table is followed. */
static dibs_status follow_table(maintenance *self, dibs_error *error) {
    follow_status *followed = &self->followed;
    if (clock_monotonic_ms() >= self->next_follow_check_ms) {
        self->next_follow_check_ms = clock_monotonic_ms() + FOLLOW_CHECK_INTERVAL_MS;
        TRY(pool_run(registry_get_pool(self->registry), check_following, followed, error));
    }
    dibs_status status = followed->is_following ? table_drain(self->registry, error) : DIBS_OK;
    char problem[sizeof error->message + 64];
    COPY_TEXT(problem, dibs_text_of(followed->problem));
    /* A lock or an outage ends by itself. Any other failure blocks the queue. */
    if (!problem[0] && status != DIBS_OK && status != DIBS_ERROR_UNAVAILABLE &&
        followed->has_queued_changes) {
        snprintf(problem, sizeof problem, "the followed table's queue is blocked: %s",
                 error->message);
    }
    registry_set_problem(self->registry, problem);
    return status;
}

static dibs_status revoke_default_grants(store *connection, void *context, dibs_error *error) {
    (void)context;
    return store_make_private(connection, error);
}

static dibs_status find_expired_rows(store *connection, void *expired, dibs_error *error) {
    return row_list_find_expired(expired, connection, error);
}

static dibs_status delete_expired_batch(transaction *txn, void *context, dibs_error *error) {
    row_list *expired = context;
    TRY(row_list_find_expired(expired, txn->connection, error));
    for (size_t i = 0; i < expired->rows.count; i++) {
        TRY(transaction_track_write(
            txn, store_delete(txn->connection, row_list_get(expired, i), error)));
    }
    return DIBS_OK;
}

static dibs_status delete_expired_rows(dibs_registry *registry, dibs_error *error) {
    row_list expired = {0};
    /* Look without the write lock first, since there is usually nothing to delete. */
    dibs_status status = pool_run(registry_get_pool(registry), find_expired_rows, &expired, error);
    while (status == DIBS_OK && expired.rows.count > 0 && !registry_is_closing(registry)) {
        status = transaction_run(registry, STORE_WRITE, delete_expired_batch, &expired, error);
    }
    row_list_free(&expired);
    return status;
}

static dibs_status maintain_store(maintenance *self, dibs_error *error) {
    name_index *index = registry_get_index(self->registry);
    cached_state state = state_cache_get(registry_get_state_cache(self->registry));
    dibs_policy policy = state.rules->config.policy;
    rules_release(state.rules);
    /* The filter comes first, and must not depend on a store being writable. */
    TRY(index_renew(index, &policy, &state.head, error));
    bool is_rekeyed;
    TRY(rekey_if_older(self->registry, &is_rekeyed, error));
    if (clock_monotonic_ms() < self->next_cleanup_ms) {
        return DIBS_OK;
    }
    self->next_cleanup_ms = clock_monotonic_ms() + CLEANUP_INTERVAL_MS;
    TRY(index_compact_log(index, &policy, error));
    return delete_expired_rows(self->registry, error);
}

/* Returns false, early, once the registry is closing. */
static bool sleep_unless_closing(maintenance *self, int64_t milliseconds) {
    struct timespec deadline = clock_get_deadline(milliseconds);
    pthread_mutex_lock(&self->lock);
    while (!registry_is_closing(self->registry) &&
           pthread_cond_clockwait(&self->is_closing, &self->lock, CLOCK_MONOTONIC, &deadline) ==
               0) {
    }
    pthread_mutex_unlock(&self->lock);
    return !registry_is_closing(self->registry);
}

static void *run_periodically(void *context) {
    const periodic_task *task = context;
    dibs_registry *registry = task->owner->registry;
    bool is_failing = false;
    int64_t interval_ms = task->interval_ms;
    do {
        dibs_error error;
        dibs_status status = task->run(task->owner, &error);
        /* Report the first of a series of failures only. */
        if (status != DIBS_OK && !is_failing && !registry_is_closing(registry)) {
            registry_warn(registry, "cannot %s, and will try again: %s", task->description,
                          error.message);
        }
        is_failing = status != DIBS_OK;
        interval_ms = is_failing ? MIN(interval_ms * 2, task->max_interval_ms) : task->interval_ms;
    } while (sleep_unless_closing(task->owner, interval_ms));
    return NULL;
}

dibs_status maintenance_start(dibs_registry *registry, maintenance **started, dibs_error *error) {
    maintenance *self = *started = malloc(sizeof *self);
    if (!self) {
        return FAIL_MEMORY(error);
    }
    bool is_postgres = store_is_remote(pool_get_location(registry_get_pool(registry)));
    *self = (maintenance){
        .registry = registry,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .is_closing = PTHREAD_COND_INITIALIZER,
        .tasks =
            {
                {maintain_store, "maintain the filter and the store", FILTER_POLL_MS,
                 MAX_FILTER_BACKOFF_MS, .owner = self},
                {poll_head, "follow the store", is_postgres ? HEAD_POLL_MS : LOCAL_HEAD_POLL_MS,
                 MAX_POLL_BACKOFF_MS, .owner = self},
                {follow_table, "keep up with the followed table", TABLE_POLL_MS,
                 MAX_POLL_BACKOFF_MS, .owner = self},
            },
        .next_cleanup_ms = clock_monotonic_ms() + FILTER_POLL_MS,
    };
    /* The store may be from a release that left them. A read-only role cannot, and need not. */
    if (is_postgres) {
        pool_run(registry_get_pool(registry), revoke_default_grants, NULL, error);
    }
    for (; self->task_count < (is_postgres ? 3 : 2); self->task_count++) {
        periodic_task *task = &self->tasks[self->task_count];
        TRY(thread_start(&task->thread, run_periodically, task, error));
    }
    return DIBS_OK;
}

void maintenance_stop(maintenance *self) {
    if (!self) {
        return;
    }
    index_cancel_rebuilds(registry_get_index(self->registry));
    pthread_mutex_lock(&self->lock);
    pthread_cond_broadcast(&self->is_closing);
    pthread_mutex_unlock(&self->lock);
    for (size_t i = 0; i < self->task_count; i++) {
        pthread_join(self->tasks[i].thread, NULL);
    }
    free(self);
}
