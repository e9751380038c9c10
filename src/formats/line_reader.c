/* Reads a chunk that fits the CPU's cache, and finds its newlines 64 bytes at a time: on lines as
 * short as names, a call to getline or memchr for each costs more than the filter does. */
#include "formats/line_reader.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/input.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* A batch's newlines come from one chunk, plus one that is appended at the end of the input. */
enum {
    CHUNK_BYTES = LINES_MAX_BATCH_SIZE - 1,
    WINDOW_BYTES = 64,
    UNROLL_COUNT = 8,
};

struct line_reader {
    input *file;
    bool has_cr_endings;
    size_t max_line_bytes;
    buffer text;
    size_t batch_bytes;    /* bytes of `text` in the last batch; the rest is a partial line */
    size_t scanned_length; /* the start of `text` that is known to have no newline */
    uint64_t next_line;
    bool is_paused;
    bool is_at_end;
    uint32_t starts[LINES_MAX_BATCH_SIZE + 1];
    uint32_t ends[LINES_MAX_BATCH_SIZE + UNROLL_COUNT];
};

dibs_status lines_open(const char *path, size_t max_line_bytes, line_reader **reader,
                       dibs_error *error) {
    input *file;
    *reader = NULL;
    TRY(input_open(path, &file, error));
    *reader = calloc(1, sizeof **reader);
    if (!*reader) {
        input_close(file);
        return FAIL_MEMORY(error);
    }
    (*reader)->file = file;
    (*reader)->max_line_bytes = max_line_bytes;
    (*reader)->next_line = 1;
    return DIBS_OK;
}

const char *lines_get_name(const line_reader *reader) {
    return input_get_name(reader->file);
}

void lines_close(line_reader *reader) {
    if (reader) {
        input_close(reader->file);
        buffer_free(&reader->text);
        free(reader);
    }
}

bool lines_poll(const line_reader *reader, int timeout_ms) {
    return input_poll(reader->file, timeout_ms);
}

/* Reads up to one chunk. Blocks only if the previous batch reported a pause. */
static dibs_status read_chunk(line_reader *reader, dibs_error *error) {
    buffer *text = &reader->text;
    if (!buffer_reserve(text, CHUNK_BYTES + 1 + LINES_PADDING)) {
        return FAIL_MEMORY(error);
    }
    size_t start = text->length;
    while (text->length < start + CHUNK_BYTES && !reader->is_at_end) {
        reader->is_paused = !reader->is_paused && !input_poll(reader->file, 0);
        if (reader->is_paused) {
            break;
        }
        size_t length;
        TRY(input_read(reader->file, text->bytes + text->length, start + CHUNK_BYTES - text->length,
                       &length, error));
        text->length += length;
        reader->is_at_end = length == 0;
    }
    /* A pipe may deliver the first lines in pieces, which are then converted together. */
    if (reader->next_line == 1 && !reader->has_cr_endings && text->length <= CHUNK_BYTES &&
        has_cr_line_endings(buffer_text(text))) {
        reader->has_cr_endings = true;
        start = reader->scanned_length = 0;
    }
    if (reader->has_cr_endings) {
        text->length = start + convert_cr_to_lf(text->bytes + start, text->length - start);
    }
    if (reader->is_at_end && text->length && text->bytes[text->length - 1] != '\n') {
        text->bytes[text->length++] = '\n';
    }
    memset(text->bytes + text->length, 0, LINES_PADDING);
    return DIBS_OK;
}

/* Bit i is set if window[i] is a newline. */
static uint64_t get_newline_mask(const char *window) {
    uint64_t mask = 0;
#ifdef __SSE2__
    for (int offset = 0; offset < WINDOW_BYTES; offset += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(window + offset));
        mask |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n'))) << offset;
    }
#else
    for (int offset = 0; offset < WINDOW_BYTES; offset += 8) {
        const uint64_t ones = UINT64_C(0x0101010101010101);
        uint64_t word;
        memcpy(&word, window + offset, sizeof word);
        word = le64toh(word) ^ (ones * '\n');
        uint64_t is_zero = (~(((word & ones * 0x7F) + ones * 0x7F) | word) >> 7) & ones;
        mask |= (is_zero * UINT64_C(0x0102040810204080) >> 56) << offset;
    }
#endif
    return mask;
}

/* Always writes eight offsets per iteration: a branch per newline would be mispredicted. */
static size_t find_newlines(const buffer *text, size_t start, uint32_t *offsets) {
    size_t count = 0;
    for (size_t offset = start; offset < text->length; offset += WINDOW_BYTES) {
        uint64_t mask = get_newline_mask(text->bytes + offset);
        do {
            uint32_t *next = offsets + count;
            for (int i = 0; i < UNROLL_COUNT; i++) {
                next[i] = (uint32_t)offset + (uint32_t)__builtin_ctzll(mask | UINT64_C(1) << 63);
                count += mask != 0;
                mask &= mask - 1;
            }
        } while (mask);
    }
    return count;
}

/* Converts the newline offsets in `ends` to each line's start and end. */
static void compute_line_bounds(line_reader *reader, size_t count) {
    const char *bytes = reader->text.bytes;
    for (size_t i = 0; i < count; i++) {
        reader->starts[i + 1] = reader->ends[i] + 1;
    }
    if (memchr(bytes, '\r', reader->starts[count])) {
        for (size_t i = 0; i < count; i++) {
            uint32_t end = reader->ends[i];
            reader->ends[i] = end - (end > reader->starts[i] && bytes[end - 1] == '\r');
        }
    }
}

static dibs_status check_lengths(const line_reader *reader, size_t count, dibs_error *error) {
    if (reader->text.length <= reader->max_line_bytes) {
        return DIBS_OK;
    }
    size_t index = 0;
    while (index < count && reader->ends[index] - reader->starts[index] <= reader->max_line_bytes) {
        index++;
    }
    size_t partial_length = reader->text.length - reader->starts[count];
    if (index == count && partial_length <= reader->max_line_bytes + strlen("\r")) {
        return DIBS_OK;
    }
    return FAIL(error, DIBS_ERROR_FORMAT, "%s: line %" PRIu64 " is longer than %zu bytes",
                lines_get_name(reader), reader->next_line + index, reader->max_line_bytes);
}

/* Detects Latin text in UTF-16 without a byte-order mark. */
static bool has_alternating_nuls(dibs_text start) {
    const char *bytes = start.bytes;
    size_t length = 0;
    while (length < 8 && length + 1 < start.length && !bytes[length] != !bytes[length + 1]) {
        length++;
    }
    return length == 8;
}

static dibs_status remove_byte_order_mark(line_reader *reader, dibs_error *error) {
    dibs_text start = buffer_text(&reader->text);
    if (text_has_utf16_bom(start) || text_starts_with(start, TEXT("\0\0\xFE\xFF")) ||
        has_alternating_nuls(start)) {
        return FAIL(error, DIBS_ERROR_FORMAT, "%s is in UTF-16 or UTF-32; save it as UTF-8",
                    lines_get_name(reader));
    }
    start = text_strip_bom(start);
    memmove(reader->text.bytes, start.bytes, start.length + LINES_PADDING);
    reader->text.length = start.length;
    return DIBS_OK;
}

dibs_status lines_next(line_reader *reader, line_batch *batch, dibs_error *error) {
    buffer *text = &reader->text;
    if (reader->batch_bytes) {
        text->length -= reader->batch_bytes;
        memmove(text->bytes, text->bytes + reader->batch_bytes, text->length);
        reader->batch_bytes = 0;
    }
    bool is_start = reader->next_line == 1 && text->length == 0;
    reader->scanned_length = text->length;
    TRY(read_chunk(reader, error));
    TRY(is_start ? remove_byte_order_mark(reader, error) : DIBS_OK);
    size_t count = find_newlines(text, reader->scanned_length, reader->ends);
    compute_line_bounds(reader, count);
    TRY(check_lengths(reader, count, error));

    reader->batch_bytes = reader->starts[count];
    *batch = (line_batch){
        .bytes = text->bytes,
        .size = text->length + LINES_PADDING,
        .starts = reader->starts,
        .ends = reader->ends,
        .count = count,
        .first_line = reader->next_line,
        .is_paused = reader->is_paused,
        .is_last = reader->is_at_end,
    };
    reader->next_line += count;
    return DIBS_OK;
}
