/* Command descriptions, the command-line parser that they drive, and access to its result. */
#ifndef DIBS_CLI_COMMAND_H
#define DIBS_CLI_COMMAND_H

#include "base/array.h"
#include "cli/io/output.h"

typedef struct command_option {
    const char *name;       /* "owner", for --owner */
    char letter;            /* the short form, or 0 */
    const char *value_name; /* "ID" in the help, or NULL for a flag */
    const char *help;
    bool is_repeatable;
} command_option;

typedef struct invocation invocation;

typedef struct command {
    const char *name;     /* "claim", or "filter build" */
    const char *operands; /* "NAME..." for the usage line, or NULL */
    size_t min_operands;
    size_t max_operands;
    const char *summary;
    const char *details; /* or NULL */
    const char *example;
    const command_option *options; /* zero-terminated, or NULL; common_options are implied */
    exit_status (*run)(const invocation *args);
} command;

typedef struct parsed_option {
    const command_option *option;
    const char *value;
} parsed_option;

/* A parsed command line. */
struct invocation {
    const command *command; /* NULL if the arguments name none */
    const char *group;      /* "filter", if the arguments name only a group of commands */
    bool is_help;
    ARRAY(const char *) operands;
    ARRAY(parsed_option) options;
};

/* The options that every command accepts; zero-terminated. */
extern const command_option common_options[];

/* Returns true if, for example, `member` is "filter build" and `group` is "filter". */
bool command_is_in_group(const command *member, const char *group);

/* `commands` is NULL-terminated. Borrows `argv`. Free `args` even after a failure. */
dibs_status invocation_parse(const command *const *commands, int argc, char *const *argv,
                             invocation *args, dibs_error *error);
void invocation_free(invocation *args);

static inline size_t get_operand_count(const invocation *args) {
    return args->operands.count;
}

/* Returns NULL if `index` is out of range. */
static inline const char *get_operand(const invocation *args, size_t index) {
    return index < args->operands.count ? args->operands.items[index] : NULL;
}

/* The functions below abort if the command does not declare `name`, so that a misspelling cannot
 * read as "not given". Code shared by commands with different options calls this one first. */
bool is_option_declared(const invocation *args, const char *name);

bool has_option(const invocation *args, const char *name);

/* Returns the option's value, or NULL. `index` selects among its repetitions. */
const char *get_option(const invocation *args, const char *name);
const char *get_option_at(const invocation *args, const char *name, size_t index);

/* These leave `value` unchanged if the option is absent. If it is invalid, they print an error and
 * return false. */
bool parse_integer_option(const invocation *args, const char *name, uint64_t min, uint64_t max,
                          uint64_t *value);
bool parse_real_option(const invocation *args, const char *name, double *value);

/* Returns --db, or else $DIBS_DB, or else "dibs.db". */
const char *get_store_location(const invocation *args);

#endif
