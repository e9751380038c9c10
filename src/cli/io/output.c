/* Standard output, standard error, and escaping of users' text for them. */
#include "cli/io/output.h"

#include "base/redact.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

/* Escaping */

/* Consumes the first character of `rest`. Returns a negative value for invalid UTF-8. */
static UChar32 consume_character(dibs_text *rest, dibs_text *bytes) {
    size_t length = 0;
    UChar32 character;
    U8_NEXT((const uint8_t *)rest->bytes, length, rest->length, character);
    *bytes = (dibs_text){rest->bytes, length};
    *rest = (dibs_text){rest->bytes + length, rest->length - length};
    return character;
}

static void append_hex_escape(buffer *output, char letter, int digits, unsigned code) {
    char text[16];
    buffer_append(output, text, (size_t)sprintf(text, "\\%c%0*x", letter, digits, code));
}

/* `doubled` is a character to write twice, or NUL for none. */
static void append_escaped(buffer *output, dibs_text text, char doubled) {
    while (text.length) {
        dibs_text bytes;
        UChar32 character = consume_character(&text, &bytes);
        if (character >= 0 && !is_display_control(character)) {
            buffer_append_text(output, bytes);
            buffer_append(output, &doubled, character == doubled);
        } else if (character == '\t') {
            APPEND(output, "\\t");
        } else if (character == '\n' || character == '\r') {
            buffer_append(output, character == '\n' ? "\\n" : "\\r", 2);
        } else if (character >= 0x80) {
            append_hex_escape(output, 'u', 4, (unsigned)character);
        } else {
            for (size_t i = 0; i < bytes.length; i++) {
                append_hex_escape(output, 'x', 2, (unsigned char)bytes.bytes[i]);
            }
        }
    }
}

void escape_message(buffer *output, dibs_text text) {
    append_escaped(output, text, '\0');
}

void escape_field(buffer *output, dibs_text text) {
    if (json_count_plain_bytes(text) == text.length) {
        buffer_append_text(output, text);
    } else {
        append_escaped(output, text, '\\');
    }
}

void escape_cell(buffer *output, dibs_text text) {
    dibs_text rest = text;
    dibs_text bytes;
    /* An allowlist also covers a formula after spaces, or with a full-width sign. */
    bool is_safe = !text.length || u_isalnum(consume_character(&rest, &bytes));
    buffer_append(output, "\"'", is_safe ? 1 : 2);
    append_escaped(output, text, '"');
    APPEND(output, "\"");
}

/* Standard output */

static int first_errno; /* of the first failed write, or 0 */

static bool record_write_result(bool is_written) {
    if (!is_written && !first_errno) {
        first_errno = errno ? errno : EIO;
    }
    return !first_errno;
}

bool output_bytes(const void *bytes, size_t length) {
    return !first_errno &&
           record_write_result(!length || fwrite(bytes, 1, length, stdout) == length);
}

bool output_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool is_written = !first_errno && record_write_result(vprintf(format, arguments) >= 0);
    va_end(arguments);
    return is_written;
}

bool output_buffer(buffer *text) {
    if (text->failed && !first_errno) {
        first_errno = ENOMEM;
    }
    bool is_written = output_bytes(text->bytes, text->length);
    text->length = 0;
    return is_written;
}

bool output_line(buffer *line) {
    buffer_append(line, "\n", 1);
    bool is_written = output_buffer(line);
    buffer_free(line);
    return is_written;
}

bool output_fields(const dibs_text *fields, size_t count) {
    buffer line = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_append(&line, "\t", i > 0);
        escape_field(&line, fields[i]);
    }
    return output_line(&line);
}

bool output_flush(void) {
    return !first_errno && record_write_result(fflush(stdout) == 0 && !ferror(stdout));
}

exit_status output_finish(exit_status status) {
    if (output_flush()) {
        return status;
    }
    if (first_errno != EPIPE) {
        return print_error("cannot write to standard output: %s", strerror(first_errno));
    }
    /* Shells print no message for a process that SIGPIPE ends, as in `dibs ... | head`. */
    signal(SIGPIPE, SIG_DFL);
    raise(SIGPIPE);
    return EXIT_ERROR;
}

/* Standard error */

__attribute__((format(printf, 1, 0))) static void print_message(const char *format,
                                                                va_list arguments) {
    char message[4096];
    vsnprintf(message, sizeof message, format, arguments);
    redact_credentials(message); /* any quoted argument may be a connection string */
    buffer escaped = {0};
    escape_message(&escaped, dibs_text_of(message));
    buffer_append(&escaped, "", 1);
    fprintf(stderr, "dibs: %s\n", escaped.failed ? "out of memory" : escaped.bytes);
    buffer_free(&escaped);
}

void print_warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
}

exit_status print_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    return EXIT_ERROR;
}
