/*
 * Reads a file or a pipe as batches of lines, without copying them. A line ends in LF, CRLF or the
 * end of the input, or in CR if the first lines do, and may contain any other bytes.
 *
 *     line_batch batch = {0};
 *     while (!batch.is_last) {
 *         TRY(lines_next(reader, &batch, error));
 *         ... lines_get_text(&batch, i) for each i below batch.count; flush if batch.is_paused ...
 *     }
 */
#ifndef DIBS_FORMATS_LINE_READER_H
#define DIBS_FORMATS_LINE_READER_H

#include <dibs/types.h>

enum {
    LINES_MAX_LINE_BYTES = 1 << 30, /* the largest max_line_bytes */
    LINES_MAX_BATCH_SIZE = 1 << 17, /* lines per batch */
    LINES_PADDING = 64,             /* readable bytes after a batch's last line */
};

typedef struct line_reader line_reader;

/* Valid until the reader's next call. It may be empty. */
typedef struct line_batch {
    const char *bytes;
    size_t size; /* readable bytes, the padding included */
    const uint32_t
        *starts;          /* count + 1 offsets; a line with its ending extends to the next offset */
    const uint32_t *ends; /* count offsets, of each line's LF or CRLF */
    size_t count;
    uint64_t first_line; /* the number of line 0, from 1 */
    bool is_paused;      /* the next call may block, so flush pending output first */
    bool is_last;        /* the input ends here */
} line_batch;

/* Borrows `path`; "-" is standard input. lines_next fails on a line over `max_line_bytes`. */
dibs_status lines_open(const char *path, size_t max_line_bytes, line_reader **reader,
                       dibs_error *error);

dibs_status lines_next(line_reader *reader, line_batch *batch, dibs_error *error);

/* After a pause, returns true if input is ready within `timeout_ms`. */
bool lines_poll(const line_reader *reader, int timeout_ms);

/* Returns the path, or "standard input", for messages. */
const char *lines_get_name(const line_reader *reader);

/* Accepts NULL. */
void lines_close(line_reader *reader);

static inline dibs_text lines_get_text(const line_batch *batch, size_t index) {
    return (dibs_text){batch->bytes + batch->starts[index],
                       batch->ends[index] - batch->starts[index]};
}

#endif
