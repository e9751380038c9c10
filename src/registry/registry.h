/* The components of an open registry, for the files that implement <dibs/registry.h>. Each
 * component is thread-safe and keeps its own fields private. */
#ifndef DIBS_REGISTRY_REGISTRY_H
#define DIBS_REGISTRY_REGISTRY_H

#include "index/index.h"

#include <dibs/registry.h>

typedef struct state_cache state_cache;
typedef struct writer writer;

connection_pool *registry_get_pool(const dibs_registry *registry);
name_index *registry_get_index(const dibs_registry *registry);
state_cache *registry_get_state_cache(const dibs_registry *registry);
writer *registry_get_writer(const dibs_registry *registry);

/* `redis_url` is not kept. */
const dibs_registry_options *registry_get_options(const dibs_registry *registry);

/* Returns true if probing the filter needs a round trip to Redis. */
bool registry_uses_redis(const dibs_registry *registry);

/* Returns true once dibs_registry_close has been called. Long loops stop then. */
bool registry_is_closing(const dibs_registry *registry);

/* Calls the `warn` option, if it is set. */
__attribute__((format(printf, 2, 3))) void registry_warn(const dibs_registry *registry,
                                                         const char *format, ...);

/* Sets dibs_metrics.problem, and warns when a new one appears. */
void registry_set_problem(dibs_registry *registry, const char *problem);

/* Calls `visit` with the first bucket of `name` and the live filter, locked for reading. Does
 * nothing if the name is invalid or reserved, or if no filter is loaded in this process. */
void registry_inspect_probe(dibs_registry *registry, dibs_text name, probe_visitor *visit,
                            void *context);

/* The counters behind dibs_metrics. The first ones are indexed by dibs_verdict. */
typedef enum registry_counter {
    COUNTER_STORE_CHECKS = DIBS_AVAILABLE + 1,
    COUNTER_FALSE_POSITIVES,
    COUNTER_BYPASSED,
    COUNTER_CHANGES,
    COUNTER_COMMITS,
    COUNTER_COUNT,
} registry_counter;

void registry_add_to_counter(dibs_registry *registry, registry_counter counter, uint64_t amount);

#endif
