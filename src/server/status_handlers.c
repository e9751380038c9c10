/* The routes that describe the server: policy, health, metrics and the files that clients load. */
#include "formats/record_json.h"
#include "server/handlers.h"

#include <inttypes.h>

extern const dibs_text embedded_openapi_json, embedded_dibs_js;

static void read_policy(http_request *request) {
    dibs_policy policy;
    dibs_error error;
    if (dibs_registry_policy(get_registry(request), &policy, &error) != DIBS_OK) {
        respond_with_error(request, &error);
        return;
    }
    buffer *body = http_respond(request, 200, CONTENT_TYPE_JSON);
    json_begin_object(body, NULL);
    json_write_policy_members(body, &policy);
    json_end_object(body);
}

void handle_policy(http_request *request) {
    run_store_read(request, read_policy);
}

void handle_health(http_request *request) {
    APPEND(http_respond(request, 200, CONTENT_TYPE_JSON), "{\"status\":\"ok\"}");
}

/* Answers are exact without the filter, so readiness does not depend on it. */
void handle_readiness(http_request *request) {
    dibs_metrics metrics = dibs_registry_get_metrics(get_registry(request));
    if (!metrics.store_ready) {
        http_reject(request, 503, "%s",
                    metrics.problem[0] ? metrics.problem : "The store is not answering.");
        return;
    }
    buffer *body = http_respond(request, 200, CONTENT_TYPE_JSON);
    json_begin_object(body, NULL);
    json_write_string(body, "status", "ready");
    json_write_bool(body, "filter", metrics.filter_ready);
    json_end_object(body);
}

void handle_openapi(http_request *request) {
    respond_with_file(request, CONTENT_TYPE_JSON, embedded_openapi_json);
}

void handle_field_script(http_request *request) {
    http_add_header(request, "Cache-Control", "public, max-age=3600");
    http_add_header(request, "Cross-Origin-Resource-Policy", "cross-origin");
    respond_with_file(request, CONTENT_TYPE_SCRIPT, embedded_dibs_js);
}

/* Metrics, in Prometheus's text format. They never contain a name or an owner. */

/* By Prometheus's convention, only a counter's name ends in "_total". */
static void write_description(buffer *body, const char *name, const char *help) {
    buffer_format(body, "# HELP dibs_%s %s\n# TYPE dibs_%s %s\n", name, help, name,
                  strstr(name, "_total") ? "counter" : "gauge");
}

static void write_sample(buffer *body, const char *name, uint64_t value, const char *help) {
    write_description(body, name, help);
    buffer_format(body, "dibs_%s %" PRIu64 "\n", name, value);
}

static void write_check_metrics(buffer *body, const dibs_metrics *metrics) {
    write_sample(body, "checks_total", metrics->checks, "Names checked.");
    write_description(body, "verdicts_total", "Names checked, by verdict.");
    for (dibs_verdict verdict = DIBS_INVALID; verdict <= DIBS_AVAILABLE; verdict++) {
        buffer_format(body, "dibs_verdicts_total{verdict=\"%s\"} %" PRIu64 "\n",
                      dibs_verdict_name(verdict), metrics->verdicts[verdict]);
    }
    write_sample(body, "database_checks_total", metrics->store_checks,
                 "Checks that read the database.");
    uint64_t skipped = metrics->checks - metrics->store_checks;
    write_description(body, "database_skipped_ratio",
                      "The share of checks that skipped the database.");
    buffer_format(body, "dibs_database_skipped_ratio %.6g\n",
                  metrics->checks ? (double)skipped / (double)metrics->checks : 0);
}

static void write_store_metrics(buffer *body, const dibs_metrics *metrics) {
    write_sample(body, "filter_false_positives_total", metrics->false_positives,
                 "Checks where the filter matched and the database had no row.");
    write_sample(body, "filter_bypassed_total", metrics->bypassed,
                 "Checks that read the database because the filter was not usable.");
    write_sample(body, "filter_rebuilds_total", metrics->rebuilds,
                 "Filters built by this process.");
    write_sample(body, "filter_bytes", metrics->filter_bytes, "The size of the filter.");
    write_sample(body, "filter_ready", metrics->filter_ready, "Whether the filter is in use.");
    write_sample(body, "store_ready", metrics->store_ready, "Whether the store is answering.");
    write_sample(body, "log_position", metrics->log_position,
                 "The last change applied to the filter.");
    write_sample(body, "changes_total", metrics->changes, "Claims, holds and releases.");
    write_sample(body, "commits_total", metrics->commits, "Transactions that committed changes.");
}

static void write_http_metrics(buffer *body, const service *self) {
    http_metrics metrics;
    http_server_get_metrics(self->http, &metrics);
    write_sample(body, "http_event_loops", self->options.thread_count, "Event loop threads.");
    write_sample(body, "http_connections", metrics.connections, "Open connections.");
    write_sample(body, "http_connections_limit", metrics.max_connections,
                 "The limit on open connections.");
    write_sample(body, "http_connections_dropped_total", metrics.dropped_connections,
                 "Connections closed for stalling, or to stay within a limit.");
    write_description(body, "http_replies_total", "Responses, by status.");
    for (int status = 0; status < HTTP_STATUS_COUNT; status++) {
        if (metrics.responses[status] > 0) {
            buffer_format(body, "dibs_http_replies_total{status=\"%d\"} %" PRIu64 "\n", status,
                          metrics.responses[status]);
        }
    }
}

void handle_metrics(http_request *request) {
    dibs_metrics metrics = dibs_registry_get_metrics(get_registry(request));
    buffer *body = http_respond(request, 200, "text/plain; version=0.0.4; charset=utf-8");
    write_check_metrics(body, &metrics);
    write_store_metrics(body, &metrics);
    write_http_metrics(body, get_context(request)->service);
}
