/* The routes that change or read which owner has which name. */
#include "formats/record_json.h"
#include "server/handlers.h"

static bool get_owner_id(http_request *request, dibs_text *owner) {
    return http_decode_path_segment(request, get_context(request)->path_id, owner);
}

/* Changes */

static void respond_with_grant(http_request *request, const dibs_request *job) {
    const dibs_outcome *outcome = &job->outcome;
    bool is_claim = job->change.action == DIBS_CLAIM;
    dibs_record record = {.name = dibs_text_of(outcome->name),
                          .owner = job->change.owner,
                          .state = is_claim ? DIBS_OWNED : DIBS_HELD,
                          .expires = outcome->expires};
    bool is_created = is_claim && outcome->effect == DIBS_GRANTED;
    buffer *body = http_respond(request, is_created ? 201 : 200, CONTENT_TYPE_JSON);
    json_begin_object(body, NULL);
    json_write_record_members(body, &record);
    if (job->change.force && outcome->answer.verdict != DIBS_AVAILABLE) {
        dibs_policy policy = dibs_registry_get_cached_policy(get_registry(request));
        json_begin_object(body, "overrode");
        json_write_answer_members(body, &policy, outcome->answer);
        json_end_object(body);
    }
    json_end_object(body);
}

static void respond_with_refusal(http_request *request, const dibs_outcome *outcome) {
    buffer *body = begin_refusal(request, outcome->answer);
    json_write_holder(body, outcome->name, outcome->holder);
    json_end_object(body);
}

static void respond_with_outcome(http_request *request) {
    const dibs_request *job = request->state;
    if (job->error.status != DIBS_OK) {
        respond_with_error(request, &job->error);
        return;
    }
    switch (job->outcome.effect) {
    case DIBS_REFUSED:
        respond_with_refusal(request, &job->outcome);
        break;
    case DIBS_NOT_FOUND:
        http_reject(request, 404, "This owner has no %s.",
                    job->change.action == DIBS_END_HOLD ? "hold" : "name");
        break;
    case DIBS_PRECONDITION_FAILED: {
        buffer *body = http_begin_problem(request, 412, "The owner's name is not 'expected_name'.");
        json_write_optional_string(body, "current_name", job->outcome.name);
        json_end_object(body);
        break;
    }
    case DIBS_REMOVED:
        http_respond(request, 204, NULL);
        break;
    case DIBS_GRANTED:
    case DIBS_RETRIED:
    case DIBS_RENAMED:
        respond_with_grant(request, job);
        break;
    }
}

static void resume_request(dibs_request *job) {
    http_resume(job->context);
}

/* A client that timed out may have made later changes, which this one must not undo. */
static bool is_job_abandoned(dibs_request *job) {
    return http_is_disconnected(job->context);
}

static void submit_job(http_request *request) {
    dibs_registry_submit(get_registry(request), request->state);
}

/* Returns the change for the owner in the path, or NULL. It is submitted when the step returns,
 * unless the step responds. An unknown parameter is an error, since it may be a mistyped `erase`.
 */
static dibs_change *schedule_change(http_request *request, dibs_action action,
                                    const char *const *query_keys) {
    dibs_request *job = request->state = http_allocate(request, sizeof *job);
    if (!job || !http_check_query_keys(request, query_keys) ||
        !get_owner_id(request, &job->change.owner)) {
        return NULL;
    }
    job->change.action = action;
    job->on_complete = resume_request;
    job->is_abandoned = is_job_abandoned;
    job->context = request;
    http_suspend(request, submit_job, respond_with_outcome);
    return &job->change;
}

static const char *const no_keys[] = {NULL};

void handle_claim(http_request *request) {
    static const char *const fields[] = {"name", "from", "force", "expected_name", NULL};
    dibs_change *change = schedule_change(request, DIBS_CLAIM, no_keys);
    if (change && http_parse_json(request, fields) &&
        http_get_field_text(request, "name", REQUIRED, &change->name) &&
        http_get_field_text(request, "from", OPTIONAL, &change->from) &&
        http_get_field_text(request, "expected_name", OPTIONAL, &change->expected_name) &&
        http_get_field_flag(request, "force", &change->force) &&
        json_is_null(http_get_field(request, "expected_name"))) {
        change->expected_name = TEXT("");
    }
}

void handle_hold(http_request *request) {
    dibs_change *change = schedule_change(request, DIBS_HOLD, no_keys);
    if (change && http_parse_json(request, (const char *[]){"name", "seconds", NULL}) &&
        http_get_field_text(request, "name", REQUIRED, &change->name)) {
        http_get_field_integer(request, "seconds", 1, &change->seconds);
    }
}

void handle_end_hold(http_request *request) {
    schedule_change(request, DIBS_END_HOLD, no_keys);
}

void handle_release(http_request *request) {
    static const char *const keys[] = {"forget", "erase", "expected_name", NULL};
    dibs_change *change = schedule_change(request, DIBS_RELEASE, keys);
    bool forget = false;
    bool erase = false;
    if (!change || !http_get_query_flag(request, "forget", &forget) ||
        !http_get_query_flag(request, "erase", &erase) ||
        !http_get_query_text(request, "expected_name", OPTIONAL, &change->expected_name)) {
        return;
    }
    if (forget && erase) {
        http_reject(request, 400, "Give 'forget' or 'erase', not both.");
    } else if (forget || erase) {
        change->action = forget ? DIBS_FORGET : DIBS_ERASE;
    }
}

/* Reads */

typedef struct record_list {
    buffer *body;
    bool has_owned_name;
} record_list;

static bool write_record(void *context, const dibs_record *record) {
    record_list *list = context;
    list->has_owned_name = true;
    json_begin_object(list->body, NULL);
    json_write_record_members(list->body, record);
    json_end_object(list->body);
    return true;
}

/* The owned name comes first, and the owner's other records are nested in it. */
static bool write_owner_record(void *context, const dibs_record *record) {
    record_list *list = context;
    if (list->has_owned_name) {
        return write_record(list, record);
    }
    list->has_owned_name = record->state == DIBS_OWNED;
    json_write_record_members(list->body, record);
    json_begin_array(list->body, "others");
    return list->has_owned_name;
}

static record_list begin_list(http_request *request) {
    buffer *body = http_respond(request, 200, CONTENT_TYPE_JSON);
    json_begin_object(body, NULL);
    return (record_list){.body = body};
}

static void end_list(http_request *request, record_list list, const char *not_found_detail) {
    json_end_array(list.body);
    json_end_object(list.body);
    if (!list.has_owned_name) {
        http_reject(request, 404, "%s", not_found_detail);
    }
}

static void read_owner(http_request *request) {
    dibs_text owner;
    if (!get_owner_id(request, &owner)) {
        return;
    }
    record_list list = begin_list(request);
    dibs_error error;
    if (dibs_registry_names_of(get_registry(request), owner, write_owner_record, &list, &error)) {
        respond_with_error(request, &error);
    } else {
        end_list(request, list, "This owner has no name.");
    }
}

static void read_name(http_request *request) {
    dibs_text name;
    if (!http_get_query_text(request, "name", REQUIRED, &name)) {
        return;
    }
    record_list list = begin_list(request);
    json_begin_array(list.body, "matches");
    dibs_error error;
    if (dibs_registry_lookup(get_registry(request), name, write_record, &list, &error)) {
        respond_with_error(request, &error);
    } else {
        end_list(request, list, "Nobody has this name.");
    }
}

void handle_get_owner(http_request *request) {
    run_store_read(request, read_owner);
}

void handle_lookup(http_request *request) {
    run_store_read(request, read_name);
}
