/* `dibs filter add` and `remove`: change the keys of an existing filter. */
#include "cli/commands.h"
#include "cli/filter/key_reader.h"
#include "cli/filter/report.h"

#include <inttypes.h>

/* A file is locked at the first batch, so buffering keeps a slow input from blocking others. */
static const key_buffering file_buffering = {.max_bytes = 16 << 20, .max_delay_ms = -1};

/* Large batches are cheaper, and an input that fits in one is accepted or rejected as a whole. */
static const key_buffering redis_buffering = {.max_bytes = 256 << 20, .max_delay_ms = 1000};

typedef struct editor {
    filter_options *options;
    filter_location location;
    double previous_rate;
    uint64_t added_count;
    uint64_t absent_count;
    ARRAY(bool) is_removed;
} editor;

/* Loads after locking, to include the previous writer's changes. */
static dibs_status lock_and_load(filter_location *location, dibs_error *error) {
    TRY(location_lock(location, error));
    return location_load(location, error);
}

/* Saves a file that was changed, and prints the --json report. */
static dibs_status finish_edit(editor *self, bool is_changed, dibs_error *error) {
    TRY(is_changed ? location_save(&self->location, self->location.local, error) : DIBS_OK);
    if (self->options->is_json) {
        dibs_filter_info info;
        TRY(location_measure(&self->location, &info, error));
        print_info(true, &info);
    }
    return DIBS_OK;
}

static dibs_status add_to_file(void *context, const line_batch *batch, dibs_error *error) {
    editor *self = context;
    if (!self->added_count) {
        TRY(lock_and_load(&self->location, error));
        self->previous_rate = dibs_filter_measure(self->location.local).current_rate;
    }
    self->added_count += batch->count;
    return convert_filter_status(dibs_filter_add_many(self->location.local, get_batch_keys(batch)),
                                 self->location.name, error);
}

/* An add cannot be undone, so keys that might exceed the capacity are first added to a copy. */
static dibs_status check_redis_capacity(editor *self, dibs_filter_keys keys, dibs_error *error) {
    dibs_filter_shape shape = location_get_shape(&self->location);
    double max_rate = get_max_rate(self->options, &shape);
    if (max_rate >= 1) {
        return DIBS_OK;
    }
    dibs_filter_info info;
    TRY(location_measure(&self->location, &info, error));
    if (info.current_rate <= max_rate &&
        dibs_filter_expected_rate(&info.shape, info.estimated_items + keys.count) <= max_rate) {
        return DIBS_OK;
    }
    dibs_filter *copy;
    TRY(remote_filter_download(self->location.remote, &copy, error));
    double previous_rate = dibs_filter_measure(copy).current_rate;
    const char *name = self->location.name;
    dibs_status status = convert_filter_status(dibs_filter_add_many(copy, keys), name, error);
    if (status == DIBS_OK) {
        status = check_capacity(self->options, name, copy, previous_rate, error);
    }
    dibs_filter_free(copy);
    return status;
}

static dibs_status add_to_redis(void *context, const line_batch *batch, dibs_error *error) {
    editor *self = context;
    TRY(check_redis_capacity(self, get_batch_keys(batch), error));
    TRY(remote_filter_add(self->location.remote, get_batch_keys(batch), error));
    self->added_count += batch->count;
    return DIBS_OK;
}

static dibs_status add_keys(editor *self, dibs_error *error) {
    const invocation *args = self->options->args;
    TRY(location_open(&self->location, self->options, 0, error));
    if (self->location.remote) {
        dibs_status status = read_keys(args, 1, redis_buffering, add_to_redis, self, error);
        if (status != DIBS_OK && self->added_count) {
            print_warning("the first %" PRIu64 " keys were added", self->added_count);
        }
        return status == DIBS_OK ? finish_edit(self, false, error) : status;
    }
    TRY(read_keys(args, 1, file_buffering, add_to_file, self, error));
    if (self->added_count) {
        TRY(check_capacity(self->options, self->location.name, self->location.local,
                           self->previous_rate, error));
    }
    return finish_edit(self, self->added_count > 0, error);
}

static dibs_status add_to_filter(filter_options *options, dibs_error *error) {
    editor self = {.options = options};
    dibs_status status = add_keys(&self, error);
    location_close(&self.location);
    return status;
}

static exit_status run_add(const invocation *args) {
    return run_filter_command(args, NULL, add_to_filter);
}

static const command_option add_options[] = {FORCE_OPTION, RAW_OPTIONS, {0}};

const command filter_add_command = {
    .name = "filter add",
    .operands = "FILTER [FILE...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Add keys to a filter",
    .details = "A file is updated atomically when the input ends. Redis is updated "
               "in batches. Any number of adds may run concurrently.",
    .example = "echo https://bad.example/ | dibs filter add blocked.dibs",
    .options = add_options,
    .run = run_add,
};

static dibs_status remove_batch(void *context, const line_batch *batch, dibs_error *error) {
    editor *self = context;
    if (!ARRAY_RESERVE(&self->is_removed, batch->count)) {
        return FAIL_MEMORY(error);
    }
    TRY(lock_and_load(&self->location, error));
    TRY(convert_filter_status(dibs_filter_remove_many(self->location.local, get_batch_keys(batch),
                                                      self->is_removed.items),
                              self->location.name, error));
    for (size_t i = 0; i < batch->count; i++) {
        self->absent_count += !self->is_removed.items[i];
    }
    return DIBS_OK;
}

static dibs_status remove_keys(editor *self, dibs_error *error) {
    filter_location *location = &self->location;
    TRY(location_open(location, self->options, 0, error));
    dibs_filter_kind kind = location_get_shape(location).kind;
    if (kind != DIBS_FILTER_COUNTING) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "cannot remove keys from %s: its kind is %s, not counting", location->name,
                    dibs_filter_kind_name(kind));
    }
    TRY(read_keys(self->options->args, 1, file_buffering, remove_batch, self, error));
    TRY(finish_edit(self, location->is_loaded, error));
    if (self->absent_count) {
        print_warning("%s did not hold %" PRIu64 " of the keys", location->name,
                      self->absent_count);
        self->options->success_status = EXIT_NO;
    }
    return DIBS_OK;
}

static dibs_status remove_from_filter(filter_options *options, dibs_error *error) {
    editor self = {.options = options};
    dibs_status status = remove_keys(&self, error);
    ARRAY_FREE(&self.is_removed);
    location_close(&self.location);
    return status;
}

static exit_status run_remove(const invocation *args) {
    return run_filter_command(args, NULL, remove_from_filter);
}

const command filter_remove_command = {
    .name = "filter remove",
    .operands = "FILTER [FILE...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Remove keys from a counting filter",
    .details = "Each line undoes one add. Remove only keys that were added: removing a false "
               "positive can lose other keys. Keys that are certainly absent are skipped, and "
               "make the exit status 1.",
    .example = "echo session-42 | dibs filter remove sessions.dibs",
    .run = run_remove,
};
