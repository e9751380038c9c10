#include "signup/accounts.h"

#include "base/error.h"
#include "base/text.h"
#include "registry/change.h"
#include "registry/registry.h"

#include <errno.h>
#include <sodium.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#define MIN_PASSWORD_CHARACTERS 8
#define MAX_PASSWORD_CHARACTERS 1024
#define OWNER_RANDOM_BYTES 16

/* The argon2id parameters that OWASP's Password Storage Cheat Sheet recommends. */
#define HASH_PASSES 2
#define HASH_MEMORY_BYTES ((size_t)19 << 20)
#define HASH_BYTES crypto_pwhash_argon2id_STRBYTES

static dibs_status hash_password(dibs_text password, char hash[HASH_BYTES], dibs_error *error) {
    int result = crypto_pwhash_argon2id_str(hash, password.bytes, password.length, HASH_PASSES,
                                            HASH_MEMORY_BYTES);
    return result == 0 ? DIBS_OK : FAIL_MEMORY(error);
}

/* Signing up */

typedef struct character_summary {
    size_t count;
    bool has_visible;
    bool has_control;
} character_summary;

static character_summary summarize_characters(dibs_text text) {
    character_summary summary = {0};
    for (size_t offset = 0; offset < text.length; summary.count++) {
        UChar32 code_point;
        U8_NEXT_UNSAFE(text.bytes, offset, code_point);
        summary.has_visible |= u_isgraph(code_point);
        summary.has_control |= u_charType(code_point) == U_CONTROL_CHAR;
    }
    return summary;
}

const char *accounts_validate_form(const account_form *form) {
    character_summary full_name = summarize_characters(form->full_name);
    if (!full_name.has_visible) {
        return "Enter your full name.";
    }
    if (full_name.has_control) {
        return "A full name cannot have control characters.";
    }
    if (full_name.count > MAX_FULL_NAME_CHARACTERS) {
        return "A full name can have at most 100 characters.";
    }
    size_t password_length = summarize_characters(form->password).count;
    if (password_length < MIN_PASSWORD_CHARACTERS) {
        return "A password needs at least 8 characters.";
    }
    if (password_length > MAX_PASSWORD_CHARACTERS) {
        return "A password can have at most 1,024 characters.";
    }
    return NULL;
}

typedef struct registration {
    const account_form *form;
    dibs_account account;
    dibs_outcome outcome;
} registration;

static dibs_status claim_name_and_insert_account(transaction *txn, void *context,
                                                 dibs_error *error) {
    registration *job = context;
    if (job->form->is_abandoned(job->form->context)) {
        return FAIL(error, DIBS_ERROR_UNAVAILABLE, "dropped a sign-up whose client disconnected");
    }
    TRY(store_make_private(txn->connection, error));
    dibs_change claim = {
        .action = DIBS_CLAIM, .name = job->form->name, .owner = job->account.owner};
    TRY(change_apply(txn, &claim, &job->outcome, error));
    return job->outcome.effect == DIBS_GRANTED
               ? transaction_track_write(txn,
                                         store_put_account(txn->connection, &job->account, error))
               : DIBS_OK;
}

dibs_status accounts_sign_up(dibs_registry *registry, const account_form *form, dibs_answer *answer,
                             account *created, dibs_error *error) {
    TRY(dibs_registry_check(registry, &form->name, 1, NO_TEXT, answer, error));
    if (answer->verdict != DIBS_AVAILABLE) {
        return DIBS_OK;
    }
    char hash[HASH_BYTES];
    TRY(hash_password(form->password, hash, error));

    unsigned char random[OWNER_RANDOM_BYTES];
    char owner[2 * OWNER_RANDOM_BYTES + 1];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(owner, sizeof owner, random, sizeof random);

    /* After a synchronous commit, the next sign-up for this name is refused before its hash. */
    registration job = {.form = form,
                        .account = {dibs_text_of(owner), form->full_name, dibs_text_of(hash)}};
    TRY(transaction_run(registry, STORE_WRITE, claim_name_and_insert_account, &job, error));
    *answer = job.outcome.answer;
    memcpy(created->name, job.outcome.name, sizeof created->name);
    COPY_TEXT(created->full_name, form->full_name);
    return DIBS_OK;
}

/* Signing in */

typedef struct account_search {
    account *result;
    char owner[DIBS_OWNER_BYTES + 1];
    char hash[HASH_BYTES];
} account_search;

static bool copy_first_owner(void *context, const dibs_record *record) {
    account_search *search = context;
    if (record->owner.length == 0) {
        return true;
    }
    COPY_TEXT(search->result->name, record->name);
    COPY_TEXT(search->owner, record->owner);
    return false;
}

static bool copy_account(void *context, const dibs_account *row) {
    account_search *search = context;
    COPY_TEXT(search->result->full_name, row->full_name);
    COPY_TEXT(search->hash, row->password_hash);
    return false;
}

dibs_status accounts_sign_in(dibs_registry *registry, const account_form *form, bool *is_match,
                             account *result, dibs_error *error) {
    *is_match = false;
    account_search search = {.result = result};
    TRY(dibs_registry_lookup(registry, form->name, copy_first_owner, &search, error));

    /* An unknown name performs the same query and a hash, so timing does not reveal it. */
    store *connection;
    TRY(pool_acquire(registry_get_pool(registry), &connection, error));
    dibs_status status =
        store_read_account(connection, dibs_text_of(search.owner), copy_account, &search, error);
    pool_release(registry_get_pool(registry), connection, status);
    TRY(status);
    if (search.hash[0] == '\0') {
        return hash_password(form->password, search.hash, error);
    }
    errno = 0;
    *is_match = crypto_pwhash_argon2id_str_verify(search.hash, form->password.bytes,
                                                  form->password.length) == 0;
    return !*is_match && errno == ENOMEM ? FAIL_MEMORY(error) : DIBS_OK;
}
