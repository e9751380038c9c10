/* Reads key files in order, and optionally buffers their lines into larger batches. */
#include "cli/filter/key_reader.h"

#include "base/clock.h"

#include <sys/stat.h>
#include <unistd.h>

typedef struct key_reader {
    key_buffering buffering;
    key_visitor *visit;
    void *context;
    key_buffer pending;
    int64_t deadline_ms; /* of the oldest pending line */
} key_reader;

bool key_buffer_append(key_buffer *keys, const line_batch *batch) {
    uint32_t base = (uint32_t)keys->text.length;
    size_t index = keys->ends.count;
    keys->starts.count = index; /* the final offset is overwritten */
    if (!ARRAY_RESERVE(&keys->starts, batch->count + 1) ||
        !ARRAY_RESERVE(&keys->ends, batch->count) ||
        !buffer_append(&keys->text, batch->bytes, batch->starts[batch->count] + LINES_PADDING)) {
        return false;
    }
    keys->text.length -= LINES_PADDING;
    for (size_t i = 0; i < batch->count; i++) {
        keys->starts.items[index + i] = base + batch->starts[i];
        keys->ends.items[index + i] = base + batch->ends[i];
    }
    keys->ends.count += batch->count;
    keys->starts.items[keys->ends.count] = (uint32_t)keys->text.length;
    return true;
}

line_batch key_buffer_get_batch(const key_buffer *keys) {
    return (line_batch){keys->text.bytes, keys->text.length + LINES_PADDING, keys->starts.items,
                        keys->ends.items, .count = keys->ends.count};
}

void key_buffer_free(key_buffer *keys) {
    buffer_free(&keys->text);
    ARRAY_FREE(&keys->starts);
    ARRAY_FREE(&keys->ends);
}

static dibs_status flush_pending(key_reader *reader, dibs_error *error) {
    line_batch batch = key_buffer_get_batch(&reader->pending);
    reader->pending.text.length = reader->pending.ends.count = 0;
    return batch.count ? reader->visit(reader->context, &batch, error) : DIBS_OK;
}

static dibs_status handle_batch(key_reader *reader, const line_batch *batch, dibs_error *error) {
    if (!reader->buffering.max_bytes) {
        return reader->visit(reader->context, batch, error);
    }
    if (!reader->pending.text.length) {
        reader->deadline_ms = clock_monotonic_ms() + reader->buffering.max_delay_ms;
    }
    if (!key_buffer_append(&reader->pending, batch)) {
        return FAIL_MEMORY(error);
    }
    bool is_full = reader->pending.text.length >= reader->buffering.max_bytes;
    return is_full ? flush_pending(reader, error) : DIBS_OK;
}

static dibs_status read_lines(key_reader *reader, line_reader *lines, dibs_error *error) {
    for (line_batch batch = {0}; !batch.is_last;) {
        TRY(lines_next(lines, &batch, error));
        TRY(batch.count ? handle_batch(reader, &batch, error) : DIBS_OK);
        if (!batch.is_paused || reader->buffering.max_delay_ms < 0) {
            continue;
        }
        int64_t remaining_ms = reader->deadline_ms - clock_monotonic_ms();
        if (remaining_ms <= 0 || !lines_poll(lines, (int)remaining_ms)) {
            TRY(flush_pending(reader, error));
            TRY(convert_output_result(output_flush(), error));
        }
    }
    return DIBS_OK;
}

static dibs_status read_file(key_reader *reader, const char *path, dibs_error *error) {
    if (strstr(path, "://")) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "expected a file of keys, not a URL: the filter is the first operand");
    }
    line_reader *lines;
    TRY(lines_open(path, LINES_MAX_LINE_BYTES, &lines, error));
    dibs_status status = read_lines(reader, lines, error);
    lines_close(lines);
    return status;
}

/* Returns NULL past the last input. The default is standard input. */
static const char *get_input_path(const invocation *args, size_t first_operand, size_t index) {
    const char *path = get_operand(args, first_operand + index);
    return path || index ? path : "-";
}

dibs_status read_keys(const invocation *args, size_t first_operand, key_buffering buffering,
                      key_visitor *visit, void *context, dibs_error *error) {
    key_reader reader = {.buffering = buffering, .visit = visit, .context = context};
    dibs_status status = DIBS_OK;
    const char *path;
    for (size_t i = 0; status == DIBS_OK && (path = get_input_path(args, first_operand, i)); i++) {
        status = read_file(&reader, path, error);
    }
    status = status == DIBS_OK ? flush_pending(&reader, error) : status;
    key_buffer_free(&reader.pending);
    return status;
}

bool can_count_keys(const invocation *args, size_t first_operand) {
    const char *path;
    for (size_t i = 0; (path = get_input_path(args, first_operand, i)); i++) {
        struct stat file;
        int result = strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &file) : stat(path, &file);
        if (result != 0 || !S_ISREG(file.st_mode)) {
            return false;
        }
    }
    return true;
}

static dibs_status count_batch(void *count, const line_batch *batch, dibs_error *error) {
    (void)error;
    *(uint64_t *)count += batch->count;
    return DIBS_OK;
}

dibs_status count_keys(const invocation *args, size_t first_operand, uint64_t *count,
                       dibs_error *error) {
    off_t offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
    *count = 0;
    TRY(read_keys(args, first_operand, (key_buffering){0}, count_batch, count, error));
    bool is_restored = offset < 0 || lseek(STDIN_FILENO, offset, SEEK_SET) >= 0;
    return is_restored ? DIBS_OK : convert_filter_status(DIBS_FILTER_IO, "standard input", error);
}
