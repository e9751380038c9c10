/* Builds and serializes responses. */
#include "base/json_writer.h"
#include "http/exchange.h"

#include <event2/util.h>
#include <stdarg.h>
#include <time.h>

#define CONTENT_TYPE_PROBLEM "application/problem+json"

static const char *get_reason_phrase(int status) {
    static const char *const phrases[] = {
        [200] = "OK",
        [201] = "Created",
        [204] = "No Content",
        [400] = "Bad Request",
        [401] = "Unauthorized",
        [404] = "Not Found",
        [405] = "Method Not Allowed",
        [409] = "Conflict",
        [412] = "Precondition Failed",
        [413] = "Content Too Large",
        [415] = "Unsupported Media Type",
        [422] = "Unprocessable Content",
        [429] = "Too Many Requests",
        [500] = "Internal Server Error",
        [503] = "Service Unavailable",
        [505] = "HTTP Version Not Supported",
    };
    return (size_t)status < COUNT_OF(phrases) && phrases[status] ? phrases[status] : "";
}

buffer *http_respond(http_request *request, int status, const char *content_type) {
    exchange *self = get_exchange(request);
    self->next = self->handoff = NULL;
    self->status = status;
    self->content_type = content_type;
    self->response_body.length = 0;
    self->response_body.failed = false;
    return &self->response_body;
}

static void append_header(buffer *output, const char *name, const char *value) {
    buffer_append_string(output, name);
    APPEND(output, ": ");
    buffer_append_string(output, value);
    APPEND(output, "\r\n");
}

void http_add_header(http_request *request, const char *name, const char *value) {
    append_header(&get_exchange(request)->response_headers, name, value);
}

buffer *http_begin_problem(http_request *request, int status, const char *detail) {
    buffer *body = http_respond(request, status, CONTENT_TYPE_PROBLEM);
    json_begin_object(body, NULL);
    json_write_string(body, "type", "about:blank");
    json_write_string(body, "title", get_reason_phrase(status));
    json_write_uint(body, "status", status);
    json_write_string(body, "detail", detail);
    return body;
}

bool http_reject(http_request *request, int status, const char *format, ...) {
    char detail[640];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    json_end_object(http_begin_problem(request, status, detail));
    return false;
}

bool http_reject_out_of_memory(http_request *request) {
    return http_reject(request, 503, "The server is out of memory.");
}

/* Formats the date once per second and thread. */
static const char *get_current_date(void) {
    static _Thread_local time_t cached_time;
    static _Thread_local char date[40];
    time_t now = time(NULL);
    if (now != cached_time) {
        struct tm fields;
        evutil_date_rfc1123(date, sizeof date, gmtime_r(&now, &fields));
        cached_time = now;
    }
    return date;
}

static void append_default_header(exchange *self, const char *name, const char *value) {
    if (!text_find(buffer_text(&self->response_headers), dibs_text_of(name))) {
        append_header(&self->head, name, value);
    }
}

bool exchange_serialize_response(exchange *self) {
    buffer *head = &self->head;
    buffer *body = &self->response_body;
    /* JSON ends with a newline, for reading in a terminal. */
    if (body->length > 0 && text_ends_with(dibs_text_of(self->content_type), TEXT("json"))) {
        APPEND(body, "\n");
    }
    if (body->failed) {
        http_reject_out_of_memory(&self->request);
    }
    head->length = 0;
    head->failed = false;
    APPEND(head, "HTTP/1.1 ");
    buffer_append_uint(head, self->status);
    APPEND(head, " ");
    buffer_append_string(head, get_reason_phrase(self->status));
    APPEND(head, "\r\n");
    buffer_append_text(head, buffer_text(&self->response_headers));
    if (self->content_type) {
        append_header(head, "Content-Type", self->content_type);
        APPEND(head, "Content-Length: ");
        buffer_append_uint(head, body->length);
        APPEND(head, "\r\n");
    }
    if (self->status == 401) {
        append_default_header(self, "WWW-Authenticate", "Bearer");
    } else if (self->status == 429 || self->status == 503) {
        append_default_header(self, "Retry-After", "1");
    }
    append_default_header(self, "Cache-Control", "no-store");
    append_header(head, "Date", get_current_date());
    if (!self->keep_alive || self->parser.http_minor == 0) {
        append_header(head, "Connection", self->keep_alive ? "keep-alive" : "close");
    }
    APPEND(head, "\r\n");
    if (self->parser.method == HTTP_HEAD) {
        body->length = 0;
    }
    return !head->failed && !body->failed && !self->response_headers.failed;
}
