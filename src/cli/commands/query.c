/* dibs check, suggest and lookup */
#include "base/text_list.h"
#include "base/timestamp.h"
#include "cli/commands/context.h"
#include "formats/line_reader.h"
#include "formats/record_json.h"

#include <sys/param.h>

/* dibs check */

enum {
    /* The registry sorts its lookups, so a large batch reads the store in order. */
    BATCH_NAMES = 500000,
    BATCH_BYTES = 16 << 20,
    NAMES_PER_WRITE = 4096, /* few enough for their output to stay in the CPU's cache */
    MAX_LINE_BYTES = 1 << 20,
    PAUSE_TIMEOUT_MS = 5,
    DEFAULT_SUGGESTION_COUNT = 5,
};

typedef struct check_batch {
    command_context *context;
    buffer lines; /* never reallocated while `names` points into it */
    text_array names;
    ARRAY(dibs_answer) answers;
    dibs_policy policy;
    buffer output;
    bool has_output_failed;
} check_batch;

static void print_answers(check_batch *batch, size_t start, size_t count) {
    const dibs_text *names = batch->names.items + start;
    const dibs_answer *answers = batch->answers.items + start;
    for (size_t i = 0; i < count; i++) {
        batch->context->is_yes &= answers[i].verdict == DIBS_AVAILABLE;
    }
    if (!batch->context->is_json) {
        append_answer_lines(&batch->output, names, answers, count);
    }
    for (size_t i = 0; batch->context->is_json && i < count; i++) {
        APPEND(&batch->output, "{");
        json_write_check_members(&batch->output, &batch->policy, names[i], answers[i]);
        APPEND(&batch->output, "}\n");
    }
    output_buffer(&batch->output);
}

/* Checks the batch's names, prints their answers and empties the batch. */
static dibs_status flush_batch(check_batch *batch, dibs_error *error) {
    const command_context *context = batch->context;
    size_t count = batch->names.count;
    if (count == 0) {
        return DIBS_OK;
    }
    TRY(ARRAY_RESERVE(&batch->answers, count) ? DIBS_OK : FAIL_MEMORY(error));
    TRY(dibs_registry_check(context->registry, batch->names.items, count,
                            get_option_text(context, "owner"), batch->answers.items, error));
    TRY(context->is_json ? dibs_registry_policy(context->registry, &batch->policy, error)
                         : DIBS_OK);
    for (size_t start = 0; start < count; start += NAMES_PER_WRITE) {
        print_answers(batch, start, MIN(count - start, (size_t)NAMES_PER_WRITE));
    }
    batch->has_output_failed = !output_flush();
    batch->names.count = batch->lines.length = 0;
    return DIBS_OK;
}

static dibs_status append_lines(check_batch *batch, line_batch lines, dibs_error *error) {
    size_t size = lines.starts[lines.count];
    if (size >= batch->lines.capacity - batch->lines.length) {
        TRY(flush_batch(batch, error));
    }
    char *copy = buffer_extend(&batch->lines, size);
    if (!copy || !ARRAY_RESERVE(&batch->names, lines.count)) {
        return FAIL_MEMORY(error);
    }
    lines.bytes = memcpy(copy, lines.bytes, size);
    dibs_text *names = batch->names.items;
    for (size_t i = 0, start = batch->names.count; i < lines.count; i++) {
        names[start + i] = lines_get_text(&lines, i);
    }
    batch->names.count += lines.count;
    return DIBS_OK;
}

static dibs_status check_lines(check_batch *batch, line_reader *reader, dibs_error *error) {
    TRY(buffer_reserve(&batch->lines, BATCH_BYTES) ? DIBS_OK : FAIL_MEMORY(error));
    for (line_batch lines = {0}; !lines.is_last && !batch->has_output_failed;) {
        TRY(lines_next(reader, &lines, error));
        TRY(append_lines(batch, lines, error));
        if (lines.is_last || batch->names.count >= BATCH_NAMES ||
            (lines.is_paused && !lines_poll(reader, PAUSE_TIMEOUT_MS))) {
            TRY(flush_batch(batch, error));
        }
    }
    return DIBS_OK;
}

static dibs_status check_file(check_batch *batch, const char *path, dibs_error *error) {
    line_reader *reader;
    TRY(lines_open(path, MAX_LINE_BYTES, &reader, error));
    dibs_status status = check_lines(batch, reader, error);
    lines_close(reader);
    return status;
}

static dibs_status check_operands(check_batch *batch, dibs_error *error) {
    for (size_t i = 0; i < get_operand_count(batch->context->args); i++) {
        TRY(ARRAY_PUSH(&batch->names, get_operand_text(batch->context, i)) ? DIBS_OK
                                                                           : FAIL_MEMORY(error));
    }
    return flush_batch(batch, error);
}

static dibs_status check_names(command_context *context, dibs_error *error) {
    check_batch batch = {.context = context};
    const char *path = get_option(context->args, "file");
    if (get_operand_count(context->args) == 1 &&
        text_equal(get_operand_text(context, 0), TEXT("-"))) {
        path = "-";
    }
    dibs_status status = path ? check_file(&batch, path, error) : check_operands(&batch, error);
    buffer_free(&batch.lines);
    ARRAY_FREE(&batch.names);
    ARRAY_FREE(&batch.answers);
    buffer_free(&batch.output);
    return status;
}

static exit_status run_check(const invocation *args) {
    return (get_operand_count(args) > 0) != has_option(args, "file")
               ? run_with_registry(args, check_names)
               : print_error("give either NAME... or --file FILE");
}

const command check_command = {
    .name = "check",
    .operands = "[NAME...]",
    .max_operands = SIZE_MAX,
    .summary = "Check whether names are available",
    .details = "Prints one line per name, in order: the input, a tab, and one of available, "
               "taken, similar, reserved or invalid; the last is followed by a tab and the reason. "
               "The exit status is 0 only if every name is available.",
    .example = "dibs check batman wonderwoman",
    .options =
        (const command_option[]){
            {"file", 'f', "FILE", "read one name per line, in UTF-8; - is standard input", false},
            {"owner", 0, "ID", "check for this owner, whose own names do not block", false},
            {0},
        },
    .run = run_check,
};

/* dibs suggest */

static bool parse_suggestion_count(const invocation *args, uint64_t *count) {
    *count = DEFAULT_SUGGESTION_COUNT;
    return parse_integer_option(args, "count", 1, DIBS_MOST_SUGGESTIONS, count);
}

static dibs_status print_suggestions(command_context *context, dibs_error *error) {
    uint64_t count;
    parse_suggestion_count(context->args, &count);
    context->is_yes = false;
    return dibs_registry_suggest(context->registry, get_operand_text(context, 0), count, print_name,
                                 context, error);
}

static exit_status run_suggest(const invocation *args) {
    uint64_t count;
    return parse_suggestion_count(args, &count) ? run_with_registry(args, print_suggestions)
                                                : EXIT_ERROR;
}

const command suggest_command = {
    .name = "suggest",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Suggest available variants of a name",
    .details =
        "Prints one name per line, each of which can be claimed as shown. The exit status is 1 "
        "if none was found, as for a reserved name.",
    .example = "dibs suggest batman -n 3",
    .options =
        (const command_option[]){
            {"count", 'n', "N", "the number of suggestions, up to 20 (default: 5)", false},
            {0},
        },
    .run = run_suggest,
};

/* dibs lookup */

static bool print_record(void *visitor_context, const dibs_record *record) {
    command_context *context = visitor_context;
    bool is_owned = record->state == DIBS_OWNED;
    if (!is_owned && !has_option(context->args, "all")) {
        return true;
    }
    context->is_yes = true;
    if (context->is_json) {
        buffer line = {0};
        json_begin_object(&line, NULL);
        json_write_record_members(&line, record);
        return print_json_object(&line);
    }
    char storage[TIMESTAMP_BYTES];
    dibs_text fields[] = {record->name, record->owner, dibs_text_of(dibs_state_name(record->state)),
                          dibs_text_of(timestamp_format(record->expires, storage))};
    return output_fields(fields, is_owned ? 2 : 4);
}

static dibs_status print_records(command_context *context, dibs_error *error) {
    context->is_yes = false;
    dibs_text owner = get_option_text(context, "owner");
    return owner.bytes
               ? dibs_registry_names_of(context->registry, owner, print_record, context, error)
               : dibs_registry_lookup(context->registry, get_operand_text(context, 0), print_record,
                                      context, error);
}

static exit_status run_lookup(const invocation *args) {
    return has_option(args, "all") && !has_option(args, "owner")
               ? print_error("--all needs --owner ID")
               : run_with_name_or_owner(args, print_records);
}

const command lookup_command = {
    .name = "lookup",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "Find a name's owner, or an owner's name",
    .details = "Prints the name, a tab and the owner: for the exact spelling if it exists, and "
               "otherwise for every equal name. The exit status is 1 if there is none.",
    .example = "dibs lookup WonderWoman",
    .options =
        (const command_option[]){
            {"owner", 0, "ID", "find this owner's name", false},
            {"all", 0, NULL, "include the owner's held and cooling names, with state and expiry",
             false},
            {0},
        },
    .run = run_lookup,
};
