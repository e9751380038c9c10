/* What the registry's commands share: the open registry, list input, and common output. */
#include "cli/commands/context.h"

#include <inttypes.h>

exit_status run_with_registry(const invocation *args, command_handler *handler) {
    command_context context = {args, .is_json = has_option(args, "json"), .is_yes = true};
    dibs_error error;
    dibs_status status =
        dibs_registry_open(get_store_location(args), NULL, &context.registry, &error);
    if (status == DIBS_OK) {
        status = handler(&context, &error);
        dibs_registry_close(context.registry);
    }
    if (status != DIBS_OK) {
        return print_error("%s", error.message);
    }
    return context.is_yes ? EXIT_YES : EXIT_NO;
}

exit_status run_with_name_or_owner(const invocation *args, command_handler *handler) {
    return (get_operand_count(args) > 0) != has_option(args, "owner")
               ? run_with_registry(args, handler)
               : print_error("give either a NAME or --owner ID");
}

/* List input */

static void warn_about_count(uint64_t count, const char *action, const char *advice) {
    if (count > 0) {
        print_warning("%s (%" PRIu64 " in all); %s", action, count, advice);
    }
}

dibs_status read_name_list(const invocation *args, list_options options, list_sink *sink,
                           dibs_error *error) {
    const char *delimiter = get_option(args, "delimiter");
    if (delimiter && (strlen(delimiter) != 1 || strchr("\"\r\n", *delimiter))) {
        return FAIL(
            error, DIBS_ERROR_ARGUMENT,
            "--delimiter takes one ASCII character other than a quote; for tabs give --format tsv");
    }
    if (has_option(args, "header") && has_option(args, "no-header")) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "give --header or --no-header, not both");
    }
    if (has_option(args, "header") || has_option(args, "no-header")) {
        options.header = has_option(args, "header") ? HEADER_PRESENT : HEADER_ABSENT;
    }
    options.format = get_option(args, "format");
    options.encoding = get_option(args, "encoding");
    options.column = get_option(args, "column");
    options.null = get_option(args, "null");
    options.delimiter = *(delimiter ? delimiter : "");
    sink->notify = print_warning;
    TRY(name_list_read(&options, sink, error));
    warn_about_count(sink->counts.escaped_cells,
                     "removed the leading ' or the =\"\" that kept a cell as text in a spreadsheet",
                     "JSON Lines and --format lines keep them");
    warn_about_count(sink->counts.null_words, "kept NULL as text",
                     "give --null NULL if it means no value");
    warn_about_count(sink->counts.decimal_owners, "kept owner ids written like 12.0 or 1.2E+11",
                     "check that a spreadsheet has not changed them");
    return DIBS_OK;
}

/* Output */

bool print_name(void *visitor_context, dibs_text name) {
    command_context *context = visitor_context;
    context->is_yes = true;
    return context->is_json ? print_json_string("name", name) : output_fields(&name, 1);
}

void append_answer_lines(buffer *output, const dibs_text *names, const dibs_answer *answers,
                         size_t count) {
    /* This runs for millions of names. A suffix of fixed size is copied with one instruction. */
    enum {
        SUFFIX_BYTES = 16
    };
    char suffixes[DIBS_AVAILABLE + 1][SUFFIX_BYTES] = {0};
    size_t suffix_lengths[DIBS_AVAILABLE + 1] = {0};
    for (dibs_verdict verdict = DIBS_RESERVED; verdict <= DIBS_AVAILABLE; verdict++) {
        suffix_lengths[verdict] =
            (size_t)snprintf(suffixes[verdict], SUFFIX_BYTES, "\t%s\n", dibs_verdict_name(verdict));
    }
    for (size_t i = 0; i < count; i++) {
        dibs_verdict verdict = answers[i].verdict;
        /* Only an invalid name can have characters that need escaping. */
        if (verdict == DIBS_INVALID) {
            escape_field(output, names[i]);
            APPEND(output, "\tinvalid\t");
            buffer_append_string(output, dibs_reason_name(answers[i].reason));
            APPEND(output, "\n");
            continue;
        }
        char *line = buffer_extend(output, names[i].length + SUFFIX_BYTES);
        if (!line) {
            return;
        }
        memcpy(line, names[i].bytes, names[i].length);
        memcpy(line + names[i].length, suffixes[verdict], SUFFIX_BYTES);
        output->length -= SUFFIX_BYTES - suffix_lengths[verdict];
    }
}

void print_statistics(const command_context *context, const statistic *statistics, size_t count) {
    buffer output = {0};
    buffer_append_string(&output, context->is_json ? "{" : "");
    for (const statistic *entry = statistics; entry < statistics + count; entry++) {
        double value = entry->rate ? *entry->rate : (double)entry->count;
        if (context->is_json) {
            json_write_real(&output, entry->key, value);
        } else {
            buffer_format(&output, entry->rate ? "%s\t%.3g\n" : "%s\t%.0f\n", entry->key, value);
        }
    }
    buffer_append_string(&output, context->is_json ? "}\n" : "");
    output_buffer(&output);
    buffer_free(&output);
}

bool print_json_object(buffer *line) {
    json_end_object(line);
    return output_line(line);
}

bool print_json_string(const char *key, dibs_text value) {
    buffer line = {0};
    json_begin_object(&line, NULL);
    json_write_text(&line, key, value);
    return print_json_object(&line);
}

bool print_json_bool(const char *key, bool value) {
    buffer line = {0};
    json_begin_object(&line, NULL);
    json_write_bool(&line, key, value);
    return print_json_object(&line);
}
