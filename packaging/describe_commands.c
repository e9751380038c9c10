/* Generates the manual page or the bash completion from the program's command table. */
#include "cli/commands.h"

#include <stdio.h>
#include <string.h>

static void print_roff(const char *text) {
    fputs("\\&", stdout);
    for (; *text; text++) {
        switch (*text) {
        case '\\':
            fputs("\\e", stdout);
            break;
        case '-':
            fputs("\\-", stdout);
            break;
        case '\'':
            fputs("\\(aq", stdout);
            break;
        case '\n':
            fputs("\n.br\n\\&", stdout);
            break;
        default:
            putchar(*text);
        }
    }
    putchar('\n');
}

static void print_options(const command_option *options) {
    for (; options && options->name; options++) {
        char letter[8] = "";
        char label[80];
        if (options->letter) {
            snprintf(letter, sizeof letter, "-%c, ", options->letter);
        }
        snprintf(label, sizeof label, "%s--%s %s", letter, options->name,
                 options->value_name ? options->value_name : "");
        fputs(".TP\n.B ", stdout);
        print_roff(label);
        print_roff(options->help);
    }
}

static void print_manual(void) {
    puts(".TH DIBS 1 \"\" \"dibs " DIBS_VERSION "\"\n"
         ".nr HY 0\n.nh\n.ad l\n" /* hyphenation would split an option */
         ".SH NAME\ndibs \\- username registry and Bloom filter\n"
         ".SH SYNOPSIS\n.B dibs\n.I COMMAND\n.RI [ OPTION ...]\n"
         ".SH DESCRIPTION\n"
         "Says whether a username is free, and never gives one name to two owners.\n"
         "The filter commands provide its Bloom filters for other uses.\n"
         ".SH OPTIONS");
    print_options(common_options);
    puts(".SH COMMANDS");
    for (const command *const *entry = all_commands; *entry; entry++) {
        const command *described = *entry;
        printf(".SS dibs %s ", described->name);
        print_roff(described->operands ? described->operands : "");
        print_roff(described->summary);
        if (described->details) {
            puts(".PP");
            print_roff(described->details);
        }
        print_options(described->options);
        puts(".PP\nExample:\n.RS\n.EX");
        print_roff(described->example);
        puts(".EE\n.RE");
    }
    puts(".SH ENVIRONMENT\n"
         ".TP\n.B DIBS_DB\nThe store, unless \\-\\-db is given.\n"
         ".TP\n.B DIBS_TOKEN\nThe server's bearer token.\n"
         ".TP\n.B DIBS_CPU\nForces a filter kernel: portable, avx2 or avx512.\n"
         ".TP\n.B TMPDIR\nThe directory in which a large import sorts its rows; /var/tmp by "
         "default.\n"
         ".SH EXIT STATUS\n0 for yes, 1 for no and 2 for an error.\n"
         ".SH SEE ALSO\nThe manual, which starts at README.md in");
    print_roff(DOC_DIRECTORY);
}

static void print_option_names(const command_option *options) {
    for (; options && options->name; options++) {
        printf(" --%s", options->name);
    }
}

/* Uses only what zsh's bashcompinit also supports. */
static void print_completion(void) {
    puts("_dibs() {\n"
         "    local word=${COMP_WORDS[COMP_CWORD]} typed= choices= i\n"
         "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
         "        case ${COMP_WORDS[i]} in\n"
         "        --db) ((++i < COMP_CWORD)) || return 0 ;;\n"
         "        -* | help) ;;\n"
         "        *) typed=\"$typed ${COMP_WORDS[i]}\" ;;\n"
         "        esac\n"
         "    done\n"
         "    case \"$typed \" in");
    for (const command *const *entry = all_commands; *entry; entry++) {
        printf("    ' %s '*) [[ $word == -* ]] && choices='", (*entry)->name);
        print_option_names((*entry)->options);
        print_option_names(common_options);
        puts("' ;;");
    }
    for (int is_in_group = 1; is_in_group >= 0; is_in_group--) {
        fputs(is_in_group ? "    ' filter ') choices='" : "    ' ') choices='filter help", stdout);
        for (const command *const *entry = all_commands; *entry; entry++) {
            if (command_is_in_group(*entry, "filter") == is_in_group) {
                printf(" %s", (*entry)->name + (is_in_group ? strlen("filter ") : 0));
            }
        }
        puts("' ;;");
    }
    puts("    esac\n"
         "    COMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n"
         "}\n"
         "complete -o default -F _dibs dibs");
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "man") == 0) {
        print_manual();
    } else {
        print_completion();
    }
    return fflush(stdout) != 0;
}
