/* Reads the names and owners of a table, row by row. */
#include "formats/table_reader.h"

#include "formats/cell.h"
#include "formats/layout.h"

typedef struct table_reader {
    row_reader rows;
    layout layout;
    dibs_text null;
    buffer name; /* `name` and `owner` hold the cells after unescaping */
    buffer owner;
    list_counts *counts;
} table_reader;

/* Decodes the escapes of COPY and mysql. Returns false for an unknown escape. */
static bool unescape(dibs_text cell, buffer *unescaped) {
    static const char letters[] = "\\tnrbfv0";
    static const char characters[] = "\\\t\n\r\b\f\v";
    unescaped->length = 0;
    for (size_t i = 0; i < cell.length; i++) {
        const char *byte = &cell.bytes[i];
        if (*byte == '\\') {
            const char *letter = ++i < cell.length ? strchr(letters, cell.bytes[i]) : NULL;
            if (!letter) {
                return false;
            }
            byte = &characters[letter - letters];
        }
        buffer_append(unescaped, byte, 1);
    }
    return true;
}

static dibs_status resolve_backslashes(const table_reader *reader, uint64_t line, buffer *unescaped,
                                       dibs_text *value, dibs_error *error) {
    bool has_escapes = reader->rows.dialect.backslash == BACKSLASH_ESCAPES;
    if (unescape(*value, unescaped) != has_escapes) {
        return FAIL_AT(error, line, "the backslash in '%.*s' %s; give --format tsv to keep it%s",
                       CELL_ARGUMENTS(*value),
                       has_escapes ? "is not a valid escape" : "may be an escape",
                       has_escapes ? "" : ", or --format copy or mysql to decode it");
    }
    if (has_escapes) {
        *value = buffer_text(unescaped);
    }
    return unescaped->failed ? FAIL_MEMORY(error) : DIBS_OK;
}

/* Removes what an exporter added to keep a spreadsheet from interpreting a cell: the apostrophe of
 * 'otter or '@otter, or the formula around ="007". */
static dibs_text remove_spreadsheet_escape(table_reader *reader, column field, dibs_text cell) {
    if (cell.length > 1 && cell.bytes[0] == '\'' &&
        (field.has_apostrophes ||
         (reader->rows.dialect.delimiter && strchr("=+-@", cell.bytes[1])))) {
        reader->counts->escaped_cells++;
        return text_slice_from(cell, 1);
    }
    if (cell.length > 3 && text_starts_with(cell, TEXT("=\"")) &&
        text_ends_with(cell, TEXT("\""))) {
        reader->counts->escaped_cells++;
        return (dibs_text){cell.bytes + 2, cell.length - 3};
    }
    return cell;
}

/* Sets `value` to NO_TEXT for a missing value. */
static inline dibs_status read_value(table_reader *reader, const row *source, column field,
                                     buffer *unescaped, dibs_text *value, dibs_error *error) {
    dibs_text cell = row_get_cell(source, field.index);
    dibs_text trimmed = cell_trim(cell);
    if (!trimmed.length || text_equal(trimmed, reader->null) ||
        (field.has_apostrophes && reader->rows.dialect.has_quotes &&
         text_equal(trimmed, TEXT("'")))) {
        *value = NO_TEXT;
        return DIBS_OK;
    }
    *value = field.is_padded && !reader->rows.dialect.is_verbatim ? trimmed : cell;
    /* A database's own formats, which have no quotes, are not written for spreadsheets. */
    if (reader->rows.dialect.has_quotes) {
        *value = remove_spreadsheet_escape(reader, field, *value);
    }
    reader->counts->null_words += trimmed.length == 4 && text_starts_with(trimmed, TEXT("NULL"));
    if (reader->rows.dialect.backslash != BACKSLASH_LITERAL && text_contains(cell, '\\')) {
        return resolve_backslashes(reader, source->line, unescaped, value, error);
    }
    return DIBS_OK;
}

/* Trailing blank cells may be extra or missing. Any other mismatch may have shifted the columns. */
static dibs_status check_width(const layout *columns, const row *source, dibs_error *error) {
    bool is_valid = source->count > columns->name.index &&
                    (source->count > 1 || !cell_is_phrase(source->cells[0]));
    for (size_t i = columns->width; i < source->count; i++) {
        is_valid &= cell_is_blank(source->cells[i]);
    }
    if (!is_valid) {
        return FAIL_AT(error, source->line,
                       "has %zu cell%s where the table has %zu; correct or remove that row",
                       source->count, source->count == 1 ? "" : "s", columns->width);
    }
    return DIBS_OK;
}

/* Concatenated files repeat their header. */
static bool repeats_header(const row *header, const row *source) {
    if (!header || header->count == 1 || source->count != header->count) {
        return false;
    }
    size_t match_count = 0;
    while (match_count < header->count &&
           text_equal(header->cells[match_count], source->cells[match_count])) {
        match_count++;
    }
    return match_count == header->count;
}

static bool is_decimal_number(dibs_text id) {
    size_t digits = count_leading_digits(id);
    dibs_text rest = text_slice_from(id, digits);
    return digits && text_starts_with(rest, TEXT(".")) &&
           (text_equal(rest, TEXT(".0")) || text_contains(rest, '+'));
}

static dibs_status read_row(table_reader *reader, const row *source, const list_sink *sink,
                            dibs_error *error) {
    const layout *columns = &reader->layout;
    if (source->count != columns->width) {
        TRY(check_width(columns, source, error));
    }
    if (repeats_header(columns->header, source)) {
        reader->counts->ignored_lines++;
        return DIBS_OK;
    }
    dibs_record record = {.state = DIBS_OWNED};
    TRY(read_value(reader, source, columns->name, &reader->name, &record.name, error));
    if (columns->owner.index != NO_COLUMN) {
        TRY(read_value(reader, source, columns->owner, &reader->owner, &record.owner, error));
        reader->counts->decimal_owners += record.owner.bytes && is_decimal_number(record.owner);
    }
    if (source->is_continuation && (record.name.bytes || record.owner.bytes)) {
        return FAIL_AT(error, source->line,
                       "a name or owner spans several lines; export the table as CSV");
    }
    if (!record.name.bytes) {
        reader->counts->nameless += !source->is_continuation;
        return DIBS_OK;
    }
    return sink->add_record(sink->context, &record, source->line, error);
}

static dibs_status skip_title(table_reader *reader, uint64_t first_line, dibs_error *error) {
    for (dibs_text line; reader->rows.source->line + 1 < first_line;) {
        TRY(source_next(reader->rows.source, &line, error));
        reader->counts->ignored_lines += !cell_is_blank(line) && !is_border_line(line);
    }
    return DIBS_OK;
}

static dibs_status read_rows(table_reader *reader, const list_sink *sink, dibs_error *error) {
    TRY(skip_title(reader, reader->layout.first_line, error));
    row next;
    if (reader->layout.header) {
        TRY(rows_next(&reader->rows, &next, error));
    }
    for (;;) {
        TRY(rows_next(&reader->rows, &next, error));
        if (!next.count) {
            return DIBS_OK;
        }
        TRY(read_row(reader, &next, sink, error));
    }
}

static dibs_status expect_no_rows(table_reader *reader, dibs_error *error) {
    row next;
    TRY(rows_next(&reader->rows, &next, error));
    return next.count ? FAIL_AT(error, next.line, "too many lines precede the table's first row")
                      : DIBS_OK;
}

dibs_status table_read(text_source *source, dialect syntax, const list_options *options,
                       list_sink *sink, dibs_error *error) {
    table_reader reader = {.rows = {.source = source, .dialect = syntax}, .counts = &sink->counts};
    const char *default_null = syntax.is_verbatim ? NULL : "\\N";
    reader.null = dibs_text_of(options->null ? options->null : default_null);
    TRY(syntax.aligned ? skip_title(&reader, syntax.aligned->first_line, error) : DIBS_OK);
    sample head;
    dibs_status status = sample_read(source_preview(source), syntax, &head, error);
    if (status == DIBS_OK && !head.count) {
        status = expect_no_rows(&reader, error);
    } else if (status == DIBS_OK) {
        status =
            layout_detect(&head, options, sink, syntax.delimiter != '\0', &reader.layout, error);
        status = status == DIBS_OK ? read_rows(&reader, sink, error) : status;
    }
    sink->counts.ignored_lines += reader.rows.ignored_line_count;
    sample_free(&head);
    rows_free(&reader.rows);
    buffer_free(&reader.name);
    buffer_free(&reader.owner);
    return status;
}
