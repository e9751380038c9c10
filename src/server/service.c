/* Implements the functions that route.h and service.h offer to handlers. */
#include "server/service.h"

#include "base/clock.h"
#include "formats/record_json.h"

dibs_registry *get_registry(const http_request *request) {
    return get_context(request)->service->registry;
}

const server_options *get_server_options(const http_request *request) {
    return &get_context(request)->service->options;
}

void log_warning(void *context, const char *message) {
    service *self = context;
    int64_t now_ms = clock_monotonic_ms();
    int64_t last_ms = self->last_warning_ms;
    if (now_ms - last_ms >= 1000 &&
        atomic_compare_exchange_strong(&self->last_warning_ms, &last_ms, now_ms)) {
        self->options.warn(self->options.context, message);
    }
}

void defer_to_pool(http_request *request, pool_kind pool, http_step *next) {
    http_defer(request, get_context(request)->service->pools[pool], next);
}

void run_store_read(http_request *request, http_step *next) {
    if (dibs_registry_is_remote(get_registry(request))) {
        defer_to_pool(request, POOL_READS, next);
    } else {
        next(request);
    }
}

void respond_with_error(http_request *request, const dibs_error *error) {
    if (error->status == DIBS_ERROR_ARGUMENT) {
        http_reject(request, 400, "%s", error->message);
        return;
    }
    log_warning(get_context(request)->service, error->message);
    bool is_temporary =
        error->status == DIBS_ERROR_UNAVAILABLE || error->status == DIBS_ERROR_MEMORY;
    http_reject(request, is_temporary ? 503 : 500, "%s",
                get_context(request)->has_token ? error->message
                                                : "The registry could not answer.");
}

buffer *begin_refusal(http_request *request, dibs_answer answer) {
    dibs_policy policy = dibs_registry_get_cached_policy(get_registry(request));
    char storage[DIBS_MESSAGE_BYTES];
    buffer *body = http_begin_problem(request, answer.verdict == DIBS_INVALID ? 422 : 409,
                                      dibs_answer_message(&policy, answer, storage));
    json_write_answer_members(body, &policy, answer);
    return body;
}

void respond_with_file(http_request *request, const char *content_type, dibs_text content) {
    http_add_header(request, "X-Content-Type-Options", "nosniff");
    buffer_append_text(http_respond(request, 200, content_type), content);
}
