/* dibs import and dibs export */
#include "cli/commands/context.h"
#include "cli/commands/import_report.h"
#include "cli/io/progress.h"
#include "formats/export_format.h"

enum {
    ROWS_PER_PROGRESS_UPDATE = 1 << 16,
    BYTES_PER_WRITE = 64 << 10,
};

/* dibs import */

typedef struct importer {
    dibs_import *import;
    uint64_t row_count;
    bool is_export;
    progress progress;
    import_report report;
} importer;

static dibs_status add_record(void *context, const dibs_record *record, uint64_t line,
                              dibs_error *error) {
    importer *state = context;
    if (++state->row_count % ROWS_PER_PROGRESS_UPDATE == 0) {
        progress_show(&state->progress, "reading", state->row_count, 0);
    }
    dibs_status status = dibs_import_add(state->import, record, line, error);
    if (status == DIBS_ERROR_ARGUMENT) {
        error_prepend(error, "line %" PRIu64, line);
    }
    return status;
}

static dibs_status add_setting(void *context, dibs_setting setting, dibs_error *error) {
    importer *state = context;
    state->is_export = true;
    return dibs_import_set_policy(state->import, setting, error);
}

static dibs_status add_reserved(void *context, dibs_text entry, dibs_error *error) {
    return dibs_import_reserve(((importer *)context)->import, entry, error);
}

static dibs_status add_account(void *context, const dibs_account *account, dibs_error *error) {
    return dibs_import_add_account(((importer *)context)->import, account, error);
}

static bool add_note(void *context, const dibs_import_note *note) {
    return report_add(&((importer *)context)->report, note);
}

static void show_progress(void *context, const char *step, uint64_t done, uint64_t total) {
    progress_show(&((importer *)context)->progress, step, done, total);
}

static dibs_status import_list(const invocation *args, importer *state, dibs_error *error) {
    const char *path = get_operand(args, 0);
    const char *report_path = get_option(args, "report");
    dibs_import_options options = {has_option(args, "dry-run"), add_note, show_progress, state};
    TRY(dibs_import_begin(get_store_location(args), &options, &state->import, error));
    list_sink sink = {state,       NULL,         add_record,
                      add_setting, add_reserved, .add_account = add_account};
    TRY(read_name_list(args, (list_options){path, .owner_column = get_option(args, "owner-column")},
                       &sink, error));
    /* A producer that failed must not leave a store in which every name is free. */
    if (state->row_count == 0 && !state->is_export) {
        return FAIL(error, DIBS_ERROR_FORMAT, "%s",
                    sink.counts.nameless
                        ? "no row has a name in that column; see --column"
                        : "the input has no names; 'dibs init' creates an empty store");
    }
    TRY(report_path
            ? report_open(&state->report, report_path, path, get_store_location(args), error)
            : DIBS_OK);
    dibs_import_summary summary;
    TRY(dibs_import_commit(state->import, &summary, error));
    progress_clear(&state->progress);
    if (!text_equal(dibs_text_of(report_path), TEXT("-"))) {
        report_print_summary(&state->report, &summary, &sink.counts, options.dry_run,
                             has_option(args, "json"));
    }
    return DIBS_OK;
}

static exit_status run_import(const invocation *args) {
    importer state = {.progress = progress_start()};
    dibs_error error;
    dibs_status status = import_list(args, &state, &error);
    progress_clear(&state.progress);
    dibs_import_free(state.import);
    /* A failed write to the report is the cause of any error that followed it. */
    if (report_close(&state.report, &error) != DIBS_OK) {
        status = error.status;
    }
    return status == DIBS_OK ? EXIT_YES : print_error("%s", error.message);
}

const command import_command = {
    .name = "import",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Import existing users' names, creating the store if necessary",
    .details =
        "Reads one name per line, a table from a spreadsheet or a database, JSON, or an export, "
        "optionally compressed with gzip; - is standard input. Names that break the policy or "
        "collide are imported and reported. An import is atomic and safe to repeat.",
    .example = "dibs import users.csv --column username --owner-column id",
    .options =
        (const command_option[]){
            LIST_OPTIONS,
            {"owner-column", 0, "C", "the column with your ids for the users", false},
            {"dry-run", 0, NULL, "report, but change nothing", false},
            {"report", 0, "FILE", "list every finding in this CSV file", false},
            {0},
        },
    .run = run_import,
};

/* dibs export */

typedef struct exporter {
    buffer lines;
    uint64_t entry_count;
    bool has_accounts;
} exporter;

static bool count_entry(exporter *state) {
    state->entry_count++;
    return state->lines.length < BYTES_PER_WRITE || output_buffer(&state->lines);
}

static bool write_setting(void *state, dibs_setting setting) {
    export_write_setting(&((exporter *)state)->lines, setting);
    return count_entry(state);
}

static bool write_reserved(void *state, dibs_text entry) {
    export_write_reserved(&((exporter *)state)->lines, entry);
    return count_entry(state);
}

static bool write_record(void *state, const dibs_record *record) {
    export_write_record(&((exporter *)state)->lines, record);
    return count_entry(state);
}

static bool write_account(void *context, const dibs_account *account) {
    exporter *state = context;
    state->has_accounts = true;
    export_write_account(&state->lines, account);
    return count_entry(state);
}

static dibs_status export_registry(command_context *context, dibs_error *error) {
    exporter state = {0};
    dibs_exporter writers = {write_setting, write_reserved, write_record, &state, write_account};
    export_write_header(&state.lines);
    dibs_status status = dibs_registry_export(context->registry, &writers, error);
    if (status == DIBS_OK) {
        export_write_trailer(&state.lines, state.entry_count);
    }
    /* Also after a failure: the missing trailer makes import reject the file. */
    output_buffer(&state.lines);
    buffer_free(&state.lines);
    if (state.has_accounts) {
        print_warning("the export includes password hashes; keep it private");
    }
    return status;
}

static exit_status run_export(const invocation *args) {
    return run_with_registry(args, export_registry);
}

const command export_command = {
    .name = "export",
    .summary = "Print the whole registry as JSON Lines",
    .details = "Prints a consistent snapshot of the policy, the reserved names, every owned, held "
               "and cooling name, and any "
               "accounts. 'dibs import' reads it back, into SQLite or PostgreSQL.",
    .example = "dibs export > names.jsonl",
    .run = run_export,
};
