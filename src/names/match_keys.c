/* Computes match keys. Each is an ICU transform, which ASCII names skip, then an ASCII fold. */
#include "names/match_keys.h"

#include "base/error.h"
#include "base/text.h"
#include "names/ascii.h"
#include "names/name.h"
#include "names/unicode.h"

typedef struct key_builder {
    bool is_ascii;
    bool ignore_separators;
    buffer *storage;
    buffer scratch;
    match_keys *keys;
    dibs_error *error;
} key_builder;

static inline dibs_status append_fold(key_builder *builder, dibs_text text, unsigned transforms,
                                      unsigned folds, buffer_span *span) {
    if (!builder->is_ascii && transforms) {
        builder->scratch.length = 0;
        TRY(unicode_transform(text, transforms, &builder->scratch, builder->error));
        text = buffer_text(&builder->scratch);
    }
    span->offset = builder->storage->length;
    if (!ascii_append_fold(text, folds, builder->storage)) {
        return FAIL_MEMORY(builder->error);
    }
    span->length = builder->storage->length - span->offset;
    return DIBS_OK;
}

static inline buffer_span *add_key(match_keys *keys, match_rule rule, buffer_span non_ascii_form) {
    keys->items[keys->count] = (match_key){.rule = rule, .non_ascii_form = non_ascii_form};
    return &keys->items[keys->count++].text;
}

/* The key starts without separators under every policy, as a bucket does: removing a separator can
 * reorder the marks around it, and names that match must share a bucket. */
static dibs_status add_skeleton_key(key_builder *builder, dibs_text text,
                                    buffer_span non_ascii_form) {
    const unsigned folds = FOLD_LOOKALIKES | FOLD_CONFUSABLES;
    buffer_span *key = add_key(builder->keys, RULE_SKELETON, non_ascii_form);
    TRY(append_fold(builder, text, UNICODE_REMOVE_SEPARATORS | UNICODE_SKELETON,
                    folds | FOLD_SEPARATORS, key));
    if (!builder->ignore_separators) {
        buffer_span suffix;
        TRY(buffer_append(builder->storage, "", 1) ? DIBS_OK : FAIL_MEMORY(builder->error));
        TRY(append_fold(builder, text, UNICODE_SKELETON, folds, &suffix));
        key->length += 1 + suffix.length;
    }
    return DIBS_OK;
}

static dibs_status add_keys(key_builder *builder, const dibs_policy *policy, dibs_text name,
                            dibs_text casefolded) {
    const buffer_span none = {0};
    match_keys *keys = builder->keys;
    unsigned separator_fold = policy->ignore_separators ? FOLD_SEPARATORS : FOLD_CASE_ONLY;
    TRY(append_fold(builder, casefolded, 0, FOLD_CASE_ONLY, add_key(keys, RULE_EQUAL, none)));
    if (policy->ignore_separators) {
        TRY(append_fold(builder, casefolded, 0, FOLD_SEPARATORS,
                        add_key(keys, RULE_SEPARATORS, none)));
    }
    if (policy->block_lookalikes) {
        TRY(append_fold(builder, name, UNICODE_UPPERCASE_I | UNICODE_CASEFOLD,
                        FOLD_LOOKALIKES | separator_fold, add_key(keys, RULE_LOOKALIKES, none)));
    }
    if (!policy->block_lookalikes || !policy->unicode) {
        return DIBS_OK;
    }
    buffer_span non_ascii_form = none;
    TRY(builder->is_ascii ? DIBS_OK
                          : append_fold(builder, casefolded, 0, FOLD_BUCKET, &non_ascii_form));
    TRY(add_skeleton_key(builder, name, non_ascii_form));
    /* Uppercase and lowercase letters have different look-alikes. */
    return text_equal(name, casefolded) ? DIBS_OK
                                        : add_skeleton_key(builder, casefolded, non_ascii_form);
}

dibs_status match_keys_compute(const dibs_policy *policy, dibs_text name, buffer *storage,
                               match_keys *keys, dibs_error *error) {
    name = dibs_name_trim(name);
    key_builder builder = {
        name_is_ascii(name), policy->ignore_separators, storage, {0}, keys, error};
    keys->count = 0;
    /* Every ASCII fold lowercases, and only I has a look-alike that its lowercase lacks. */
    if (builder.is_ascii && !(policy->unicode && text_contains(name, 'I'))) {
        return add_keys(&builder, policy, name, name);
    }
    buffer casefolded = {0};
    dibs_status status = name_append_casefold(name, &casefolded, error);
    if (status == DIBS_OK) {
        status = add_keys(&builder, policy, name, buffer_text(&casefolded));
    }
    buffer_free(&casefolded);
    buffer_free(&builder.scratch);
    return status;
}
