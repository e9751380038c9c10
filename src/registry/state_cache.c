#include "registry/state_cache.h"

#include "base/clock.h"
#include "base/error.h"

#include <pthread.h>
#include <stdlib.h>

/* Half of the one second that an instance may lag. The other half is for sending the reply. */
#define MAX_AGE_NANOSECONDS 500000000

struct state_cache {
    name_index *index;
    bool is_polled;
    atomic_int_least64_t last_commit_time; /* of this process, as in read_time */
    pthread_mutex_t lock;
    cached_state state;
};

dibs_status state_cache_create(name_index *index, bool is_polled, state_cache **cache,
                               dibs_error *error) {
    *cache = malloc(sizeof **cache);
    if (!*cache) {
        return FAIL_MEMORY(error);
    }
    **cache = (state_cache){index, is_polled, .lock = PTHREAD_MUTEX_INITIALIZER};
    return DIBS_OK;
}

void state_cache_free(state_cache *cache) {
    if (cache) {
        rules_release(cache->state.rules);
        free(cache);
    }
}

cached_state state_cache_get(state_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    cached_state state = cache->state;
    rules_retain(state.rules);
    pthread_mutex_unlock(&cache->lock);
    return state;
}

static dibs_status read_rules(store *connection, const store_head *head, void *context,
                              dibs_error *error) {
    cached_state *state = context;
    state->head = *head;
    return rules_refresh(&state->rules, connection, head, error);
}

static dibs_status read_state(const state_cache *cache, store *connection, cached_state *state,
                              dibs_error *error) {
    state->read_time = clock_nanoseconds(CLOCK_BOOTTIME);
    TRY(store_read_head(connection, &state->head, error));
    if (state->head.cursor.position == 0) {
        return FAIL(error, DIBS_ERROR_FORMAT, "the store is damaged: its change log is empty");
    }
    if (!state->rules || state->rules->commit_id != state->head.rules_commit_id) {
        TRY(store_transact(connection, STORE_READ, read_rules, state, error));
    }
    return index_advance(cache->index, connection, state->head.cursor, error);
}

dibs_status state_cache_refresh(store *connection, void *cache, dibs_error *error) {
    state_cache *self = cache;
    cached_state state = state_cache_get(self);
    dibs_status status = read_state(self, connection, &state, error);
    pthread_mutex_lock(&self->lock);
    /* Concurrent refreshes finish in any order. The one that started last has the newest state. */
    if (status == DIBS_OK && state.read_time >= self->state.read_time) {
        cached_state replaced = self->state;
        self->state = state;
        state = replaced;
    }
    pthread_mutex_unlock(&self->lock);
    rules_release(state.rules);
    return status;
}

int64_t cached_state_get_age(const cached_state *state) {
    return clock_nanoseconds(CLOCK_BOOTTIME) - state->read_time;
}

bool state_cache_is_fresh(const state_cache *cache, const cached_state *state) {
    return cache->is_polled && state->read_time >= atomic_load(&cache->last_commit_time) &&
           cached_state_get_age(state) < MAX_AGE_NANOSECONDS;
}

void state_cache_invalidate(state_cache *cache, store *connection) {
    int64_t now = clock_nanoseconds(CLOCK_BOOTTIME);
    /* Refreshing first saves checks a round trip to the store. If it fails, they make that trip. */
    if (cache->is_polled && connection) {
        dibs_error ignored;
        state_cache_refresh(connection, cache, &ignored);
    }
    int64_t previous = atomic_load(&cache->last_commit_time);
    while (previous < now &&
           !atomic_compare_exchange_weak(&cache->last_commit_time, &previous, now)) {
    }
}
