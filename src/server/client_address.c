#include "server/client_address.h"

#include "base/error.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <event2/util.h>

#define IPV4_OFFSET 12

ip_address get_socket_address(const struct sockaddr *socket) {
    if (socket->sa_family == AF_INET6) {
        return ((const struct sockaddr_in6 *)socket)->sin6_addr;
    }
    ip_address mapped = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(mapped.s6_addr + IPV4_OFFSET, &((const struct sockaddr_in *)socket)->sin_addr, 4);
    return mapped;
}

void format_address(ip_address address, char text[ADDRESS_TEXT_BYTES]) {
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, address.s6_addr + (is_ipv4 ? IPV4_OFFSET : 0), text,
              ADDRESS_TEXT_BYTES);
}

/* Returns 32 for IPv4, 128 for IPv6, or 0. Ignores a port, which some proxies add. */
static unsigned parse_address(dibs_text text, ip_address *address) {
    char string[64];
    struct sockaddr_storage socket;
    text = text_trim_whitespace(text);
    COPY_TEXT(string, text);
    if (text.length >= sizeof string ||
        evutil_parse_sockaddr_port(string, (struct sockaddr *)&socket, &(int){sizeof socket})) {
        return 0;
    }
    *address = get_socket_address((struct sockaddr *)&socket);
    return socket.ss_family == AF_INET6 ? 128 : 32;
}

dibs_status parse_address_ranges(const string_array *texts, address_ranges *ranges,
                                 dibs_error *error) {
    for (size_t i = 0; i < texts->count; i++) {
        const char *text = texts->items[i];
        const char *slash = strchrnul(text, '/');
        address_range range;
        unsigned address_bits = parse_address((dibs_text){text, slash - text}, &range.prefix);
        uint64_t prefix_bits = address_bits;
        if (address_bits == 0 ||
            (*slash && !text_parse_uint(dibs_text_of(slash + 1), address_bits, &prefix_bits))) {
            return FAIL(error, DIBS_ERROR_ARGUMENT,
                        "trusted proxy '%s' is not an address or a range such as 10.0.0.0/8", text);
        }
        range.prefix_bits = 128 - address_bits + prefix_bits;
        if (!ARRAY_PUSH(ranges, range)) {
            return FAIL_MEMORY(error);
        }
    }
    return DIBS_OK;
}

bool ranges_contain(const address_ranges *ranges, ip_address address) {
    for (size_t i = 0; i < ranges->count; i++) {
        const uint8_t *prefix = ranges->items[i].prefix.s6_addr;
        size_t bytes = ranges->items[i].prefix_bits / 8;
        unsigned bits = ranges->items[i].prefix_bits % 8;
        if (memcmp(prefix, address.s6_addr, bytes) == 0 &&
            (bits == 0 || (prefix[bytes] ^ address.s6_addr[bytes]) >> (8 - bits) == 0)) {
            return true;
        }
    }
    return false;
}

ip_address resolve_forwarded_client(const address_ranges *proxies, ip_address peer,
                                    dibs_text hops) {
    while (hops.length > 0 && ranges_contain(proxies, peer)) {
        const char *comma = memrchr(hops.bytes, ',', hops.length);
        if (!parse_address(text_slice_from(hops, comma ? comma + 1 - hops.bytes : 0), &peer)) {
            break;
        }
        hops.length = comma ? comma - hops.bytes : 0;
    }
    return peer;
}
