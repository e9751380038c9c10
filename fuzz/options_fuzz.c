/* Parses a command line with one argument per line. Its canonical form must parse identically. */
#include "cli/commands.h"
#include "fuzz.h"

#include <stdio.h>

typedef struct command_line {
    char *arguments[128];
    int count;
} command_line;

static void add_argument(command_line *line, const char *dashes, dibs_text argument) {
    REQUIRE(asprintf(&line->arguments[line->count++], "%s%.*s", dashes, TEXT_ARGUMENTS(argument)) >=
            0);
}

static void free_arguments(command_line *line) {
    while (line->count) {
        free(line->arguments[--line->count]);
    }
}

static void build_canonical_line(const invocation *args, command_line *line) {
    add_argument(line, "", TEXT("dibs"));
    for (dibs_text name = dibs_text_of(args->command->name); name.length;) {
        add_argument(line, "", consume_field(&name, ' '));
    }
    const parsed_option *options = args->options.items;
    for (size_t i = 0; i < args->options.count; i++) {
        add_argument(line, "--", dibs_text_of(options[i].option->name));
        if (options[i].option->value_name) {
            REQUIRE(options[i].value);
            add_argument(line, "", dibs_text_of(options[i].value));
        }
    }
    add_argument(line, "--", TEXT(""));
    for (size_t i = 0; i < get_operand_count(args); i++) {
        add_argument(line, "", dibs_text_of(get_operand(args, i)));
    }
}

static void require_canonical_round_trip(const invocation *args) {
    command_line first = {0};
    command_line second = {0};
    invocation reparsed;
    dibs_error error;
    build_canonical_line(args, &first);
    REQUIRE(invocation_parse(all_commands, first.count, first.arguments, &reparsed, &error) ==
            DIBS_OK);
    REQUIRE(reparsed.command == args->command);
    build_canonical_line(&reparsed, &second);
    REQUIRE(first.count == second.count);
    for (int i = 0; i < first.count; i++) {
        REQUIRE(strcmp(first.arguments[i], second.arguments[i]) == 0);
    }
    invocation_free(&reparsed);
    free_arguments(&first);
    free_arguments(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    command_line line = {0};
    add_argument(&line, "", TEXT("dibs"));
    /* The limit makes `arguments` sufficient even if each letter becomes an option. */
    for (dibs_text rest = make_input_text(data, size < 100 ? size : 100); rest.length;) {
        add_argument(&line, "", consume_field(&rest, '\n'));
    }
    invocation args;
    dibs_error error;
    if (invocation_parse(all_commands, line.count, line.arguments, &args, &error) == DIBS_OK &&
        args.command && !args.is_help && !has_option(&args, "version")) {
        REQUIRE(get_operand_count(&args) >= args.command->min_operands);
        REQUIRE(get_operand_count(&args) <= args.command->max_operands);
        require_canonical_round_trip(&args);
    }
    invocation_free(&args);
    free_arguments(&line);
    return 0;
}
