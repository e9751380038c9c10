/*
 * The generic cell rate algorithm: a client's state is the time at which its quota is full again.
 *
 * The table is 8-way set-associative, indexed by a keyed hash. A new client replaces the entry
 * nearest to full, so that many addresses cannot evict a client that is being limited.
 */
#include "server/rate_limit.h"

#include <pthread.h>
#include <sodium.h>
#include <string.h>

#define ENTRIES_PER_SET 8
#define SET_COUNT (RATE_LIMITER_CAPACITY / ENTRIES_PER_SET)
#define LOCK_COUNT 64

typedef struct rate_entry {
    uint64_t hash;
    int64_t full_at_ns;
} rate_entry;

struct rate_limiter {
    uint8_t hash_key[crypto_shorthash_KEYBYTES];
    pthread_mutex_t locks[LOCK_COUNT];
    rate_entry sets[SET_COUNT][ENTRIES_PER_SET];
};

rate_limiter *rate_limiter_create(void) {
    rate_limiter *limiter = calloc(1, sizeof *limiter);
    if (limiter) {
        crypto_shorthash_keygen(limiter->hash_key);
        for (size_t i = 0; i < LOCK_COUNT; i++) {
            limiter->locks[i] = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        }
    }
    return limiter;
}

static uint64_t hash_client(const rate_limiter *limiter, ip_address client, uint8_t class_id) {
    uint8_t key[1 + sizeof client] = {class_id};
    memcpy(key + 1, &client, IN6_IS_ADDR_V4MAPPED(&client) ? sizeof client : 8);
    uint64_t hash = 0;
    crypto_shorthash((uint8_t *)&hash, key, sizeof key, limiter->hash_key);
    return hash;
}

static rate_entry *find_or_insert_entry(rate_entry *set, uint64_t hash) {
    rate_entry *victim = set;
    for (size_t i = 0; i < ENTRIES_PER_SET; i++) {
        if (set[i].hash == hash) {
            return &set[i];
        }
        if (set[i].full_at_ns < victim->full_at_ns) {
            victim = &set[i];
        }
    }
    *victim = (rate_entry){.hash = hash};
    return victim;
}

int64_t rate_limiter_acquire(rate_limiter *limiter, ip_address client, rate_quota quota,
                             int64_t now_ns) {
    uint64_t hash = hash_client(limiter, client, quota.class_id);
    size_t set_index = hash % SET_COUNT;
    pthread_mutex_t *lock = &limiter->locks[set_index % LOCK_COUNT];

    pthread_mutex_lock(lock);
    rate_entry *entry = find_or_insert_entry(limiter->sets[set_index], hash);
    int64_t full_at_ns =
        (entry->full_at_ns > now_ns ? entry->full_at_ns : now_ns) + quota.interval_ns;
    int64_t wait_ns = full_at_ns - now_ns - quota.burst * quota.interval_ns;
    if (wait_ns <= 0) {
        entry->full_at_ns = full_at_ns;
    }
    pthread_mutex_unlock(lock);
    return wait_ns > 0 ? wait_ns : 0;
}
