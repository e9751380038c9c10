/* Reports an import's findings: a summary, and optionally a CSV file of all of them. */
#include "cli/commands/import_report.h"

#include "cli/commands/context.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EXAMPLES_PER_FINDING = 3
};

static const char *const finding_descriptions[DIBS_FINDING_KINDS] = {
    [DIBS_FINDING_INVALID] = "kept, though against the policy",
    [DIBS_FINDING_RESERVED] = "kept, though reserved",
    [DIBS_FINDING_EQUAL] = "kept, though colliding with an equal name",
    [DIBS_FINDING_SIMILAR] = "kept, though colliding with a similar name",
    [DIBS_FINDING_SECOND_NAME] = "kept without an owner, who has a name already",
    [DIBS_FINDING_DUPLICATE] = "skipped as a duplicate of an earlier row",
    [DIBS_FINDING_CONFLICT] = "skipped, as the same name has another owner",
    [DIBS_FINDING_SUPERSEDED] = "skipped, as a later claim, hold or release precludes it",
};

static dibs_status fail_report_write(const import_report *report, dibs_error *error) {
    return FAIL(error, DIBS_ERROR_IO, "cannot write the report %s: %s", report->path,
                strerror(report->error_number));
}

static bool is_same_file(const struct stat *file, const char *path, const char *suffix) {
    char full_path[PATH_MAX + 16];
    struct stat other;
    snprintf(full_path, sizeof full_path, "%s%s", path, suffix);
    return stat(full_path, &other) == 0 && file->st_dev == other.st_dev &&
           file->st_ino == other.st_ino;
}

static bool is_store_file(const struct stat *file, const char *location) {
    /* SQLite keeps its other files beside the target of a symbolic link. */
    char resolved[PATH_MAX];
    const char *path = realpath(location, resolved) ? resolved : location;
    return is_same_file(file, path, "") || is_same_file(file, path, "-wal") ||
           is_same_file(file, path, "-shm") || is_same_file(file, path, "-journal");
}

/* Opens the file without truncating it, to identify it by inode first. */
static dibs_status open_report_file(import_report *report, const char *input_path,
                                    const char *store_location, dibs_error *error) {
    bool is_new = access(report->path, F_OK) != 0;
    int descriptor = open(report->path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    struct stat file;
    report->file = descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
    if (!report->file || fstat(descriptor, &file) != 0) {
        report->error_number = errno;
        return fail_report_write(report, error);
    }
    if (!S_ISREG(file.st_mode)) {
        return DIBS_OK;
    }
    bool is_input =
        is_same_file(&file, strcmp(input_path, "-") == 0 ? "/dev/stdin" : input_path, "");
    if (is_input || is_store_file(&file, store_location)) {
        char created[PATH_MAX];
        if (is_new && realpath(report->path, created)) {
            unlink(created);
        }
        return FAIL(error, DIBS_ERROR_ARGUMENT, "--report %s would overwrite the %s", report->path,
                    is_input ? "file to import" : "store");
    }
    report->error_number = ftruncate(descriptor, 0) == 0 ? 0 : errno;
    return report->error_number ? fail_report_write(report, error) : DIBS_OK;
}

dibs_status report_open(import_report *report, const char *path, const char *input_path,
                        const char *store_location, dibs_error *error) {
    report->path = path;
    report->file = stdout;
    if (strcmp(path, "-") != 0) {
        report->file = NULL;
        TRY(open_report_file(report, input_path, store_location, error));
    }
    struct stat file;
    /* Flushed now, so that a full disk is found before the import and not after it. */
    if (fputs("line,finding,reason,name,owner,other\n", report->file) < 0 ||
        fflush(report->file) != 0 || fstat(fileno(report->file), &file) != 0 ||
        (!S_ISREG(file.st_mode) && !(report->spool = tmpfile()))) {
        report->error_number = errno;
        return fail_report_write(report, error);
    }
    return DIBS_OK;
}

static void add_example(buffer *examples, const dibs_import_note *note, const char *reason) {
    buffer_format(examples, "    line %" PRIu64 ": ", note->line);
    escape_field(examples, note->name);
    dibs_text detail = reason ? dibs_text_of(reason) : note->other;
    if (detail.length) {
        APPEND(examples, " (");
        escape_field(examples, detail);
        APPEND(examples, ")");
    }
    APPEND(examples, "\n");
}

bool report_add(import_report *report, const dibs_import_note *note) {
    const char *reason = dibs_reason_name(note->reason);
    if (report->counts[note->finding]++ < EXAMPLES_PER_FINDING) {
        add_example(&report->examples[note->finding], note, reason);
    }
    if (!report->file) {
        return true;
    }
    buffer *line = &report->line;
    line->length = 0;
    dibs_text cells[] = {note->name, note->owner, note->other};
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        APPEND(line, ",");
        escape_cell(line, cells[i]);
    }
    if (line->failed ||
        fprintf(report->spool ? report->spool : report->file, "%" PRIu64 ",%s,%s%.*s\n", note->line,
                dibs_finding_name(note->finding), reason ? reason : "",
                TEXT_ARGUMENTS(buffer_text(line))) < 0) {
        report->error_number = line->failed ? ENOMEM : errno;
    }
    return !report->error_number;
}

static bool copy_spool(FILE *spool, FILE *target) {
    char bytes[1 << 16];
    bool is_copied = fseek(spool, 0, SEEK_SET) == 0;
    for (size_t length; is_copied && (length = fread(bytes, 1, sizeof bytes, spool)) > 0;) {
        is_copied = target == stdout ? (output_bytes(bytes, length), true)
                                     : fwrite(bytes, 1, length, target) == length;
    }
    return is_copied && !ferror(spool);
}

dibs_status report_close(import_report *report, dibs_error *error) {
    if (report->spool) {
        report->error_number = report->error_number || copy_spool(report->spool, report->file)
                                   ? report->error_number
                                   : errno;
        fclose(report->spool);
    }
    if (report->file && report->file != stdout && fclose(report->file) != 0 &&
        !report->error_number) {
        report->error_number = errno;
    }
    buffer_free(&report->line);
    for (dibs_finding kind = 0; kind < DIBS_FINDING_KINDS; kind++) {
        buffer_free(&report->examples[kind]);
    }
    return report->error_number ? fail_report_write(report, error) : DIBS_OK;
}

static void print_json_summary(const dibs_import_summary *summary, const list_counts *counts,
                               bool is_dry_run) {
    buffer line = {0};
    json_begin_object(&line, NULL);
    json_write_bool(&line, "dry_run", is_dry_run);
    json_write_bool(&line, "created", summary->created);
    json_write_uint(&line, "rows", summary->rows);
    json_write_uint(&line, "added", summary->added);
    json_write_uint(&line, "adopted", summary->adopted);
    json_write_uint(&line, "unchanged", summary->unchanged);
    json_write_uint(&line, "skipped", summary->skipped);
    json_write_uint(&line, "nameless", counts->nameless);
    json_write_uint(&line, "ignored_lines", counts->ignored_lines);
    json_write_uint(&line, "accounts", summary->accounts);
    json_begin_object(&line, "findings");
    for (dibs_finding kind = 0; kind < DIBS_FINDING_KINDS; kind++) {
        json_write_uint(&line, dibs_finding_name(kind), summary->findings[kind]);
    }
    json_end_object(&line);
    print_json_object(&line);
}

static void print_count(uint64_t count, const char *description) {
    if (count) {
        output_format("  %" PRIu64 " %s\n", count, description);
    }
}

void report_print_summary(import_report *report, const dibs_import_summary *summary,
                          const list_counts *counts, bool is_dry_run, bool is_json) {
    if (is_json) {
        print_json_summary(summary, counts, is_dry_run);
        return;
    }
    output_format("%s %" PRIu64 " name%s from %" PRIu64 " row%s%s.\n",
                  is_dry_run ? "Would import" : "Imported", summary->added,
                  summary->added == 1 ? "" : "s", summary->rows, summary->rows == 1 ? "" : "s",
                  summary->created ? " into a new store" : "");
    print_count(summary->unchanged, "already there");
    print_count(summary->adopted, "already there, and now with an owner");
    print_count(summary->accounts, "with a sign-up account");
    print_count(counts->nameless, "more skipped for having no name");
    print_count(counts->ignored_lines,
                "more skipped as a title, repeated header, row count or code fence");
    bool has_unlisted = false;
    for (dibs_finding kind = 0; kind < DIBS_FINDING_KINDS; kind++) {
        print_count(summary->findings[kind], finding_descriptions[kind]);
        output_buffer(&report->examples[kind]);
        has_unlisted |= summary->findings[kind] > EXAMPLES_PER_FINDING;
    }
    if (has_unlisted && !report->path) {
        output_format("--report FILE lists them all.\n");
    }
}
