/* The dibs program: sets up the process, parses the command line and runs the command. */
#include "cli/commands.h"

#include <event2/event.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <sqlite3.h>
#include <unistd.h>

/* The allocator for jansson and libevent, which do not handle every failed allocation.
 * Exiting loses nothing: no write is acknowledged before it is durable. */
static void *reallocate_or_exit(void *old, size_t size) {
    void *memory = old ? realloc(old, size) : malloc(size);
    if (!memory && size > 0) {
        fputs("dibs: out of memory\n", stderr);
        _Exit(EXIT_ERROR);
    }
    return memory;
}

static void *allocate_or_exit(size_t size) {
    return reallocate_or_exit(NULL, size);
}

/* Otherwise the next file opened would get a closed stream's descriptor, and receive its output.
 * Each placeholder has the opposite access mode, so that using it still fails. */
static void reserve_standard_descriptors(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0) {
            open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

static exit_status run_command(const invocation *args) {
    if (has_option(args, "version")) {
        output_format("dibs %s\n", DIBS_VERSION);
        return EXIT_YES;
    }
    if (!args->command) {
        print_command_list(args->is_help ? stdout : stderr, args->group);
        return args->is_help ? EXIT_YES : EXIT_ERROR;
    }
    if (args->is_help) {
        print_command_help(stdout, args->command);
        return EXIT_YES;
    }
    return args->command->run(args);
}

int main(int argc, char **argv) {
    reserve_standard_descriptors();
    json_set_alloc_funcs(allocate_or_exit, free);
    event_set_mem_functions(allocate_or_exit, reallocate_or_exit, free);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* its counters need a process-wide mutex */
    /* A closed socket or a file at its size limit is reported as a failed write. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    invocation args;
    dibs_error error;
    exit_status status = invocation_parse(all_commands, argc, argv, &args, &error) == DIBS_OK
                             ? run_command(&args)
                             : print_error("%s", error.message);
    invocation_free(&args);
    return (int)output_finish(status);
}
