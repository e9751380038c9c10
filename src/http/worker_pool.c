#include "http/worker_pool.h"

#include "base/error.h"
#include "base/thread.h"
#include "http/exchange.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define LOW_PRIORITY 10

struct worker_pool {
    worker_pool_options options;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    exchange_queue queue;
    size_t queued_count;
    bool is_stopping;
    unsigned started_count;
    pthread_t threads[];
};

/* Returns NULL once the pool is stopping and its queue is empty. */
static exchange *dequeue_exchange(worker_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    while (pool->queued_count == 0 && !pool->is_stopping) {
        pthread_cond_wait(&pool->changed, &pool->lock);
    }
    exchange *first = STAILQ_FIRST(&pool->queue);
    if (first) {
        STAILQ_REMOVE_HEAD(&pool->queue, link);
        pool->queued_count--;
    }
    pthread_mutex_unlock(&pool->lock);
    return first;
}

static void *run_worker(void *context) {
    worker_pool *pool = context;
    if (pool->options.is_low_priority) {
        setpriority(PRIO_PROCESS, gettid(), LOW_PRIORITY); /* fails if it is already lower */
    }
    for (exchange *next; (next = dequeue_exchange(pool));) {
        exchange_run_steps(next);
        http_resume(&next->request);
    }
    return NULL;
}

static void enqueue_request(http_request *request) {
    worker_pool *pool = get_exchange(request)->pool;
    pthread_mutex_lock(&pool->lock);
    bool is_full = pool->queued_count == pool->options.max_queued;
    if (!is_full) {
        STAILQ_INSERT_TAIL(&pool->queue, get_exchange(request), link);
        pool->queued_count++;
        pthread_cond_signal(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    if (is_full) {
        http_reject(request, 503, "Too many requests of this kind are queued.");
        http_resume(request);
    }
}

void http_defer(http_request *request, worker_pool *pool, http_step *next) {
    get_exchange(request)->pool = pool;
    http_suspend(request, enqueue_request, next);
}

dibs_status worker_pool_start(worker_pool_options options, worker_pool **result,
                              dibs_error *error) {
    worker_pool *pool = *result = malloc(sizeof *pool + options.thread_count * sizeof(pthread_t));
    if (!pool) {
        return FAIL_MEMORY(error);
    }
    *pool = (worker_pool){
        .options = options, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&pool->queue);
    for (; pool->started_count < options.thread_count; pool->started_count++) {
        TRY(thread_start(&pool->threads[pool->started_count], run_worker, pool, error));
    }
    return DIBS_OK;
}

void worker_pool_stop(worker_pool *pool) {
    if (!pool) {
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->started_count; i++) {
        pthread_join(pool->threads[i], NULL);
    }
    free(pool);
}
