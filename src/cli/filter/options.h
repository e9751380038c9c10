/* The options that the filter commands share, and the entry point that parses them. */
#ifndef DIBS_CLI_FILTER_OPTIONS_H
#define DIBS_CLI_FILTER_OPTIONS_H

#include "base/error.h"
#include "cli/command.h"

#include <dibs/filter.h>

/* clang-format off */
#define KIND_OPTION {"kind", 0, "KIND", "blocked (default), classic, counting or growing", false}
#define FORCE_OPTION {"force", 0, NULL, "allow more than twice the promised rate", false}
#define RAW_OPTIONS \
    {"raw", 0, NULL, "treat a redis:// key as another program's raw classic bitmap", false}, \
    {"bits", 0, "M", "the raw bitmap's size (default: 4294967296)", false}, \
    {"hashes", 0, "K", "its hashes per key (default: 1)", false}, \
    {"seed", 0, "S", "its MurmurHash3 seed (default: 0)", false}
/* clang-format on */

typedef struct filter_options {
    const invocation *args;
    dibs_filter_shape shape; /* `bits` is 0 unless the options fix the size */
    bool is_json;
    bool is_raw;
    bool is_forced;
    exit_status success_status; /* a command may change it to EXIT_NO */
} filter_options;

typedef dibs_status filter_command_body(filter_options *options, dibs_error *error);

/* Parses the options over `default_shape` (NULL for a blocked filter at a rate of 0.01), calls
 * `body`, and prints its error. */
exit_status run_filter_command(const invocation *args, const dibs_filter_shape *default_shape,
                               filter_command_body *body);

/* Converts a status of the filter library. The message starts with `name`. */
dibs_status convert_filter_status(dibs_filter_status status, const char *name, dibs_error *error);

/* Converts the result of an output_ function. output_finish reports the cause. */
static inline dibs_status convert_output_result(bool is_written, dibs_error *error) {
    return is_written ? DIBS_OK : FAIL(error, DIBS_ERROR_IO, "cannot write to standard output");
}

/* Sizes `shape` for its capacity and rate, unless its size is fixed. */
dibs_status plan_shape(dibs_filter_shape *shape, dibs_error *error);

/* Plans `shape`, and allocates a filter. */
dibs_status create_filter(dibs_filter_shape *shape, dibs_filter **filter, dibs_error *error);

/* Returns twice the promised rate, or 1 if there is none or --force is given. */
double get_max_rate(const filter_options *options, const dibs_filter_shape *shape);

/* Fails if the rate of `filter` exceeds both get_max_rate and `previous_rate`. */
dibs_status check_capacity(const filter_options *options, const char *name,
                           const dibs_filter *filter, double previous_rate, dibs_error *error);

#endif
