/* The command table, and the help that is generated from it. */
#include "cli/commands.h"

const command *const all_commands[] = {
    /* The registry */
    &init_command,
    &import_command,
    &check_command,
    &suggest_command,
    &claim_command,
    &hold_command,
    &release_command,
    &lookup_command,
    &policy_command,
    &reserved_command,
    &export_command,
    &backup_command,
    &restore_command,
    &stats_command,
    &verify_command,
    &follow_command,

    /* The server */
    &serve_command,
    &demo_command,

    /* Filters */
    &filter_plan_command,
    &filter_build_command,
    &filter_add_command,
    &filter_remove_command,
    &filter_check_command,
    &filter_uniq_command,
    &filter_merge_command,
    &filter_copy_command,
    &filter_info_command,
    &filter_explain_command,

    NULL,
};

enum {
    PAGE_WIDTH = 80,
    COMMAND_MARGIN = 18,
    OPTION_MARGIN = 28,
};

/* Continues from `column`, wrapping between words and indenting each line to `margin`. */
static void print_wrapped(FILE *stream, const char *text, int column, int margin) {
    for (int gap = column ? 2 : 0; *text;) {
        int length = (int)strcspn(text, " \n");
        if (column > margin && column + gap + length > PAGE_WIDTH) {
            fputc('\n', stream);
            column = gap = 0;
        }
        gap = column < margin ? margin - column : gap;
        column += fprintf(stream, "%*s%.*s", gap, "", length, text);
        gap = 1;
        text += length;
        if (*text == '\n') {
            fputc('\n', stream);
            column = gap = 0;
        }
        text += *text != '\0';
    }
    fputc('\n', stream);
}

static void print_options(FILE *stream, const command_option *options) {
    for (; options && options->name; options++) {
        int column = options->letter ? fprintf(stream, "  -%c, ", options->letter)
                                     : fprintf(stream, "      ");
        column += fprintf(stream, "--%s", options->name);
        column += options->value_name ? fprintf(stream, " %s", options->value_name) : 0;
        print_wrapped(stream, options->help, column, OPTION_MARGIN);
    }
}

void print_command_list(FILE *stream, const char *group) {
    if (group) {
        fprintf(stream, "Usage: dibs %s COMMAND [OPTION...]\n", group);
    } else {
        fputs("Usage: dibs COMMAND [OPTION...]\n\n"
              "Says whether a username is free, and never gives one name to two owners.\n",
              stream);
    }
    fputs("\nCommands:\n", stream);
    for (const command *const *entry = all_commands; *entry; entry++) {
        if (!group || command_is_in_group(*entry, group)) {
            print_wrapped(stream, (*entry)->summary, fprintf(stream, "  %s", (*entry)->name),
                          COMMAND_MARGIN);
        }
    }
    fputs("\nOptions:\n", stream);
    print_options(stream, common_options);
    fputs("\nExit status: 0 for yes, 1 for no, 2 for an error.\n"
          "'dibs help COMMAND' describes a command, with an example.\n",
          stream);
}

void print_command_help(FILE *stream, const command *entry) {
    const char *operands = entry->operands ? entry->operands : "";
    fprintf(stream, "Usage: dibs %s%s%s [OPTION...]\n\n", entry->name, *operands ? " " : "",
            operands);
    print_wrapped(stream, entry->summary, 0, 0);
    if (entry->details) {
        fputc('\n', stream);
        print_wrapped(stream, entry->details, 0, 0);
    }
    fputs("\nOptions:\n", stream);
    print_options(stream, entry->options);
    print_options(stream, common_options);
    fputs("\nExample:\n", stream);
    for (const char *line = entry->example; *line;) {
        int length = (int)strcspn(line, "\n");
        fprintf(stream, "  %.*s\n", length, line);
        line += length + (line[length] != '\0');
    }
}
