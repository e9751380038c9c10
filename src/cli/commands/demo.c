/* dibs demo: the sign-up site on generated names, in a temporary store. */
#include "base/error.h"
#include "cli/commands.h"
#include "cli/commands/serve.h"
#include "cli/io/output.h"
#include "cli/io/progress.h"
#include "cli/io/temp_directory.h"
#include "signup/sample_names.h"

#include <inttypes.h>
#include <stdio.h>

#define STORE_FILE "/demo.db"
#define DEFAULT_NAMES 1000000
#define MIN_NAMES 2 /* batman and superman */
#define MAX_NAMES 1000000000
#define NAMES_PER_PROGRESS_UPDATE 65536

static void show_progress(void *line, const char *step, uint64_t done, uint64_t total) {
    progress_show(line, step, done, total);
}

static dibs_status add_and_commit(dibs_import *import, uint64_t count, progress *line,
                                  dibs_error *error) {
    for (uint64_t index = 0; index < count; index++) {
        char name[SAMPLE_NAME_BYTES];
        dibs_record record = {.name = {name, generate_sample_name(index, name)},
                              .state = DIBS_OWNED};
        TRY(dibs_import_add(import, &record, index + 1, error));
        if (index % NAMES_PER_PROGRESS_UPDATE == 0) {
            progress_show(line, "making names", index, count);
        }
    }
    dibs_import_summary summary;
    return dibs_import_commit(import, &summary, error);
}

static dibs_status fill_store(const char *location, uint64_t count, dibs_error *error) {
    progress line = progress_start();
    dibs_import_options options = {.progress = show_progress, .context = &line};
    dibs_import *import;
    TRY(dibs_import_begin(location, &options, &import, error));
    dibs_status status = add_and_commit(import, count, &line, error);
    progress_clear(&line);
    dibs_import_free(import);
    return status;
}

static exit_status run_demo(const invocation *args) {
    uint64_t count = DEFAULT_NAMES;
    if (!parse_integer_option(args, "names", MIN_NAMES, MAX_NAMES, &count)) {
        return EXIT_ERROR;
    }
    if (has_option(args, "db")) {
        print_warning("the demo has a store of its own, and leaves --db alone");
    }
    temp_directory directory;
    dibs_error error;
    if (temp_directory_create(&directory, &error) != DIBS_OK) {
        return print_error("%s", error.message);
    }
    char location[sizeof directory.path + sizeof STORE_FILE];
    snprintf(location, sizeof location, "%s" STORE_FILE, directory.path);
    print_warning("putting %" PRIu64 " made-up names in %s", count, location);

    exit_status status = fill_store(location, count, &error) == DIBS_OK
                             ? serve_store(args, location, true)
                             : print_error("%s", error.message);
    temp_directory_remove(&directory);
    return status;
}

const command demo_command = {
    .name = "demo",
    .summary = "Try a sign-up site on generated names",
    .details = "The page also shows how each answer was reached. The store is a temporary one,\n"
               "whatever --db or $DIBS_DB says, and is removed when the demo ends.",
    .example = "dibs demo --names 20000000",
    .options =
        (const command_option[]){
            {"names", 0, "N", "how many are taken already (default: 1000000)", false},
            SERVE_COMMON_OPTIONS,
            {0},
        },
    .run = run_demo,
};
