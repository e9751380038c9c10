/* The bytes of a file or a pipe that should hold text. gzip is decompressed transparently. */
#ifndef DIBS_FORMATS_INPUT_H
#define DIBS_FORMATS_INPUT_H

#include <dibs/types.h>

typedef struct input input;

/* Borrows `path`; "-" is standard input. */
dibs_status input_open(const char *path, input **opened, dibs_error *error);

/* Accepts NULL. */
void input_close(input *self);

/* Returns the path, or "standard input", for messages. */
const char *input_get_name(const input *self);

/* Returns true if input_read has data or the end of input within `timeout_ms`; -1 is no timeout. */
bool input_poll(const input *self, int timeout_ms);

/* Reads 1 to `capacity` bytes, or 0 at the end. Fails for truncated or corrupt gzip data, and for a
 * file that starts with the signature of a binary format. */
dibs_status input_read(input *self, char *bytes, size_t capacity, size_t *length,
                       dibs_error *error);

/* Returns true if the start of a file has lines that end in CR alone. */
bool has_cr_line_endings(dibs_text start);

/* Replaces every CR or CRLF with LF, and returns the new length. */
size_t convert_cr_to_lf(char *bytes, size_t length);

#endif
