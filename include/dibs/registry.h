/*
 * A registry of usernames that never gives one name to two owners.
 *
 * - The store, SQLite or PostgreSQL, decides. A change is durable when its call returns.
 * - A Bloom filter only saves reads: answers are exact with or without it.
 * - A registry may be used from many threads at once, and a store from many processes. Do not
 *   carry an open registry across fork().
 * - A call that fails fills in `error`, which must not be NULL, and changes nothing. The one
 *   exception is a connection lost during a commit: repeat the call before any other change for
 *   that owner, or use `expected_name`.
 * - Text is borrowed for the duration of a call. A callback's arguments are valid until it returns.
 */
#ifndef DIBS_REGISTRY_H
#define DIBS_REGISTRY_H

#include <dibs/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct dibs_registry dibs_registry;

/* Callbacks for lists. Returning false ends the list early, without an error. */
typedef bool dibs_record_visitor(void *context, const dibs_record *record);
typedef bool dibs_text_visitor(void *context, dibs_text text);
typedef bool dibs_setting_visitor(void *context, dibs_setting setting);

/* Opening. A location is a SQLite path or a postgres:// URL. */

typedef struct dibs_registry_options {
    /* For a long-lived process: a thread loads the filter, rebuilds it as the store grows and
     * tidies the store. Without it, the filter is loaded once enough names have been checked. */
    bool background;
    /* Keeps the filter in this Redis, shared between processes. Needs `background`. */
    const char *redis_url;
    /* Receives the background thread's errors, on that thread. */
    void (*warn)(void *context, const char *message);
    void *context;
} dibs_registry_options;

/* Creates an empty store unless one exists. Sets `*created` if it did. */
dibs_status dibs_registry_create(const char *location, bool *created, dibs_error *error);

/* Never creates a store. `options` may be NULL. */
dibs_status dibs_registry_open(const char *location, const dibs_registry_options *options,
                               dibs_registry **registry, dibs_error *error);

/* Completes the changes in progress first. Accepts NULL. */
void dibs_registry_close(dibs_registry *registry);

/* Queries */

/* Sets the answer that a claim of each name by `owner`, which may be absent, would get now. Without
 * the `background` option, a batch of 20,000 or more is divided among the CPUs. */
dibs_status dibs_registry_check(dibs_registry *registry, const dibs_text *names, size_t count,
                                dibs_text owner, dibs_answer *answers, dibs_error *error);

#define DIBS_MOST_SUGGESTIONS 20

/* Visits up to `count` available names that resemble `name` and not each other. There are none
 * for a reserved name. */
dibs_status dibs_registry_suggest(dibs_registry *registry, dibs_text name, size_t count,
                                  dibs_text_visitor *visit, void *context, dibs_error *error);

/* Visits the owned name with exactly this spelling, or else every owned name equal to it. */
dibs_status dibs_registry_lookup(dibs_registry *registry, dibs_text name,
                                 dibs_record_visitor *visit, void *context, dibs_error *error);

/* Visits an owner's names: the owned one, then the held one, then those cooling down. */
dibs_status dibs_registry_names_of(dibs_registry *registry, dibs_text owner,
                                   dibs_record_visitor *visit, void *context, dibs_error *error);

/* Changes */

typedef enum dibs_action {
    DIBS_CLAIM,    /* gives `name` to `owner`, whose old name cools down and whose hold ends */
    DIBS_HOLD,     /* keeps `name` for `owner` temporarily, replacing an earlier hold */
    DIBS_END_HOLD, /* ends `owner`'s hold */
    /* These three take `owner` or `name`. */
    DIBS_RELEASE, /* the name cools down, and the hold ends */
    DIBS_FORGET,  /* all the owner's names are free at once, and the id is erased */
    DIBS_ERASE,   /* the names cool down, and the id is erased */
} dibs_action;

typedef struct dibs_change {
    dibs_action action;
    dibs_text name;
    dibs_text owner;
    dibs_text from;  /* claim: the id whose hold is taken over */
    bool force;      /* claim: keep the bytes as given, unless an equal name is owned */
    int64_t seconds; /* hold: 0 means ten minutes, or max_hold if that is less */
    /* claim, release: change nothing unless this is the owner's name now; "" for no name */
    dibs_text expected_name;
} dibs_change;

typedef enum dibs_effect {
    DIBS_REFUSED,   /* the answer says why */
    DIBS_NOT_FOUND, /* nothing to end, release or erase */
    DIBS_GRANTED,   /* an owner's first name, or a hold */
    DIBS_RETRIED,   /* the owner had this name already */
    DIBS_RENAMED,
    DIBS_REMOVED,
    DIBS_PRECONDITION_FAILED, /* the owner's name is not `expected_name` */
} dibs_effect;

typedef struct dibs_outcome {
    dibs_effect effect;
    dibs_answer answer; /* of a claim or hold; for a forced claim, what it overrode */
    int64_t expires;    /* of a hold, in milliseconds since 1970 */
    /* As stored: the name granted or removed, the owner's name after a failed precondition, or the
     * name that blocked a forced claim. Empty if there is none. */
    char name[DIBS_NAME_BYTES + 1];
    char holder[DIBS_OWNER_BYTES + 1]; /* the owner of the name that blocked a forced claim */
} dibs_outcome;

/* Concurrent changes from several threads share one commit. */
dibs_status dibs_registry_change(dibs_registry *registry, const dibs_change *change,
                                 dibs_outcome *outcome, dibs_error *error);

/* For event loops. These functions never wait for a network or for a writer. */

/* Returns true if the other functions may wait for PostgreSQL or Redis. */
bool dibs_registry_is_remote(const dibs_registry *registry);

/* Checks names for no owner, and sets the `policy` that it applied. Returns false if any name needs
 * a wait, or on failure: pass those still DIBS_UNDECIDED to dibs_registry_check on another thread.
 * A batch is faster than single names. */
bool dibs_registry_try_check(dibs_registry *registry, const dibs_text *names, size_t count,
                             dibs_answer *answers, dibs_policy *policy);

/* Returns the policy as last read from the store. */
dibs_policy dibs_registry_get_cached_policy(dibs_registry *registry);

/* An asynchronous change. The caller keeps it and its text valid until `on_complete`. Both
 * callbacks run on the writer's thread, and must not block. */
typedef struct dibs_request {
    dibs_change change;
    void (*on_complete)(struct dibs_request *request);
    /* Optional. Called with the store's write lock held. If it returns true, the change is dropped
     * and fails with DIBS_ERROR_UNAVAILABLE. */
    bool (*is_abandoned)(struct dibs_request *request);
    void *context;

    dibs_error error;
    dibs_outcome outcome;      /* if `error.status` is DIBS_OK */
    struct dibs_request *next; /* private */
} dibs_request;

/* `on_complete` is called exactly once, possibly before this returns. */
void dibs_registry_submit(dibs_registry *registry, dibs_request *request);

/* Counts since the registry was opened, and its current state. */
typedef struct dibs_metrics {
    uint64_t verdicts[DIBS_AVAILABLE + 1];
    uint64_t checks;
    uint64_t store_checks;    /* checks that read the database */
    uint64_t false_positives; /* of those, the ones whose bucket was empty */
    uint64_t bypassed;        /* of those, the ones made while the filter was unusable */
    uint64_t changes;
    uint64_t commits;
    uint64_t rebuilds;
    uint64_t log_position;
    uint64_t filter_bytes;
    bool filter_ready;
    bool store_ready;  /* it answered within the last 1.5 s, and there is no problem */
    char problem[512]; /* why the store may lack names, such as a broken `dibs follow`; or "" */
} dibs_metrics;

dibs_metrics dibs_registry_get_metrics(dibs_registry *registry);

/* Rules. A change reaches every process that has the store open. */

dibs_status dibs_registry_policy(dibs_registry *registry, dibs_policy *policy, dibs_error *error);

/* Applies all settings atomically. */
dibs_status dibs_registry_set_policy(dibs_registry *registry, const dibs_setting *settings,
                                     size_t count, dibs_error *error);

/* Lists the reserved names and patterns, in byte order. */
dibs_status dibs_registry_reserved(dibs_registry *registry, dibs_text_visitor *visit, void *context,
                                   dibs_error *error);

/* An entry is a name, or a pattern with `*` at one end. A name blocks what it would if it were
 * owned; removal ignores case. `changed` counts the entries that were new, or were removed. */
dibs_status dibs_registry_reserve(dibs_registry *registry, const dibs_text *entries, size_t count,
                                  size_t *changed, dibs_error *error);
dibs_status dibs_registry_unreserve(dibs_registry *registry, const dibs_text *entries, size_t count,
                                    size_t *changed, dibs_error *error);

/* Maintenance */

typedef struct dibs_stats {
    uint64_t names; /* owned, with or without an owner */
    uint64_t owners;
    uint64_t held;
    uint64_t cooling;
    uint64_t reserved;
    uint64_t log_position;
    uint64_t filter_bytes; /* 0 if the store has no usable filter */
    uint64_t filter_capacity;
    double filter_rate; /* its current false-positive rate */
} dibs_stats;

/* Reads the whole store. */
dibs_status dibs_registry_stats(dibs_registry *registry, dibs_stats *stats, dibs_error *error);

typedef struct dibs_verification {
    uint64_t names;
    uint64_t problems; /* found, and not repaired */
    uint64_t repaired;
    double false_positive_rate; /* measured on keys that no name has */
} dibs_verification;

/* Verifies the database, each name's buckets, and that the filter has no false negative. `describe`
 * receives the first problems. `repair` re-keys names and rebuilds the filter if necessary. */
dibs_status dibs_registry_verify(dibs_registry *registry, bool repair, dibs_text_visitor *describe,
                                 void *context, dibs_verification *result, dibs_error *error);

/* Visits the whole registry from one consistent snapshot: policy, reserved entries, names, then
 * accounts. */
typedef struct dibs_exporter {
    dibs_setting_visitor *setting;
    dibs_text_visitor *reserved;
    dibs_record_visitor *record;
    void *context;
    bool (*account)(void *context, const dibs_account *account); /* may be NULL */
} dibs_exporter;

dibs_status dibs_registry_export(dibs_registry *registry, const dibs_exporter *exporter,
                                 dibs_error *error);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#include <dibs/import.h>

#endif
