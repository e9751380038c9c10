/* Parses a request with llhttp, and applies the rules of RFC 9112 that llhttp leaves to servers. */
#include "base/text.h"
#include "http/exchange.h"

#include <strings.h>

static bool reject_long_body(exchange *self) {
    return http_reject(&self->request, 413, "The body is longer than %zu bytes.",
                       self->max_body_bytes);
}

/* Trailer fields arrive through the same callbacks as headers, and are discarded. */
static int on_head_data(llhttp_t *parser, const char *bytes, size_t length) {
    exchange *self = parser->data;
    return self->is_head_complete || buffer_append(&self->head, bytes, length) ? 0 : -1;
}

static int on_head_item_complete(llhttp_t *parser) {
    buffer *head = &((exchange *)parser->data)->head;
    /* A header value excludes its trailing whitespace. */
    while (!((exchange *)parser->data)->is_head_complete && head->length > 0 &&
           (head->bytes[head->length - 1] == ' ' || head->bytes[head->length - 1] == '\t')) {
        head->length--;
    }
    return on_head_data(parser, "", 1);
}

static int on_body_data(llhttp_t *parser, const char *bytes, size_t length) {
    exchange *self = parser->data;
    if (length > self->max_body_bytes - self->body.length) {
        reject_long_body(self);
        return -1;
    }
    return buffer_append(&self->body, bytes, length) ? 0 : -1;
}

static int on_headers_complete(llhttp_t *parser) {
    ((exchange *)parser->data)->is_head_complete = true;
    return HPE_PAUSED;
}

static int on_message_complete(llhttp_t *parser) {
    ((exchange *)parser->data)->is_complete = true;
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_head_data,
    .on_url_complete = on_head_item_complete,
    .on_header_field = on_head_data,
    .on_header_field_complete = on_head_item_complete,
    .on_header_value = on_head_data,
    .on_header_value_complete = on_head_item_complete,
    .on_headers_complete = on_headers_complete,
    .on_body = on_body_data,
    .on_message_complete = on_message_complete,
};

/* llhttp 8 accepts a header that continues on an indented line. */
static bool has_folded_line(exchange *self, dibs_text bytes) {
    const char *end = bytes.bytes + bytes.length;
    bool is_line_start = self->last_head_byte == '\n';
    for (const char *line = bytes.bytes; line < end; is_line_start = true) {
        if (is_line_start && (*line == ' ' || *line == '\t')) {
            return true;
        }
        const char *newline = memchr(line, '\n', end - line);
        line = newline ? newline + 1 : end;
        self->last_head_byte = line[-1];
    }
    return false;
}

/* Accepts the origin form, "/path?query", and the absolute form, "http://host/path?query". */
static void split_target(exchange *self) {
    char *target = self->head.bytes;
    self->headers_offset = strlen(target) + 1;
    *strchrnul(target, '#') = '\0';
    char *query = strchrnul(target, '?');
    self->request.query = query + (*query == '?');
    *query = '\0';
    const char *authority = target[0] == '/' ? NULL : strstr(target, "://");
    const char *path = authority ? strchrnul(authority + strlen("://"), '/') : target;
    self->request.path = *path ? path : "/";
}

static bool validate_head(exchange *self) {
    http_request *request = &self->request;
    llhttp_t *parser = &self->parser;
    if (parser->http_major != 1) {
        return http_reject(request, 505, "The HTTP version must be 1.1 or 1.0.");
    }
    split_target(self);
    request->method = llhttp_method_name(parser->method);
    self->has_body = parser->content_length > 0 || parser->flags & F_TRANSFER_ENCODING;
    /* llhttp skips the body of a CONNECT, which must not be parsed as the next request. */
    self->keep_alive = llhttp_should_keep_alive(parser) && parser->method != HTTP_CONNECT;

    const char *host = http_get_header(request, "Host");
    if (host ? http_find_header(request, "Host", host) != NULL : parser->http_minor > 0) {
        return http_reject(request, 400, "The request must have exactly one Host header.");
    }
    const char *coding = self->has_body ? http_get_header(request, "Transfer-Encoding") : NULL;
    if (coding && (strcasecmp(coding, "chunked") != 0 || parser->http_minor == 0 ||
                   http_find_header(request, "Transfer-Encoding", coding))) {
        return http_reject(request, 400, "The only Transfer-Encoding is 'chunked', in HTTP/1.1.");
    }
    return true;
}

static void reject_parse_error(exchange *self, llhttp_errno_t error) {
    if (self->head.failed || self->body.failed) {
        http_reject_out_of_memory(&self->request);
    } else if (self->status == 0) {
        http_reject(&self->request, 400, "The request is not valid HTTP: %s.%s",
                    llhttp_get_error_reason(&self->parser),
                    error == HPE_INVALID_URL || error == HPE_INVALID_CONSTANT
                        ? " Spaces and non-ASCII characters in a URL need percent-encoding."
                        : "");
    }
}

parse_result exchange_parse(exchange *self, dibs_text *input) {
    llhttp_t *parser = &self->parser;
    if (!parser->data) {
        llhttp_init(parser, HTTP_REQUEST, &callbacks);
        parser->data = self;
    }
    bool is_in_head = !self->is_head_complete;
    size_t previous_body_length = self->body.length;
    llhttp_errno_t error = llhttp_execute(parser, input->bytes, input->length);
    if (error != HPE_OK && error != HPE_PAUSED) {
        reject_parse_error(self, error);
        return PARSE_REJECTED;
    }
    dibs_text consumed = *input;
    if (error == HPE_PAUSED) {
        consumed.length = llhttp_get_error_pos(parser) - input->bytes;
        llhttp_resume(parser);
    }
    *input = text_slice_from(*input, consumed.length);

    bool has_body_data = self->body.length > previous_body_length;
    self->framing_bytes = has_body_data ? 0 : self->framing_bytes + consumed.length;
    if (self->framing_bytes > HTTP_MAX_HEADER_BYTES) {
        http_reject(&self->request, 400, "The headers are longer than %d bytes.",
                    HTTP_MAX_HEADER_BYTES);
    } else if (is_in_head && has_folded_line(self, consumed)) {
        http_reject(&self->request, 400, "A header must not continue on a second line.");
    } else if (error == HPE_OK) {
        return PARSE_INCOMPLETE;
    } else if (self->is_complete) {
        self->request.body = buffer_text(&self->body);
        return PARSE_COMPLETE;
    } else if (validate_head(self)) {
        self->framing_bytes = 0;
        return PARSE_HEAD;
    }
    return PARSE_REJECTED;
}

void http_read_body(http_request *request, size_t max_bytes, http_step *next) {
    exchange *self = get_exchange(request);
    const char *coding = self->has_body ? http_get_header(request, "Content-Encoding") : NULL;
    self->max_body_bytes = max_bytes;
    self->next = next;
    if (self->parser.content_length > max_bytes) {
        reject_long_body(self);
    } else if (coding && strcasecmp(coding, "identity") != 0) {
        http_reject(request, 415, "The body must not be compressed.");
    }
}
