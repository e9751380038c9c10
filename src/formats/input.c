/* Uses inflate directly, because gzread waits for a full buffer, and commands answer a pipe line by
 * line. */
#include "formats/input.h"

#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#define GZIP_SIGNATURE "\x1f\x8b"
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

struct input {
    const char *name;
    int descriptor;
    bool has_started;
    bool is_gzip;
    bool is_between_members; /* a gzip file may end here */
    bool may_have_output;    /* inflate filled the last output buffer */
    z_stream stream;
    char compressed[64 << 10];
};

static const struct {
    size_t offset;
    dibs_text signature;
    const char *description;
} binary_formats[] = {
#define FORMAT(offset, signature, description)                                                     \
    { offset, {signature, sizeof(signature) - 1}, description }
    FORMAT(0, "PK\3\4", "a zip archive or a workbook; extract it, or save it as CSV"),
    FORMAT(0, "\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"),
    FORMAT(0, "\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstdcat"),
    FORMAT(0, "\xfd\x37zXZ", "compressed with xz; pipe it through xzcat"),
    FORMAT(4, "1AY&SY", "compressed with bzip2; pipe it through bzcat"),
    FORMAT(0, "\4\x22\x4d\x18", "compressed with lz4; pipe it through lz4cat"),
    FORMAT(0, "7z\xbc\xaf", "a 7-Zip archive; extract it"),
    FORMAT(0, "Rar!\x1a\7", "a RAR archive; extract it"),
    FORMAT(257, "ustar\0", "a tar archive; extract it"),
    FORMAT(257, "ustar  \0", "a tar archive; extract it"),
    FORMAT(0, GZIP_SIGNATURE, "compressed with gzip twice; pipe it through zcat"),
    FORMAT(0, "SQLite format 3\0", "a SQLite database; export the table as CSV"),
    FORMAT(0, "PGDMP\1", "a PostgreSQL dump; export the table as CSV"),
    FORMAT(0, "PAR1\x15", "a Parquet file; export the table as CSV"),
    FORMAT(0, "%PDF-", "a PDF document"),
    FORMAT(0, "\x89PNG\r\n", "a PNG image"),
    FORMAT(0, "\xff\xd8\xff", "a JPEG image"),
    FORMAT(0, "\177ELF", "an executable"),
    FORMAT(0, "\211DIBSBF\n", "a dibs filter"),
#undef FORMAT
};

static dibs_status fail_read(const char *name, const char *cause, dibs_error *error) {
    return FAIL(error, DIBS_ERROR_IO, "cannot read %s: %s", name, cause);
}

dibs_status input_open(const char *path, input **opened, dibs_error *error) {
    bool is_file = strcmp(path, "-") != 0;
    input *self = *opened = calloc(1, sizeof *self);
    if (!self) {
        return FAIL_MEMORY(error);
    }
    self->name = is_file ? path : "standard input";
    self->descriptor =
        is_file ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (self->descriptor < 0) {
        dibs_status status = fail_read(self->name, strerror(errno), error);
        free(self);
        *opened = NULL;
        return status;
    }
    return DIBS_OK;
}

void input_close(input *self) {
    if (self) {
        inflateEnd(&self->stream);
        close(self->descriptor);
        free(self);
    }
}

const char *input_get_name(const input *self) {
    return self->name;
}

static bool poll_descriptor(const input *self, int timeout_ms) {
    return poll(&(struct pollfd){.fd = self->descriptor, .events = POLLIN}, 1, timeout_ms) > 0;
}

bool input_poll(const input *self, int timeout_ms) {
    return self->stream.avail_in > 0 || self->may_have_output || poll_descriptor(self, timeout_ms);
}

static dibs_status read_raw(input *self, char *bytes, size_t capacity, size_t *length,
                            dibs_error *error) {
    ssize_t result;
    while ((result = read(self->descriptor, bytes, capacity)) < 0) {
        if (errno != EINTR && errno != EAGAIN) {
            return fail_read(self->name, strerror(errno), error);
        }
        poll_descriptor(self, -1);
    }
    *length = (size_t)result;
    return DIBS_OK;
}

static dibs_status read_gzip(input *self, char *bytes, size_t capacity, size_t *length,
                             dibs_error *error) {
    z_stream *stream = &self->stream;
    stream->next_out = (Bytef *)bytes;
    stream->avail_out = (uInt)capacity;
    while (stream->avail_out == capacity) {
        if (stream->avail_in == 0 && !self->may_have_output) {
            TRY(read_raw(self, self->compressed, sizeof self->compressed, length, error));
            if (*length == 0) {
                return self->is_between_members
                           ? DIBS_OK
                           : fail_read(self->name, "the gzip data is truncated", error);
            }
            stream->next_in = (Bytef *)self->compressed;
            stream->avail_in = (uInt)*length;
        }
        int code = inflate(stream, Z_NO_FLUSH);
        if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR) {
            return code == Z_MEM_ERROR ? FAIL_MEMORY(error)
                                       : fail_read(self->name, "the gzip data is corrupt", error);
        }
        self->is_between_members = code == Z_STREAM_END;
        self->may_have_output = stream->avail_out == 0 && code != Z_STREAM_END;
        if (self->is_between_members) {
            inflateReset(stream);
        }
    }
    *length = capacity - stream->avail_out;
    return DIBS_OK;
}

static dibs_status read_first(input *self, char *bytes, size_t capacity, size_t *length,
                              dibs_error *error) {
    self->has_started = true;
    TRY(read_raw(self, bytes, MIN(capacity, sizeof self->compressed), length, error));
    if (*length == 1 && bytes[0] == GZIP_SIGNATURE[0]) {
        TRY(read_raw(self, bytes + 1, 1, length, error));
        ++*length;
    }
    self->is_gzip = text_starts_with((dibs_text){bytes, *length}, TEXT(GZIP_SIGNATURE));
    if (self->is_gzip) {
        self->stream.next_in = memcpy(self->compressed, bytes, *length);
        self->stream.avail_in = (uInt)*length;
        TRY(inflateInit2(&self->stream, GZIP_WINDOW_BITS) == Z_OK
                ? read_gzip(self, bytes, capacity, length, error)
                : FAIL_MEMORY(error));
    }
    dibs_text start = {bytes, *length};
    for (size_t i = 0; i < COUNT_OF(binary_formats); i++) {
        if (start.length > binary_formats[i].offset &&
            text_starts_with(text_slice_from(start, binary_formats[i].offset),
                             binary_formats[i].signature)) {
            return FAIL(error, DIBS_ERROR_IO, "%s is not text: it is %s", self->name,
                        binary_formats[i].description);
        }
    }
    return DIBS_OK;
}

dibs_status input_read(input *self, char *bytes, size_t capacity, size_t *length,
                       dibs_error *error) {
    if (!self->has_started) {
        return read_first(self, bytes, capacity, length, error);
    }
    return (self->is_gzip ? read_gzip : read_raw)(self, bytes, capacity, length, error);
}

bool has_cr_line_endings(dibs_text start) {
    const char *line_feed = text_find(start, TEXT("\n"));
    size_t length = line_feed ? (size_t)(line_feed - start.bytes) : start.length;
    /* A final CR may belong to a CRLF. */
    while (length > 0 && start.bytes[length - 1] == '\r') {
        length--;
    }
    const char *first = memchr(start.bytes, '\r', length);
    /* Such a file can also have an LF: in a quoted cell, or appended by an editor. */
    return first && (!line_feed || first != memrchr(start.bytes, '\r', length));
}

size_t convert_cr_to_lf(char *bytes, size_t length) {
    size_t new_length = 0;
    for (size_t i = 0; i < length; i++) {
        i += bytes[i] == '\r' && i + 1 < length && bytes[i + 1] == '\n';
        bytes[new_length++] = (char)(bytes[i] == '\r' ? '\n' : bytes[i]);
    }
    return new_length;
}
