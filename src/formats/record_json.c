#include "formats/record_json.h"

#include "base/timestamp.h"

/* For a string that needs no escaping. Skipping the scan matters in batches of checks. */
__attribute__((always_inline)) static inline void
write_plain_string(buffer *output, const char *key, const char *string) {
    json_begin_value(output, key);
    APPEND(output, "\"");
    buffer_append_string(output, string);
    APPEND(output, "\"");
}

void json_write_timestamp(buffer *output, const char *key, int64_t timestamp) {
    char storage[TIMESTAMP_BYTES];
    write_plain_string(output, key, timestamp_format(timestamp, storage));
}

void json_write_optional_string(buffer *output, const char *key, const char *string) {
    json_write_string(output, key, *string ? string : NULL);
}

void json_write_holder(buffer *output, const char *name, const char *owner) {
    if (*name) {
        json_begin_object(output, "holder");
        json_write_string(output, "name", name);
        json_write_optional_string(output, "owner", owner);
        json_end_object(output);
    }
}

void json_write_record_members(buffer *output, const dibs_record *record) {
    json_write_text(output, "name", record->name);
    json_write_text(output, "owner", record->owner);
    write_plain_string(output, "state", dibs_state_name(record->state));
    if (record->state != DIBS_OWNED) {
        json_write_timestamp(output, "expires", record->expires);
    }
}

void json_write_answer_members(buffer *output, const dibs_policy *policy, dibs_answer answer) {
    json_write_bool(output, "available", answer.verdict == DIBS_AVAILABLE);
    write_plain_string(output, "verdict", dibs_verdict_name(answer.verdict));
    if (answer.reason != DIBS_REASON_NONE) {
        write_plain_string(output, "reason", dibs_reason_name(answer.reason));
    }
    char storage[DIBS_MESSAGE_BYTES];
    write_plain_string(output, "message", dibs_answer_message(policy, answer, storage));
}

void json_write_name_members(buffer *output, dibs_text input) {
    json_write_text(output, "input", input);
    json_write_text(output, "name", dibs_name_trim(input));
}

void json_write_check_members(buffer *output, const dibs_policy *policy, dibs_text input,
                              dibs_answer answer) {
    json_write_name_members(output, input);
    json_write_answer_members(output, policy, answer);
}

void json_write_policy_members(buffer *output, const dibs_policy *policy) {
    for (size_t i = 0; i < DIBS_POLICY_KEYS; i++) {
        char storage[DIBS_POLICY_VALUE_BYTES];
        dibs_setting setting = dibs_policy_get(policy, i, storage);
        if (strstr(setting.key, "_length") || strstr(setting.key, "_rate")) {
            json_begin_value(output, setting.key);
            buffer_append_string(output, setting.value);
        } else {
            json_write_string(output, setting.key, setting.value);
        }
    }
}
