/* Decides from a request's headers whether its body is read and which handler runs. */
#ifndef DIBS_SERVER_ROUTER_H
#define DIBS_SERVER_ROUTER_H

#include "server/route.h"

/* openapi.json describes these routes, and a test compares the two. */
extern const route api_routes[];

/* The request's `context` must be the service. */
http_step route_request;

#endif
