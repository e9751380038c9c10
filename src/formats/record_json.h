/* The registry's values as JSON members, the same over HTTP, on the command line and in exports.
 * The caller opens and closes the object. */
#ifndef DIBS_FORMATS_RECORD_JSON_H
#define DIBS_FORMATS_RECORD_JSON_H

#include "base/json_writer.h"

/* Writes `name`, `owner`, `state`, and `expires` unless the name is owned. */
void json_write_record_members(buffer *output, const dibs_record *record);

/* Writes `available`, `verdict`, any `reason`, and `message`. */
void json_write_answer_members(buffer *output, const dibs_policy *policy, dibs_answer answer);

/* Writes `input`, and `name` as it would be stored. */
void json_write_name_members(buffer *output, dibs_text input);

/* Writes the name's members, then the answer's. */
void json_write_check_members(buffer *output, const dibs_policy *policy, dibs_text input,
                              dibs_answer answer);

/* Writes every key. Lengths and the rate are numbers; a duration is a string, even "0". */
void json_write_policy_members(buffer *output, const dibs_policy *policy);

/* Writes null for an empty string, which is how an outcome marks an absent name or owner. */
void json_write_optional_string(buffer *output, const char *key, const char *string);

/* Writes `holder` for the name that blocked a forced claim, unless `name` is empty. */
void json_write_holder(buffer *output, const char *name, const char *owner);

void json_write_timestamp(buffer *output, const char *key, int64_t timestamp);

#endif
