/* The sample sign-up site and the demo, as route tables for the server. */
#ifndef DIBS_SIGNUP_SIGNUP_H
#define DIBS_SIGNUP_SIGNUP_H

#include "server/route.h"

/* The server's `extra_config` for both tables. */
typedef struct signup_config {
    const char *domain; /* follows the @ in the site's addresses; NULL for a default */
    bool is_demo;
} signup_config;

extern const route signup_routes[];

/* Shows how each answer was reached. Requires a local store. */
extern const route demo_routes[];

/* A file reveals no name and a page is broken without it, so it has no rate limit. */
#define FILE_ROUTE(path, handler)                                                                  \
    { "GET", path, handler, ACCESS_PUBLIC, RATE_UNLIMITED, false }

#define CONTENT_TYPE_CSS "text/css; charset=utf-8"

#endif
