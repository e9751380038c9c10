#include "server/tokens.h"

#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <sodium.h>
#include <strings.h>

#define MIN_TOKEN_LENGTH 16
#define MAX_TOKEN_FILE_BYTES (16 << 10)

static token_digest compute_digest(dibs_text token) {
    token_digest digest;
    crypto_generichash(digest.bytes, sizeof digest, (const uint8_t *)token.bytes, token.length,
                       NULL, 0);
    return digest;
}

/* Ignores an empty token. */
static dibs_status add_token(token_set *tokens, dibs_text token, dibs_error *error) {
    for (size_t i = 0; i < token.length; i++) {
        if ((uint8_t)token.bytes[i] <= ' ' || (uint8_t)token.bytes[i] > '~') {
            return FAIL(error, DIBS_ERROR_ARGUMENT, "a token is printable ASCII without spaces");
        }
    }
    if (token.length > 0 && token.length < MIN_TOKEN_LENGTH) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "a token needs at least %d characters, and this one has %zu; generate one with "
                    "'openssl rand -hex 24'",
                    MIN_TOKEN_LENGTH, token.length);
    }
    return token.length == 0 || ARRAY_PUSH(tokens, compute_digest(token)) ? DIBS_OK
                                                                          : FAIL_MEMORY(error);
}

static dibs_status add_lines(token_set *tokens, const char *path, dibs_text rest,
                             dibs_error *error) {
    size_t previous_count = tokens->count;
    rest = text_strip_bom(rest);
    for (size_t line_number = 1; rest.length > 0; line_number++) {
        dibs_text line = text_trim_whitespace(text_consume_line(&rest));
        if (!text_starts_with(line, TEXT("#")) && add_token(tokens, line, error) != DIBS_OK) {
            error_prepend(error, "token file %s, line %zu", path, line_number);
            return error->status;
        }
    }
    return tokens->count > previous_count
               ? DIBS_OK
               : FAIL(error, DIBS_ERROR_ARGUMENT, "token file %s holds no token", path);
}

static dibs_status add_file(token_set *tokens, const char *path, dibs_error *error) {
    char content[MAX_TOKEN_FILE_BYTES + 1];
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(content, 1, sizeof content, file) : 0;
    dibs_status status = DIBS_OK;
    if (!file || ferror(file)) {
        status = FAIL(error, DIBS_ERROR_IO, "cannot read token file %s: %s", path, strerror(errno));
    } else if (length > MAX_TOKEN_FILE_BYTES) {
        status = FAIL(error, DIBS_ERROR_ARGUMENT, "token file %s is longer than %d bytes", path,
                      MAX_TOKEN_FILE_BYTES);
    } else {
        status = add_lines(tokens, path, (dibs_text){content, length}, error);
    }
    if (file) {
        fclose(file);
    }
    sodium_memzero(content, length);
    return status;
}

dibs_status tokens_load(const char *token, const char *path, token_set *tokens, dibs_error *error) {
    if (token && add_token(tokens, text_trim_whitespace(dibs_text_of(token)), error) != DIBS_OK) {
        error_prepend(error, "DIBS_TOKEN");
        return error->status;
    }
    return path ? add_file(tokens, path, error) : DIBS_OK;
}

bool tokens_accept(const token_set *tokens, const char *authorization) {
    static const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0) {
        return false;
    }
    token_digest digest =
        compute_digest(text_trim_whitespace(dibs_text_of(authorization + strlen(scheme))));
    bool is_accepted = false;
    for (size_t i = 0; i < tokens->count; i++) {
        is_accepted |= crypto_verify_32(digest.bytes, tokens->items[i].bytes) == 0;
    }
    return is_accepted;
}
