/*
 * GET /v1/check: one name, with optional suggestions.
 *
 * The requests of one event loop iteration are checked as a batch. They share one read of the
 * store's log position, which happens after all of them arrived and so misses no earlier claim.
 */
#include "formats/record_json.h"
#include "server/handlers.h"

#define MAX_PENDING_CHECKS 32

typedef struct check_state {
    dibs_text name;
    dibs_text owner;
    uint64_t suggestion_count;
    dibs_answer answer;
    dibs_policy policy;
} check_state;

static _Thread_local http_request *pending_requests[MAX_PENDING_CHECKS];
static _Thread_local size_t pending_count;

void flush_pending_checks(void) {
    if (pending_count == 0) {
        return;
    }
    dibs_text names[MAX_PENDING_CHECKS];
    dibs_answer answers[MAX_PENDING_CHECKS] = {0};
    dibs_policy policy = {0};
    for (size_t i = 0; i < pending_count; i++) {
        names[i] = ((check_state *)pending_requests[i]->state)->name;
    }
    dibs_registry_try_check(get_registry(pending_requests[0]), names, pending_count, answers,
                            &policy);
    for (size_t i = 0; i < pending_count; i++) {
        check_state *state = pending_requests[i]->state;
        state->answer = answers[i];
        state->policy = policy;
        http_resume(pending_requests[i]);
    }
    pending_count = 0;
}

static void queue_check(http_request *request) {
    pending_requests[pending_count++] = request;
    if (pending_count == MAX_PENDING_CHECKS) {
        flush_pending_checks();
    }
}

static bool needs_suggestions(const check_state *state) {
    return state->suggestion_count > 0 && state->answer.verdict != DIBS_AVAILABLE;
}

static bool write_suggestion(void *body, dibs_text name) {
    json_write_text(body, NULL, name);
    return true;
}

static void respond_with_answer(http_request *request) {
    const check_state *state = request->state;
    buffer *body = http_respond(request, 200, CONTENT_TYPE_JSON);
    json_begin_object(body, NULL);
    json_write_check_members(body, &state->policy, state->name, state->answer);
    if (needs_suggestions(state)) {
        json_begin_array(body, "suggestions");
        dibs_error error;
        if (dibs_registry_suggest(get_registry(request), state->name, state->suggestion_count,
                                  write_suggestion, body, &error) != DIBS_OK) {
            respond_with_error(request, &error);
            return;
        }
        json_end_array(body);
    }
    json_end_object(body);
}

static void check_with_store(http_request *request) {
    check_state *state = request->state;
    dibs_registry *registry = get_registry(request);
    dibs_error error;
    if (dibs_registry_check(registry, &state->name, 1, state->owner, &state->answer, &error)) {
        respond_with_error(request, &error);
        return;
    }
    state->policy = dibs_registry_get_cached_policy(registry);
    respond_with_answer(request);
}

static void continue_after_batch(http_request *request) {
    const check_state *state = request->state;
    if (state->answer.verdict == DIBS_UNDECIDED) {
        defer_to_pool(request, POOL_READS, check_with_store);
    } else if (!needs_suggestions(state)) {
        respond_with_answer(request);
    } else if (json_count_plain_bytes(state->name) < state->name.length) {
        /* Normalizing each non-ASCII candidate is too slow for an event loop. */
        defer_to_pool(request, POOL_READS, respond_with_answer);
    } else {
        run_store_read(request, respond_with_answer);
    }
}

void handle_check(http_request *request) {
    check_state *state = request->state = http_allocate(request, sizeof *state);
    if (!state || !http_get_query_text(request, "name", REQUIRED, &state->name) ||
        !http_get_query_text(request, "owner", OPTIONAL, &state->owner) ||
        !http_get_query_integer(request, "suggest", DIBS_MOST_SUGGESTIONS,
                                &state->suggestion_count)) {
        return;
    }
    if (!state->owner.bytes) {
        http_suspend(request, queue_check, continue_after_batch);
    } else if (get_context(request)->has_token) {
        run_store_read(request, check_with_store);
    } else {
        http_reject(request, 401, "The parameter 'owner' needs the token.");
    }
}
