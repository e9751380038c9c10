/*
 * Imports existing users' names into a registry, atomically and in bounded memory.
 *
 * A name is kept byte for byte even where it breaks the policy or collides, and that is reported.
 * An import can be repeated, and never undoes a later claim. One thread at a time may use it.
 */
#ifndef DIBS_IMPORT_H
#define DIBS_IMPORT_H

#include <dibs/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct dibs_import dibs_import;

typedef enum dibs_finding {
    /* The name is kept. */
    DIBS_FINDING_INVALID, /* it breaks the policy; see `reason` */
    DIBS_FINDING_RESERVED,
    DIBS_FINDING_EQUAL,       /* to the name `other` */
    DIBS_FINDING_SIMILAR,     /* to the name `other` */
    DIBS_FINDING_SECOND_NAME, /* an earlier row gave its owner `other`, so it has no owner */
    /* The row is skipped. */
    DIBS_FINDING_DUPLICATE,  /* an earlier row has the same bytes, and no other owner */
    DIBS_FINDING_CONFLICT,   /* the same bytes belong to the owner `other` */
    DIBS_FINDING_SUPERSEDED, /* a later claim, hold or release of `other` precludes it */
    DIBS_FINDING_KINDS,
} dibs_finding;

/* "invalid", "second_name" and so on. */
const char *dibs_finding_name(dibs_finding finding);

typedef struct dibs_import_note {
    dibs_finding finding;
    dibs_reason reason;
    uint64_t line;
    dibs_text name;
    dibs_text owner;
    dibs_text other;
} dibs_import_note;

typedef struct dibs_import_options {
    bool dry_run; /* report as usual, but change and create nothing */
    /* Both may be NULL, and are called during dibs_import_commit, on its thread. Notes come in no
     * set order; returning false from `note` fails the import. */
    bool (*note)(void *context, const dibs_import_note *note);
    void (*progress)(void *context, const char *step, uint64_t done, uint64_t total);
    void *context;
} dibs_import_options;

typedef struct dibs_import_summary {
    bool created; /* the store is new */
    uint64_t rows;
    uint64_t added;
    uint64_t adopted;   /* were there without an owner, and now have one */
    uint64_t unchanged; /* were there already */
    uint64_t skipped;
    uint64_t findings[DIBS_FINDING_KINDS];
    uint64_t accounts; /* added from an export */
} dibs_import_summary;

/* A missing store is created, but only by a commit that succeeds. `options` may be NULL. */
dibs_status dibs_import_begin(const char *location, const dibs_import_options *options,
                              dibs_import **import, dibs_error *error);

/* `line` increases with each call, and identifies the row in notes. Fails with DIBS_ERROR_ARGUMENT
 * for a name or owner that cannot be stored: empty, too long, not UTF-8, or with a NUL. */
dibs_status dibs_import_add(dibs_import *import, const dibs_record *record, uint64_t line,
                            dibs_error *error);

/* For importing an export. In a store with no names, these replace its rules; any
 * other keeps its policy, and adds the reserved entries. */
dibs_status dibs_import_set_policy(dibs_import *import, dibs_setting setting, dibs_error *error);
dibs_status dibs_import_reserve(dibs_import *import, dibs_text entry, dibs_error *error);

/* A store that has names adds the account only if its owner has a name there, and no account. */
dibs_status dibs_import_add_account(dibs_import *import, const dibs_account *account,
                                    dibs_error *error);

/* Other writers wait while this runs; checks continue. Call it once. */
dibs_status dibs_import_commit(dibs_import *import, dibs_import_summary *summary,
                               dibs_error *error);

/* Discards anything not committed. Accepts NULL. */
void dibs_import_free(dibs_import *import);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
