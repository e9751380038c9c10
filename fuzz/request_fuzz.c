/* A connection's byte stream yields the same requests wherever it is split into reads. */
#include "fuzz.h"
#include "http/exchange.h"
#include "http/parameters.h"
#include "server/client_address.h"

#include <stdio.h>

#define MAX_BODY_BYTES 512

/* Whatever a client sends, the address that the trusted proxy appends identifies it. */
static void check_forwarded_for(const char *forged) {
    address_range loopback = {in6addr_loopback, 128};
    const ip_address expected = {.s6_addr = {[10] = 255, 255, 192, 0, 2, 1}};
    address_ranges proxies = {&loopback, 1, 1};
    resolve_forwarded_client(&proxies, in6addr_loopback, dibs_text_of(forged));
    char *hops;
    REQUIRE(asprintf(&hops, "%s, 192.0.2.1", forged) >= 0);
    ip_address client = resolve_forwarded_client(&proxies, in6addr_loopback, dibs_text_of(hops));
    REQUIRE(IN6_ARE_ADDR_EQUAL(&client, &expected));
    free(hops);
}

/* A parameter is either read or rejected with 400. */
static void check_parameters(exchange *current) {
    http_request *request = &current->request;
    dibs_text name;
    uint64_t number = 0;
    bool is_valid = http_get_query_text(request, "name", OPTIONAL, &name) &&
                    http_get_query_integer(request, "suggest", 20, &number) &&
                    http_get_query_flag(request, "forget", &(bool){false});
    REQUIRE(current->status == (is_valid ? 0 : 400) && number <= 20);
    const char *forwarded_for = http_get_header(request, "X-Forwarded-For");
    check_forwarded_for(forwarded_for ? forwarded_for : "");
}

static void check_percent_decoding(dibs_text name) {
    char *encoded = percent_encode_all(name);
    char *query;
    REQUIRE(asprintf(&query, "names=a&name=%s&xname=b", encoded) >= 0);
    exchange current = {.request.query = query};
    dibs_text decoded;
    REQUIRE(http_get_query_text(&current.request, "name", REQUIRED, &decoded));
    REQUIRE(text_equal(decoded, name));
    exchange_reset(&current, 0);
    free(query);
    free(encoded);
}

/* Parses one read. Returns false if the connection would close. */
static bool parse_read(exchange *current, dibs_text input, buffer *transcript) {
    do {
        parse_result result = exchange_parse(current, &input);
        if (result == PARSE_HEAD) {
            http_read_body(&current->request, MAX_BODY_BYTES, NULL);
            result = current->status ? PARSE_REJECTED : exchange_parse(current, &input);
        }
        if (result != PARSE_COMPLETE) {
            REQUIRE(result == PARSE_INCOMPLETE ? input.length == 0 : current->status >= 400);
            return result == PARSE_INCOMPLETE;
        }
        buffer_format(transcript, "%s %zu\n", current->request.method, current->body.length);
        buffer_append_text(transcript, buffer_text(&current->head));
        buffer_append_text(transcript, current->request.body);
        check_parameters(current);
        if (!current->keep_alive) {
            return false;
        }
        exchange_reset(current, 0);
    } while (input.length > 0);
    return true;
}

/* Returns the complete requests. A `seed` of 0 parses the stream in one read. */
static buffer parse_stream(dibs_text stream, unsigned seed) {
    buffer transcript = {0};
    exchange current = {0};
    bool is_split = seed != 0;
    for (bool is_open = true; is_open && stream.length > 0;) {
        size_t length = is_split ? 1 + rand_r(&seed) % 24 : stream.length;
        length = length < stream.length ? length : stream.length;
        char *copy = memcpy(malloc(length), stream.bytes, length); /* exposes stale pointers */
        is_open = parse_read(&current, (dibs_text){copy, length}, &transcript);
        free(copy);
        stream = text_slice_from(stream, length);
    }
    exchange_reset(&current, 0);
    return transcript;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    dibs_text stream = make_input_text(data, size);
    check_percent_decoding(stream);
    buffer whole = parse_stream(stream, 0);
    buffer split = parse_stream(stream, 1 + size);
    REQUIRE(text_equal(buffer_text(&whole), buffer_text(&split)));
    buffer_free(&whole);
    buffer_free(&split);
    return 0;
}
