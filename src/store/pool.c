#include "store/pool.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"

#include <pthread.h>

enum {
    MAX_REMOTE_CONNECTIONS = 16,
    ACQUIRE_TIMEOUT_MS = 5000,
    MAX_IDLE_MS = 10000,
    /* After the server refuses a connection while others work, none is opened for this long. */
    CONNECT_BACKOFF_MS = 1000,
};

typedef struct idle_connection {
    store *connection;
    int64_t release_time_ms;
} idle_connection;

struct connection_pool {
    size_t max_open_count;
    pthread_mutex_t lock; /* guards the remaining fields */
    pthread_cond_t is_released;
    ARRAY(idle_connection) idle; /* oldest first */
    size_t open_count;           /* idle, in use, or connecting */
    size_t connecting_count;
    int64_t next_connect_ms;
    char location[];
};

dibs_status pool_create(const char *location, connection_pool **pool, dibs_error *error) {
    size_t size = strlen(location) + 1;
    *pool = malloc(sizeof **pool + size);
    if (!*pool) {
        return FAIL_MEMORY(error);
    }
    **pool = (connection_pool){store_is_remote(location) ? MAX_REMOTE_CONNECTIONS : SIZE_MAX,
                               PTHREAD_MUTEX_INITIALIZER, .is_released = PTHREAD_COND_INITIALIZER};
    memcpy((*pool)->location, location, size);
    return DIBS_OK;
}

/* Call it with the lock held. */
static void close_idle_before(connection_pool *pool, int64_t time_ms) {
    while (pool->idle.count > 0 && pool->idle.items[0].release_time_ms < time_ms) {
        store *connection = pool->idle.items[0].connection;
        memmove(pool->idle.items, pool->idle.items + 1,
                --pool->idle.count * sizeof(idle_connection));
        pthread_mutex_unlock(&pool->lock);
        store_close(connection);
        pthread_mutex_lock(&pool->lock);
        pool->open_count--;
        pthread_cond_signal(&pool->is_released);
    }
}

void pool_free(connection_pool *pool) {
    if (pool) {
        pthread_mutex_lock(&pool->lock);
        close_idle_before(pool, INT64_MAX);
        pthread_mutex_unlock(&pool->lock);
        ARRAY_FREE(&pool->idle);
        free(pool);
    }
}

const char *pool_get_location(const connection_pool *pool) {
    return pool->location;
}

/* Returns true if another thread will release a connection. */
static bool has_connection_in_use(const connection_pool *pool) {
    return pool->open_count > pool->connecting_count;
}

/* Releases the lock while it connects. */
static dibs_status open_connection(connection_pool *pool, store **connection, dibs_error *error) {
    pool->open_count++;
    pool->connecting_count++;
    pthread_mutex_unlock(&pool->lock);
    dibs_status status = store_open(pool->location, STORE_OPEN_EXISTING, connection, error);
    pthread_mutex_lock(&pool->lock);
    pool->connecting_count--;
    if (status != DIBS_OK) {
        pool->open_count--;
        pool->next_connect_ms = clock_monotonic_ms() + CONNECT_BACKOFF_MS;
        pthread_cond_broadcast(&pool->is_released);
    }
    return status;
}

static dibs_status acquire_locked(connection_pool *pool, store **connection, dibs_error *error) {
    int64_t now = clock_monotonic_ms();
    close_idle_before(pool, now - MAX_IDLE_MS);
    bool is_remote = pool->max_open_count != SIZE_MAX;
    for (int64_t deadline = now + ACQUIRE_TIMEOUT_MS; pool->idle.count == 0;
         now = clock_monotonic_ms()) {
        bool is_backing_off =
            is_remote && now < pool->next_connect_ms && has_connection_in_use(pool);
        if (pool->open_count < pool->max_open_count && !is_backing_off) {
            dibs_status status = open_connection(pool, connection, error);
            /* A server at its connection limit still serves the connections that it has. */
            if (status != DIBS_ERROR_UNAVAILABLE || !is_remote || !has_connection_in_use(pool) ||
                clock_monotonic_ms() >= deadline) {
                return status;
            }
        } else if (now >= deadline) {
            return FAIL(error, DIBS_ERROR_UNAVAILABLE,
                        "all %zu connections to the store were busy for %d ms", pool->open_count,
                        ACQUIRE_TIMEOUT_MS);
        } else {
            struct timespec wakeup = clock_get_deadline(CONNECT_BACKOFF_MS);
            pthread_cond_clockwait(&pool->is_released, &pool->lock, CLOCK_MONOTONIC, &wakeup);
        }
    }
    *connection = pool->idle.items[--pool->idle.count].connection;
    return DIBS_OK;
}

dibs_status pool_acquire(connection_pool *pool, store **connection, dibs_error *error) {
    pthread_mutex_lock(&pool->lock);
    dibs_status status = acquire_locked(pool, connection, error);
    pthread_mutex_unlock(&pool->lock);
    return status;
}

dibs_status pool_release(connection_pool *pool, store *connection, dibs_status status) {
    bool is_reusable = status == DIBS_OK || status == DIBS_ERROR_ARGUMENT;
    pthread_mutex_lock(&pool->lock);
    if (!is_reusable ||
        !ARRAY_PUSH(&pool->idle, (idle_connection){connection, clock_monotonic_ms()})) {
        pthread_mutex_unlock(&pool->lock);
        store_close(connection);
        pthread_mutex_lock(&pool->lock);
        pool->open_count--;
    }
    /* What broke one connection, such as a restart, has most likely broken the others. */
    close_idle_before(pool, status == DIBS_ERROR_UNAVAILABLE ? INT64_MAX : 0);
    pthread_cond_signal(&pool->is_released);
    pthread_mutex_unlock(&pool->lock);
    return status;
}

dibs_status pool_run(connection_pool *pool, pool_task *task, void *context, dibs_error *error) {
    store *connection;
    TRY(pool_acquire(pool, &connection, error));
    return pool_release(pool, connection, task(connection, context, error));
}
