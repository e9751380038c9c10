/* Detects a list's format from its first lines, and calls the reader for that format. */
#include "formats/name_list.h"

#include "formats/cell.h"
#include "formats/export_format.h"
#include "formats/json_reader.h"
#include "formats/layout.h"
#include "formats/table_reader.h"

#include <strings.h>

enum {
    SIGNATURE_LINE_COUNT = 5
};

typedef enum format_kind {
    FORMAT_UNKNOWN,
    FORMAT_DELIMITED,
    FORMAT_CSV, /* delimited, by a delimiter that is still to be detected */
    FORMAT_ALIGNED,
    FORMAT_JSON,
    FORMAT_EXPORT,
} format_kind;

typedef struct list_format {
    const char *name;
    format_kind kind;
    dialect dialect;
    const char *null;
    header_mode header;
} list_format;

static const list_format formats[] = {
    {.dialect = {.has_quotes = true, .may_have_footer = true}},
    {"lines", FORMAT_DELIMITED, {.is_verbatim = true}, .header = HEADER_ABSENT},
    {"csv", FORMAT_CSV, .dialect = {.has_quotes = true}},
    {"tsv", FORMAT_DELIMITED, .dialect = {.delimiter = '\t', .has_quotes = true}},
    {"jsonl", .kind = FORMAT_JSON},
    {"aligned", .kind = FORMAT_ALIGNED},
    {"copy", FORMAT_DELIMITED, .dialect = {.delimiter = '\t', .backslash = BACKSLASH_ESCAPES}},
    {"mysql",
     FORMAT_DELIMITED,
     {.delimiter = '\t', .backslash = BACKSLASH_ESCAPES},
     .null = "NULL"},
    {"sqlite", FORMAT_DELIMITED, .dialect = {.delimiter = '|', .may_have_footer = true}},
};

/* Text formats that would otherwise be misread as a list or a table. */
static const struct {
    const char *prefix;
    const char *description;
} unsupported_formats[] = {
    {"-[ RECORD ", "psql's expanded output"},
    {"*************************** 1. row", "mysql's vertical output"},
    {"-- PostgreSQL database dump", "an SQL dump"},
    {"-- MySQL dump", "an SQL dump"},
    {"-- MariaDB dump", "an SQL dump"},
    {"CREATE TABLE ", "an SQL dump"},
    {"INSERT INTO ", "an SQL dump"},
    {"<?xml ", "XML"},
    {"<!DOCTYPE ", "HTML"},
    {"<!doctype ", "HTML"},
    {"<html>", "HTML"},
    {"<table ", "HTML"},
    {"<TABLE ", "HTML"},
    {"<TR><T", "HTML"},
    {"{\\rtf", "rich text"},
};

static const char *describe_unsupported_format(dibs_text line) {
    for (size_t i = 0; i < COUNT_OF(unsupported_formats); i++) {
        if (text_starts_with(line, dibs_text_of(unsupported_formats[i].prefix))) {
            return unsupported_formats[i].description;
        }
    }
    const char *equals = text_find(line, TEXT(" = "));
    if (equals && get_column_rank((dibs_text){line.bytes, equals - line.bytes}) != COLUMN_UNKNOWN) {
        return "sqlite3's line mode";
    }
    return text_ends_with(line, TEXT("\x1E")) ? "sqlite3's ascii mode" : NULL;
}

static dibs_status reject_unsupported_format(text_source preview, dibs_error *error) {
    for (dibs_text line; preview.line < SIGNATURE_LINE_COUNT && preview_next(&preview, &line);) {
        const char *description = describe_unsupported_format(line);
        if (description) {
            return FAIL_AT(error, preview.line, "this is %s; export the table as CSV", description);
        }
    }
    return DIBS_OK;
}

static dibs_status find_format(const char *name, list_format *format, dibs_error *error) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (!name || (formats[i].name && strcasecmp(name, formats[i].name) == 0)) {
            *format = formats[i];
            return DIBS_OK;
        }
    }
    return FAIL(
        error, DIBS_ERROR_ARGUMENT,
        "unknown --format '%s'; it takes lines, csv, tsv, jsonl, aligned, copy, mysql or sqlite",
        name);
}

/* Ignores case and a final ".gz". */
static bool has_extension(const char *path, const char *extension) {
    dibs_text name = dibs_text_of(path);
    name.length -= text_ends_with(name, TEXT(".gz")) ? strlen(".gz") : 0;
    size_t length = strlen(extension);
    return name.length > length && strncasecmp(path + name.length - length, extension, length) == 0;
}

static dibs_status detect_delimiter(text_source preview, const char *path, list_format *format,
                                    dibs_error *error) {
    char *delimiter = &format->dialect.delimiter;
    TRY(sample_detect_delimiter(preview, delimiter, error));
    if (!*delimiter && (format->kind == FORMAT_CSV || has_extension(path, ".csv"))) {
        *delimiter = ',';
    } else if (!*delimiter && has_extension(path, ".tsv")) {
        *delimiter = '\t';
    }
    if (format->kind == FORMAT_UNKNOWN && *delimiter == '\t') {
        format->dialect.backslash = BACKSLASH_UNKNOWN;
    }
    return DIBS_OK;
}

/* Completes `format`, which is what --format named, from the first lines. */
static dibs_status detect_format(text_source preview, dibs_text first_line,
                                 const list_options *options, list_format *format,
                                 aligned_table *aligned, dibs_error *error) {
    bool is_unknown = format->kind == FORMAT_UNKNOWN;
    if (format->kind == FORMAT_JSON || (is_unknown && (json_matches_first_line(first_line) ||
                                                       has_extension(options->path, ".jsonl")))) {
        format->kind = export_matches_first_line(first_line) ? FORMAT_EXPORT : FORMAT_JSON;
        return DIBS_OK;
    }
    TRY(is_unknown ? reject_unsupported_format(preview, error) : DIBS_OK);
    if ((format->kind == FORMAT_ALIGNED || (is_unknown && !options->delimiter)) &&
        aligned_table_detect(preview, aligned)) {
        format->dialect = (dialect){.aligned = aligned};
        format->header = aligned->has_header ? HEADER_PRESENT : HEADER_UNKNOWN;
    } else if (format->kind == FORMAT_ALIGNED) {
        return FAIL(error, DIBS_ERROR_FORMAT,
                    "--format aligned: no header separator (---+---) in the first %d lines",
                    ALIGNED_DETECTION_LINES);
    } else if (options->delimiter) {
        format->dialect.delimiter = options->delimiter;
    } else if (format->kind != FORMAT_DELIMITED) {
        TRY(detect_delimiter(preview, options->path, format, error));
    }
    format->dialect.is_fenced =
        !format->dialect.is_verbatim && text_starts_with(first_line, TEXT("```"));
    return DIBS_OK;
}

/* Skips any number of blank lines, and returns the next line without consuming it. */
static dibs_status peek_first_line(text_source *source, dibs_text *line, dibs_error *error) {
    for (;;) {
        text_source preview = source_preview(source);
        if (!preview_next(&preview, line) || !cell_is_blank(*line)) {
            return DIBS_OK;
        }
        TRY(source_next(source, line, error));
        TRY(source->buffered.length ? DIBS_OK : source_refill(source, error));
    }
}

static dibs_status read_source(text_source *source, list_format format, list_options options,
                               list_sink *sink, dibs_error *error) {
    dibs_text first_line;
    TRY(peek_first_line(source, &first_line, error));
    if (!first_line.bytes) {
        return DIBS_OK;
    }
    aligned_table aligned;
    TRY(detect_format(source_preview(source), first_line, &options, &format, &aligned, error));
    if (format.kind == FORMAT_EXPORT) {
        return export_read(source, sink, error);
    }
    if (format.kind == FORMAT_JSON) {
        return json_read(source, &options, sink, error);
    }
    options.header = options.header == HEADER_UNKNOWN ? format.header : options.header;
    options.null = options.null ? options.null : format.null;
    return table_read(source, format.dialect, &options, sink, error);
}

dibs_status name_list_read(const list_options *options, list_sink *sink, dibs_error *error) {
    list_format format;
    TRY(find_format(options->format, &format, error));
    input *file;
    TRY(input_open(options->path, &file, error));
    text_source source;
    dibs_status status = source_open(&source, file, options->encoding, error);
    if (status == DIBS_OK) {
        status = read_source(&source, format, *options, sink, error);
    }
    if (status == DIBS_ERROR_FORMAT || status == DIBS_ERROR_ARGUMENT) {
        error_prepend(error, "%s", input_get_name(file));
    }
    source_close(&source);
    input_close(file);
    return status;
}
