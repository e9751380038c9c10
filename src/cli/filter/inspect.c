/* `dibs filter info` and `explain`: print a filter's properties and cells (bits or counters). */
#include "cli/commands.h"
#include "cli/filter/report.h"

#include <inttypes.h>

enum {
    MAX_TABLE_BITS = 4096,
    CELLS_PER_GROUP = 10,
    CELLS_PER_ROW = 5 * CELLS_PER_GROUP,
};

typedef ARRAY(uint64_t) number_array;

/* A key's cells. The positions in a growing filter's layers are numbered consecutively. */
typedef struct explanation {
    dibs_text key;
    bool is_present;
    number_array positions;
    number_array values;
} explanation;

static uint64_t count_cells(const dibs_filter_layer *layer) {
    return layer->shape.kind == DIBS_FILTER_COUNTING ? layer->size * 2 : layer->shape.bits;
}

static uint8_t get_cell(const dibs_filter_layer *layer, uint64_t position) {
    if (layer->shape.kind == DIBS_FILTER_COUNTING) {
        return (layer->bytes[position / 2] >> (position % 2 * 4)) & 15;
    }
    return (layer->bytes[position / 8] >> (position % 8)) & 1;
}

/* Prints one symbol per cell and a newline, without trailing spaces. */
static void print_symbols(const char *symbols, size_t count) {
    while (symbols[count - 1] == ' ') {
        count--;
    }
    for (size_t i = 0; i < count; i++) {
        output_format("%s%c", i % CELLS_PER_GROUP ? "" : " ", symbols[i]);
    }
    output_format("\n");
}

static void print_row(const dibs_filter_layer *layer, uint64_t first, number_array highlighted) {
    uint64_t remaining_count = count_cells(layer) - first;
    size_t count = remaining_count < CELLS_PER_ROW ? remaining_count : CELLS_PER_ROW;
    char header[CELLS_PER_ROW] = {0};
    char cells[CELLS_PER_ROW] = {0};
    char carets[CELLS_PER_ROW] = {0};
    for (size_t i = 0; i < count; i++) {
        header[i] = (char)('0' + i % CELLS_PER_GROUP);
        cells[i] = "0123456789abcdef"[get_cell(layer, first + i)];
        carets[i] = ' ';
    }
    for (size_t i = 0; i < highlighted.count; i++) {
        if (highlighted.items[i] >= first && highlighted.items[i] - first < count) {
            carets[highlighted.items[i] - first] = '^';
        }
    }
    if (first == 0) {
        output_format("\n%5s", "");
        print_symbols(header, count);
    }
    output_format("%4" PRIu64 ":", first);
    print_symbols(cells, count);
    if (memchr(carets, '^', count)) {
        output_format("%5s", "");
        print_symbols(carets, count);
    }
}

/* Prints nothing for a filter of more than MAX_TABLE_BITS, or of several layers. */
static dibs_status print_cell_table(filter_location *location, number_array highlighted,
                                    dibs_error *error) {
    if (location_get_shape(location).bits > MAX_TABLE_BITS) {
        return DIBS_OK;
    }
    TRY(location->remote ? location_load(location, error) : DIBS_OK);
    dibs_filter_layer layer;
    if (!dibs_filter_layer_at(location->local, 1, &layer) &&
        dibs_filter_layer_at(location->local, 0, &layer)) {
        for (uint64_t first = 0; first < count_cells(&layer); first += CELLS_PER_ROW) {
            print_row(&layer, first, highlighted);
        }
    }
    return DIBS_OK;
}

static dibs_status describe_filter(filter_options *options, dibs_error *error) {
    filter_location location;
    dibs_filter_info info;
    dibs_status status = location_open(&location, options, 0, error);
    status = status == DIBS_OK ? location_measure(&location, &info, error) : status;
    if (status == DIBS_OK) {
        print_info(options->is_json, &info);
        status = options->is_json ? DIBS_OK : print_cell_table(&location, (number_array){0}, error);
    }
    location_close(&location);
    return status;
}

static exit_status run_info(const invocation *args) {
    return run_filter_command(args, NULL, describe_filter);
}

static const command_option info_options[] = {RAW_OPTIONS, {0}};

const command filter_info_command = {
    .name = "filter info",
    .operands = "FILTER",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Describe a filter, and print a small one's bits",
    .details = "The items and the current rate are estimated from the bits that are set.",
    .example = "dibs filter info blocked.dibs",
    .options = info_options,
    .run = run_info,
};

static dibs_status append_cell(explanation *result, uint64_t position, uint64_t value,
                               dibs_error *error) {
    return ARRAY_PUSH(&result->positions, position) && ARRAY_PUSH(&result->values, value)
               ? DIBS_OK
               : FAIL_MEMORY(error);
}

static dibs_status read_cells(explanation *result, filter_location *location, dibs_error *error) {
    uint64_t positions[DIBS_FILTER_MAX_HASHES];
    dibs_text key = result->key;
    if (location->remote) {
        bool is_set[DIBS_FILTER_MAX_HASHES];
        dibs_filter_shape shape = location_get_shape(location);
        dibs_filter_positions(&shape, key.bytes, key.length, positions);
        TRY(remote_filter_read_bits(location->remote, positions, shape.hashes, is_set, error));
        for (uint32_t i = 0; i < shape.hashes; i++) {
            TRY(append_cell(result, positions[i], is_set[i], error));
        }
        result->is_present = !memchr(is_set, false, shape.hashes);
        return DIBS_OK;
    }
    uint64_t first = 0;
    dibs_filter_layer layer;
    for (uint32_t index = 0; dibs_filter_layer_at(location->local, index, &layer); index++) {
        dibs_filter_positions(&layer.shape, key.bytes, key.length, positions);
        for (uint32_t i = 0; i < layer.shape.hashes; i++) {
            TRY(append_cell(result, first + positions[i], get_cell(&layer, positions[i]), error));
        }
        first += count_cells(&layer);
    }
    result->is_present = dibs_filter_may_contain(location->local, key.bytes, key.length);
    return DIBS_OK;
}

static void write_json_numbers(buffer *output, const char *name, number_array numbers) {
    json_begin_array(output, name);
    for (size_t i = 0; i < numbers.count; i++) {
        json_write_uint(output, NULL, numbers.items[i]);
    }
    json_end_array(output);
}

static void write_text_numbers(buffer *output, const char *name, number_array numbers) {
    buffer_format(output, "\n%-10s", name);
    for (size_t i = 0; i < numbers.count; i++) {
        buffer_format(output, " %" PRIu64, numbers.items[i]);
    }
}

static void print_explanation(bool is_json, const explanation *result) {
    buffer output = {0};
    if (is_json) {
        json_begin_object(&output, NULL);
        json_write_text(&output, "key", result->key);
        write_json_numbers(&output, "positions", result->positions);
        write_json_numbers(&output, "values", result->values);
        json_write_bool(&output, "present", result->is_present);
        json_end_object(&output);
    } else {
        APPEND(&output, "key        ");
        escape_field(&output, result->key);
        write_text_numbers(&output, "positions", result->positions);
        write_text_numbers(&output, "values", result->values);
        buffer_format(&output, "\nanswer     %s",
                      result->is_present ? "maybe present" : "certainly absent");
    }
    output_line(&output);
}

static dibs_status explain_key(filter_options *options, dibs_error *error) {
    filter_location location;
    explanation result = {.key = dibs_text_of(get_operand(options->args, 1))};
    dibs_status status = location_open(&location, options, 0, error);
    status = status == DIBS_OK ? read_cells(&result, &location, error) : status;
    if (status == DIBS_OK) {
        print_explanation(options->is_json, &result);
        status = options->is_json ? DIBS_OK : print_cell_table(&location, result.positions, error);
    }
    ARRAY_FREE(&result.positions);
    ARRAY_FREE(&result.values);
    location_close(&location);
    return status;
}

static exit_status run_explain(const invocation *args) {
    return run_filter_command(args, NULL, explain_key);
}

static const command_option explain_options[] = {RAW_OPTIONS, {0}};

const command filter_explain_command = {
    .name = "filter explain",
    .operands = "FILTER KEY",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Show the bits that decide a key's answer",
    .details = "The exit status is 0 whatever the answer; 'dibs filter check' is the one to test.",
    .example = "dibs filter explain toy.dibs batman",
    .options = explain_options,
    .run = run_explain,
};
