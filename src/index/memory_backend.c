/* The live filter in this process's memory. */
#include "base/error.h"
#include "index/change_log.h"
#include "index/filter_backend.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct memory_backend {
    filter_backend base;
    /* Held while reading the log, so that probes wait only while bits are being set. Replacing
     * `live` requires both locks. */
    pthread_mutex_t replay_lock;
    pthread_rwlock_t filter_lock;
    snapshot live;
} memory_backend;

static void swap_snapshot(memory_backend *self, snapshot *other) {
    pthread_rwlock_wrlock(&self->filter_lock);
    snapshot previous = self->live;
    self->live = *other;
    pthread_rwlock_unlock(&self->filter_lock);
    *other = previous;
}

static void add_buckets(void *context, dibs_filter_keys buckets) {
    memory_backend *self = context;
    pthread_rwlock_wrlock(&self->filter_lock);
    snapshot_add_buckets(&self->live, buckets);
    pthread_rwlock_unlock(&self->filter_lock);
}

static dibs_status advance_filter(filter_backend *base, store *connection, log_cursor head,
                                  dibs_error *error) {
    memory_backend *self = (memory_backend *)base;
    dibs_status status = DIBS_OK;
    bool is_lost = false;
    snapshot discarded = {0};
    pthread_mutex_lock(&self->replay_lock);
    log_cursor *cursor = &self->live.header.cursor;
    if (self->live.filter && !log_cursor_equal(*cursor, head)) {
        status = log_replay(connection, cursor, SIZE_MAX, &is_lost, add_buckets, self, error);
    }
    if (is_lost) {
        swap_snapshot(self, &discarded);
    }
    pthread_mutex_unlock(&self->replay_lock);
    snapshot_free(&discarded);
    return status;
}

static bool probe_filter(filter_backend *base, log_cursor head, dibs_filter_keys buckets,
                         bool *maybe) {
    (void)head;
    memory_backend *self = (memory_backend *)base;
    pthread_rwlock_rdlock(&self->filter_lock);
    bool is_usable = self->live.filter && dibs_filter_may_contain_many(self->live.filter, buckets,
                                                                       maybe) == DIBS_FILTER_OK;
    pthread_rwlock_unlock(&self->filter_lock);
    return is_usable;
}

static dibs_status install_filter(filter_backend *base, store *connection, snapshot *source,
                                  dibs_error *error) {
    memory_backend *self = (memory_backend *)base;
    /* Replay most of the log without the lock, so that checks continue meanwhile. */
    TRY(snapshot_catch_up(source, connection, error));
    pthread_mutex_lock(&self->replay_lock);
    dibs_status status = snapshot_catch_up(source, connection, error);
    if (status == DIBS_OK && source->filter) {
        swap_snapshot(self, source);
    }
    pthread_mutex_unlock(&self->replay_lock);
    return status;
}

static index_status get_status(filter_backend *base) {
    memory_backend *self = (memory_backend *)base;
    index_status status = {0};
    pthread_rwlock_rdlock(&self->filter_lock);
    if (self->live.filter) {
        status = (index_status){true, dibs_filter_shape_of(self->live.filter),
                                .max_key_count = self->live.header.max_key_count};
    }
    pthread_rwlock_unlock(&self->filter_lock);
    return status;
}

static void inspect_probe(filter_backend *base, dibs_text bucket, probe_visitor *visit,
                          void *context) {
    memory_backend *self = (memory_backend *)base;
    pthread_rwlock_rdlock(&self->filter_lock);
    if (self->live.filter) {
        visit(context, self->live.filter, bucket);
    }
    pthread_rwlock_unlock(&self->filter_lock);
}

static void free_backend(filter_backend *base) {
    snapshot_free(&((memory_backend *)base)->live);
    free(base);
}

dibs_status memory_backend_create(filter_backend **backend, dibs_error *error) {
    memory_backend *self = malloc(sizeof *self);
    if (!self) {
        return FAIL_MEMORY(error);
    }
    *self = (memory_backend){
        .base = {advance_filter, probe_filter, get_status, inspect_probe, install_filter,
                 free_backend},
        .replay_lock = PTHREAD_MUTEX_INITIALIZER,
        /* Otherwise continuous probes would starve the replay. */
        .filter_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
    };
    *backend = &self->base;
    return DIBS_OK;
}
