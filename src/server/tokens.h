/* The bearer tokens that a server accepts. */
#ifndef DIBS_SERVER_TOKENS_H
#define DIBS_SERVER_TOKENS_H

#include "base/array.h"

#include <dibs/types.h>

/* Digests have one length, so comparing them in constant time reveals nothing about a token. */
typedef struct token_digest {
    uint8_t bytes[32];
} token_digest;

typedef ARRAY(token_digest) token_set;

/* Adds `token` and each line of the file at `path`. Either may be NULL. */
dibs_status tokens_load(const char *token, const char *path, token_set *tokens, dibs_error *error);

/* `authorization` is the value of the Authorization header, or NULL. */
bool tokens_accept(const token_set *tokens, const char *authorization);

#endif
