#include "registry/ownership.h"

#include "base/error.h"
#include "names/name.h"

dibs_status owner_validate(dibs_text owner, const char *role, dibs_error *error) {
    if (owner.length == 0 || owner.length > DIBS_OWNER_BYTES) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "%s must have 1 to %d bytes, not %zu", role,
                    DIBS_OWNER_BYTES, owner.length);
    }
    if (!text_is_valid_utf8(owner)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "%s must be UTF-8 without NUL", role);
    }
    return DIBS_OK;
}

dibs_status owner_validate_new(dibs_text owner, dibs_error *error) {
    if (text_equal(owner, TEXT(".")) || text_equal(owner, TEXT(".."))) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "an owner id cannot be '.' or '..', which are not usable in a URL path");
    }
    return DIBS_OK;
}

dibs_text get_owner_if_storable(dibs_text owner) {
    dibs_error ignored;
    return owner_validate(owner, "", &ignored) == DIBS_OK &&
                   owner_validate_new(owner, &ignored) == DIBS_OK
               ? owner
               : NO_TEXT;
}

const dibs_record *find_owned_record(const row_list *rows, dibs_text owner) {
    for (size_t i = 0; i < rows->rows.count; i++) {
        const store_row *row = row_list_get(rows, i);
        if (row->record.state == DIBS_OWNED && row_belongs_to(row, owner)) {
            return &row->record;
        }
    }
    return NULL;
}

bool is_same_name(const dibs_record *owned, dibs_text name) {
    if (!owned) {
        return false;
    }
    dibs_text trimmed = dibs_name_trim(name);
    return text_equal(owned->name, name) ||
           (trimmed.length && text_equal(dibs_name_trim(owned->name), trimmed));
}

dibs_status bucket_matcher_init(bucket_matcher *matcher, const dibs_policy *policy, dibs_text owner,
                                dibs_text from, dibs_error *error) {
    *matcher = (bucket_matcher){owner, from, name_set_create(policy),
                                owner.bytes ? name_set_create(policy) : NULL, 0};
    return matcher->conflicting_names && (matcher->own_names || !owner.bytes) ? DIBS_OK
                                                                              : FAIL_MEMORY(error);
}

void bucket_matcher_free(bucket_matcher *matcher) {
    name_set_free(matcher->conflicting_names);
    name_set_free(matcher->own_names);
}

void bucket_matcher_clear(bucket_matcher *matcher) {
    name_set_clear(matcher->conflicting_names);
    if (matcher->own_names) {
        name_set_clear(matcher->own_names);
    }
    matcher->row_count = 0;
}

dibs_status bucket_matcher_add(bucket_matcher *matcher, const store_row *row, dibs_error *error) {
    if (row->expired) {
        return DIBS_OK;
    }
    matcher->row_count++;
    name_set *names = row_can_conflict(row, matcher->owner, matcher->from)
                          ? matcher->conflicting_names
                          : matcher->own_names;
    return name_set_add(names, row->record.name, error);
}

dibs_status bucket_matcher_match(bucket_matcher *matcher, dibs_text name, dibs_verdict *verdict,
                                 dibs_error *error) {
    name_match match = {.verdict = DIBS_AVAILABLE};
    if (matcher->row_count > 0) {
        TRY(name_set_match(matcher->conflicting_names, name, &match, error));
    }
    /* A full bucket still lets an owner claim a name that it holds, or that cools down for it. */
    if (match.verdict == DIBS_AVAILABLE && matcher->row_count >= MAX_BUCKET_SIZE) {
        if (matcher->own_names) {
            TRY(name_set_match(matcher->own_names, name, &match, error));
        }
        match.verdict = match.verdict == DIBS_TAKEN ? DIBS_AVAILABLE : DIBS_SIMILAR;
    }
    if (*verdict == DIBS_UNDECIDED || match.verdict < *verdict) {
        *verdict = match.verdict;
    }
    return DIBS_OK;
}
