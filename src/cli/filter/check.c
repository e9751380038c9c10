/* `dibs filter check` and `uniq`: print the input lines that a filter selects. */
#include "cli/commands.h"
#include "cli/filter/key_reader.h"
#include "cli/filter/location.h"

#include <inttypes.h>

#define SHORT_LINE_BYTES 32

typedef struct line_selector {
    filter_location location;
    bool selected_result; /* a line is selected if its result equals this */
    bool is_json;
    bool is_count_only;
    uint64_t selected_count;
    ARRAY(bool) results; /* one per line of the current batch */
    buffer output;
} line_selector;

/* Copies the start of every line, and advances only past selected ones: a branch on the result
 * would be mispredicted. */
static void copy_lines(buffer *output, line_batch batch, const bool *results, bool selected) {
    if (!buffer_reserve(output, batch.size)) {
        return;
    }
    char *end = output->bytes;
    for (size_t i = 0; i < batch.count; i++) {
        const char *line = batch.bytes + batch.starts[i];
        size_t length = (batch.starts[i + 1] - batch.starts[i]) * (size_t)(results[i] == selected);
        memcpy(end, line, SHORT_LINE_BYTES);
        if (length > SHORT_LINE_BYTES) {
            memcpy(end, line, length);
        }
        end += length;
    }
    output->length = (size_t)(end - output->bytes);
}

static dibs_status print_selected(line_selector *self, const line_batch *batch, dibs_error *error) {
    const bool *results = self->results.items;
    uint32_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        count += results[i] == self->selected_result;
    }
    self->selected_count += count;
    if (!count || self->is_count_only) {
        return DIBS_OK;
    }
    if (self->is_json) {
        for (size_t i = 0; i < batch->count; i++) {
            if (results[i] == self->selected_result) {
                json_begin_object(&self->output, NULL);
                json_write_text(&self->output, "key", lines_get_text(batch, i));
                json_end_object(&self->output);
                APPEND(&self->output, "\n");
            }
        }
    } else if (count == batch->count) {
        return convert_output_result(output_bytes(batch->bytes, batch->starts[count]), error);
    } else {
        copy_lines(&self->output, *batch, results, self->selected_result);
    }
    return convert_output_result(output_buffer(&self->output), error);
}

static void free_selector(line_selector *self) {
    location_close(&self->location);
    ARRAY_FREE(&self->results);
    buffer_free(&self->output);
}

static dibs_status check_batch(void *context, const line_batch *batch, dibs_error *error) {
    line_selector *self = context;
    if (!ARRAY_RESERVE(&self->results, batch->count)) {
        return FAIL_MEMORY(error);
    }
    const filter_location *location = &self->location;
    dibs_filter_keys keys = get_batch_keys(batch);
    bool *results = self->results.items;
    TRY(location->remote
            ? remote_filter_check(location->remote, keys, results, error)
            : convert_filter_status(dibs_filter_may_contain_many(location->local, keys, results),
                                    location->name, error));
    return print_selected(self, batch, error);
}

static dibs_status check_keys(line_selector *self, filter_options *options, dibs_error *error) {
    TRY(location_open(&self->location, options, 0, error));
    /* A copy of a file gets huge pages, and is unaffected by changes during a long stream. */
    TRY(self->location.remote ? DIBS_OK : location_load(&self->location, error));
    key_buffering buffering = {.max_bytes = self->location.remote ? 16 << 20 : 0};
    TRY(read_keys(options->args, 1, buffering, check_batch, self, error));
    if (self->is_count_only && self->is_json) {
        json_begin_object(&self->output, NULL);
        json_write_uint(&self->output, "count", self->selected_count);
        json_end_object(&self->output);
        output_line(&self->output);
    } else if (self->is_count_only) {
        output_format("%" PRIu64 "\n", self->selected_count);
    }
    options->success_status = self->selected_count ? EXIT_YES : EXIT_NO;
    return DIBS_OK;
}

static dibs_status check_filter(filter_options *options, dibs_error *error) {
    line_selector self = {.selected_result = !has_option(options->args, "invert-match"),
                          .is_json = options->is_json,
                          .is_count_only = has_option(options->args, "count")};
    dibs_status status = check_keys(&self, options, error);
    free_selector(&self);
    return status;
}

static exit_status run_check(const invocation *args) {
    return run_filter_command(args, NULL, check_filter);
}

static const command_option check_options[] = {
    {"invert-match", 'v', NULL, "print the lines that are certainly absent instead", false},
    {"count", 'c', NULL, "print only the number of selected lines", false},
    RAW_OPTIONS,
    {0},
};

const command filter_check_command = {
    .name = "filter check",
    .operands = "FILTER [FILE...]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .summary = "Print the lines that may be in a filter",
    .details = "Every key that was added is printed, and others at the filter's false-positive "
               "rate. As with grep, the exit status is 1 if no line matched.",
    .example = "dibs filter check blocked.dibs visited.txt",
    .options = check_options,
    .run = run_check,
};

static dibs_status print_new_lines(void *context, const line_batch *batch, dibs_error *error) {
    line_selector *self = context;
    if (!ARRAY_RESERVE(&self->results, batch->count)) {
        return FAIL_MEMORY(error);
    }
    TRY(convert_filter_status(dibs_filter_add_if_new_many(
                                  self->location.local, get_batch_keys(batch), self->results.items),
                              "cannot add more lines to the filter", error));
    return print_selected(self, batch, error);
}

static dibs_status deduplicate_lines(filter_options *options, dibs_error *error) {
    line_selector self = {.selected_result = true, .is_json = options->is_json};
    TRY(create_filter(&options->shape, &self.location.local, error));
    dibs_status status =
        read_keys(options->args, 0, (key_buffering){0}, print_new_lines, &self, error);
    free_selector(&self);
    return status;
}

static const dibs_filter_shape uniq_shape = {DIBS_FILTER_GROWING, .capacity = 1000000,
                                             .rate = 1e-9};

static exit_status run_uniq(const invocation *args) {
    return run_filter_command(args, &uniq_shape, deduplicate_lines);
}

static const command_option uniq_options[] = {
    {"rate", 0, "P", "the chance that a new line is dropped (default: 1e-9)", false},
    {"items", 0, "N", "the initial capacity in lines (default: 1000000)", false},
    {"seed", 0, "S", "the hash's seed (default: 0)", false},
    {0},
};

const command filter_uniq_command = {
    .name = "filter uniq",
    .operands = "[FILE...]",
    .max_operands = SIZE_MAX,
    .summary = "Print each line the first time that it is seen",
    .details = "The input need not be sorted, and its order is kept. A repeat is never printed; a "
               "new line is mistaken for one at the rate given.",
    .example = "tail -f visits.log | dibs filter uniq",
    .options = uniq_options,
    .run = run_uniq,
};
