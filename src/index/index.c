#include "index/index.h"

#include "base/error.h"
#include "index/change_log.h"
#include "index/filter_backend.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

/* Loading this many keys of a saved filter costs about as much as one database lookup. */
#define KEYS_PER_LOOKUP 2000

struct name_index {
    connection_pool *pool;
    filter_backend *backend;
    atomic_bool is_cancelled;
    atomic_uint_least64_t rebuild_count;
    pthread_mutex_t load_lock;
    uint64_t bypassed_check_count; /* guarded by load_lock */
};

dibs_status index_create(connection_pool *pool, const char *redis_url, name_index **index,
                         dibs_error *error) {
    filter_backend *backend = NULL;
    TRY(redis_url ? redis_backend_create(redis_url, pool, &backend, error)
                  : memory_backend_create(&backend, error));
    *index = malloc(sizeof **index);
    if (!*index) {
        backend->free(backend);
        return FAIL_MEMORY(error);
    }
    **index = (name_index){pool, backend, .load_lock = PTHREAD_MUTEX_INITIALIZER};
    return DIBS_OK;
}

void index_free(name_index *index) {
    if (index) {
        index->backend->free(index->backend);
        free(index);
    }
}

dibs_status index_advance(name_index *index, store *connection, log_cursor head,
                          dibs_error *error) {
    return index->backend->advance(index->backend, connection, head, error);
}

bool index_probe(name_index *index, log_cursor head, dibs_filter_keys buckets, bool *maybe) {
    return index->backend->probe(index->backend, head, buckets, maybe);
}

index_status index_get_status(name_index *index) {
    index_status status = index->backend->get_status(index->backend);
    status.rebuild_count = atomic_load(&index->rebuild_count);
    return status;
}

void index_inspect_probe(name_index *index, dibs_text bucket, probe_visitor *visit, void *context) {
    if (index->backend->inspect_probe) {
        index->backend->inspect_probe(index->backend, bucket, visit, context);
    }
}

void index_cancel_rebuilds(name_index *index) {
    atomic_store(&index->is_cancelled, true);
}

/* One maintenance operation's arguments, and the snapshot that it works on. */
typedef struct index_task {
    name_index *index;
    const dibs_policy *policy;
    const store_head *head;
    bool is_growing;
    snapshot snapshot;
} index_task;

static dibs_status read_snapshot(store *connection, const store_head *head, void *context,
                                 dibs_error *error) {
    dibs_status status = snapshot_load(&((index_task *)context)->snapshot, connection, head, error);
    /* Corrupt database pages are one more way for a snapshot to be missing. */
    return status == DIBS_ERROR_FORMAT ? DIBS_OK : status;
}

static dibs_status build_snapshot(store *connection, const store_head *head, void *context,
                                  dibs_error *error) {
    index_task *task = context;
    return snapshot_build(&task->snapshot, connection, task->policy, task->is_growing, head,
                          &task->index->is_cancelled, error);
}

static dibs_status write_snapshot(store *connection, const store_head *head, void *context,
                                  dibs_error *error) {
    (void)head;
    const snapshot *source = &((index_task *)context)->snapshot;
    bool is_in_log;
    TRY(log_contains(connection, source->header.cursor, &is_in_log, error));
    if (!is_in_log) {
        return DIBS_OK;
    }
    snapshot_header previous;
    TRY(snapshot_read_header(connection, &previous, error));
    TRY(snapshot_save(source, connection, error));
    /* The entries since the previous snapshot stay, for processes that are still catching up. */
    return store_trim_log(connection, MIN(previous.cursor.position, source->header.cursor.position),
                          error);
}

static dibs_status install_snapshot(index_task *task, store *connection, dibs_error *error) {
    filter_backend *backend = task->index->backend;
    dibs_status status = task->snapshot.filter
                             ? backend->install(backend, connection, &task->snapshot, error)
                             : DIBS_OK;
    snapshot_free(&task->snapshot);
    return status;
}

void index_load_on_demand(name_index *index, store *connection, const store_head *head,
                          size_t check_count) {
    if (index_get_status(index).is_loaded) {
        return;
    }
    /* Other threads wait here for the filter instead of reading the store for every name. */
    pthread_mutex_lock(&index->load_lock);
    index->bypassed_check_count += check_count;
    if (index->bypassed_check_count >= (uint64_t)head->keys / KEYS_PER_LOOKUP + 100 &&
        !index_get_status(index).is_loaded) {
        index->bypassed_check_count = 0;
        index_task task = {.index = index};
        dibs_error ignored; /* checks then keep reading the store */
        store_transact(connection, STORE_READ, read_snapshot, &task, &ignored);
        install_snapshot(&task, connection, &ignored);
    }
    pthread_mutex_unlock(&index->load_lock);
}

static dibs_status rebuild_filter(index_task *task, store *connection, dibs_error *error) {
    TRY(store_transact(connection, STORE_READ, build_snapshot, task, error));
    atomic_fetch_add(&task->index->rebuild_count, 1);
    /* A filter that cannot be saved, in a full or read-only store, is still usable. */
    dibs_status save_status = store_transact(connection, STORE_WRITE, write_snapshot, task, error);
    TRY(install_snapshot(task, connection, error));
    return save_status;
}

static dibs_status renew_filter(store *connection, void *context, dibs_error *error) {
    index_task *task = context;
    /* Another process may have saved an adequate filter already. */
    TRY(store_transact(connection, STORE_READ, read_snapshot, task, error));
    bool is_adequate = false;
    if (task->snapshot.filter) {
        dibs_filter_shape shape = dibs_filter_shape_of(task->snapshot.filter);
        int64_t max_key_count = task->snapshot.header.max_key_count;
        is_adequate = snapshot_is_adequate(&shape, max_key_count, task->policy, task->head);
        task->is_growing = task->head->keys > max_key_count;
    }
    /* During the rebuild, even an inadequate filter is better than none. */
    if (is_adequate || !index_get_status(task->index).is_loaded) {
        TRY(install_snapshot(task, connection, error));
    }
    snapshot_free(&task->snapshot);
    return is_adequate ? DIBS_OK : rebuild_filter(task, connection, error);
}

dibs_status index_renew(name_index *index, const dibs_policy *policy, const store_head *head,
                        dibs_error *error) {
    index_status live = index_get_status(index);
    if (live.is_loaded && snapshot_is_adequate(&live.shape, live.max_key_count, policy, head)) {
        return DIBS_OK;
    }
    index_task task = {index, policy, .head = head};
    return pool_run(index->pool, renew_filter, &task, error);
}

static dibs_status compact_log(store *connection, void *context, dibs_error *error) {
    index_task *task = context;
    store_head head;
    snapshot_header saved;
    TRY(store_read_head(connection, &head, error));
    TRY(snapshot_read_header(connection, &saved, error));
    /* Proportional to the filter's size, so that the amortized cost of saving it is constant. */
    int64_t max_log_length = (int64_t)index_get_status(task->index).shape.capacity / 64 + 10000;
    if (head.keys - saved.key_count < max_log_length &&
        head.cursor.position - saved.cursor.position < max_log_length) {
        return DIBS_OK;
    }
    TRY(store_transact(connection, STORE_READ, read_snapshot, task, error));
    return task->snapshot.filter
               ? store_transact(connection, STORE_WRITE, write_snapshot, task, error)
               : rebuild_filter(task, connection, error);
}

dibs_status index_compact_log(name_index *index, const dibs_policy *policy, dibs_error *error) {
    index_task task = {index, policy, .is_growing = true};
    dibs_status status = pool_run(index->pool, compact_log, &task, error);
    snapshot_free(&task.snapshot);
    return status;
}
