/* Reports an import's findings: a summary, and optionally a CSV file of all of them. */
#ifndef DIBS_CLI_COMMANDS_IMPORT_REPORT_H
#define DIBS_CLI_COMMANDS_IMPORT_REPORT_H

#include "base/buffer.h"
#include "formats/name_list.h"

#include <dibs/import.h>
#include <stdio.h>

/* A zero-initialized report has no file. */
typedef struct import_report {
    const char *path;
    FILE *file;
    FILE *spool; /* holds the rows for a pipe or terminal, which could block the transaction */
    buffer line;
    int error_number;
    uint64_t counts[DIBS_FINDING_KINDS];
    buffer examples[DIBS_FINDING_KINDS]; /* lines for the summary */
} import_report;

/* "-" is standard output. Refuses to overwrite `input_path` or a file of the store. */
dibs_status report_open(import_report *report, const char *path, const char *input_path,
                        const char *store_location, dibs_error *error);

/* Returns false if the file cannot be written. */
bool report_add(import_report *report, const dibs_import_note *note);

void report_print_summary(import_report *report, const dibs_import_summary *summary,
                          const list_counts *counts, bool is_dry_run, bool is_json);

/* Completes the file and frees the report. Fails if any write did. */
dibs_status report_close(import_report *report, dibs_error *error);

#endif
