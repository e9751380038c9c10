/* Reads a file in chunks, converts them to UTF-8, and validates each line. */
#include "formats/text_source.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <unicode/ucnv.h>

enum {
    CHUNK_BYTES = 256 * 1024,
    MAX_UTF8_EXPANSION = 4, /* bytes of UTF-8 per byte of any encoding */
    PIVOT_UNITS = 1024,
};

struct decoder {
    input *input;
    bool is_at_end;
    bool has_cr_endings;
    buffer text;            /* the buffered lines, then the start of the next line */
    size_t buffered_length; /* the length of those lines */
    const char *encoding;
    UConverter *source_converter; /* NULL for UTF-8 */
    UConverter *utf8_converter;
    UChar pivot[PIVOT_UNITS];
    UChar *pivot_start;
    UChar *pivot_end;
    size_t raw_length;
    char raw[CHUNK_BYTES];
};

/* Returns the line at which a conversion stopped, counting the lines still in the pivot buffer. */
static uint64_t get_conversion_line(const text_source *source) {
    const decoder *file = source->decoder;
    uint64_t line = source->line + 1;
    for (size_t i = 0; i < file->text.length; i++) {
        line += file->text.bytes[i] == '\n';
    }
    for (const UChar *unit = file->pivot_start; unit < file->pivot_end; unit++) {
        line += *unit == '\n';
    }
    return line;
}

static dibs_status read_chunk(decoder *file, dibs_error *error) {
    while (!file->is_at_end && file->raw_length < CHUNK_BYTES) {
        size_t length;
        TRY(input_read(file->input, file->raw + file->raw_length, CHUNK_BYTES - file->raw_length,
                       &length, error));
        file->is_at_end = length == 0;
        file->raw_length += length;
    }
    return DIBS_OK;
}

static dibs_status convert_chunk(text_source *source, dibs_error *error) {
    decoder *file = source->decoder;
    buffer *text = &file->text;
    if (!file->source_converter) {
        return buffer_append(text, file->raw, file->raw_length) ? DIBS_OK : FAIL_MEMORY(error);
    }
    if (!buffer_reserve(text, (size_t)MAX_UTF8_EXPANSION * (CHUNK_BYTES + PIVOT_UNITS))) {
        return FAIL_MEMORY(error);
    }
    const char *raw = file->raw;
    char *end = text->bytes + text->length;
    UErrorCode code = U_ZERO_ERROR;
    ucnv_convertEx(file->utf8_converter, file->source_converter, &end, text->bytes + text->capacity,
                   &raw, raw + file->raw_length, file->pivot, &file->pivot_start, &file->pivot_end,
                   file->pivot + PIVOT_UNITS, false, (UBool)file->is_at_end, &code);
    text->length = (size_t)(end - text->bytes);
    if (U_FAILURE(code)) {
        return FAIL_AT(error, get_conversion_line(source),
                       "not %s text; give the file's encoding with --encoding", file->encoding);
    }
    return DIBS_OK;
}

/* The loop has no early exit, so that compilers vectorize it. */
static bool is_ascii_without_nul(const char *bytes, size_t length) {
    unsigned char has_other = 0;
    for (size_t i = 0; i < length; i++) {
        has_other |= (signed char)bytes[i] <= 0;
    }
    return !has_other;
}

static dibs_status validate_lines(const text_source *source, dibs_error *error) {
    if (is_ascii_without_nul(source->buffered.bytes, source->buffered.length)) {
        return DIBS_OK;
    }
    text_source preview = source_preview(source);
    for (dibs_text line; preview_next(&preview, &line);) {
        if (text_is_valid_utf8(line)) {
            continue;
        }
        if (memchr(line.bytes, '\0', line.length)) {
            return FAIL_AT(error, preview.line,
                           "a NUL byte; for UTF-16 text give --encoding utf-16le or utf-16be");
        }
        return FAIL_AT(error, preview.line,
                       "not UTF-8; give the file's encoding, such as --encoding windows-1252");
    }
    return DIBS_OK;
}

/* Appends a chunk to `text`, and extends `buffered_length` over the lines that it completes. */
static dibs_status append_chunk(text_source *source, dibs_error *error) {
    decoder *file = source->decoder;
    buffer *text = &file->text;
    size_t start = text->length;
    TRY(read_chunk(file, error));
    TRY(convert_chunk(source, error));
    file->raw_length = 0;
    file->has_cr_endings |=
        start == 0 && source->line == 0 && has_cr_line_endings(buffer_text(text));
    if (file->has_cr_endings) {
        text->length = start + convert_cr_to_lf(text->bytes + start, text->length - start);
    }
    bool is_unterminated = file->is_at_end && text->length && text->bytes[text->length - 1] != '\n';
    if (is_unterminated && !APPEND(text, "\n")) {
        return FAIL_MEMORY(error);
    }
    const char *first = memchr(text->bytes + start, '\n', text->length - start);
    if ((first ? (size_t)(first - text->bytes) : text->length) > MAX_ROW_BYTES) {
        return FAIL_AT(error, source->line + 1, "longer than the limit of %d MiB", MAX_ROW_MIB);
    }
    if (first) {
        file->buffered_length =
            (size_t)((char *)memrchr(text->bytes, '\n', text->length) - text->bytes) + 1;
    }
    return DIBS_OK;
}

dibs_status source_refill(text_source *source, dibs_error *error) {
    decoder *file = source->decoder;
    if (file->buffered_length) {
        file->text.length -= file->buffered_length;
        memmove(file->text.bytes, file->text.bytes + file->buffered_length, file->text.length);
        file->buffered_length = 0;
    }
    while (!file->buffered_length && (!file->is_at_end || file->raw_length)) {
        TRY(append_chunk(source, error));
    }
    source->buffered = (dibs_text){file->text.bytes, file->buffered_length};
    return validate_lines(source, error);
}

/* Consumes a byte-order mark and returns its encoding, or NULL. ICU also detects the marks of UTF-7
 * and others, which are ignored because they can be plain text, such as "+/v8". */
static const char *consume_byte_order_mark(decoder *file) {
    UErrorCode code = U_ZERO_ERROR;
    int32_t length = 0;
    const char *marked_encoding =
        ucnv_detectUnicodeSignature(file->raw, (int32_t)file->raw_length, &length, &code);
    dibs_text name = dibs_text_of(marked_encoding);
    if (!text_equal(name, TEXT("UTF-8")) && !text_starts_with(name, TEXT("UTF-16")) &&
        !text_starts_with(name, TEXT("UTF-32"))) {
        return NULL;
    }
    file->raw_length -= (size_t)length;
    memmove(file->raw, file->raw + length, file->raw_length);
    return marked_encoding;
}

static dibs_status choose_encoding(decoder *file, const char *encoding, dibs_error *error) {
    UErrorCode code = U_ZERO_ERROR;
    const char *marked_encoding = consume_byte_order_mark(file);
    file->encoding = marked_encoding ? marked_encoding : encoding;
    if (!file->encoding || ucnv_compareNames(file->encoding, "UTF-8") == 0) {
        return DIBS_OK;
    }
    file->source_converter = ucnv_open(file->encoding, &code);
    file->utf8_converter = ucnv_open("UTF-8", &code);
    ucnv_setToUCallBack(file->source_converter, UCNV_TO_U_CALLBACK_STOP, NULL, NULL, NULL, &code);
    file->pivot_start = file->pivot_end = file->pivot;
    if (U_FAILURE(code)) {
        return code == U_MEMORY_ALLOCATION_ERROR
                   ? FAIL_MEMORY(error)
                   : FAIL(error, DIBS_ERROR_ARGUMENT, "unknown --encoding '%s'", file->encoding);
    }
    if (ucnv_getType(file->source_converter) == UCNV_UTF16) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "there is no byte-order mark, so give --encoding utf-16le or utf-16be");
    }
    return DIBS_OK;
}

dibs_status source_open(text_source *source, input *file, const char *encoding, dibs_error *error) {
    *source = (text_source){.decoder = calloc(1, sizeof(decoder))};
    if (!source->decoder) {
        return FAIL_MEMORY(error);
    }
    source->decoder->input = file;
    TRY(read_chunk(source->decoder, error));
    TRY(choose_encoding(source->decoder, encoding, error));
    return source_refill(source, error);
}

void source_close(text_source *source) {
    if (source->decoder) {
        ucnv_close(source->decoder->source_converter);
        ucnv_close(source->decoder->utf8_converter);
        buffer_free(&source->decoder->text);
        free(source->decoder);
    }
}
