/* Parses in two passes: the first finds the command, the second applies that command's options. */
#include "cli/command.h"

#include "base/error.h"

#include <getopt.h>
#include <inttypes.h>
#include <math.h>

enum {
    MAX_OPTIONS = 32,
    OPERAND_CODE = 1,
    FIRST_LONG_CODE = 256,
};

const command_option common_options[] = {
    {"db", 0, "STORE", "a SQLite path or a postgres:// URL (default: $DIBS_DB, or dibs.db)", false},
    {"json", 0, NULL, "print JSON, one object per line", false},
    {"help", 'h', NULL, "print this help", false},
    {"version", 0, NULL, "print the version", false},
    {0},
};

bool command_is_in_group(const command *member, const char *group) {
    size_t length = strlen(group);
    return strncmp(member->name, group, length) == 0 && member->name[length] == ' ';
}

/* Finding the command */

static bool requires_value(const command_option *options, const char *argument) {
    for (; options && options->name; options++) {
        bool is_match = argument[1] == '-' ? strcmp(argument + 2, options->name) == 0
                                           : argument[1] == options->letter && !argument[2];
        if (is_match && options->value_name) {
            return true;
        }
    }
    return false;
}

/* The command is not known yet, so an option is skipped with its value if any command has one. */
static const char *find_next_operand(const command *const *commands, int argc, char *const *argv,
                                     int *index) {
    while (++*index < argc) {
        const char *argument = argv[*index];
        if (argument[0] != '-' || !argument[1]) {
            return argument;
        }
        bool has_value = requires_value(common_options, argument);
        for (const command *const *entry = commands; *entry && !has_value; entry++) {
            has_value = requires_value((*entry)->options, argument);
        }
        *index += has_value;
    }
    return NULL;
}

/* Sets `word_count` to the number of operands that name the command. */
static dibs_status find_command(const command *const *commands, int argc, char *const *argv,
                                invocation *args, size_t *word_count, dibs_error *error) {
    int index = 0;
    const char *first = find_next_operand(commands, argc, argv, &index);
    if (first && strcmp(first, "help") == 0) {
        args->is_help = true;
        first = find_next_operand(commands, argc, argv, &index);
    }
    const char *second = find_next_operand(commands, argc, argv, &index);
    for (const command *const *entry = commands; first && *entry; entry++) {
        bool is_in_group = command_is_in_group(*entry, first);
        const char *word = is_in_group ? second : first;
        if (word && strcmp((*entry)->name + (is_in_group ? strlen(first) + 1 : 0), word) == 0) {
            args->command = *entry;
            *word_count = 1 + is_in_group + args->is_help;
            return DIBS_OK;
        }
        args->group = is_in_group ? first : args->group;
    }
    if (args->group && second) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "unknown command '%s %s'; see 'dibs help %s'",
                    first, second, first);
    }
    if (first && !args->group) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "unknown command '%s'; see 'dibs help'", first);
    }
    return DIBS_OK;
}

/* Parsing its options and operands */

typedef struct getopt_table {
    size_t count;
    const command_option *options[MAX_OPTIONS];
    struct option long_options[MAX_OPTIONS + 1];
    char short_options[2 * MAX_OPTIONS + 3];
} getopt_table;

static void add_table_options(getopt_table *table, const command_option *options) {
    for (; options && options->name && table->count < MAX_OPTIONS; options++) {
        int code = FIRST_LONG_CODE + (int)table->count;
        int argument = options->value_name ? required_argument : no_argument;
        table->long_options[table->count] = (struct option){options->name, argument, NULL, code};
        table->options[table->count++] = options;
        if (options->letter) {
            char *end = strchr(table->short_options, '\0');
            end[0] = options->letter;
            end[1] = options->value_name ? ':' : '\0';
        }
    }
}

static const command_option *find_table_option(const getopt_table *table, int code) {
    for (size_t i = 0; i < table->count; i++) {
        if (code == table->long_options[i].val || (code && code == table->options[i]->letter)) {
            return table->options[i];
        }
    }
    return NULL;
}

/* `code` is what getopt_long returned for `argument`. */
static dibs_status add_option(invocation *args, const getopt_table *table, int code,
                              const char *argument, dibs_error *error) {
    bool is_rejected = code == '?' || code == ':';
    const command_option *option = find_table_option(table, is_rejected ? optopt : code);
    int length = (int)strcspn(argument, "=");
    /* Abbreviations are rejected: --for would match --force, and --forget. */
    if (!option || (argument[1] == '-' && (size_t)length != strlen(option->name) + 2)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "unknown option '%.*s'; see 'dibs help%s%s'",
                    length, argument, args->command ? " " : "",
                    args->command ? args->command->name : "");
    }
    if (is_rejected) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "--%s %s", option->name,
                    option->value_name ? "needs a value" : "takes no value");
    }
    if (option->value_name && !option->is_repeatable && has_option(args, option->name)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "--%s is given twice", option->name);
    }
    return ARRAY_PUSH(&args->options, (parsed_option){option, optarg}) ? DIBS_OK
                                                                       : FAIL_MEMORY(error);
}

static dibs_status add_operand(invocation *args, const char *argument, size_t *skip_count,
                               dibs_error *error) {
    if (*skip_count > 0) {
        --*skip_count;
        return DIBS_OK;
    }
    return ARRAY_PUSH(&args->operands, argument) ? DIBS_OK : FAIL_MEMORY(error);
}

static dibs_status check_operand_count(const invocation *args, dibs_error *error) {
    const command *selected = args->command;
    if (get_operand_count(args) < selected->min_operands) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "%s needs %s; see 'dibs help %s'", selected->name,
                    selected->operands, selected->name);
    }
    if (get_operand_count(args) > selected->max_operands) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "unexpected argument '%s'; see 'dibs help %s'",
                    get_operand(args, selected->max_operands), selected->name);
    }
    return DIBS_OK;
}

dibs_status invocation_parse(const command *const *commands, int argc, char *const *argv,
                             invocation *args, dibs_error *error) {
    *args = (invocation){0};
    size_t skip_count = 0;
    TRY(find_command(commands, argc, argv, args, &skip_count, error));

    /* "-" returns operands in order, and ":" suppresses getopt's own messages. */
    getopt_table table = {.short_options = "-:"};
    add_table_options(&table, args->command ? args->command->options : NULL);
    add_table_options(&table, common_options);
    optind = 0;
    for (int index = 1, code;
         (code = getopt_long(argc, argv, table.short_options, table.long_options, NULL)) != -1;
         index = optind) {
        TRY(code == OPERAND_CODE ? add_operand(args, optarg, &skip_count, error)
                                 : add_option(args, &table, code, argv[index], error));
    }
    for (int index = optind; index < argc; index++) {
        TRY(add_operand(args, argv[index], &skip_count, error));
    }
    args->is_help |= has_option(args, "help");
    bool will_run = args->command && !args->is_help && !has_option(args, "version");
    return will_run ? check_operand_count(args, error) : DIBS_OK;
}

void invocation_free(invocation *args) {
    ARRAY_FREE(&args->operands);
    ARRAY_FREE(&args->options);
}

/* Reading the result */

static bool contains_option(const command_option *options, const char *name) {
    while (options && options->name && strcmp(options->name, name) != 0) {
        options++;
    }
    return options && options->name;
}

bool is_option_declared(const invocation *args, const char *name) {
    return contains_option(common_options, name) ||
           (args->command && contains_option(args->command->options, name));
}

static const parsed_option *find_option(const invocation *args, const char *name, size_t index) {
    if (!is_option_declared(args, name)) {
        print_error("internal error: the command does not declare --%s", name);
        abort();
    }
    for (size_t i = 0; i < args->options.count; i++) {
        if (strcmp(args->options.items[i].option->name, name) == 0 && index-- == 0) {
            return &args->options.items[i];
        }
    }
    return NULL;
}

bool has_option(const invocation *args, const char *name) {
    return find_option(args, name, 0) != NULL;
}

const char *get_option_at(const invocation *args, const char *name, size_t index) {
    const parsed_option *option = find_option(args, name, index);
    return option ? option->value : NULL;
}

const char *get_option(const invocation *args, const char *name) {
    return get_option_at(args, name, 0);
}

bool parse_integer_option(const invocation *args, const char *name, uint64_t min, uint64_t max,
                          uint64_t *value) {
    const char *text = get_option(args, name);
    if (text && (!text_parse_uint(dibs_text_of(text), max, value) || *value < min)) {
        print_error("--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name,
                    min, max, text);
        return false;
    }
    return true;
}

bool parse_real_option(const invocation *args, const char *name, double *value) {
    const char *text = get_option(args, name);
    if (!text) {
        return true;
    }
    char *end;
    *value = strtod(text, &end);
    if (end == text || *end || !isfinite(*value)) {
        print_error("--%s takes a number such as 0.01 or 1e-6, not '%s'", name, text);
        return false;
    }
    return true;
}

const char *get_store_location(const invocation *args) {
    const char *option = get_option(args, "db");
    const char *variable = getenv("DIBS_DB");
    if (option) {
        return option;
    }
    return variable && *variable ? variable : "dibs.db";
}
