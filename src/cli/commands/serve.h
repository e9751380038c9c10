/* Running the server, for the serve and demo commands. */
#ifndef DIBS_CLI_COMMANDS_SERVE_H
#define DIBS_CLI_COMMANDS_SERVE_H

#include "cli/command.h"
#include "server/server.h"

/* The options that both commands have. */
/* clang-format off */
#define SERVE_COMMON_OPTIONS \
    {"listen", 0, "HOST:PORT", "address to listen on (default: " SERVER_DEFAULT_ADDRESS ")", false}, \
    {"threads", 0, "N", "event loops (default: one per CPU)", false}, \
    {"rate-limit", 0, "N", "requests per second without a token (default: 10; 0: off)", false}, \
    {"trusted-proxy", 0, "CIDR", "a proxy whose X-Forwarded-For is used (default: none)", true}, \
    {"cors-origin", 0, "ORIGIN", "a site whose pages may check names, or *", true}, \
    {"domain", 0, "DOMAIN", "the domain after the @ on the sign-up site", false}
/* clang-format on */

/* Serves the store at `location` until a stop signal. A demo has only the common options. */
exit_status serve_store(const invocation *args, const char *location, bool is_demo);

#endif
