/* A thread-safe pool of connections to one store. It closes idle connections, and on PostgreSQL it
 * is bounded: pool_acquire then waits. */
#ifndef DIBS_STORE_POOL_H
#define DIBS_STORE_POOL_H

#include "store/store.h"

typedef struct connection_pool connection_pool;

/* Does not connect yet. */
dibs_status pool_create(const char *location, connection_pool **pool, dibs_error *error);

/* Every connection must have been released. Accepts NULL. */
void pool_free(connection_pool *pool);

const char *pool_get_location(const connection_pool *pool);

dibs_status pool_acquire(connection_pool *pool, store **connection, dibs_error *error);

/* `status` is the result of the connection's last use, and is returned. A connection that failed
 * is closed. */
dibs_status pool_release(connection_pool *pool, store *connection, dibs_status status);

typedef dibs_status pool_task(store *connection, void *context, dibs_error *error);

/* Acquires a connection, runs `task` and releases the connection. */
dibs_status pool_run(connection_pool *pool, pool_task *task, void *context, dibs_error *error);

#endif
