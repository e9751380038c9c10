/* The store's head and rules as this process last read them. Each refresh also advances the index,
 * so a cached head is always safe to probe the filter with. */
#ifndef DIBS_REGISTRY_STATE_CACHE_H
#define DIBS_REGISTRY_STATE_CACHE_H

#include "registry/registry.h"
#include "registry/rules.h"

typedef struct cached_state {
    store_head head;
    rule_set *rules;   /* a reference that the receiver releases */
    int64_t read_time; /* CLOCK_BOOTTIME nanoseconds; every earlier commit is included */
} cached_state;

/* `is_polled` says that a thread refreshes the cache continuously. Refresh it once before use. */
dibs_status state_cache_create(name_index *index, bool is_polled, state_cache **cache,
                               dibs_error *error);

/* Accepts NULL. */
void state_cache_free(state_cache *cache);

/* Reads the store. A pool_task whose context is the cache. */
dibs_status state_cache_refresh(store *connection, void *cache, dibs_error *error);

/* Returns the latest state, however old. */
cached_state state_cache_get(state_cache *cache);

/* Returns true if a check may use `state` without reading the store's head. */
bool state_cache_is_fresh(const state_cache *cache, const cached_state *state);

/* Call it after a commit, so that no later check in this process uses an earlier state.
 * `connection` is NULL if it has failed. */
void state_cache_invalidate(state_cache *cache, store *connection);

/* In nanoseconds. */
int64_t cached_state_get_age(const cached_state *state);

#endif
