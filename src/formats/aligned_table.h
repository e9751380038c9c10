/* Tables with borders and padded columns, as psql, mysql and sqlite3 print them. */
#ifndef DIBS_FORMATS_ALIGNED_TABLE_H
#define DIBS_FORMATS_ALIGNED_TABLE_H

#include "base/text_list.h"
#include "formats/text_source.h"

#define MAX_ALIGNED_COLUMNS 2000
#define ALIGNED_DETECTION_LINES 12

typedef struct aligned_table {
    size_t column_count;
    bool has_frame; /* lines start and end with a pipe */
    bool has_pipes; /* pipes delimit the columns, not only spaces */
    uint64_t first_line;
    bool has_header;
    uint32_t column_ends[MAX_ALIGNED_COLUMNS]; /* the display position after each column */
} aligned_table;

/* Looks for a border line in the first lines, and measures the columns from it. */
bool aligned_table_detect(text_source preview, aligned_table *table);

bool is_border_line(dibs_text line);

/* Splits `line` into trimmed cells; `cells` must be empty, with capacity for every column. Returns
 * false if the line does not fit. Sets `is_continued` if a cell continues on the next line. */
bool aligned_table_split(const aligned_table *table, dibs_text line, text_array *cells,
                         bool *is_continued);

#endif
