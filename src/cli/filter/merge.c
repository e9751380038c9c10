/* `dibs filter merge` and `copy`: write a filter from other filters. */
#include "cli/commands.h"
#include "cli/filter/report.h"

#include <inttypes.h>

#define SHAPE_FORMAT "%s (%s, %" PRIu64 " bits, %" PRIu32 " hashes, seed %" PRIu64 ")"
#define SHAPE_ARGUMENTS(name, shape)                                                               \
    name, dibs_filter_kind_name((shape).kind), (shape).bits, (shape).hashes, (shape).seed

/* Opens an operand so that `source->local` is set. */
static dibs_status open_source(filter_location *source, const filter_options *options,
                               size_t operand_index, dibs_error *error) {
    TRY(location_open(source, options, operand_index, error));
    return source->local ? DIBS_OK : location_load(source, error);
}

static dibs_status merge_source(const filter_options *options, filter_location *merged,
                                const filter_location *source, dibs_error *error) {
    dibs_filter_shape merged_shape = location_get_shape(merged);
    dibs_filter_shape source_shape = location_get_shape(source);
    if (merged_shape.kind == DIBS_FILTER_GROWING && source_shape.kind == DIBS_FILTER_GROWING) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "cannot merge growing filters");
    }
    const char *difference = dibs_filter_difference(&merged_shape, &source_shape);
    if (difference) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "cannot merge filters that differ in %s: " SHAPE_FORMAT " and " SHAPE_FORMAT
                    ". Build them with the same options, including --items",
                    difference, SHAPE_ARGUMENTS(merged->name, merged_shape),
                    SHAPE_ARGUMENTS(source->name, source_shape));
    }
    return convert_filter_status(has_option(options->args, "intersect")
                                     ? dibs_filter_intersect(merged->local, source->local)
                                     : dibs_filter_unite(merged->local, source->local),
                                 source->name, error);
}

static dibs_status merge_operands(const filter_options *options, filter_location *target,
                                  filter_location *merged, dibs_error *error) {
    /* The target may also be a source, so it is locked before any source is read. */
    TRY(location_open_target(target, options, 0, error));
    TRY(location_lock(target, error));
    TRY(location_open(merged, options, 1, error));
    TRY(location_load(merged, error));
    double previous_rate = dibs_filter_measure(merged->local).current_rate;
    for (size_t i = 2; i < get_operand_count(options->args); i++) {
        filter_location source;
        dibs_status status = open_source(&source, options, i, error);
        status = status == DIBS_OK ? merge_source(options, merged, &source, error) : status;
        location_close(&source);
        TRY(status);
    }
    TRY(check_capacity(options, target->name, merged->local, previous_rate, error));
    return save_and_report(options, target, merged->local, error);
}

static dibs_status merge_filters(filter_options *options, dibs_error *error) {
    filter_location target = {0};
    filter_location merged = {0};
    dibs_status status = merge_operands(options, &target, &merged, error);
    location_close(&merged);
    location_close(&target);
    return status;
}

static exit_status run_merge(const invocation *args) {
    return run_filter_command(args, NULL, merge_filters);
}

static const command_option merge_options[] = {
    {"intersect", 0, NULL, "match the keys of all of the filters, not of any", false},
    FORCE_OPTION,
    RAW_OPTIONS,
    {0},
};

const command filter_merge_command = {
    .name = "filter merge",
    .operands = "OUT FILTER...",
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .summary = "Combine filters of one shape",
    .details = "The filters must agree in kind, bits, hashes and seed. OUT is replaced: to keep "
               "its keys, name it among the filters too.",
    .example = "dibs filter merge week.dibs monday.dibs tuesday.dibs",
    .options = merge_options,
    .run = run_merge,
};

static dibs_status copy_filter(filter_options *options, dibs_error *error) {
    filter_location source = {0};
    filter_location target = {0};
    dibs_status status = location_open_target(&target, options, 1, error);
    status = status == DIBS_OK ? location_lock(&target, error) : status;
    status = status == DIBS_OK ? open_source(&source, options, 0, error) : status;
    status = status == DIBS_OK ? save_and_report(options, &target, source.local, error) : status;
    location_close(&source);
    location_close(&target);
    return status;
}

static exit_status run_copy(const invocation *args) {
    return run_filter_command(args, NULL, copy_filter);
}

static const command_option copy_options[] = {RAW_OPTIONS, {0}};

const command filter_copy_command = {
    .name = "filter copy",
    .operands = "FROM TO",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Copy a filter between files and Redis",
    .details = "A filter at TO is replaced atomically. Redis holds blocked and classic filters.",
    .example = "dibs filter copy blocked.dibs redis://localhost:6379/blocked",
    .options = copy_options,
    .run = run_copy,
};
