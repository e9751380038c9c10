/* dibs policy and dibs reserved */
#include "base/text_list.h"
#include "cli/commands/context.h"
#include "formats/record_json.h"

/* dibs policy */

/* Parses the operands after "set". The caller frees each key. */
static dibs_status parse_settings(const invocation *args, dibs_setting *settings,
                                  dibs_error *error) {
    for (size_t i = 1; i < get_operand_count(args); i++) {
        const char *operand = get_operand(args, i);
        const char *equals = strchr(operand, '=');
        if (!equals) {
            return FAIL(error, DIBS_ERROR_ARGUMENT, "'%s' is not KEY=VALUE", operand);
        }
        settings[i - 1] = (dibs_setting){strndup(operand, (size_t)(equals - operand)), equals + 1};
        TRY(settings[i - 1].key ? DIBS_OK : FAIL_MEMORY(error));
    }
    return DIBS_OK;
}

static dibs_status set_policy(const command_context *context, size_t count, dibs_error *error) {
    dibs_setting *settings = calloc(count, sizeof *settings);
    if (!settings) {
        return FAIL_MEMORY(error);
    }
    dibs_status status = parse_settings(context->args, settings, error);
    if (status == DIBS_OK) {
        status = dibs_registry_set_policy(context->registry, settings, count, error);
    }
    for (size_t i = 0; i < count; i++) {
        free((char *)settings[i].key);
    }
    free(settings);
    return status;
}

static dibs_status set_and_print_policy(command_context *context, dibs_error *error) {
    size_t operand_count = get_operand_count(context->args);
    TRY(operand_count > 1 ? set_policy(context, operand_count - 1, error) : DIBS_OK);
    dibs_policy policy;
    TRY(dibs_registry_policy(context->registry, &policy, error));
    if (context->is_json) {
        buffer line = {0};
        json_begin_object(&line, NULL);
        json_write_policy_members(&line, &policy);
        print_json_object(&line);
    }
    for (size_t i = 0; !context->is_json && i < DIBS_POLICY_KEYS; i++) {
        char storage[DIBS_POLICY_VALUE_BYTES];
        dibs_setting setting = dibs_policy_get(&policy, i, storage);
        output_format("%s=%s\n", setting.key, setting.value);
    }
    return DIBS_OK;
}

static exit_status run_policy(const invocation *args) {
    if (get_operand_count(args) &&
        (get_operand_count(args) < 2 || strcmp(get_operand(args, 0), "set") != 0)) {
        return print_error("give 'set KEY=VALUE...', or nothing to show the policy");
    }
    return run_with_registry(args, set_and_print_policy);
}

const command policy_command = {
    .name = "policy",
    .operands = "[set KEY=VALUE...]",
    .max_operands = SIZE_MAX,
    .summary = "Show or change the rules for names",
    .details = "Sets the given keys atomically, then prints the whole policy. Running servers "
               "apply a change immediately, and existing names are kept.\n\n"
               "min_length and max_length count characters. separators is ignore or distinct, "
               "lookalikes is block or allow, and unicode is off or on. cooldown is a duration "
               "such as 90d, or 0, or forever; max_hold is a duration. filter_kind is blocked or "
               "classic, and filter_rate is the filter's false-positive rate.",
    .example = "dibs policy set min_length=4 cooldown=30d",
    .run = run_policy,
};

/* dibs reserved */

static dibs_status print_reserved(command_context *context, dibs_error *error) {
    return dibs_registry_reserved(context->registry, print_name, context, error);
}

static dibs_status append_record(void *entries, const dibs_record *record, uint64_t line,
                                 dibs_error *error) {
    (void)line;
    return text_list_append(entries, record->name) ? DIBS_OK : FAIL_MEMORY(error);
}

static dibs_status append_operand(const invocation *args, text_list *entries, dibs_text operand,
                                  dibs_error *error) {
    if (!text_equal(operand, TEXT("-"))) {
        return text_list_append(entries, operand) ? DIBS_OK : FAIL_MEMORY(error);
    }
    /* A first line such as "username" is more likely an entry than a header. */
    list_options options = {"-",
                            .header = has_option(args, "column") ? HEADER_UNKNOWN : HEADER_ABSENT};
    size_t old_count = entries->texts.count;
    TRY(read_name_list(args, options, &(list_sink){entries, .add_record = append_record}, error));
    return entries->texts.count > old_count
               ? DIBS_OK
               : FAIL(error, DIBS_ERROR_FORMAT, "standard input has no entries");
}

static dibs_status edit_reserved(command_context *context, dibs_error *error) {
    bool is_add = text_equal(get_operand_text(context, 0), TEXT("add"));
    text_list entries = {0};
    dibs_status status = DIBS_OK;
    for (size_t i = 1; status == DIBS_OK && i < get_operand_count(context->args); i++) {
        status = append_operand(context->args, &entries, get_operand_text(context, i), error);
    }
    const dibs_text *texts = entries.texts.items;
    size_t count = entries.texts.count;
    size_t changed_count = 0;
    if (status == DIBS_OK) {
        status =
            is_add
                ? dibs_registry_reserve(context->registry, texts, count, &changed_count, error)
                : dibs_registry_unreserve(context->registry, texts, count, &changed_count, error);
    }
    text_list_free(&entries);
    TRY(status);
    context->is_yes = is_add || changed_count > 0;
    print_statistics(context, &(statistic){is_add ? "added" : "removed", .count = changed_count},
                     1);
    return DIBS_OK;
}

static exit_status run_reserved(const invocation *args) {
    const char *action = get_operand(args, 0);
    if (!action) {
        return run_with_registry(args, print_reserved);
    }
    if (get_operand_count(args) < 2 ||
        (strcmp(action, "add") != 0 && strcmp(action, "remove") != 0)) {
        return print_error(
            "give 'add NAME...' or 'remove NAME...', or nothing to list the reserved names");
    }
    return run_with_registry(args, edit_reserved);
}

const command reserved_command = {
    .name = "reserved",
    .operands = "[add|remove NAME...]",
    .max_operands = SIZE_MAX,
    .summary = "List or change the reserved names",
    .details = "An entry is a name, which also covers its look-alikes, or a pattern with * at one "
               "end; - reads a list from standard input, as import does. Existing owners keep "
               "their names. The exit status is 1 if there was "
               "nothing to remove.",
    .example = "dibs reserved add acme 'staff-*'",
    .options = (const command_option[]){LIST_OPTIONS, {0}},
    .run = run_reserved,
};
