/* Splits lines into rows of cells. */
#ifndef DIBS_FORMATS_ROW_READER_H
#define DIBS_FORMATS_ROW_READER_H

#include "base/buffer.h"
#include "formats/aligned_table.h"
#include "formats/text_source.h"

#define MAX_COLUMNS 16384

typedef enum backslash_mode {
    BACKSLASH_LITERAL,
    BACKSLASH_ESCAPES,
    BACKSLASH_UNKNOWN, /* tab-delimited, and the producer is unknown */
} backslash_mode;

typedef struct dialect {
    char delimiter; /* or 0, for one column or an aligned table */
    bool has_quotes;
    bool is_verbatim;     /* every line is a name, whatever it looks like */
    bool may_have_footer; /* psql's "(3 rows)" */
    bool is_fenced;       /* the file starts with a Markdown code fence */
    backslash_mode backslash;
    const aligned_table *aligned; /* or NULL */
} dialect;

typedef struct row {
    const dibs_text *cells;
    size_t count; /* 0 after the last row */
    uint64_t line;
    bool is_continuation; /* it continues the previous row of an aligned table */
} row;

/* Initialize `source` and `dialect`, and zero the rest. */
typedef struct row_reader {
    text_source *source;
    dialect dialect;
    text_array cells;
    buffer unquoted;      /* the bytes of the cells, if the row has quotes */
    bool has_read_ahead;  /* a quoted cell ran past the first line, which is no longer valid */
    bool is_continued;    /* a cell of an aligned row continues on the next line */
    uint64_t header_line; /* of the first row since the last footer, or 0 */
    uint64_t ignored_line_count; /* footers, fences and borders that could have been rows */
} row_reader;

/* Reads the next row, skipping blank rows, borders and footers. It is valid until the next call. */
dibs_status rows_next(row_reader *reader, row *next, dibs_error *error);
void rows_free(row_reader *reader);

/* Returns an empty cell if the row is too short. */
static inline dibs_text row_get_cell(const row *source, size_t column) {
    return column < source->count ? source->cells[column] : TEXT("");
}

#endif
