/* Parses and validates a filter's shape, and enforces its promised false-positive rate. */
#include "cli/filter/options.h"

#include "redis/remote_filter.h"

#include <errno.h>
#include <inttypes.h>

#define FAIL_USAGE(error, ...) FAIL(error, DIBS_ERROR_ARGUMENT, __VA_ARGS__)

/* The filter commands declare different subsets of these options. */
static bool is_given(const invocation *args, const char *name) {
    return is_option_declared(args, name) && has_option(args, name);
}

static bool parse_integer(const invocation *args, const char *name, uint64_t min, uint64_t max,
                          uint64_t *value) {
    return !is_given(args, name) || parse_integer_option(args, name, min, max, value);
}

/* Prints an error and returns false, as the parsers in command.h do. */
static bool parse_numbers(const invocation *args, dibs_filter_shape *shape) {
    uint64_t hash_count = shape->hashes;
    bool is_valid = (!is_given(args, "rate") || parse_real_option(args, "rate", &shape->rate)) &&
                    parse_integer(args, "items", 0, INT64_MAX, &shape->capacity) &&
                    parse_integer(args, "bits", 1, INT64_MAX, &shape->bits) &&
                    parse_integer(args, "hashes", 1, DIBS_FILTER_MAX_HASHES, &hash_count) &&
                    parse_integer(args, "seed", 0, UINT64_MAX, &shape->seed);
    shape->hashes = (uint32_t)hash_count;
    return is_valid;
}

static dibs_status parse_kind(const char *name, dibs_filter_kind *kind, dibs_error *error) {
    for (*kind = 0; dibs_filter_kind_name(*kind); ++*kind) {
        if (strcmp(name, dibs_filter_kind_name(*kind)) == 0) {
            return DIBS_OK;
        }
    }
    return FAIL_USAGE(error, "--kind takes blocked, classic, counting or growing, not '%s'", name);
}

static dibs_status validate_raw(const filter_options *options, dibs_error *error) {
    const invocation *args = options->args;
    if (!options->is_raw) {
        /* Only commands that create a filter declare --items. */
        bool has_shape = options->shape.bits || options->shape.hashes || is_given(args, "seed");
        return has_shape && !is_option_declared(args, "items")
                   ? FAIL_USAGE(error, "--bits, --hashes and --seed require --raw: any other "
                                       "filter stores its shape")
                   : DIBS_OK;
    }
    if (options->shape.kind != DIBS_FILTER_CLASSIC) {
        return FAIL_USAGE(error, "--raw requires --kind classic");
    }
    for (size_t i = 0; i < get_operand_count(args); i++) {
        if (remote_filter_is_url(get_operand(args, i))) {
            return DIBS_OK;
        }
    }
    return FAIL_USAGE(error, "--raw requires a redis:// filter");
}

/* A fixed size promises no rate, unless --rate is also given. */
static dibs_status validate_fixed_size(const invocation *args, dibs_filter_shape *shape,
                                       dibs_error *error) {
    if (!shape->bits || !shape->hashes) {
        return FAIL_USAGE(error, "--bits and --hashes must be given together");
    }
    if (shape->kind == DIBS_FILTER_GROWING) {
        return FAIL_USAGE(error, "--kind growing takes --rate, not --bits and --hashes");
    }
    if (!is_given(args, "rate")) {
        shape->rate = 0;
    }
    dibs_filter_shape unseeded = *shape;
    unseeded.seed = 0;
    if (!is_given(args, "kind") && dibs_filter_check_shape(&unseeded) == DIBS_FILTER_BAD_SHAPE) {
        shape->kind = unseeded.kind = DIBS_FILTER_CLASSIC;
    }
    dibs_filter_status status = dibs_filter_check_shape(&unseeded);
    if (status != DIBS_FILTER_OK) {
        return FAIL_USAGE(error,
                          "--bits %" PRIu64 " --hashes %" PRIu32 ": %s (classic takes up to 2^32 "
                          "bits; blocked and counting take multiples of 512 bits and of 8 hashes)",
                          shape->bits, shape->hashes, dibs_filter_status_text(status));
    }
    return DIBS_OK;
}

static dibs_status validate_options(filter_options *options, dibs_error *error) {
    const invocation *args = options->args;
    dibs_filter_shape *shape = &options->shape;
    if (is_given(args, "kind")) {
        TRY(parse_kind(get_option(args, "kind"), &shape->kind, error));
    }
    if (is_given(args, "rate") && !(shape->rate > 0 && shape->rate < 1)) {
        return FAIL_USAGE(error, "--rate must be above 0 and below 1, not %s",
                          get_option(args, "rate"));
    }
    TRY(validate_raw(options, error));
    TRY(shape->bits || shape->hashes ? validate_fixed_size(args, shape, error) : DIBS_OK);
    if (shape->kind == DIBS_FILTER_CLASSIC && shape->seed > UINT32_MAX) {
        return FAIL_USAGE(error, "--seed of a classic filter is at most %" PRIu32, UINT32_MAX);
    }
    return DIBS_OK;
}

exit_status run_filter_command(const invocation *args, const dibs_filter_shape *default_shape,
                               filter_command_body *body) {
    filter_options options = {
        .args = args,
        .shape = default_shape ? *default_shape : (dibs_filter_shape){.rate = 0.01},
        .is_json = has_option(args, "json"),
        .is_raw = is_given(args, "raw"),
        .is_forced = is_given(args, "force"),
    };
    if (options.is_raw) {
        options.shape =
            (dibs_filter_shape){DIBS_FILTER_CLASSIC, .hashes = 1, .bits = UINT64_C(1) << 32};
    }
    if (!parse_numbers(args, &options.shape)) {
        return EXIT_ERROR;
    }
    dibs_error error;
    if (validate_options(&options, &error) == DIBS_OK && body(&options, &error) == DIBS_OK) {
        return options.success_status;
    }
    return output_flush() ? print_error("%s", error.message) : EXIT_ERROR;
}

dibs_status convert_filter_status(dibs_filter_status status, const char *name, dibs_error *error) {
    if (status == DIBS_FILTER_OK) {
        return DIBS_OK;
    }
    return FAIL(error, DIBS_ERROR_IO, "%s: %s", name,
                status == DIBS_FILTER_IO ? strerror(errno) : dibs_filter_status_text(status));
}

dibs_status plan_shape(dibs_filter_shape *shape, dibs_error *error) {
    dibs_filter_shape request = *shape;
    dibs_filter_status status =
        shape->bits ? DIBS_FILTER_OK
                    : dibs_filter_plan(shape, request.kind, request.capacity, request.rate);
    shape->seed = request.seed;
    if (status != DIBS_FILTER_OK) {
        return FAIL_USAGE(error, "no %s filter holds %" PRIu64 " keys at a rate of %g: %s",
                          dibs_filter_kind_name(request.kind), request.capacity, request.rate,
                          dibs_filter_status_text(status));
    }
    return DIBS_OK;
}

dibs_status create_filter(dibs_filter_shape *shape, dibs_filter **filter, dibs_error *error) {
    TRY(plan_shape(shape, error));
    dibs_filter_status status = dibs_filter_create_shaped(filter, shape);
    if (status != DIBS_FILTER_OK) {
        return FAIL(error, DIBS_ERROR_MEMORY, "cannot create a filter of %" PRIu64 " bytes: %s",
                    (shape->bits + 7) / 8, dibs_filter_status_text(status));
    }
    return DIBS_OK;
}

double get_max_rate(const filter_options *options, const dibs_filter_shape *shape) {
    return options->is_forced || shape->rate == 0 ? 1 : 2 * shape->rate;
}

dibs_status check_capacity(const filter_options *options, const char *name,
                           const dibs_filter *filter, double previous_rate, dibs_error *error) {
    dibs_filter_shape shape = dibs_filter_shape_of(filter);
    double max_rate = get_max_rate(options, &shape);
    double rate = max_rate < 1 ? dibs_filter_measure(filter).current_rate : 0;
    if (rate <= max_rate || rate <= previous_rate) {
        return DIBS_OK;
    }
    const char *remedy = has_option(options->args, "bits")
                             ? "Give it more --bits"
                             : "Build it with more --items or --kind growing";
    if (shape.kind == DIBS_FILTER_GROWING) {
        remedy = "64-bit hashes collide too often for so many keys: build it with a higher --rate";
    }
    return FAIL_USAGE(error,
                      "%s would be overfull: its false-positive rate would be %.3g, over twice the "
                      "%g promised. %s, or pass --force",
                      name, rate, shape.rate, remedy);
}
