/* Reads a file in any encoding as lines of UTF-8. */
#ifndef DIBS_FORMATS_TEXT_SOURCE_H
#define DIBS_FORMATS_TEXT_SOURCE_H

#include "base/error.h"
#include "base/text.h"
#include "formats/input.h"

#include <inttypes.h>

/* The limit on a line, and on a row that spans lines. */
#define MAX_ROW_MIB 16
#define MAX_ROW_BYTES ((size_t)MAX_ROW_MIB << 20)

/* FAIL, for a syntax error at `line`. */
#define FAIL_AT(error, line, format, ...)                                                          \
    FAIL(error, DIBS_ERROR_FORMAT, "line %" PRIu64 ": " format, (uint64_t)(line), ##__VA_ARGS__)

typedef struct decoder decoder;

typedef struct text_source {
    dibs_text buffered; /* whole lines, each with its LF */
    uint64_t line;      /* the number of the last line returned */
    decoder *decoder;
} text_source;

/* Reads the first chunk. A byte-order mark overrides `encoding`; NULL means UTF-8. Close the source
 * even after a failure, and close `file` separately. */
dibs_status source_open(text_source *source, input *file, const char *encoding, dibs_error *error);
void source_close(text_source *source);

/* Returns a source for lookahead, which ends with the buffered lines and needs no closing. */
static inline text_source source_preview(const text_source *source) {
    return (text_source){source->buffered, source->line, NULL};
}

/* Reads a buffered line without its ending. At the end, returns false and sets NO_TEXT. */
static inline bool preview_next(text_source *preview, dibs_text *line) {
    if (!preview->buffered.length) {
        *line = NO_TEXT;
        return false;
    }
    const char *start = preview->buffered.bytes;
    size_t length = (size_t)((const char *)rawmemchr(start, '\n') - start);
    preview->buffered = (dibs_text){start + length + 1, preview->buffered.length - length - 1};
    preview->line++;
    while (length && start[length - 1] == '\r') {
        length--;
    }
    *line = (dibs_text){start, length};
    return true;
}

/* Reads more lines. Call it only when `buffered` is empty. */
dibs_status source_refill(text_source *source, dibs_error *error);

/* Reads a line, which is valid until the next call, or NO_TEXT at the end. */
static inline dibs_status source_next(text_source *source, dibs_text *line, dibs_error *error) {
    if (!source->buffered.length && source->decoder) {
        TRY(source_refill(source, error));
    }
    preview_next(source, line);
    return DIBS_OK;
}

#endif
