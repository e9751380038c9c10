/* Detects a table's delimiter, header, and name and owner columns from its first rows. */
#ifndef DIBS_FORMATS_LAYOUT_H
#define DIBS_FORMATS_LAYOUT_H

#include "formats/column_names.h"
#include "formats/name_list.h"
#include "formats/row_reader.h"

#define SAMPLE_ROWS 100

/* Copies of a table's first rows. */
typedef struct sample {
    size_t count;
    row rows[SAMPLE_ROWS];
    text_list cells; /* of all the rows */
} sample;

/* A syntax error only ends the sample, and is reported when the rows are read. Free the sample even
 * after a failure. */
dibs_status sample_read(text_source preview, dialect syntax, sample *head, dibs_error *error);
void sample_free(sample *head);

/* Sets `delimiter` to the one that best splits the lines into a table, or to 0 for a plain list. */
dibs_status sample_detect_delimiter(text_source preview, char *delimiter, dibs_error *error);

typedef struct column {
    size_t index;         /* or NO_COLUMN */
    bool is_padded;       /* the spaces around its cells are not part of the values */
    bool has_apostrophes; /* its cells start with the spreadsheet escape ' */
} column;

typedef struct layout {
    uint64_t first_line; /* of the header, or else of the data */
    const row *header;   /* in the sample; or NULL */
    size_t width;
    column name;
    column owner;
} layout;

/* `is_tabular` is true if the file is known to be a table, even with one column. `head` must not be
 * empty. */
dibs_status layout_detect(const sample *head, const list_options *options, const list_sink *sink,
                          bool is_tabular, layout *result, dibs_error *error);

#endif
