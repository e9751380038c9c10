/* Opens and closes a registry, and owns its components and counters. */
#include "registry/registry.h"

#include "base/error.h"
#include "base/text.h"
#include "registry/maintenance.h"
#include "registry/state_cache.h"
#include "registry/writer.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* The store counts as ready for this long after it last answered. */
#define READY_NANOSECONDS 1500000000

struct dibs_registry {
    dibs_registry_options options;
    bool uses_redis;
    bool is_remote;
    connection_pool *pool;
    name_index *index;
    state_cache *cache;
    writer *writer;
    maintenance *maintenance; /* NULL without the background option */
    atomic_bool is_closing;
    pthread_mutex_t problem_lock;
    char problem[sizeof(dibs_metrics){0}.problem];
    atomic_uint_least64_t counters[COUNTER_COUNT];
};

dibs_status dibs_registry_create(const char *location, bool *created, dibs_error *error) {
    store *connection;
    dibs_status status = store_open(location, STORE_OPEN_EXISTING, &connection, error);
    store_close(connection);
    *created = false;
    if (status != DIBS_ERROR_NO_STORE) {
        return status;
    }
    dibs_import *empty_import;
    dibs_import_summary summary;
    TRY(dibs_import_begin(location, NULL, &empty_import, error));
    status = dibs_import_commit(empty_import, &summary, error);
    dibs_import_free(empty_import);
    *created = status == DIBS_OK && summary.created;
    return status;
}

static dibs_status create_components(dibs_registry *self, const char *location, dibs_error *error) {
    const char *redis_url = self->options.redis_url;
    bool is_background = self->options.background;
    self->options.redis_url = NULL;
    self->uses_redis = redis_url != NULL;
    self->is_remote = store_is_remote(location) || redis_url;
    if (redis_url && !is_background) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "a filter in Redis needs the background option");
    }
    TRY(pool_create(location, &self->pool, error));
    TRY(index_create(self->pool, redis_url, &self->index, error));
    bool is_polled = is_background && store_is_remote(location);
    TRY(state_cache_create(self->index, is_polled, &self->cache, error));
    TRY(pool_run(self->pool, state_cache_refresh, self->cache, error));
    TRY(writer_create(self, &self->writer, error));
    return is_background ? maintenance_start(self, &self->maintenance, error) : DIBS_OK;
}

dibs_status dibs_registry_open(const char *location, const dibs_registry_options *options,
                               dibs_registry **registry, dibs_error *error) {
    *registry = calloc(1, sizeof **registry);
    if (!*registry) {
        return FAIL_MEMORY(error);
    }
    pthread_mutex_init(&(*registry)->problem_lock, NULL);
    if (options) {
        (*registry)->options = *options;
    }
    dibs_status status = create_components(*registry, location, error);
    if (status != DIBS_OK) {
        dibs_registry_close(*registry);
        *registry = NULL;
    }
    return status;
}

void dibs_registry_close(dibs_registry *registry) {
    if (!registry) {
        return;
    }
    atomic_store(&registry->is_closing, true);
    maintenance_stop(registry->maintenance);
    writer_free(registry->writer);
    state_cache_free(registry->cache);
    index_free(registry->index);
    pool_free(registry->pool);
    free(registry);
}

connection_pool *registry_get_pool(const dibs_registry *registry) {
    return registry->pool;
}

name_index *registry_get_index(const dibs_registry *registry) {
    return registry->index;
}

state_cache *registry_get_state_cache(const dibs_registry *registry) {
    return registry->cache;
}

writer *registry_get_writer(const dibs_registry *registry) {
    return registry->writer;
}

const dibs_registry_options *registry_get_options(const dibs_registry *registry) {
    return &registry->options;
}

bool registry_uses_redis(const dibs_registry *registry) {
    return registry->uses_redis;
}

bool registry_is_closing(const dibs_registry *registry) {
    return atomic_load(&registry->is_closing);
}

void registry_warn(const dibs_registry *registry, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (registry->options.warn) {
        registry->options.warn(registry->options.context, message);
    }
}

void registry_set_problem(dibs_registry *registry, const char *problem) {
    pthread_mutex_lock(&registry->problem_lock);
    bool is_new =
        problem[0] && strncmp(problem, registry->problem, sizeof registry->problem - 1) != 0;
    COPY_TEXT(registry->problem, dibs_text_of(problem));
    pthread_mutex_unlock(&registry->problem_lock);
    if (is_new) {
        registry_warn(registry, "%s", problem);
    }
}

void registry_inspect_probe(dibs_registry *registry, dibs_text name, probe_visitor *visit,
                            void *context) {
    rule_set *rules = state_cache_get(registry->cache).rules;
    dibs_answer answer;
    name_buckets buckets;
    dibs_error ignored;
    if (rules_evaluate(rules, name, &answer, &buckets, &ignored) == DIBS_OK &&
        answer.verdict == DIBS_UNDECIDED) {
        index_inspect_probe(registry->index, name_get_bucket(&buckets, 0), visit, context);
    }
    rules_release(rules);
}

bool dibs_registry_is_remote(const dibs_registry *registry) {
    return registry->is_remote;
}

dibs_policy dibs_registry_get_cached_policy(dibs_registry *registry) {
    cached_state state = state_cache_get(registry->cache);
    dibs_policy policy = state.rules->config.policy;
    rules_release(state.rules);
    return policy;
}

void registry_add_to_counter(dibs_registry *registry, registry_counter counter, uint64_t amount) {
    if (amount > 0) {
        atomic_fetch_add(&registry->counters[counter], amount);
    }
}

dibs_metrics dibs_registry_get_metrics(dibs_registry *registry) {
    cached_state state = state_cache_get(registry->cache);
    rules_release(state.rules);
    index_status filter = index_get_status(registry->index);
    dibs_metrics metrics = {
        .store_checks = registry->counters[COUNTER_STORE_CHECKS],
        .false_positives = registry->counters[COUNTER_FALSE_POSITIVES],
        .bypassed = registry->counters[COUNTER_BYPASSED],
        .changes = registry->counters[COUNTER_CHANGES],
        .commits = registry->counters[COUNTER_COMMITS],
        .rebuilds = filter.rebuild_count,
        .log_position = (uint64_t)state.head.cursor.position,
        .filter_bytes = (filter.shape.bits + 7) / 8,
        .filter_ready = filter.is_loaded,
        .store_ready = cached_state_get_age(&state) < READY_NANOSECONDS,
    };
    pthread_mutex_lock(&registry->problem_lock);
    memcpy(metrics.problem, registry->problem, sizeof metrics.problem);
    pthread_mutex_unlock(&registry->problem_lock);
    metrics.store_ready &= !metrics.problem[0];
    for (size_t verdict = DIBS_INVALID; verdict <= DIBS_AVAILABLE; verdict++) {
        metrics.verdicts[verdict] = registry->counters[verdict];
        metrics.checks += metrics.verdicts[verdict];
    }
    /* A check in progress is counted as a store read before its verdict is counted. */
    metrics.store_checks = MIN(metrics.store_checks, metrics.checks);
    return metrics;
}
