/* dibs init, stats, verify, backup and restore */
#include "cli/commands/context.h"
#include "store/store.h"

#include <errno.h>
#include <unistd.h>

/* dibs init */

static exit_status run_init(const invocation *args) {
    bool is_created;
    dibs_error error;
    if (dibs_registry_create(get_store_location(args), &is_created, &error) != DIBS_OK) {
        return print_error("%s", error.message);
    }
    if (has_option(args, "json")) {
        print_json_bool("created", is_created);
    } else {
        output_format("%s\n",
                      is_created ? "Created an empty store." : "The store is already there.");
    }
    return EXIT_YES;
}

const command init_command = {
    .name = "init",
    .summary = "Create an empty store",
    .details = "An existing store is unchanged. Only init, import, restore and demo create "
               "a store, so that a mistyped path never makes every name look free.",
    .example = "dibs init --db names.db",
    .run = run_init,
};

/* dibs stats */

static dibs_status print_stats(command_context *context, dibs_error *error) {
    dibs_stats stats;
    TRY(dibs_registry_stats(context->registry, &stats, error));
    statistic statistics[] = {
        {"names", .count = stats.names},
        {"owners", .count = stats.owners},
        {"held", .count = stats.held},
        {"cooling", .count = stats.cooling},
        {"reserved", .count = stats.reserved},
        {"log_position", .count = stats.log_position},
        {"filter_bytes", .count = stats.filter_bytes},
        {"filter_capacity", .count = stats.filter_capacity},
        {"filter_rate", .rate = &stats.filter_rate},
    };
    print_statistics(context, statistics, COUNT_OF(statistics));
    return DIBS_OK;
}

static exit_status run_stats(const invocation *args) {
    return run_with_registry(args, print_stats);
}

const command stats_command = {
    .name = "stats",
    .summary = "Count the names, and describe the filter",
    .details = "Prints one key and number per line, separated by a tab. It reads the whole store.",
    .example = "dibs stats --json",
    .run = run_stats,
};

/* dibs verify */

static bool print_problem(void *context, dibs_text problem) {
    (void)context;
    print_warning("%.*s", TEXT_ARGUMENTS(problem));
    return true;
}

static dibs_status verify_registry(command_context *context, dibs_error *error) {
    dibs_verification result;
    TRY(dibs_registry_verify(context->registry, has_option(context->args, "repair"), print_problem,
                             NULL, &result, error));
    context->is_yes = result.problems == 0;
    statistic statistics[] = {
        {"names", .count = result.names},
        {"problems", .count = result.problems},
        {"repaired", .count = result.repaired},
        {"false_positive_rate", .rate = &result.false_positive_rate},
    };
    print_statistics(context, statistics, COUNT_OF(statistics));
    return DIBS_OK;
}

static exit_status run_verify(const invocation *args) {
    return run_with_registry(args, verify_registry);
}

const command verify_command = {
    .name = "verify",
    .summary = "Check the store and its filter",
    .details = "Checks the database, each name's keys and that the filter misses no name, and "
               "measures the filter's false-positive rate. The exit status is 1 if a problem "
               "remains.",
    .example = "dibs verify --repair",
    .options =
        (const command_option[]){
            {"repair", 0, NULL, "re-key names and rebuild the filter as needed", false},
            {0},
        },
    .run = run_verify,
};

/* dibs backup and dibs restore */

typedef dibs_status copy_function(const char *location, const char *path, dibs_error *error);

static exit_status run_copy(const invocation *args, copy_function *copy, const char *key,
                            const char *description) {
    dibs_error error;
    const char *path = get_operand(args, 0);
    if (strcmp(path, "-") == 0) {
        return print_error(
            "a backup is a file, not a stream; 'dibs export' and 'dibs import -' use pipes");
    }
    if (copy == store_restore && access(path, R_OK) != 0) {
        return print_error("cannot read %s: %s", path, strerror(errno));
    }
    if (copy(get_store_location(args), path, &error) != DIBS_OK) {
        return print_error("%s", error.message);
    }
    if (has_option(args, "json")) {
        print_json_string(key, dibs_text_of(path));
    } else {
        output_format("%s", description);
        output_fields((dibs_text[]){dibs_text_of(path)}, 1);
    }
    return EXIT_YES;
}

static exit_status run_backup(const invocation *args) {
    return run_copy(args, store_backup, "backup", "Backed up to ");
}

static exit_status run_restore(const invocation *args) {
    return run_copy(args, store_restore, "restored", "Restored from ");
}

const command backup_command = {
    .name = "backup",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Copy a SQLite store to a file, even while it is in use",
    .details = "The copy is consistent and includes the filter. An earlier backup at FILE is "
               "replaced atomically; any other file is an error.",
    .example = "dibs backup names-monday.db",
    .run = run_backup,
};

const command restore_command = {
    .name = "restore",
    .operands = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Replace a SQLite store with a backup, even while it is in use",
    .details = "Every change since the backup is discarded. Running servers switch to the restored "
               "names atomically. A missing or corrupt store is created anew.",
    .example = "dibs restore names-monday.db",
    .run = run_restore,
};
