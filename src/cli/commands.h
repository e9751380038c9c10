/* The command table, and the help that is generated from it. */
#ifndef DIBS_CLI_COMMANDS_H
#define DIBS_CLI_COMMANDS_H

#include "cli/command.h"

/* The registry */
extern const command init_command;
extern const command import_command;
extern const command check_command;
extern const command suggest_command;
extern const command claim_command;
extern const command hold_command;
extern const command release_command;
extern const command lookup_command;
extern const command policy_command;
extern const command reserved_command;
extern const command export_command;
extern const command backup_command;
extern const command restore_command;
extern const command stats_command;
extern const command verify_command;
extern const command follow_command;

/* The server */
extern const command serve_command;
extern const command demo_command;

/* Filters */
extern const command filter_plan_command;
extern const command filter_build_command;
extern const command filter_add_command;
extern const command filter_remove_command;
extern const command filter_check_command;
extern const command filter_uniq_command;
extern const command filter_merge_command;
extern const command filter_copy_command;
extern const command filter_info_command;
extern const command filter_explain_command;

/* In the order of the help; NULL-terminated. */
extern const command *const all_commands[];

/* Lists the commands of `group`, or all commands if it is NULL. */
void print_command_list(FILE *stream, const char *group);

void print_command_help(FILE *stream, const command *entry);

#endif
