/* dibs follow */
#include "cli/commands/context.h"
#include "registry/table.h"

static store_table get_table_options(const invocation *args) {
    return (store_table){get_option(args, "table"), get_option(args, "column"),
                         get_option(args, "owner-column")};
}

static dibs_status print_script(command_context *context, dibs_error *error) {
    store_table table = get_table_options(context->args);
    buffer script = {0};
    dibs_status status = table_script(
        context->registry, has_option(context->args, "stop") ? NULL : &table, &script, error);
    if (status == DIBS_OK && context->is_json) {
        print_json_string("sql", dibs_text_of(script.bytes));
    } else if (status == DIBS_OK) {
        output_format("%s", script.bytes);
    }
    buffer_free(&script);
    return status;
}

static dibs_status stop_following(command_context *context, dibs_error *error) {
    bool was_following;
    TRY(table_stop(context->registry, &was_following, error));
    if (context->is_json) {
        print_json_bool("stopped", was_following);
    } else {
        output_format("%s\n", was_following ? "Stopped following the table. Its names are kept."
                                            : "No table was being followed.");
    }
    return DIBS_OK;
}

static dibs_status start_following(command_context *context, dibs_error *error) {
    store_table table = get_table_options(context->args);
    table_summary summary;
    TRY(table_follow(context->registry, &table, &summary, error));
    if (!summary.unique_names) {
        print_warning(
            "%s has no unique index: two rows may share a name, which dibs gives one owner",
            table.name_column);
    }
    if (!summary.unique_owners) {
        print_warning(
            "%s has no unique index: if two rows share an id, one name is kept without an owner",
            table.owner_column);
    }
    const uint64_t *findings = summary.copied.findings;
    statistic statistics[] = {
        {"rows", .count = summary.copied.rows},
        {"added", .count = summary.copied.added},
        {"invalid", .count = findings[DIBS_FINDING_INVALID]},
        {"reserved", .count = findings[DIBS_FINDING_RESERVED]},
        {"colliding", .count = findings[DIBS_FINDING_EQUAL] + findings[DIBS_FINDING_SIMILAR]},
        {"conflicting", .count = findings[DIBS_FINDING_CONFLICT] +
                                 findings[DIBS_FINDING_SECOND_NAME] +
                                 findings[DIBS_FINDING_SUPERSEDED]},
        {"ownerless", .count = summary.ownerless},
        {"unstorable", .count = summary.unstorable},
    };
    print_statistics(context, statistics, COUNT_OF(statistics));
    return DIBS_OK;
}

static exit_status run_follow(const invocation *args) {
    bool is_stop = has_option(args, "stop");
    store_table table = get_table_options(args);
    if (!is_stop && !(table.table && table.name_column && table.owner_column)) {
        return print_error("follow needs --table, --column and --owner-column, or else --stop");
    }
    if (!store_is_remote(get_store_location(args))) {
        return print_error("follow needs --db postgres://..., the PostgreSQL database that has the "
                           "table; with any other, import once and then claim");
    }
    if (has_option(args, "print-sql")) {
        return run_with_registry(args, print_script);
    }
    return run_with_registry(args, is_stop ? stop_following : start_following);
}

const command follow_command = {
    .name = "follow",
    .operands = "--table T --column C --owner-column C",
    .summary = "Synchronize with your users table in PostgreSQL",
    .details = "Installs triggers that queue the table's changes, and copies its existing rows. "
               "Running servers then apply the queue. The table must be in the store's "
               "database; run 'dibs init' first. Safe to repeat.",
    .example = "dibs follow --db postgres://localhost/app --table users --column username "
               "--owner-column id",
    .options =
        (const command_option[]){
            {"table", 0, "T", "the table, as TABLE or SCHEMA.TABLE", false},
            {"column", 0, "C", "the column with the names", false},
            {"owner-column", 0, "C", "the column with your ids for the users", false},
            {"print-sql", 0, NULL, "print the SQL for an administrator, and change nothing", false},
            {"stop", 0, NULL, "remove the triggers, and keep the names", false},
            {0},
        },
    .run = run_follow,
};
