/* The demo's routes, which show the filter's bits for a name. */
#include "base/clock.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "registry/registry.h"
#include "signup/signup.h"

/* Each takes under a microsecond. This is enough for a filter far below its target rate. */
#define MAX_CANDIDATES 1000000
#define BLOCK_BITS 512

extern const dibs_text embedded_demo_css, embedded_demo_js;

/* The filter's result for a name's first bucket. */
typedef struct probe {
    buffer *json;    /* receives the member "filter", unless NULL */
    bool was_probed; /* false for an invalid or reserved name, or an unusable filter */
    bool may_contain;
    bool is_false_positive;
    char bucket[256];
} probe;

static bool get_bit(const dibs_filter_layer *layer, uint64_t position) {
    return position / 8 < layer->size && layer->bytes[position / 8] >> position % 8 & 1;
}

static void inspect_filter(void *context, const dibs_filter *filter, dibs_text bucket) {
    probe *result = context;
    result->was_probed = true;
    result->may_contain = dibs_filter_may_contain(filter, bucket.bytes, bucket.length);
    COPY_TEXT(result->bucket, bucket);
    buffer *json = result->json;
    if (!json) {
        return;
    }
    dibs_filter_layer layer;
    uint64_t positions[DIBS_FILTER_MAX_HASHES];
    dibs_filter_layer_at(filter, 0, &layer);
    dibs_filter_positions(&layer.shape, bucket.bytes, bucket.length, positions);
    json_begin_object(json, "filter");
    json_write_text(json, "bucket", bucket);
    json_write_bool(json, "maybe", result->may_contain);
    json_write_uint(json, "size", layer.shape.bits);
    json_begin_array(json, "bits");
    for (size_t i = 0; i < layer.shape.hashes; i++) {
        json_begin_object(json, NULL);
        json_write_uint(json, "position", positions[i]);
        json_write_bool(json, "set", get_bit(&layer, positions[i]));
        json_end_object(json);
    }
    json_end_array(json);
    uint64_t block_start = positions[0] / BLOCK_BITS * BLOCK_BITS;
    char block[BLOCK_BITS];
    for (size_t i = 0; i < BLOCK_BITS; i++) {
        block[i] = get_bit(&layer, block_start + i) ? '1' : '0';
    }
    json_write_uint(json, "block_start", block_start);
    json_write_text(json, "block", (dibs_text){block, sizeof block});
    json_end_object(json);
}

static bool clear_false_positive(void *context, size_t key_index, const store_row *row) {
    (void)key_index, (void)row;
    ((probe *)context)->is_false_positive = false;
    return false;
}

static dibs_status probe_name(dibs_registry *registry, dibs_text name, probe *result,
                              dibs_error *error) {
    registry_inspect_probe(registry, name, inspect_filter, result);
    result->is_false_positive = result->may_contain;
    if (!result->may_contain) {
        return DIBS_OK;
    }
    store *connection;
    TRY(pool_acquire(registry_get_pool(registry), &connection, error));
    store_key key = {STORE_BY_BUCKET, dibs_text_of(result->bucket)};
    dibs_status status = store_find(connection, &key, 1, clear_false_positive, result, error);
    pool_release(registry_get_pool(registry), connection, status);
    return status;
}

static void handle_explain(http_request *request) {
    dibs_registry *registry = get_registry(request);
    dibs_text name;
    if (!http_get_query_text(request, "name", REQUIRED, &name)) {
        return;
    }
    dibs_answer answer;
    dibs_error error;
    int64_t start_ns = clock_nanoseconds(CLOCK_MONOTONIC);
    dibs_status status = dibs_registry_check(registry, &name, 1, NO_TEXT, &answer, &error);
    int64_t elapsed_ns = clock_nanoseconds(CLOCK_MONOTONIC) - start_ns;

    buffer *body = http_respond(request, 200, CONTENT_TYPE_JSON);
    json_begin_object(body, NULL);
    probe result = {.json = body};
    if (status != DIBS_OK || probe_name(registry, name, &result, &error) != DIBS_OK) {
        respond_with_error(request, &error);
        return;
    }
    if (!result.was_probed) {
        json_write_null(body, "filter");
    }
    bool fails_rules = answer.verdict == DIBS_INVALID || answer.verdict == DIBS_RESERVED;
    json_write_string(body, "verdict", dibs_verdict_name(answer.verdict));
    json_write_bool(body, "asked_database", result.was_probed ? result.may_contain : !fails_rules);
    json_write_bool(body, "false_positive", result.is_false_positive);
    json_write_uint(body, "nanoseconds", elapsed_ns);
    json_end_object(body);
}

static void find_false_positive(http_request *request) {
    static const char *const words[] = {"lucky", "stray", "ghost", "decoy", "fluke", "mirage"};
    size_t first = (size_t)clock_monotonic_ms() % 10000; /* varies the result between visitors */
    for (size_t index = first; index < first + MAX_CANDIDATES; index++) {
        char name[32];
        snprintf(name, sizeof name, "%s.%zu", words[index % COUNT_OF(words)], index);
        probe result = {0};
        dibs_error error;
        if (probe_name(get_registry(request), dibs_text_of(name), &result, &error) != DIBS_OK) {
            respond_with_error(request, &error);
            return;
        }
        if (result.is_false_positive) {
            buffer *body = http_respond(request, 200, CONTENT_TYPE_JSON);
            json_begin_object(body, NULL);
            json_write_string(body, "name", name);
            json_end_object(body);
            return;
        }
    }
    http_reject(request, 404, "The filter is still loading, or too empty to be wrong.");
}

static void handle_false_positive(http_request *request) {
    defer_to_pool(request, POOL_BATCHES, find_false_positive);
}

static void serve_stylesheet(http_request *request) {
    respond_with_file(request, CONTENT_TYPE_CSS, embedded_demo_css);
}

static void serve_script(http_request *request) {
    respond_with_file(request, CONTENT_TYPE_SCRIPT, embedded_demo_js);
}

const route demo_routes[] = {
    FILE_ROUTE("/demo.css", serve_stylesheet),
    FILE_ROUTE("/demo.js", serve_script),
    {"GET", "/demo/explain", handle_explain, .access = ACCESS_CHECK},
    {"GET", "/demo/false-positive", handle_false_positive, .access = ACCESS_CHECK},
    {0},
};
