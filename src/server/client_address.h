/* IP addresses, and which of them identifies a request's client. */
#ifndef DIBS_SERVER_CLIENT_ADDRESS_H
#define DIBS_SERVER_CLIENT_ADDRESS_H

#include "server/server.h"

#include <netinet/in.h>

#define ADDRESS_TEXT_BYTES INET6_ADDRSTRLEN

/* IPv6, or IPv4-mapped IPv6. */
typedef struct in6_addr ip_address;

typedef struct address_range {
    ip_address prefix;
    unsigned prefix_bits;
} address_range;

typedef ARRAY(address_range) address_ranges;

ip_address get_socket_address(const struct sockaddr *socket);
void format_address(ip_address address, char text[ADDRESS_TEXT_BYTES]);

/* Parses ranges such as "10.0.0.0/8" and "::1". */
dibs_status parse_address_ranges(const string_array *texts, address_ranges *ranges,
                                 dibs_error *error);

bool ranges_contain(const address_ranges *ranges, ip_address address);

/* Returns the rightmost address in the X-Forwarded-For list `hops`, followed by `peer`, that is not
 * a trusted proxy. Stops before a hop that is not an address. */
ip_address resolve_forwarded_client(const address_ranges *proxies, ip_address peer, dibs_text hops);

#endif
