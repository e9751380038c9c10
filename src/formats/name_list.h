/*
 * Reads a list of names as people and databases save it: one per line, a table, JSON or an export.
 * Every non-blank line becomes a record or is counted. What was detected is passed to `notify`;
 * what is ambiguous is an error that names the option to give.
 */
#ifndef DIBS_FORMATS_NAME_LIST_H
#define DIBS_FORMATS_NAME_LIST_H

#include <dibs/types.h>

typedef enum header_mode {
    HEADER_UNKNOWN,
    HEADER_PRESENT,
    HEADER_ABSENT,
} header_mode;

/* Any field but `path` may be zero. */
typedef struct list_options {
    const char *path; /* "-" is standard input */
    const char *format;
    const char *encoding;
    const char *column; /* a column name, a dotted JSON path, or a number from 1 */
    const char *owner_column;
    const char *null; /* the text of a missing value */
    char delimiter;
    header_mode header;
} list_options;

typedef struct list_counts {
    uint64_t nameless;       /* rows with other cells but no name */
    uint64_t ignored_lines;  /* titles, repeated headers, row counts and code fences */
    uint64_t null_words;     /* names and owners spelled NULL, which were kept */
    uint64_t decimal_owners; /* ids such as 12.0 or 1.2E+11, which a spreadsheet may have changed */
    uint64_t escaped_cells;  /* cells whose spreadsheet escape was removed */
} list_counts;

/* Receives what is read. The last three functions are for exports, which fail if they are NULL. */
typedef struct list_sink {
    void *context;
    __attribute__((format(printf, 1, 2))) void (*notify)(const char *format, ...);
    dibs_status (*add_record)(void *context, const dibs_record *record, uint64_t line,
                              dibs_error *error);
    dibs_status (*add_setting)(void *context, dibs_setting setting, dibs_error *error);
    dibs_status (*add_reserved)(void *context, dibs_text entry, dibs_error *error);
    dibs_status (*add_account)(void *context, const dibs_account *account, dibs_error *error);
    list_counts counts;
} list_sink;

dibs_status name_list_read(const list_options *options, list_sink *sink, dibs_error *error);

#endif
