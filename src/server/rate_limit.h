/* Per-client rate limits, in a thread-safe table of fixed size. */
#ifndef DIBS_SERVER_RATE_LIMIT_H
#define DIBS_SERVER_RATE_LIMIT_H

#include "server/client_address.h"

#define RATE_LIMITER_CAPACITY (1 << 17)

typedef struct rate_limiter rate_limiter;

typedef struct rate_quota {
    uint8_t class_id;    /* a client has a separate quota in each class */
    int64_t interval_ns; /* between requests at the sustained rate */
    int64_t burst;
} rate_quota;

/* Requires sodium_init. Returns NULL if out of memory. Release it with free. */
rate_limiter *rate_limiter_create(void);

/* Counts a request and returns 0, or returns the nanoseconds until one is allowed. All addresses in
 * an IPv6 /64 are one client. */
int64_t rate_limiter_acquire(rate_limiter *limiter, ip_address client, rate_quota quota,
                             int64_t now_ns);

#endif
