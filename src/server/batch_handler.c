/* POST /v1/check: many names, as JSON or one per line. */
#include "formats/record_json.h"
#include "server/batch_body.h"
#include "server/handlers.h"

#define MAX_BATCH_NAMES 1000000
#define MAX_INLINE_BATCH_BYTES (64 << 10) /* a larger batch would delay the event loop */
#define TYPICAL_RESULT_BYTES 128

typedef struct batch {
    bool is_plain_text;
    dibs_text owner;
    size_t count;
    dibs_text *names;
    dibs_answer *answers;
    dibs_policy policy;
} batch;

/* Parsing */

static bool parse_general_json(http_request *request, batch *state) {
    if (!http_parse_json(request, (const char *[]){"names", NULL})) {
        return false;
    }
    json_t *array = http_get_field(request, "names");
    bool is_valid = json_is_array(array);
    state->count = json_array_size(array);
    state->names = http_allocate(request, state->count * sizeof(dibs_text));
    for (size_t i = 0; state->names && is_valid && i < state->count; i++) {
        json_t *item = json_array_get(array, i);
        is_valid = json_is_string(item);
        state->names[i] = (dibs_text){json_string_value(item), json_string_length(item)};
    }
    return is_valid ? state->names != NULL
                    : http_reject(request, 400, "The field 'names' must be an array of strings.");
}

static bool parse_names(http_request *request, batch *state) {
    dibs_text body = request->body;
    if (state->is_plain_text && text_has_utf16_bom(body)) {
        return http_reject(request, 400, "The body is UTF-16, and must be UTF-8.");
    }
    size_t max_count = count_max_names(body, state->is_plain_text ? '\n' : ',');
    if (max_count <= MAX_BATCH_NAMES) {
        state->names = http_allocate(request, max_count * sizeof(dibs_text));
        if (!state->names) {
            return false;
        }
        state->count = (state->is_plain_text ? split_lines : split_plain_json)(body, state->names);
    } else if (state->is_plain_text) {
        return http_reject(request, 413, "The batch has more than %d names.", MAX_BATCH_NAMES);
    }
    if (!state->is_plain_text && state->count == 0 && !parse_general_json(request, state)) {
        return false;
    }
    state->answers = http_allocate(request, state->count * sizeof(dibs_answer));
    return state->answers != NULL;
}

/* Responding */

static void write_lines(const batch *state, buffer *body) {
    /* A copy of fixed size is inlined; the output then advances by the line's real length. */
    struct {
        char bytes[15];
        uint8_t length;
    } lines[DIBS_AVAILABLE + 1] = {0};
    for (dibs_verdict verdict = DIBS_INVALID; verdict <= DIBS_AVAILABLE; verdict++) {
        char *end = stpcpy(stpcpy(lines[verdict].bytes, dibs_verdict_name(verdict)), "\n");
        lines[verdict].length = end - lines[verdict].bytes;
    }
    if (!buffer_reserve(body, state->count * sizeof lines[0])) {
        return;
    }
    char *end = body->bytes;
    for (size_t i = 0; i < state->count; i++) {
        memcpy(end, &lines[state->answers[i].verdict], sizeof lines[0]);
        end += lines[state->answers[i].verdict].length;
    }
    body->length = end - body->bytes;
}

static void write_json(const batch *state, buffer *body) {
    /* Caches the members after the name, for each verdict that has no reason. */
    buffer suffixes[DIBS_AVAILABLE + 1] = {0};
    buffer_reserve(body, state->count * TYPICAL_RESULT_BYTES);
    json_begin_object(body, NULL);
    json_begin_array(body, "results");
    for (size_t i = 0; i < state->count; i++) {
        dibs_answer answer = state->answers[i];
        buffer *suffix = &suffixes[answer.verdict];
        if (suffix->length == 0 || answer.reason != DIBS_REASON_NONE) {
            suffix->length = 0;
            json_write_answer_members(suffix, &state->policy, answer);
            json_end_object(suffix);
        }
        json_begin_object(body, NULL);
        json_write_name_members(body, state->names[i]);
        json_begin_value(body, NULL);
        buffer_append_text(body, buffer_text(suffix));
    }
    json_end_array(body);
    json_end_object(body);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        body->failed |= suffixes[i].failed;
        buffer_free(&suffixes[i]);
    }
}

static void respond_with_answers(http_request *request) {
    const batch *state = request->state;
    if (state->is_plain_text) {
        write_lines(state, http_respond(request, 200, CONTENT_TYPE_TEXT));
    } else {
        write_json(state, http_respond(request, 200, CONTENT_TYPE_JSON));
    }
}

/* Checking */

static void check_undecided_names(http_request *request) {
    batch *state = request->state;
    dibs_text *names = http_allocate(request, state->count * sizeof *names);
    dibs_answer *answers = http_allocate(request, state->count * sizeof *answers);
    if (!names || !answers) {
        return;
    }
    size_t count = 0;
    for (size_t i = 0; i < state->count; i++) {
        if (state->answers[i].verdict == DIBS_UNDECIDED) {
            names[count++] = state->names[i];
        }
    }
    dibs_registry *registry = get_registry(request);
    dibs_error error;
    if (dibs_registry_check(registry, names, count, state->owner, answers, &error) != DIBS_OK) {
        respond_with_error(request, &error);
        return;
    }
    for (size_t i = 0; i < state->count; i++) {
        if (state->answers[i].verdict == DIBS_UNDECIDED) {
            state->answers[i] = *answers++;
        }
    }
    state->policy = dibs_registry_get_cached_policy(registry);
    respond_with_answers(request);
}

static void check_large_batch(http_request *request) {
    http_wait_for_output_memory(request);
    if (parse_names(request, request->state)) {
        check_undecided_names(request);
    }
}

void handle_batch_check(http_request *request) {
    batch *state = request->state = http_allocate(request, sizeof *state);
    if (!state || !http_get_query_text(request, "owner", OPTIONAL, &state->owner)) {
        return;
    }
    state->is_plain_text = http_has_content_type(request, "text/plain");
    if (request->body.length > MAX_INLINE_BATCH_BYTES) {
        defer_to_pool(request, POOL_BATCHES, check_large_batch);
    } else if (!parse_names(request, state)) {
        return;
    } else if (!state->owner.bytes &&
               dibs_registry_try_check(get_registry(request), state->names, state->count,
                                       state->answers, &state->policy)) {
        respond_with_answers(request);
    } else {
        defer_to_pool(request, POOL_READS, check_undecided_names);
    }
}
