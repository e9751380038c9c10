/* `dibs filter build` and `plan`: size a filter, and fill it with keys. */
#include "cli/commands.h"
#include "cli/filter/key_reader.h"
#include "cli/filter/report.h"

typedef struct builder {
    filter_options *options;
    filter_location target;
    dibs_filter *filter; /* NULL until its size is known */
    uint64_t key_count;
    bool has_nonempty_key;
    /* A pipe's keys, until they are counted. Classic positions depend on the keys' bytes. */
    ARRAY(uint64_t) hashes;
    ARRAY(key_buffer) batches;
} builder;

static dibs_status add_keys(builder *self, dibs_filter_keys keys, dibs_error *error) {
    return convert_filter_status(dibs_filter_add_many(self->filter, keys), self->target.name,
                                 error);
}

static dibs_status add_batch(void *context, const line_batch *batch, dibs_error *error) {
    builder *self = context;
    self->key_count += batch->count;
    for (size_t i = 0; !self->has_nonempty_key && i < batch->count; i++) {
        self->has_nonempty_key = batch->ends[i] > batch->starts[i];
    }
    if (self->filter) {
        return add_keys(self, get_batch_keys(batch), error);
    }
    if (self->options->shape.kind == DIBS_FILTER_CLASSIC) {
        bool is_copied = ARRAY_PUSH(&self->batches, (key_buffer){0}) &&
                         key_buffer_append(&self->batches.items[self->batches.count - 1], batch);
        return is_copied ? DIBS_OK : FAIL_MEMORY(error);
    }
    if (!ARRAY_RESERVE(&self->hashes, batch->count)) {
        return FAIL_MEMORY(error);
    }
    dibs_filter_hash_many(self->options->shape.seed, get_batch_keys(batch),
                          self->hashes.items + self->hashes.count);
    self->hashes.count += batch->count;
    return DIBS_OK;
}

static dibs_status fill_from_pipe(builder *self, dibs_error *error) {
    TRY(read_keys(self->options->args, 1, (key_buffering){0}, add_batch, self, error));
    self->options->shape.capacity = self->key_count;
    TRY(create_filter(&self->options->shape, &self->filter, error));
    if (self->hashes.count) {
        TRY(add_keys(self, dibs_filter_hashes(self->hashes.items, self->hashes.count), error));
    }
    for (size_t i = 0; i < self->batches.count; i++) {
        line_batch batch = key_buffer_get_batch(&self->batches.items[i]);
        TRY(add_keys(self, get_batch_keys(&batch), error));
    }
    return DIBS_OK;
}

static dibs_status fill_filter(builder *self, bool has_size, dibs_error *error) {
    const invocation *args = self->options->args;
    dibs_filter_shape *shape = &self->options->shape;
    if (!has_size && !can_count_keys(args, 1)) {
        return fill_from_pipe(self, error);
    }
    TRY(has_size ? DIBS_OK : count_keys(args, 1, &shape->capacity, error));
    TRY(create_filter(shape, &self->filter, error));
    TRY(read_keys(args, 1, (key_buffering){0}, add_batch, self, error));
    if (self->key_count <= shape->capacity && !has_option(args, "bits")) {
        return DIBS_OK;
    }
    return check_capacity(self->options, self->target.name, self->filter, 0, error);
}

static dibs_status build_and_save(builder *self, dibs_error *error) {
    const filter_options *options = self->options;
    bool has_size = options->shape.bits || has_option(options->args, "items");
    TRY(location_open_target(&self->target, options, 0, error));
    TRY(fill_filter(self, has_size, error));
    /* Empty input usually means that its producer failed, and an empty filter blocks nothing. A
     * filter that is sized for later adds may start empty, but does not replace another. */
    bool expects_adds = has_size || options->shape.kind == DIBS_FILTER_GROWING;
    if (!self->has_nonempty_key && !options->is_forced &&
        !(expects_adds && location_is_empty(&self->target))) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "the input has no keys, so %s is unchanged; --force writes an empty filter",
                    self->target.name);
    }
    return save_and_report(options, &self->target, self->filter, error);
}

static dibs_status build_filter(filter_options *options, dibs_error *error) {
    builder self = {.options = options};
    dibs_status status = build_and_save(&self, error);
    for (size_t i = 0; i < self.batches.count; i++) {
        key_buffer_free(&self.batches.items[i]);
    }
    ARRAY_FREE(&self.batches);
    ARRAY_FREE(&self.hashes);
    dibs_filter_free(self.filter);
    location_close(&self.target);
    return status;
}

static exit_status run_build(const invocation *args) {
    return run_filter_command(args, NULL, build_filter);
}

static const command_option build_options[] = {
    {"rate", 0, "P", "the false-positive rate when full (default: 0.01)", false},
    {"items", 0, "N", "the capacity in keys (default: the number of input lines)", false},
    KIND_OPTION,
    {"bits", 0, "M", "a fixed size, with --hashes", false},
    {"hashes", 0, "K", "the positions that a key sets, with --bits", false},
    {"seed", 0, "S", "the hash's seed (default: 0)", false},
    {"raw", 0, NULL, "write a raw classic bitmap to Redis (default: 2^32 bits, one hash)", false},
    {"force", 0, NULL, "write the filter even if it is empty, or past twice the promised rate",
     false},
    {0},
};

const command filter_build_command = {
    .name = "filter build",
    .operands = "FILTER [FILE...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Create a filter from keys, one per line",
    .details = "FILTER is a path or redis://HOST:PORT/KEY. An existing filter is replaced "
               "atomically; any other file is rejected. Give --items to reserve capacity for later "
               "keys, or to make filters that can be merged.",
    .example = "dibs filter build blocked.dibs urls.txt --rate 0.001",
    .options = build_options,
    .run = run_build,
};

static dibs_status plan_filter(filter_options *options, dibs_error *error) {
    if (!has_option(options->args, "items")) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "--items, the number of keys, is required");
    }
    TRY(plan_shape(&options->shape, error));
    print_plan(options->is_json, &options->shape);
    return DIBS_OK;
}

static exit_status run_plan(const invocation *args) {
    return run_filter_command(args, NULL, plan_filter);
}

static const command_option plan_options[] = {
    {"items", 0, "N", "the capacity in keys", false},
    {"rate", 0, "P", "its false-positive rate when full (default: 0.01)", false},
    KIND_OPTION,
    {0},
};

const command filter_plan_command = {
    .name = "filter plan",
    .summary = "Compute a filter's size without creating it",
    .example = "dibs filter plan --items 20000000 --rate 0.001",
    .options = plan_options,
    .run = run_plan,
};
