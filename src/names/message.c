/* The identifiers of verdicts, reasons and states, and the end-user message for each answer. */
#include "base/text.h"

#include <stdio.h>

typedef struct code_text {
    const char *name;
    const char *message;
} code_text;

static const code_text verdicts[] = {
    [DIBS_UNDECIDED] = {"undecided", "That name could not be checked."},
    [DIBS_INVALID] = {"invalid", "That name is not allowed."},
    [DIBS_RESERVED] = {"reserved", "That name is reserved."},
    [DIBS_TAKEN] = {"taken", "That name is taken."},
    [DIBS_SIMILAR] = {"similar", "That name is too similar to one that is taken."},
    [DIBS_AVAILABLE] = {"available", "That name is available."},
};

/* NULL marks a message that depends on the policy: dibs_answer_message builds it. */
static const code_text reasons[] = {
    [DIBS_REASON_EMPTY] = {"empty", "Enter a name."},
    [DIBS_REASON_BAD_ENCODING] = {"bad_encoding", "That name is not valid UTF-8 text."},
    [DIBS_REASON_BAD_CHARACTER] = {"bad_character", NULL},
    [DIBS_REASON_TOO_SHORT] = {"too_short", NULL},
    [DIBS_REASON_TOO_LONG] = {"too_long", NULL},
    [DIBS_REASON_BAD_SEPARATOR] =
        {"bad_separator", "A dot, underscore or hyphen must stand between letters or digits."},
    [DIBS_REASON_NO_LETTER] = {"no_letter", "Include at least one letter."},
    [DIBS_REASON_MIXED_SCRIPT] = {"mixed_script",
                                  "Do not mix letters or digits of different alphabets."},
};

const char *dibs_verdict_name(dibs_verdict verdict) {
    return (size_t)verdict < COUNT_OF(verdicts) ? verdicts[verdict].name : NULL;
}

const char *dibs_reason_name(dibs_reason reason) {
    return (size_t)reason < COUNT_OF(reasons) ? reasons[reason].name : NULL;
}

const char *dibs_state_name(dibs_state state) {
    static const char *const names[] = {
        [DIBS_OWNED] = "owned", [DIBS_HELD] = "held", [DIBS_COOLING] = "cooling"};
    return (size_t)state < COUNT_OF(names) ? names[state] : NULL;
}

static const char *format_length_message(const char *bound, int length,
                                         char output[DIBS_MESSAGE_BYTES]) {
    snprintf(output, DIBS_MESSAGE_BYTES, "Use at %s %d character%s.", bound, length,
             length == 1 ? "" : "s");
    return output;
}

const char *dibs_answer_message(const dibs_policy *policy, dibs_answer answer,
                                char output[DIBS_MESSAGE_BYTES]) {
    switch (answer.verdict == DIBS_INVALID ? answer.reason : DIBS_REASON_NONE) {
    case DIBS_REASON_NONE:
        return verdicts[answer.verdict].message;
    case DIBS_REASON_BAD_CHARACTER:
        return policy->unicode
                   ? "Use only letters, digits, dots, underscores and hyphens."
                   : "Use only the letters a to z, digits, dots, underscores and hyphens.";
    case DIBS_REASON_TOO_SHORT:
        return format_length_message("least", policy->min_length, output);
    case DIBS_REASON_TOO_LONG:
        return format_length_message("most", policy->max_length, output);
    default:
        return reasons[answer.reason].message;
    }
}
