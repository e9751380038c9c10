/* What the registry's commands share: the open registry, list input, and common output. */
#ifndef DIBS_CLI_COMMANDS_CONTEXT_H
#define DIBS_CLI_COMMANDS_CONTEXT_H

#include "base/error.h"
#include "cli/commands.h"
#include "formats/name_list.h"

#include <dibs/registry.h>

typedef struct command_context {
    const invocation *args;
    dibs_registry *registry;
    bool is_json;
    bool is_yes; /* selects EXIT_YES or EXIT_NO; initially true */
} command_context;

typedef dibs_status command_handler(command_context *context, dibs_error *error);

/* Opens the registry, calls `handler`, and prints any error. */
exit_status run_with_registry(const invocation *args, command_handler *handler);

/* These return NO_TEXT for an absent argument. */
static inline dibs_text get_option_text(const command_context *context, const char *name) {
    return dibs_text_of(get_option(context->args, name));
}

static inline dibs_text get_operand_text(const command_context *context, size_t index) {
    return dibs_text_of(get_operand(context->args, index));
}

/* run_with_registry, for a command that requires exactly one of NAME and --owner. */
exit_status run_with_name_or_owner(const invocation *args, command_handler *handler);

// clang-format off
#define LIST_OPTIONS \
    {"column", 0, "C", "the column with the names: its header, a dotted JSON path, or a number from 1", false}, \
    {"format", 0, "F", "lines, csv, tsv, jsonl, aligned, copy, mysql or sqlite (default: detected)", false}, \
    {"encoding", 0, "E", "such as windows-1252 (default: UTF-8, or from the byte-order mark)", false}, \
    {"delimiter", 0, "CHAR", "field delimiter (default: detected)", false}, \
    {"header", 0, NULL, "the first row is a header", false}, \
    {"no-header", 0, NULL, "the first row is data", false}, \
    {"null", 0, "TEXT", "the text of a missing value (default: \\N)", false}
// clang-format on

/* Completes `options` from LIST_OPTIONS, reads the list, and prints its warnings. */
dibs_status read_name_list(const invocation *args, list_options options, list_sink *sink,
                           dibs_error *error);

/* A dibs_text_visitor for a command_context. Prints one name per line, and sets `is_yes`. */
bool print_name(void *visitor_context, dibs_text name);

/* Appends INPUT<TAB>VERDICT[<TAB>REASON] for each name. */
void append_answer_lines(buffer *output, const dibs_text *names, const dibs_answer *answers,
                         size_t count);

typedef struct statistic {
    const char *key;
    uint64_t count;
    const double *rate; /* printed instead of `count`, unless it is NULL */
} statistic;

/* Prints a JSON object, or one KEY<TAB>VALUE line per statistic. */
void print_statistics(const command_context *context, const statistic *statistics, size_t count);

/* Closes the object in `line`, prints it and frees it. */
bool print_json_object(buffer *line);

/* These print a JSON object with one member. */
bool print_json_string(const char *key, dibs_text value);
bool print_json_bool(const char *key, bool value);

#endif
