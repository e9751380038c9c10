#include "registry/writer.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "registry/change.h"

#include <stdlib.h>

/* How long one transaction may keep adding changes while other processes wait for the lock. */
#define MAX_BATCH_MS 25

typedef struct request_queue {
    dibs_request *first;
    dibs_request *last;
} request_queue;

struct writer {
    dibs_registry *registry;
    request_queue batch; /* the requests in the current transaction; writer thread only */
    bool has_written;    /* the batch changed something; writer thread only */

    pthread_mutex_t lock; /* guards the remaining fields */
    pthread_cond_t has_work;
    request_queue pending;
    pthread_t thread;
    bool is_started;
    bool is_stopping;
};

static void enqueue_request(request_queue *queue, dibs_request *request) {
    request->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = request;
    queue->last = request;
}

/* Moves the next pending request to the batch, and returns it or NULL. */
static dibs_request *extend_batch(writer *self) {
    pthread_mutex_lock(&self->lock);
    dibs_request *request = self->pending.first;
    if (request) {
        self->pending.first = request->next;
        enqueue_request(&self->batch, request);
    }
    pthread_mutex_unlock(&self->lock);
    return request;
}

static dibs_status apply_request(transaction *txn, dibs_request *request) {
    /* Asked under the write lock, so a client's later change cannot commit before this one. */
    if (request->is_abandoned && request->is_abandoned(request)) {
        return FAIL(&request->error, DIBS_ERROR_UNAVAILABLE,
                    "the client disconnected before the change was made");
    }
    return change_apply(txn, &request->change, &request->outcome, &request->error);
}

static dibs_status apply_batch(transaction *txn, void *context, dibs_error *error) {
    writer *self = context;
    int64_t deadline = clock_monotonic_ms() + MAX_BATCH_MS;
    for (dibs_request *request; (request = extend_batch(self));) {
        uint64_t write_count = txn->write_count;
        request->error.status = apply_request(txn, request);
        /* A half-applied change cannot be undone alone, so it fails the whole batch. */
        if (request->error.status != DIBS_OK &&
            (txn->is_aborted || txn->write_count != write_count)) {
            *error = request->error;
            return error->status;
        }
        if (clock_monotonic_ms() >= deadline) {
            break;
        }
    }
    self->has_written = txn->write_count > 0;
    return DIBS_OK;
}

static void commit_batch(writer *self) {
    self->batch = (request_queue){0};
    dibs_error error;
    dibs_status status = transaction_run(self->registry, STORE_WRITE, apply_batch, self, &error);
    registry_add_to_counter(self->registry, COUNTER_COMMITS,
                            status == DIBS_OK && self->has_written);
    /* The transaction could not begin. Each pending request would only wait as long again. */
    if (!self->batch.first) {
        while (extend_batch(self)) {
        }
    }
    for (dibs_request *request = self->batch.first, *next; request; request = next) {
        next = request->next; /* on_complete may free the request */
        if (status != DIBS_OK) {
            request->error = error;
        }
        registry_add_to_counter(self->registry, COUNTER_CHANGES, request->error.status == DIBS_OK);
        request->on_complete(request);
    }
}

/* Returns false once the writer is stopping and nothing is pending. */
static bool wait_for_requests(writer *self) {
    pthread_mutex_lock(&self->lock);
    while (!self->pending.first && !self->is_stopping) {
        pthread_cond_wait(&self->has_work, &self->lock);
    }
    bool has_requests = self->pending.first != NULL;
    pthread_mutex_unlock(&self->lock);
    return has_requests;
}

static void *run_writer(void *self) {
    while (wait_for_requests(self)) {
        commit_batch(self);
    }
    return NULL;
}

dibs_status writer_create(dibs_registry *registry, writer **created, dibs_error *error) {
    *created = malloc(sizeof **created);
    if (!*created) {
        return FAIL_MEMORY(error);
    }
    **created =
        (writer){registry, .lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};
    return DIBS_OK;
}

void writer_free(writer *self) {
    if (!self) {
        return;
    }
    pthread_mutex_lock(&self->lock);
    self->is_stopping = true;
    pthread_cond_signal(&self->has_work);
    pthread_mutex_unlock(&self->lock);
    if (self->is_started) {
        pthread_join(self->thread, NULL);
    }
    free(self);
}

void dibs_registry_submit(dibs_registry *registry, dibs_request *request) {
    writer *self = registry_get_writer(registry);
    pthread_mutex_lock(&self->lock);
    if (!self->is_started) {
        self->is_started =
            thread_start(&self->thread, run_writer, self, &request->error) == DIBS_OK;
    }
    bool is_queued = self->is_started;
    if (is_queued) {
        enqueue_request(&self->pending, request);
        pthread_cond_signal(&self->has_work);
    }
    pthread_mutex_unlock(&self->lock);
    if (!is_queued) {
        request->on_complete(request);
    }
}

static void post_semaphore(dibs_request *request) {
    sem_post(request->context);
}

dibs_status dibs_registry_change(dibs_registry *registry, const dibs_change *change,
                                 dibs_outcome *outcome, dibs_error *error) {
    sem_t completed;
    sem_init(&completed, 0, 0);
    dibs_request request = {
        .change = *change, .on_complete = post_semaphore, .context = &completed};
    dibs_registry_submit(registry, &request);
    semaphore_wait(&completed);
    sem_destroy(&completed);
    if (request.error.status != DIBS_OK) {
        *outcome = (dibs_outcome){.effect = DIBS_REFUSED};
        *error = request.error;
        return error->status;
    }
    *outcome = request.outcome;
    return DIBS_OK;
}
