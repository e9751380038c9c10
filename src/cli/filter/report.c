/* A property's name has underscores in JSON, and spaces in text. */
#include "cli/filter/report.h"

#include <inttypes.h>

#define NAME_WIDTH 17

typedef struct report {
    bool is_json;
    buffer text;
} report;

static void write_string(report *output, const char *name, const char *value) {
    if (output->is_json) {
        json_write_string(&output->text, name, value);
        return;
    }
    buffer_append(&output->text, "\n", output->text.length > 0);
    for (const char *letter = name; *letter; letter++) {
        buffer_append(&output->text, *letter == '_' ? " " : letter, 1);
    }
    buffer_format(&output->text, "%*s%s", NAME_WIDTH - (int)strlen(name), "", value);
}

static void write_count(report *output, const char *name, uint64_t value) {
    if (output->is_json) {
        json_write_uint(&output->text, name, value);
    } else {
        write_string(output, name, "");
        buffer_format(&output->text, "%" PRIu64, value);
    }
}

static void write_real(report *output, const char *name, double value) {
    if (output->is_json) {
        json_write_real(&output->text, name, value);
    } else {
        write_string(output, name, "");
        buffer_format(&output->text, "%.3g", value);
    }
}

static report begin_report(bool is_json, const dibs_filter_shape *shape, uint64_t byte_count) {
    static const char *const units[] = {"kB", "MB", "GB", "TB"};
    report output = {.is_json = is_json};
    if (is_json) {
        json_begin_object(&output.text, NULL);
    }
    write_string(&output, "kind", dibs_filter_kind_name(shape->kind));
    write_count(&output, "bits", shape->bits);
    write_count(&output, "hashes", shape->hashes);
    write_count(&output, "bytes", byte_count);
    double amount = (double)byte_count / 1000;
    size_t unit = 0;
    for (; amount >= 999.5 && unit + 1 < COUNT_OF(units); unit++) {
        amount /= 1000;
    }
    if (!is_json && byte_count >= 1000) {
        buffer_format(&output.text, " (%.3g %s)", amount, units[unit]);
    }
    return output;
}

static void end_report(report *output) {
    if (output->is_json) {
        json_end_object(&output->text);
    }
    output_line(&output->text);
}

void print_plan(bool is_json, const dibs_filter_shape *shape) {
    report output = begin_report(is_json, shape, (shape->bits + 7) / 8);
    write_count(&output, "items", shape->capacity);
    write_real(&output, "rate", shape->rate);
    if (shape->capacity) {
        write_real(&output, "bits_per_item", (double)shape->bits / (double)shape->capacity);
    }
    write_real(&output, "expected_rate", dibs_filter_expected_rate(shape, shape->capacity));
    end_report(&output);
}

void print_info(bool is_json, const dibs_filter_info *info) {
    report output = begin_report(is_json, &info->shape, info->bytes);
    write_count(&output, "seed", info->shape.seed);
    if (is_json || info->shape.kind == DIBS_FILTER_GROWING) {
        write_count(&output, "layers", info->layers);
    }
    if (is_json || info->shape.rate > 0) {
        write_count(&output, "capacity", info->shape.capacity);
        write_real(&output, "promised_rate", info->shape.rate);
    }
    write_real(&output, "fill", info->fill);
    if (info->saturated) {
        write_string(&output, "estimated_items",
                     is_json ? NULL : "unknown: the filter is saturated");
    } else {
        write_count(&output, "estimated_items", info->estimated_items);
    }
    if (is_json) {
        json_write_bool(&output.text, "saturated", info->saturated);
    }
    write_real(&output, "current_rate", info->current_rate);
    end_report(&output);
}

dibs_status save_and_report(const filter_options *options, filter_location *target,
                            const dibs_filter *filter, dibs_error *error) {
    TRY(location_save(target, filter, error));
    if (options->is_json) {
        dibs_filter_info info = dibs_filter_measure(filter);
        print_info(true, &info);
    }
    return DIBS_OK;
}
