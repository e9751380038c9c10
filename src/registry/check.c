/*
 * Checks a batch of names in three stages: the rules, the filter, and then one store read for the
 * buckets that the filter could not rule out.
 */
#include "base/arena.h"
#include "base/error.h"
#include "base/thread.h"
#include "index/key_batch.h"
#include "registry/ownership.h"
#include "registry/rekey.h"
#include "registry/state_cache.h"

#include <sys/param.h>

enum {
    MIN_NAMES_PER_THREAD = 10000, /* fewer are not worth a thread and a connection */
    MAX_THREADS = 8,
};

/* A bucket that must be read from the store for one of the names. */
typedef struct pending_lookup {
    uint64_t sort_prefix; /* the bucket's first bytes */
    dibs_text bucket;
    size_t name_index;
} pending_lookup;

typedef struct check_context {
    dibs_registry *registry;
    const dibs_text *names;
    size_t count;
    dibs_text owner;
    dibs_answer *answers;
    bool may_block; /* on a network */

    store *connection; /* acquired on first use */
    cached_state state;
    row_list owner_rows;
    ARRAY(pending_lookup) lookups;
    arena lookup_buckets;
    uint64_t pending_name_count;
    uint64_t bypassed_name_count;
} check_context;

static dibs_status acquire_connection(check_context *check, dibs_error *error) {
    if (check->connection) {
        return DIBS_OK;
    }
    if (!check->may_block && dibs_registry_is_remote(check->registry)) {
        return FAIL(error, DIBS_ERROR_UNAVAILABLE, "the check needs a network round trip");
    }
    return pool_acquire(registry_get_pool(check->registry), &check->connection, error);
}

/* Gets the rules, and a head that the filter has caught up with. */
static dibs_status load_state(check_context *check, dibs_error *error) {
    dibs_registry *registry = check->registry;
    state_cache *cache = registry_get_state_cache(registry);
    check->state = state_cache_get(cache);
    if (state_cache_is_fresh(cache, &check->state) &&
        (check->may_block || !registry_uses_redis(registry))) {
        return DIBS_OK;
    }
    TRY(acquire_connection(check, error));
    if (!registry_get_options(registry)->background) {
        index_load_on_demand(registry_get_index(registry), check->connection, &check->state.head,
                             check->count);
    }
    TRY(state_cache_refresh(check->connection, cache, error));
    rules_release(check->state.rules);
    check->state = state_cache_get(cache);
    return DIBS_OK;
}

/* The rules and the filter */

/* The buckets of names that are neither invalid nor reserved. */
typedef struct probe_batch {
    key_batch buckets;
    size_t name_indexes[KEY_BATCH_CAPACITY];
} probe_batch;

static dibs_status probe_filter(check_context *check, probe_batch *batch, dibs_error *error) {
    if (batch->buckets.bytes.failed) {
        return FAIL_MEMORY(error);
    }
    bool maybe[KEY_BATCH_CAPACITY];
    bool is_probed = batch->buckets.count > 0 &&
                     index_probe(registry_get_index(check->registry), check->state.head.cursor,
                                 key_batch_get_keys(&batch->buckets), maybe);
    size_t last_pending_index = SIZE_MAX; /* a name's two buckets are adjacent */
    for (size_t i = 0; i < batch->buckets.count; i++) {
        size_t index = batch->name_indexes[i];
        if (is_probed && !maybe[i]) {
            check->answers[index].verdict =
                index == last_pending_index ? DIBS_UNDECIDED : DIBS_AVAILABLE;
            continue;
        }
        check->answers[index].verdict = DIBS_UNDECIDED;
        check->pending_name_count += index != last_pending_index;
        check->bypassed_name_count += index != last_pending_index && !is_probed;
        last_pending_index = index;
        dibs_text bucket = key_batch_get(&batch->buckets, i);
        pending_lookup lookup = {text_load_be64(bucket, 0), bucket, index};
        if (!arena_copy_text(&check->lookup_buckets, &lookup.bucket) ||
            !ARRAY_PUSH(&check->lookups, lookup)) {
            return FAIL_MEMORY(error);
        }
    }
    key_batch_clear(&batch->buckets);
    return DIBS_OK;
}

static dibs_status evaluate_names(check_context *check, probe_batch *batch, dibs_error *error) {
    const dibs_record *owned = find_owned_record(&check->owner_rows, check->owner);
    for (size_t index = 0; index < check->count; index++) {
        dibs_answer *answer = &check->answers[index];
        if (owned && is_same_name(owned, check->names[index])) {
            answer->verdict = DIBS_AVAILABLE;
            continue;
        }
        name_buckets buckets;
        TRY(rules_evaluate(check->state.rules, check->names[index], answer, &buckets, error));
        for (size_t i = 0; answer->verdict == DIBS_UNDECIDED && i < buckets.count; i++) {
            batch->name_indexes[batch->buckets.count] = index;
            key_batch_add(&batch->buckets, name_get_bucket(&buckets, i));
        }
        if (batch->buckets.count > KEY_BATCH_CAPACITY - COUNT_OF(buckets.lengths)) {
            TRY(probe_filter(check, batch, error));
        }
    }
    return probe_filter(check, batch, error);
}

/* The store. Buckets are read in key order and once each, which is several times as fast for a
 * large batch. */

static int compare_lookups(const void *left, const void *right) {
    const pending_lookup *a = left;
    const pending_lookup *b = right;
    if (a->sort_prefix != b->sort_prefix) {
        return a->sort_prefix < b->sort_prefix ? -1 : 1;
    }
    return text_compare(a->bucket, b->bucket);
}

typedef struct lookup_resolver {
    check_context *check;
    const pending_lookup *next; /* the first lookup of the bucket being read */
    const pending_lookup *end;
    size_t key_index;
    bucket_matcher matcher;
    bool has_rows;
    uint64_t empty_count; /* lookups whose bucket had no row */
    dibs_status status;
    dibs_error *error;
} lookup_resolver;

/* Sets the verdicts for the bucket just read, and advances to the next bucket. */
static dibs_status resolve_bucket(lookup_resolver *resolver) {
    const dibs_text *names = resolver->check->names;
    dibs_answer *answers = resolver->check->answers;
    const pending_lookup *first = resolver->next;
    /* In bucket order, a large batch's names are scattered in memory. */
    if (resolver->end - first > 2) {
        __builtin_prefetch(&names[first[2].name_index]);
        __builtin_prefetch(&answers[first[2].name_index]);
        __builtin_prefetch(first[2].bucket.bytes);
        __builtin_prefetch(names[first[1].name_index].bytes);
    }
    do {
        size_t index = resolver->next->name_index;
        TRY(bucket_matcher_match(&resolver->matcher, names[index], &answers[index].verdict,
                                 resolver->error));
        resolver->empty_count += !resolver->has_rows;
    } while (++resolver->next < resolver->end && compare_lookups(first, resolver->next) == 0);
    bucket_matcher_clear(&resolver->matcher);
    resolver->has_rows = false;
    resolver->key_index++;
    return DIBS_OK;
}

static dibs_status resolve_buckets_before(lookup_resolver *resolver, size_t key_index) {
    while (resolver->key_index < key_index) {
        TRY(resolve_bucket(resolver));
    }
    return DIBS_OK;
}

static bool add_row(void *context, size_t key_index, const store_row *row) {
    lookup_resolver *resolver = context;
    resolver->status = resolve_buckets_before(resolver, key_index);
    if (resolver->status == DIBS_OK) {
        resolver->has_rows = true;
        resolver->status = bucket_matcher_add(&resolver->matcher, row, resolver->error);
    }
    return resolver->status == DIBS_OK;
}

static dibs_status read_buckets(lookup_resolver *resolver, store_key *keys, dibs_error *error) {
    check_context *check = resolver->check;
    TRY(bucket_matcher_init(&resolver->matcher, &check->state.rules->config.policy, check->owner,
                            NO_TEXT, error));
    size_t key_count = 0;
    for (const pending_lookup *lookup = resolver->next; lookup < resolver->end; lookup++) {
        if (key_count == 0 || compare_lookups(lookup - 1, lookup) != 0) {
            keys[key_count++] = (store_key){STORE_BY_BUCKET, lookup->bucket};
        }
    }
    TRY(store_find(check->connection, keys, key_count, add_row, resolver, error));
    TRY(resolver->status);
    return resolve_buckets_before(resolver, key_count);
}

static dibs_status resolve_lookups(check_context *check, dibs_error *error) {
    TRY(acquire_connection(check, error));
    pending_lookup *lookups = check->lookups.items;
    size_t count = check->lookups.count;
    qsort(lookups, count, sizeof *lookups, compare_lookups);
    lookup_resolver resolver = {check, lookups, lookups + count, .error = error};
    store_key *keys = malloc(count * sizeof *keys);
    dibs_status status = keys ? read_buckets(&resolver, keys, error) : FAIL_MEMORY(error);
    bucket_matcher_free(&resolver.matcher);
    free(keys);
    /* A verdict from only one of a name's two buckets must not survive a failure. */
    for (size_t i = 0; status != DIBS_OK && i < count; i++) {
        check->answers[lookups[i].name_index].verdict = DIBS_UNDECIDED;
    }
    TRY(status);
    registry_add_to_counter(check->registry, COUNTER_STORE_CHECKS, check->pending_name_count);
    registry_add_to_counter(check->registry, COUNTER_BYPASSED, check->bypassed_name_count);
    registry_add_to_counter(check->registry, COUNTER_FALSE_POSITIVES,
                            check->bypassed_name_count ? 0 : resolver.empty_count);
    return DIBS_OK;
}

/* One batch on one thread */

static dibs_status run_stages(check_context *check, dibs_error *error) {
    TRY(load_state(check, error));
    if (check->owner.bytes) {
        store_key key = {STORE_BY_ACTIVE_OWNER, check->owner};
        TRY(owner_validate(check->owner, "an owner id", error));
        TRY(acquire_connection(check, error));
        TRY(row_list_find(&check->owner_rows, check->connection, &key, 1, error));
    }
    probe_batch batch;
    key_batch_init(&batch.buckets);
    dibs_status status = evaluate_names(check, &batch, error);
    buffer_free(&batch.buckets.bytes);
    return status == DIBS_OK && check->lookups.count > 0 ? resolve_lookups(check, error) : status;
}

static dibs_status run_check(check_context *check, dibs_policy *policy, dibs_error *error) {
    for (size_t i = 0; i < check->count; i++) {
        check->answers[i] = (dibs_answer){DIBS_UNDECIDED, DIBS_REASON_NONE};
    }
    dibs_status status = run_stages(check, error);
    uint64_t verdict_counts[DIBS_AVAILABLE + 1] = {0};
    for (size_t i = 0; i < check->count; i++) {
        verdict_counts[check->answers[i].verdict]++;
    }
    for (registry_counter verdict = (registry_counter)DIBS_INVALID;
         verdict < COUNT_OF(verdict_counts); verdict++) {
        registry_add_to_counter(check->registry, verdict, verdict_counts[verdict]);
    }
    *policy = check->state.rules->config.policy;
    rules_release(check->state.rules);
    row_list_free(&check->owner_rows);
    ARRAY_FREE(&check->lookups);
    arena_free(&check->lookup_buckets);
    return check->connection
               ? pool_release(registry_get_pool(check->registry), check->connection, status)
               : status;
}

bool dibs_registry_try_check(dibs_registry *registry, const dibs_text *names, size_t count,
                             dibs_answer *answers, dibs_policy *policy) {
    check_context check = {registry, names, count, NO_TEXT, answers, .may_block = false};
    dibs_error ignored;
    return run_check(&check, policy, &ignored) == DIBS_OK;
}

/* A large batch on several threads */

typedef struct check_shard {
    check_context check;
    pthread_t thread;
    bool has_thread;
    dibs_status status;
    dibs_error error;
} check_shard;

static void *run_shard(void *context) {
    check_shard *shard = context;
    dibs_policy policy;
    shard->status = run_check(&shard->check, &policy, &shard->error);
    return NULL;
}

static dibs_status run_shards(dibs_registry *registry, const dibs_text *names, size_t count,
                              dibs_text owner, dibs_answer *answers, dibs_error *error) {
    size_t shard_count = MIN(count / MIN_NAMES_PER_THREAD, MAX_THREADS);
    /* A server has its own threads, and each shard would use one more connection. */
    shard_count = shard_count < 2 || registry_get_options(registry)->background
                      ? 1
                      : MIN(shard_count, get_cpu_count());
    check_shard shards[MAX_THREADS];
    for (size_t i = 0; i < shard_count; i++) {
        size_t start = count * i / shard_count;
        size_t end = count * (i + 1) / shard_count;
        check_shard *shard = &shards[i];
        shard->check = (check_context){registry, names + start,   end - start,
                                       owner,    answers + start, .may_block = true};
        shard->has_thread =
            end < count && thread_start(&shard->thread, run_shard, shard, &shard->error) == DIBS_OK;
        if (!shard->has_thread) {
            run_shard(shard);
        }
    }
    dibs_status status = DIBS_OK;
    for (size_t i = 0; i < shard_count; i++) {
        if (shards[i].has_thread) {
            pthread_join(shards[i].thread, NULL);
        }
        if (shards[i].status != DIBS_OK) {
            *error = shards[i].error;
            status = shards[i].status;
        }
    }
    return status;
}

dibs_status dibs_registry_check(dibs_registry *registry, const dibs_text *names, size_t count,
                                dibs_text owner, dibs_answer *answers, dibs_error *error) {
    dibs_status status = run_shards(registry, names, count, owner, answers, error);
    return rekey_for_retry(registry, status, error)
               ? run_shards(registry, names, count, owner, answers, error)
               : status;
}
