/* Assertion and input helpers shared by the fuzzers. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include "base/buffer.h"
#include "base/text.h"

#include <stdlib.h>

/* Aborts if `condition` is false. libFuzzer's stack trace shows the line. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data,
                           size_t size); // NOLINT(readability-identifier-naming)

static inline dibs_text make_input_text(const uint8_t *data, size_t size) {
    return (dibs_text){size ? (const char *)data : "", size};
}

/* Returns the text before the first `separator`, and advances `rest` past the separator. */
static inline dibs_text consume_field(dibs_text *rest, char separator) {
    const char *end = memchr(rest->bytes, separator, rest->length);
    dibs_text field = {rest->bytes, end ? (size_t)(end - rest->bytes) : rest->length};
    size_t consumed_length = field.length + (end != NULL);
    *rest = (dibs_text){rest->bytes + consumed_length, rest->length - consumed_length};
    return field;
}

/* Returns an exactly sized copy, so that AddressSanitizer detects overreads. The caller frees it.
 */
static inline char *copy_exact_string(dibs_text text) {
    char *copy = strndup(text.bytes, text.length);
    REQUIRE(copy);
    return copy;
}

/* Returns `text` with every byte encoded as %XX. The caller frees it. */
static inline char *percent_encode_all(dibs_text text) {
    char *encoded = calloc(3 * text.length + 1, 1);
    REQUIRE(encoded);
    for (size_t i = 0; i < text.length; i++) {
        encoded[3 * i] = '%';
        encoded[3 * i + 1] = "0123456789ABCDEF"[(uint8_t)text.bytes[i] >> 4];
        encoded[3 * i + 2] = "0123456789abcdef"[text.bytes[i] & 15];
    }
    return encoded;
}

#endif
