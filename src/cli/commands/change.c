/* dibs claim, hold and release: each applies one change and prints its outcome. */
#include "base/timestamp.h"
#include "cli/commands/context.h"
#include "formats/record_json.h"
#include "names/policy.h"

static const char *get_result_name(dibs_action action, dibs_effect effect) {
    static const char *const names[] = {
        [DIBS_CLAIM] = "claimed",    [DIBS_HOLD] = "held",        [DIBS_END_HOLD] = "ended",
        [DIBS_RELEASE] = "released", [DIBS_FORGET] = "forgotten", [DIBS_ERASE] = "erased",
    };
    if (action == DIBS_CLAIM && effect != DIBS_GRANTED) {
        return effect == DIBS_RENAMED ? "renamed" : "unchanged";
    }
    return names[action];
}

static buffer begin_json_result(const char *result) {
    buffer line = {0};
    json_begin_object(&line, NULL);
    json_write_string(&line, "result", result);
    return line;
}

static dibs_status print_refusal(const command_context *context, dibs_text name,
                                 const dibs_outcome *outcome, dibs_error *error) {
    bool has_holder = outcome->name[0] != '\0';
    if (context->is_json) {
        dibs_policy policy;
        TRY(dibs_registry_policy(context->registry, &policy, error));
        buffer line = begin_json_result("refused");
        json_write_check_members(&line, &policy, name, outcome->answer);
        json_write_holder(&line, outcome->name, outcome->holder);
        print_json_object(&line);
        return DIBS_OK;
    }
    if (outcome->holder[0]) {
        print_warning("owner '%s' has the name '%s'; release or rename that owner first",
                      outcome->holder, outcome->name);
    } else if (has_holder) {
        print_warning("'%s' was imported without an owner; force that spelling to adopt it, or "
                      "release it first",
                      outcome->name);
    }
    buffer line = {0};
    append_answer_lines(&line, &name, &outcome->answer, 1);
    output_buffer(&line);
    buffer_free(&line);
    return DIBS_OK;
}

static void print_failed_precondition(const command_context *context, const char *current_name) {
    if (context->is_json) {
        buffer line = begin_json_result("precondition_failed");
        json_write_optional_string(&line, "current_name", current_name);
        print_json_object(&line);
    } else if (*current_name) {
        print_warning("--expected-name does not match: the current name is '%s'", current_name);
    } else {
        print_warning("--expected-name does not match: there is no current name");
    }
}

static void print_success(const command_context *context, const dibs_change *change,
                          const dibs_outcome *outcome) {
    char storage[TIMESTAMP_BYTES];
    const char *result = get_result_name(change->action, outcome->effect);
    const char *expires =
        change->action == DIBS_HOLD ? timestamp_format(outcome->expires, storage) : NULL;
    bool was_forced = change->force && outcome->answer.verdict != DIBS_AVAILABLE;
    const char *verdict = was_forced ? dibs_verdict_name(outcome->answer.verdict) : NULL;
    const char *reason = was_forced ? dibs_reason_name(outcome->answer.reason) : NULL;
    if (context->is_json) {
        buffer line = begin_json_result(result);
        json_write_optional_string(&line, "name", outcome->name);
        json_write_text(&line, "owner", change->owner);
        dibs_setting members[] = {{"expires", expires}, {"verdict", verdict}, {"reason", reason}};
        for (size_t i = 0; i < COUNT_OF(members); i++) {
            if (members[i].value) {
                json_write_string(&line, members[i].key, members[i].value);
            }
        }
        print_json_object(&line);
        return;
    }
    dibs_text fields[] = {dibs_text_of(outcome->name), dibs_text_of(result), dibs_text_of(expires)};
    output_fields(fields, expires ? 3 : 2);
    if (was_forced) {
        print_warning("forced: the name was %s%s%s", verdict, reason ? ", " : "",
                      reason ? reason : "");
    }
}

static void print_not_found(const command_context *context, const dibs_change *change) {
    if (context->is_json) {
        print_json_string("result", TEXT("not_found"));
    } else if (change->name.bytes) {
        print_warning("nobody owns '%.*s'", TEXT_ARGUMENTS(change->name));
    } else {
        print_warning("owner '%.*s' has no %s", TEXT_ARGUMENTS(change->owner),
                      change->action == DIBS_END_HOLD ? "hold" : "name");
    }
}

/* Completes `change` from the first operand and --owner. */
static dibs_status apply_change(command_context *context, dibs_change change, dibs_error *error) {
    change.name = get_operand_text(context, 0);
    change.owner = get_option_text(context, "owner");
    dibs_outcome outcome;
    TRY(dibs_registry_change(context->registry, &change, &outcome, error));
    context->is_yes = false;
    if (outcome.effect == DIBS_REFUSED) {
        return print_refusal(context, change.name, &outcome, error);
    }
    if (outcome.effect == DIBS_NOT_FOUND) {
        print_not_found(context, &change);
    } else if (outcome.effect == DIBS_PRECONDITION_FAILED) {
        print_failed_precondition(context, outcome.name);
    } else {
        context->is_yes = true;
        print_success(context, &change, &outcome);
    }
    return DIBS_OK;
}

#define EXPECTED_NAME_OPTION                                                                       \
    {                                                                                              \
        "expected-name", 0, "NAME", "require this to be the owner's current name; '' for none",    \
            false                                                                                  \
    }

/* dibs claim */

static dibs_status apply_claim(command_context *context, dibs_error *error) {
    dibs_change change = {.action = DIBS_CLAIM,
                          .from = get_option_text(context, "from"),
                          .force = has_option(context->args, "force"),
                          .expected_name = get_option_text(context, "expected-name")};
    return apply_change(context, change, error);
}

static exit_status run_claim(const invocation *args) {
    return has_option(args, "owner") ? run_with_registry(args, apply_claim)
                                     : print_error("claim needs --owner ID");
}

const command claim_command = {
    .name = "claim",
    .operands = "NAME --owner ID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Claim a name for an owner, or rename the owner",
    .details = "Prints the name, a tab, and claimed, renamed or unchanged; repeating a claim is "
               "safe. A refusal prints what 'dibs check' would, and exits with 1.",
    .example = "dibs claim wonderwoman --owner 42",
    .options =
        (const command_option[]){
            {"owner", 0, "ID", "your id for the user", false},
            {"from", 0, "ID", "take over the hold of this other id", false},
            {"force", 0, NULL, "override the rules, unless an equal name is owned", false},
            EXPECTED_NAME_OPTION,
            {0},
        },
    .run = run_claim,
};

/* dibs hold */

static dibs_status apply_hold(command_context *context, dibs_error *error) {
    dibs_change change = {.action = has_option(context->args, "end") ? DIBS_END_HOLD : DIBS_HOLD};
    const char *duration = get_option(context->args, "for");
    if (duration && (!duration_parse(duration, &change.seconds) || !change.seconds)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "--for takes at least 1s, as a whole number and one unit such as 90s, 10m or "
                    "2h, not '%.40s'",
                    duration);
    }
    return apply_change(context, change, error);
}

static exit_status run_hold(const invocation *args) {
    bool is_end = has_option(args, "end");
    if (!has_option(args, "owner")) {
        return print_error("hold needs --owner ID");
    }
    if (is_end == (get_operand_count(args) > 0) || (is_end && has_option(args, "for"))) {
        return print_error("give either NAME [--for DURATION] or --end");
    }
    return run_with_registry(args, apply_hold);
}

const command hold_command = {
    .name = "hold",
    .operands = "[NAME] --owner ID",
    .max_operands = 1,
    .summary = "Hold a name for an owner temporarily",
    .details = "Prints the name, held, and the expiry time, separated by tabs. An owner has "
               "one hold, which a new hold or a claim ends. A refusal prints what 'dibs check' "
               "would, and exits with 1.",
    .example = "dibs hold wonderwoman --owner form-7 --for 5m\n"
               "dibs claim wonderwoman --owner 42 --from form-7",
    .options =
        (const command_option[]){
            {"owner", 0, "ID", "your id for the user, or for the form", false},
            {"for", 0, "DURATION", "such as 90s, 10m or 2h, up to max_hold (default: 10m)", false},
            {"end", 0, NULL, "end the owner's hold", false},
            {0},
        },
    .run = run_hold,
};

/* dibs release */

static dibs_status apply_release(command_context *context, dibs_error *error) {
    dibs_change change = {.action = DIBS_RELEASE,
                          .expected_name = get_option_text(context, "expected-name")};
    if (has_option(context->args, "forget")) {
        change.action = DIBS_FORGET;
    } else if (has_option(context->args, "erase")) {
        change.action = DIBS_ERASE;
    }
    return apply_change(context, change, error);
}

static exit_status run_release(const invocation *args) {
    if (has_option(args, "forget") && has_option(args, "erase")) {
        return print_error("give --forget or --erase, not both");
    }
    return run_with_name_or_owner(args, apply_release);
}

const command release_command = {
    .name = "release",
    .operands = "[NAME]",
    .max_operands = 1,
    .summary = "Release a name from its owner",
    .details = "During the cool-down, only the name's previous owner can claim it. The "
               "exit status is 1 if there is nothing to release.",
    .example = "dibs release --owner 42",
    .options =
        (const command_option[]){
            {"owner", 0, "ID", "release this owner's name", false},
            {"forget", 0, NULL,
             "free all the owner's names at once and erase the id: for a failed sign-up", false},
            {"erase", 0, NULL, "erase the id and let its names cool down: for an erasure request",
             false},
            EXPECTED_NAME_OPTION,
            {0},
        },
    .run = run_release,
};
