/*
 * Standard output, standard error, and escaping of users' text for them.
 *
 * The first failed write to standard output is recorded and determines the exit status. The
 * output_ functions return false from then on; a command checks that only to stop early.
 */
#ifndef DIBS_CLI_IO_OUTPUT_H
#define DIBS_CLI_IO_OUTPUT_H

#include "base/json_writer.h"

typedef enum exit_status {
    EXIT_YES = 0,
    EXIT_NO = 1,
    EXIT_ERROR = 2,
} exit_status;

/* Escapes for a terminal: \t, \n and \r; \xHH for other ASCII controls and invalid UTF-8; \uHHHH
 * for characters that start an escape sequence, break a line or reorder one. */
void escape_message(buffer *output, dibs_text text);

/* Also doubles backslashes, so that a field of a tab-separated line can be parsed. */
void escape_field(buffer *output, dibs_text text);

/* Appends a quoted CSV cell that no spreadsheet evaluates as a formula. */
void escape_cell(buffer *output, dibs_text text);

bool output_bytes(const void *bytes, size_t length);
__attribute__((format(printf, 1, 2))) bool output_format(const char *format, ...);

/* Writes a buffer and empties it. Its `failed` flag counts as a failed write. */
bool output_buffer(buffer *text);

/* Writes `line` and a newline, then frees it. */
bool output_line(buffer *line);

/* Writes one line of escaped, tab-separated fields. */
bool output_fields(const dibs_text *fields, size_t count);

bool output_flush(void);

/* Flushes, and returns the final exit status. After EPIPE it ends the process by SIGPIPE. */
exit_status output_finish(exit_status status);

/* These write "dibs: ..." to standard error, escaped and with credentials redacted. print_error
 * returns EXIT_ERROR. */
__attribute__((format(printf, 1, 2))) void print_warning(const char *format, ...);
__attribute__((format(printf, 1, 2))) exit_status print_error(const char *format, ...);

#endif
