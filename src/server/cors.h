/* Cross-origin resource sharing: lets pages from the configured origins use the public routes. */
#ifndef DIBS_SERVER_CORS_H
#define DIBS_SERVER_CORS_H

#include "http/request.h"
#include "server/server.h"

/* Rejects a value that no browser would send as its Origin. */
dibs_status cors_validate_origins(const string_array *origins, dibs_error *error);

void cors_add_headers(http_request *request, const string_array *origins);
void cors_add_preflight_headers(http_request *request, const string_array *origins,
                                const char *methods);

#endif
