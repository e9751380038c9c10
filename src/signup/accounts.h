/*
 * The sign-up site's accounts: a name in the registry, a full name and a password hash.
 *
 * Signing up and signing in take tens of milliseconds and 19 MiB, so they run on worker threads,
 * whose number bounds that memory. Both require sodium_init.
 */
#ifndef DIBS_SIGNUP_ACCOUNTS_H
#define DIBS_SIGNUP_ACCOUNTS_H

#include <dibs/registry.h>

#define MAX_FULL_NAME_CHARACTERS 100

/* Valid UTF-8. Signing in uses only `name` and `password`. */
typedef struct account_form {
    dibs_text name;
    dibs_text password;
    dibs_text full_name;
    /* Called with the store's write lock held. If it returns true, the sign-up is dropped. */
    bool (*is_abandoned)(const void *context);
    const void *context;
} account_form;

typedef struct account {
    char name[DIBS_NAME_BYTES + 1];
    char full_name[4 * MAX_FULL_NAME_CHARACTERS + 1];
} account;

/* Returns a message for the user if the full name or the password is invalid, or else NULL. */
const char *accounts_validate_form(const account_form *form);

/* Takes a validated form. If `answer` is DIBS_AVAILABLE, the name and the account were committed
 * together under a new random owner id. Otherwise nothing was committed. */
dibs_status accounts_sign_up(dibs_registry *registry, const account_form *form, dibs_answer *answer,
                             account *created, dibs_error *error);

/* The name is case-insensitive. An unknown name and a wrong password take the same time. */
dibs_status accounts_sign_in(dibs_registry *registry, const account_form *form, bool *is_match,
                             account *result, dibs_error *error);

#endif
