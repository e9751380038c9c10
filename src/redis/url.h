/* Parses redis://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE][/KEY][?OPTION=VALUE&...]. */
#ifndef DIBS_REDIS_URL_H
#define DIBS_REDIS_URL_H

#include <dibs/types.h>

#define REDIS_MAX_KEY_BYTES 1024

typedef struct redis_address {
    char host[256];
    int port;
} redis_address;

typedef struct redis_url {
    redis_address address;
    char user[256];
    char password[4096]; /* some clouds use a long token */
    int database;
    int timeout_ms; /* 0 if not given */
    bool allows_data_loss;
    char key[REDIS_MAX_KEY_BYTES + 1]; /* may be empty */
    char display_name[200];            /* no credentials or query; may be truncated */
} redis_url;

/* Returns true for any Redis scheme, supported or not. */
bool redis_is_url(const char *location);

/* Messages never quote the URL: in a malformed one, the password can be anywhere. */
dibs_status redis_url_parse(const char *location, redis_url *url, dibs_error *error);

#endif
