/* Validates names and computes their buckets: with SIMD for a short, well-formed ASCII name, a byte
 * loop for other ASCII, and ICU for the rest. */
#include "names/name.h"

#include "base/error.h"
#include "base/text.h"
#include "names/ascii.h"
#include "names/ascii_simd.h"
#include "names/unicode.h"

dibs_text dibs_name_trim(dibs_text name) {
    while (name.length && name.bytes[name.length - 1] == ' ') {
        name.length--;
    }
    size_t start = 0;
    while (start < name.length && name.bytes[start] == ' ') {
        start++;
    }
    start += start < name.length && name.bytes[start] == '@';
    return start ? (dibs_text){name.bytes + start, name.length - start} : name;
}

bool name_is_ascii(dibs_text name) {
    if (simd_can_load(name)) {
        return !simd_test_any(simd_load(name) & 0x80);
    }
    unsigned char bits = 0;
    for (size_t i = 0; i < name.length; i++) {
        bits |= (unsigned char)name.bytes[i];
    }
    return bits < 0x80;
}

static bool is_well_formed(dibs_text name) {
    if (simd_can_load(name) &&
        !simd_test_any((byte_vector)(simd_load(name) - 1 >= 0x7F) & simd_get_length_mask(name))) {
        return true;
    }
    return text_is_valid_utf8(name);
}

dibs_reason name_check_storable(dibs_text name) {
    size_t space_count = 0;
    while (space_count < name.length && name.bytes[space_count] == ' ') {
        space_count++;
    }
    if (space_count == name.length) {
        return DIBS_REASON_EMPTY;
    }
    if (!is_well_formed(name)) {
        return DIBS_REASON_BAD_ENCODING;
    }
    return name.length > DIBS_NAME_BYTES ? DIBS_REASON_TOO_LONG : DIBS_REASON_NONE;
}

dibs_status name_append_casefold(dibs_text name, buffer *output, dibs_error *error) {
    if (!name_is_ascii(name)) {
        return unicode_transform(name, UNICODE_CASEFOLD, output, error);
    }
    return ascii_append_fold(name, FOLD_CASE_ONLY, output) ? DIBS_OK : FAIL_MEMORY(error);
}

/* Adds the ASCII fold of `text` to `buckets`, unless it is a duplicate. */
static dibs_status add_bucket(dibs_text text, name_buckets *buckets, dibs_error *error) {
    char *bucket = buckets->bytes[buckets->count];
    size_t length = 0;
    if (text.length <= NAME_BUCKET_BYTES / FOLD_MAX_EXPANSION) {
        length = ascii_fold(text, FOLD_BUCKET, bucket);
    } else {
        buffer folded = {0};
        TRY(ascii_append_fold(text, FOLD_BUCKET, &folded) ? DIBS_OK : FAIL_MEMORY(error));
        length = folded.length < NAME_BUCKET_BYTES ? folded.length : NAME_BUCKET_BYTES;
        memcpy(bucket, folded.bytes, length);
        buffer_free(&folded);
    }
    buckets->lengths[buckets->count] = length;
    if (!buckets->count || !text_equal(name_get_bucket(buckets, 0), name_get_bucket(buckets, 1))) {
        buckets->count++;
    }
    return DIBS_OK;
}

static dibs_status add_skeleton_bucket(dibs_text text, name_buckets *buckets, dibs_error *error) {
    buffer skeleton = {0};
    dibs_status status =
        unicode_transform(text, UNICODE_REMOVE_SEPARATORS | UNICODE_SKELETON, &skeleton, error);
    status = status == DIBS_OK ? add_bucket(buffer_text(&skeleton), buckets, error) : status;
    buffer_free(&skeleton);
    return status;
}

/* Uppercase and lowercase letters have different look-alikes, so each spelling has a bucket. */
static dibs_status add_unicode_buckets(dibs_text name, name_buckets *buckets, dibs_error *error) {
    buffer casefolded = {0};
    dibs_status status = name_append_casefold(name, &casefolded, error);
    if (status == DIBS_OK) {
        status = add_skeleton_bucket(buffer_text(&casefolded), buckets, error);
    }
    if (status == DIBS_OK && !text_equal(name, buffer_text(&casefolded))) {
        status = add_skeleton_bucket(name, buckets, error);
    }
    buffer_free(&casefolded);
    return status;
}

__attribute__((always_inline)) static inline bool try_fast_path(dibs_text name,
                                                                name_buckets *buckets) {
    buckets->count = 1;
    buckets->lengths[0] = simd_compute_bucket(name, buckets->bytes[0]);
    return buckets->lengths[0] != 0;
}

dibs_status name_compute_buckets(dibs_text name, name_buckets *buckets, dibs_error *error) {
    if (try_fast_path(name, buckets)) {
        return DIBS_OK;
    }
    name = dibs_name_trim(name);
    buckets->count = 0;
    return name_is_ascii(name) ? add_bucket(name, buckets, error)
                               : add_unicode_buckets(name, buckets, error);
}

static name_analysis analyze_ascii(dibs_text name) {
    name_analysis analysis = {.character_count = name.length};
    bool follows_separator = true;
    for (size_t i = 0; i < name.length; i++) {
        bool is_letter = ascii_is_letter(name.bytes[i]);
        bool is_separator = ascii_is_separator(name.bytes[i]);
        analysis.has_bad_character |= is_letter + is_separator + ascii_is_digit(name.bytes[i]) == 0;
        analysis.has_bad_separator |= is_separator & follows_separator;
        analysis.has_letter |= is_letter;
        follows_separator = is_separator;
    }
    analysis.has_bad_separator |= follows_separator;
    return analysis;
}

/* Analyzes at most DIBS_NAME_BYTES, which bounds ICU's work on a name that is too long anyway. */
static dibs_status analyze_unicode(dibs_text name, name_analysis *analysis, dibs_error *error) {
    if (name.length <= DIBS_NAME_BYTES) {
        return unicode_analyze(name, analysis, error);
    }
    dibs_text prefix = {name.bytes, DIBS_NAME_BYTES};
    while ((name.bytes[prefix.length] & 0xC0) == 0x80) {
        prefix.length--;
    }
    TRY(unicode_analyze(prefix, analysis, error));
    analysis->character_count = name.length;
    return DIBS_OK;
}

static inline dibs_reason find_violation(const dibs_policy *policy, name_analysis analysis) {
    if (analysis.has_bad_character) {
        return DIBS_REASON_BAD_CHARACTER;
    }
    if (analysis.character_count + analysis.wide_count < (size_t)policy->min_length) {
        return DIBS_REASON_TOO_SHORT;
    }
    if (analysis.character_count > (size_t)policy->max_length) {
        return DIBS_REASON_TOO_LONG;
    }
    if (analysis.has_bad_separator) {
        return DIBS_REASON_BAD_SEPARATOR;
    }
    if (!analysis.has_letter) {
        return DIBS_REASON_NO_LETTER;
    }
    return analysis.has_mixed_script ? DIBS_REASON_MIXED_SCRIPT : DIBS_REASON_NONE;
}

dibs_status name_validate(const dibs_policy *policy, dibs_text name, dibs_reason *reason,
                          dibs_error *error) {
    name = dibs_name_trim(name);
    name_analysis analysis = analyze_ascii(name);
    if (name.length == 0 || (analysis.has_bad_character && !text_is_valid_utf8(name))) {
        *reason = name.length ? DIBS_REASON_BAD_ENCODING : DIBS_REASON_EMPTY;
        return DIBS_OK;
    }
    if (policy->unicode && !name_is_ascii(name)) {
        TRY(analyze_unicode(name, &analysis, error));
    }
    *reason = find_violation(policy, analysis);
    return DIBS_OK;
}

/* Not inlined, so that the fast path does not save registers for it. */
__attribute__((noinline)) static dibs_status validate_slow_path(const dibs_policy *policy,
                                                                dibs_text name, dibs_reason *reason,
                                                                name_buckets *buckets,
                                                                dibs_error *error) {
    TRY(name_validate(policy, name, reason, error));
    return *reason == DIBS_REASON_NONE ? name_compute_buckets(name, buckets, error) : DIBS_OK;
}

dibs_status name_validate_with_buckets(const dibs_policy *policy, dibs_text name,
                                       dibs_reason *reason, name_buckets *buckets,
                                       dibs_error *error) {
    if (!try_fast_path(name, buckets)) {
        return validate_slow_path(policy, name, reason, buckets, error);
    }
    *reason =
        find_violation(policy, (name_analysis){.character_count = name.length, .has_letter = true});
    return DIBS_OK;
}
