#include "base/redact.h"

#include <string.h>

static void replace_with_asterisk(char *secret, size_t length) {
    if (length > 0) {
        *secret = '*';
        memmove(secret + 1, secret + length, strlen(secret + length) + 1);
    }
}

void redact_credentials(char *message) {
    /* ":/" and the last `@` also match a mistyped URL, and a password that is not encoded. */
    for (char *cursor = message; (cursor = strstr(cursor, ":/"));) {
        cursor += strspn(cursor, ":/");
        const char *at_sign = memrchr(cursor, '@', strcspn(cursor, " "));
        replace_with_asterisk(cursor, at_sign ? (size_t)(at_sign - cursor) : 0);
    }
    for (char *cursor = message; (cursor = strstr(cursor, "password="));) {
        cursor += strlen("password=");
        replace_with_asterisk(cursor, strcspn(cursor, " "));
    }
}
