/* Splits lines into rows of cells. Quoting follows RFC 4180 and is strict, because a stray quote
 * would otherwise absorb the rows after it. */
#include "formats/row_reader.h"

#include "formats/cell.h"

static inline dibs_status add_cell(row_reader *reader, dibs_text cell, dibs_error *error) {
    if (reader->cells.count == MAX_COLUMNS) {
        return FAIL_AT(error, reader->source->line, "more than the limit of %d columns",
                       MAX_COLUMNS);
    }
    return ARRAY_PUSH(&reader->cells, cell) ? DIBS_OK : FAIL_MEMORY(error);
}

/* Consumes the text up to `separator`, and the separator. Without one, `rest` becomes NO_TEXT. */
static inline dibs_text consume_until(dibs_text *rest, char separator) {
    const char *end = separator ? memchr(rest->bytes, separator, rest->length) : NULL;
    dibs_text text = {rest->bytes, end ? (size_t)(end - rest->bytes) : rest->length};
    *rest = end ? text_slice_from(*rest, text.length + 1) : NO_TEXT;
    return text;
}

/* Appends a quoted cell to `unquoted`, reading further lines if it spans them. `rest` starts after
 * the opening quote, and is left after the closing quote, or as NO_TEXT if there is none. */
static dibs_status read_quoted_cell(row_reader *reader, uint64_t first_line, dibs_text *rest,
                                    dibs_error *error) {
    buffer *unquoted = &reader->unquoted;
    while (rest->bytes) {
        buffer_append_text(unquoted, consume_until(rest, '"'));
        if (rest->bytes && text_consume_prefix(rest, TEXT("\""))) {
            APPEND(unquoted, "\"");
        } else if (rest->bytes || !reader->dialect.delimiter) {
            break;
        } else if (unquoted->length > MAX_ROW_BYTES) {
            return FAIL_AT(error, first_line, "a quote is not closed within the limit of %d MiB",
                           MAX_ROW_MIB);
        } else {
            APPEND(unquoted, "\n");
            reader->has_read_ahead = true;
            TRY(source_next(reader->source, rest, error));
        }
    }
    return DIBS_OK;
}

static inline dibs_text skip_padding(dibs_text text, char delimiter) {
    while (text.length && (*text.bytes == ' ' || *text.bytes == '\t') && *text.bytes != delimiter) {
        text = text_slice_from(text, 1);
    }
    return text;
}

/* With `has_quotes`, the cells are copied to `unquoted`, since reading a further line invalidates
 * this one. It is inlined so that rows without quotes get a loop without those branches. */
__attribute__((always_inline)) static inline dibs_status
split_cells(row_reader *reader, dibs_text rest, bool has_quotes, bool *is_valid,
            dibs_error *error) {
    uint64_t first_line = reader->source->line;
    char delimiter = reader->dialect.delimiter;
    bool has_quoted_cell = false;
    bool has_bare_quote = false;
    reader->cells.count = reader->unquoted.length = 0;
    *is_valid = false;
    while (rest.bytes) {
        dibs_text cell = has_quotes ? skip_padding(rest, delimiter) : rest;
        if (has_quotes && text_consume_prefix(&cell, TEXT("\""))) {
            size_t start = reader->unquoted.length;
            TRY(read_quoted_cell(reader, first_line, &cell, error));
            rest = skip_padding(cell, delimiter);
            if (!rest.bytes || (rest.length && *rest.bytes != delimiter)) {
                return DIBS_OK;
            }
            rest = rest.length ? text_slice_from(rest, 1) : NO_TEXT;
            cell.length = reader->unquoted.length - start;
            has_quoted_cell = true;
        } else {
            cell = consume_until(&rest, delimiter);
            if (has_quotes) {
                has_bare_quote |= text_contains(cell, '"');
                buffer_append_text(&reader->unquoted, cell);
            }
        }
        TRY(add_cell(reader, cell, error));
    }
    for (size_t i = 0, offset = 0; has_quotes && i < reader->cells.count; i++) {
        reader->cells.items[i].bytes = buffer_text(&reader->unquoted).bytes + offset;
        offset += reader->cells.items[i].length;
    }
    *is_valid = !has_quoted_cell || !has_bare_quote;
    return reader->unquoted.failed ? FAIL_MEMORY(error) : DIBS_OK;
}

static dibs_status split_row(row_reader *reader, dibs_text line, dibs_error *error) {
    uint64_t first_line = reader->source->line;
    if (reader->dialect.aligned) {
        reader->cells.count = 0;
        TRY(ARRAY_RESERVE(&reader->cells, reader->dialect.aligned->column_count)
                ? DIBS_OK
                : FAIL_MEMORY(error));
        return aligned_table_split(reader->dialect.aligned, line, &reader->cells,
                                   &reader->is_continued)
                   ? DIBS_OK
                   : FAIL_AT(error, first_line,
                             "does not fit the table's columns; export the table as CSV");
    }
    char delimiter = reader->dialect.delimiter;
    bool is_valid;
    if (reader->dialect.has_quotes &&
        (delimiter ? text_contains(line, '"') : line.bytes[0] == '"')) {
        reader->has_read_ahead = false;
        TRY(split_cells(reader, line, true, &is_valid, error));
        if (is_valid) {
            return DIBS_OK;
        }
        /* In a plain list, or a database's tabs or pipes, a misplaced quote is literal. */
        bool may_be_text = delimiter == '\t' || delimiter == '|';
        if (delimiter && (!may_be_text || reader->has_read_ahead)) {
            return FAIL_AT(
                error, first_line, "a quote is not closed, or not doubled inside quotes%s",
                may_be_text ? "; if quotes are text here, give --format copy, mysql or sqlite"
                            : "");
        }
    }
    return split_cells(reader, line, false, &is_valid, error);
}

/* Matches psql's "(3 rows)", in any language, and mysql's "3 rows in set (0.00 sec)". A delimited
 * row can look the same, so there the count must be right. */
static bool is_footer(const row_reader *reader, dibs_text line) {
    if (line.bytes[line.length - 1] != ')') {
        return false;
    }
    bool is_psql = text_consume_prefix(&line, TEXT("("));
    dibs_text digits = {line.bytes, count_leading_digits(line)};
    uint64_t row_count;
    if (!text_parse_uint(digits, UINT64_MAX, &row_count) ||
        !text_starts_with(text_slice_from(line, digits.length),
                          is_psql ? TEXT(" ") : TEXT(" row")) ||
        text_contains(line, ',') || text_contains(line, '|') || text_contains(line, '\t')) {
        return false;
    }
    return reader->dialect.aligned || (reader->dialect.may_have_footer && reader->header_line &&
                                       row_count == reader->source->line - reader->header_line - 1);
}

/* Returns true, and counts the line, if it surrounds the table and is not a row. */
static bool skip_decoration(row_reader *reader, dibs_text line) {
    const aligned_table *aligned = reader->dialect.aligned;
    if (aligned && is_border_line(line)) {
        /* Without a frame, this could also be a row of dashes, unless it follows the header. */
        reader->ignored_line_count +=
            !aligned->has_frame && reader->source->line != reader->header_line + 1;
        return true;
    }
    if (is_footer(reader, line)) {
        reader->header_line = 0;
    } else if (!reader->dialect.is_fenced || !text_starts_with(line, TEXT("```"))) {
        reader->header_line = reader->header_line ? reader->header_line : reader->source->line;
        return false;
    }
    reader->ignored_line_count++;
    return true;
}

static bool is_blank_row(const row *candidate) {
    for (size_t i = 0; i < candidate->count; i++) {
        if (!cell_is_blank(candidate->cells[i])) {
            return false;
        }
    }
    return true;
}

dibs_status rows_next(row_reader *reader, row *next, dibs_error *error) {
    for (;;) {
        dibs_text line;
        TRY(source_next(reader->source, &line, error));
        *next = (row){.line = reader->source->line, .is_continuation = reader->is_continued};
        if (!line.bytes) {
            return DIBS_OK;
        }
        /* Concatenated files have byte-order marks in the middle. */
        if (!reader->dialect.is_verbatim) {
            line = text_strip_bom(line);
        }
        if (!line.length || skip_decoration(reader, line)) {
            continue;
        }
        TRY(split_row(reader, line, error));
        next->cells = reader->cells.items;
        next->count = reader->cells.count;
        if (!is_blank_row(next)) {
            return DIBS_OK;
        }
    }
}

void rows_free(row_reader *reader) {
    ARRAY_FREE(&reader->cells);
    buffer_free(&reader->unquoted);
}
