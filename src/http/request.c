/* A request's memory, headers and scheduled steps. */
#include "http/exchange.h"

#include <jansson.h>
#include <stdlib.h>
#include <strings.h>

typedef struct allocation {
    struct allocation *previous;
    max_align_t bytes[];
} allocation;

void exchange_reset(exchange *self, size_t max_kept_bytes) {
    while (self->allocations) {
        allocation *block = self->allocations;
        self->allocations = block->previous;
        free(block);
    }
    json_decref(self->json);
    buffer *buffers[] = {&self->head, &self->body, &self->response_headers, &self->response_body};
    for (size_t i = 0; i < sizeof buffers / sizeof(buffer *); i++) {
        buffers[i]->length = 0;
        if (buffers[i]->capacity > max_kept_bytes || buffers[i]->failed) {
            buffer_free(buffers[i]);
        }
    }
    memset(self, 0, offsetof(exchange, head));
}

void *http_allocate(http_request *request, size_t size) {
    exchange *self = get_exchange(request);
    size_t aligned_size = (size + sizeof(max_align_t) - 1) & -sizeof(max_align_t);
    if (aligned_size <= sizeof self->arena - self->arena_used) {
        self->arena_used += aligned_size;
        return memset(self->arena + self->arena_used - aligned_size, 0, size);
    }
    allocation *block = calloc(1, sizeof *block + size);
    if (!block) {
        http_reject_out_of_memory(request);
        return NULL;
    }
    block->previous = self->allocations;
    self->allocations = block;
    return block->bytes;
}

const char *http_find_header(const http_request *request, const char *name, const char *previous) {
    const exchange *self = get_exchange(request);
    const char *end = self->head.bytes + self->head.length;
    const char *field =
        previous ? previous + strlen(previous) + 1 : self->head.bytes + self->headers_offset;
    size_t name_length = strlen(name);
    while (field < end) {
        size_t length = strlen(field);
        const char *value = field + length + 1;
        if (length == name_length && strcasecmp(field, name) == 0) {
            return value;
        }
        field = value + strlen(value) + 1;
    }
    return NULL;
}

bool http_has_content_type(const http_request *request, const char *type) {
    const char *value = http_get_header(request, "Content-Type");
    return value && strcspn(value, "; \t") == strlen(type) &&
           strncasecmp(value, type, strlen(type)) == 0;
}

void http_suspend(http_request *request, http_step *handoff, http_step *next) {
    get_exchange(request)->handoff = handoff;
    get_exchange(request)->next = next;
}

void exchange_run_steps(exchange *self) {
    while (self->next && !self->handoff) {
        http_step *step = self->next;
        self->next = NULL;
        step(&self->request);
    }
}
