/* The value types of the registry's API. */
#ifndef DIBS_TYPES_H
#define DIBS_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The longest name that is stored, whatever the policy, and the longest owner id. */
#define DIBS_NAME_BYTES 1024
#define DIBS_OWNER_BYTES 255

/* A duration or expiry that never ends. */
#define DIBS_FOREVER INT64_MAX

/* Borrowed bytes, with no terminator needed. A null `bytes` means "none". */
typedef struct dibs_text {
    const char *bytes;
    size_t length;
} dibs_text;

/* Borrows a C string; NULL becomes "none". */
dibs_text dibs_text_of(const char *string);

/* A name as it would be stored: without outer spaces and one leading `@`. */
dibs_text dibs_name_trim(dibs_text name);

/* Whether a call succeeded. A refused name is a verdict, not a failure. */
typedef enum dibs_status {
    DIBS_OK,
    DIBS_ERROR_ARGUMENT, /* an invalid argument */
    DIBS_ERROR_MEMORY,
    DIBS_ERROR_NO_STORE,    /* nothing at that location */
    DIBS_ERROR_FORMAT,      /* damaged, newer or another program's data */
    DIBS_ERROR_UNAVAILABLE, /* locked, unreachable or too slow: a retry may succeed */
    DIBS_ERROR_IO,
} dibs_status;

/* Filled in when a call fails. The message names the cause, and may quote the caller's text. */
typedef struct dibs_error {
    dibs_status status;
    char message[512];
} dibs_error;

/* The first that applies. Zero is no verdict, so that an unset answer never reads as available. */
typedef enum dibs_verdict {
    DIBS_UNDECIDED,
    DIBS_INVALID,
    DIBS_RESERVED,
    DIBS_TAKEN,
    DIBS_SIMILAR,
    DIBS_AVAILABLE,
} dibs_verdict;

/* Why a name is invalid: the first that applies. */
typedef enum dibs_reason {
    DIBS_REASON_NONE,
    DIBS_REASON_EMPTY,
    DIBS_REASON_BAD_ENCODING,
    DIBS_REASON_BAD_CHARACTER,
    DIBS_REASON_TOO_SHORT,
    DIBS_REASON_TOO_LONG,
    DIBS_REASON_BAD_SEPARATOR,
    DIBS_REASON_NO_LETTER,
    DIBS_REASON_MIXED_SCRIPT,
} dibs_reason;

typedef struct dibs_answer {
    dibs_verdict verdict;
    dibs_reason reason;
} dibs_answer;

/* "taken", "too_short" and so on; NULL for DIBS_REASON_NONE. */
const char *dibs_verdict_name(dibs_verdict verdict);
const char *dibs_reason_name(dibs_reason reason);

/* A store's rules. Durations are in seconds. */
typedef struct dibs_policy {
    int min_length;
    int max_length;
    bool ignore_separators;
    bool block_lookalikes;
    bool unicode;
    bool classic_filter;
    int64_t cooldown; /* or DIBS_FOREVER */
    int64_t max_hold;
    double filter_rate;
} dibs_policy;

/* One rule as text, such as {"cooldown", "90d"}. */
typedef struct dibs_setting {
    const char *key;
    const char *value;
} dibs_setting;

#define DIBS_POLICY_KEYS 9
#define DIBS_POLICY_VALUE_BYTES 32

/* Rule number `index`, from 0, with its value written into `value`. */
dibs_setting dibs_policy_get(const dibs_policy *policy, size_t index,
                             char value[DIBS_POLICY_VALUE_BYTES]);

#define DIBS_MESSAGE_BYTES 128

/* A sentence for the person who typed the name: a constant, or written into `output`. It is
 * printable ASCII that needs no escape in JSON, and never quotes the name. */
const char *dibs_answer_message(const dibs_policy *policy, dibs_answer answer,
                                char output[DIBS_MESSAGE_BYTES]);

/* These numbers are stored. */
typedef enum dibs_state {
    DIBS_OWNED = 0,
    DIBS_HELD = 1,
    DIBS_COOLING = 2,
} dibs_state;

/* "owned", "held" or "cooling". */
const char *dibs_state_name(dibs_state state);

/* A name in the registry. */
typedef struct dibs_record {
    dibs_text name;
    dibs_text owner; /* none for a name that was imported without one, or whose owner was erased */
    dibs_state state;
    int64_t expires; /* milliseconds since 1970, or DIBS_FOREVER; ignored for an owned name */
    int64_t since;   /* when it was claimed or began to cool down, likewise; otherwise 0 */
} dibs_record;

/* An account of the sample sign-up site, as exports carry it. */
typedef struct dibs_account {
    dibs_text owner;
    dibs_text full_name;
    dibs_text password_hash;
} dibs_account;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
