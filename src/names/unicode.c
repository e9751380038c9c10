/* Normalization, case folding, confusable skeletons and the identifier profile, through ICU. */
#include "names/unicode.h"

#include "base/array.h"
#include "base/error.h"
#include "names/ascii.h"
#include "names/name.h"

#include <pthread.h>
#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/uspoof.h>
#include <unicode/ustring.h>
#include <unicode/utf8.h>

typedef ARRAY(UChar) unit_array;

/* UTF-16 text under a sequence of transforms. As in ICU, calls after a failure do nothing. */
typedef struct utf16_text {
    unit_array current;
    unit_array spare; /* the output of the transform in progress */
    int32_t length;
    UErrorCode status;
    bool has_case_variants;
} utf16_text;

typedef const UNormalizer2 *normalizer_getter(UErrorCode *status);

/* The revision counts dibs's own changes to buckets. Revision 1 added fold_case_variants. */
#define BUCKET_REVISION "+1"

/* Reordering marks takes quadratic time, and no orthography stacks this many. */
#define MAX_CONSECUTIVE_MARKS 8

enum {
    DOTLESS_I = 0x131,
    COMBINING_DOT_ABOVE = 0x307,
    THAI_NIKHAHIT = 0xE4D,
    LAO_NIGGAHITA = 0xECD,
    ZERO_WIDTH_NON_JOINER = 0x200C,
    ZERO_WIDTH_JOINER = 0x200D,
    VIRAMA_CLASS = 9,
};

static USpoofChecker *shared_checker;
static char version[U_MAX_VERSION_STRING_LENGTH + sizeof BUCKET_REVISION];

static void open_checker(void) {
    UErrorCode status = U_ZERO_ERROR;
    shared_checker = uspoof_open(&status);
    uspoof_setChecks(shared_checker,
                     USPOOF_INVISIBLE | USPOOF_HIDDEN_OVERLAY | USPOOF_MIXED_NUMBERS, &status);
    if (U_SUCCESS(status)) {
        uspoof_setRestrictionLevel(shared_checker, USPOOF_HIGHLY_RESTRICTIVE);
    }
}

/* The checker is thread-safe once configured. ICU returns an error if it is NULL. */
static const USpoofChecker *get_checker(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_checker);
    return shared_checker;
}

static void format_version(void) {
    UVersionInfo numbers;
    u_getUnicodeVersion(numbers);
    u_versionToString(numbers, version);
    memcpy(strchr(version, '\0'), BUCKET_REVISION, sizeof BUCKET_REVISION);
}

const char *name_get_unicode_version(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, format_version);
    return version;
}

static UChar *utf16_reserve_output(utf16_text *text, int32_t capacity) {
    if (!ARRAY_RESERVE(&text->spare, (size_t)capacity)) {
        text->status = U_MEMORY_ALLOCATION_ERROR;
    }
    return text->spare.items;
}

static void utf16_commit_output(utf16_text *text, int32_t length) {
    unit_array previous = text->current;
    text->current = text->spare;
    text->spare = previous;
    text->length = U_SUCCESS(text->status) ? length : 0;
}

static utf16_text utf16_create(dibs_text source) {
    utf16_text text = {.status = U_ZERO_ERROR};
    int32_t length = (int32_t)source.length;
    /* Reserves enough for most transforms, so that they do not reallocate. */
    UChar *output = utf16_reserve_output(&text, 2 * length + 1);
    u_strFromUTF8(output, length, &length, source.bytes, length, &text.status);
    utf16_commit_output(&text, length);
    return text;
}

static dibs_status utf16_finish(utf16_text *text, dibs_error *error) {
    ARRAY_FREE(&text->current);
    ARRAY_FREE(&text->spare);
    return U_SUCCESS(text->status) ? DIBS_OK : FAIL_MEMORY(error);
}

/* Normalizes the text or, if `get_normalizer` is NULL, replaces it with its skeleton. */
static void utf16_normalize(utf16_text *text, normalizer_getter *get_normalizer) {
    int32_t length = 2 * text->length + 1; /* ICU rejects a capacity of 0 */
    UErrorCode *status = &text->status;
    while (U_SUCCESS(*status)) {
        const UChar *input = text->current.items;
        UChar *output = utf16_reserve_output(text, length);
        length = get_normalizer ? unorm2_normalize(get_normalizer(status), input, text->length,
                                                   output, length, status)
                                : uspoof_getSkeleton(get_checker(), 0, input, text->length, output,
                                                     length, status);
        if (*status != U_BUFFER_OVERFLOW_ERROR) {
            utf16_commit_output(text, length);
            return;
        }
        *status = U_ZERO_ERROR; /* `length` is now the required capacity */
    }
}

static bool is_mark(UChar32 c) {
    return (U_GET_GC_MASK(c) & U_GC_M_MASK) != 0;
}

/* Letters that standard keyboards type, and that the profile omits only because NFKC changes them:
 * Armenian ech-yiwn, Thai and Lao am, Lao ho no and ho mo, and standalone Hangul jamo. */
static bool is_keyboard_letter(UChar32 c) {
    return c == 0x587 || c == 0xE33 || c == 0xEB3 || c == 0xEDC || c == 0xEDD ||
           (c >= 0x3131 && c <= 0x3163);
}

static bool is_in_profile(UChar32 c) {
    UErrorCode status = U_ZERO_ERROR;
    const USet *profile = uspoof_getRecommendedSet(&status);
    return (profile && uset_contains(profile, c)) || is_keyboard_letter(c);
}

static bool is_greek(UChar32 c) {
    return (c >= 0x370 && c <= 0x3FF) || (c >= 0x1F00 && c <= 0x1FFF);
}

/*
 * Completes case folding for languages whose uppercase differs from the default: Turkish and Azeri
 * pair i with İ and ı with I, Lithuanian drops the dot above, and Greek drops accents. Returns true
 * if the text changed.
 */
static bool fold_case_variants(utf16_text *text) {
    bool may_change = false;
    for (int32_t i = 0; i < text->length; i++) {
        UChar unit = text->current.items[i];
        may_change |= unit == DOTLESS_I || unit == COMBINING_DOT_ABOVE || is_greek(unit);
    }
    if (!may_change) {
        return false;
    }
    utf16_normalize(text, unorm2_getNFDInstance);
    bool has_changed = false;
    int32_t kept_count = 0;
    UChar base = 0;
    for (int32_t i = 0; i < text->length; i++) {
        UChar unit = text->current.items[i];
        bool is_diacritic = unit >= 0x300 && unit <= 0x36F;
        bool is_dropped =
            is_diacritic && (is_greek(base) || (base == 'i' && unit == COMBINING_DOT_ABOVE));
        has_changed |= is_dropped || unit == DOTLESS_I;
        unit = unit == DOTLESS_I ? 'i' : unit;
        base = is_diacritic ? base : unit;
        text->current.items[kept_count] = unit;
        kept_count += !is_dropped;
    }
    text->length = kept_count;
    utf16_normalize(text, unorm2_getNFCInstance);
    return has_changed;
}

/* Replaces full-width and half-width forms in place: each maps to one UTF-16 unit. */
static void fold_width(utf16_text *text) {
    for (int32_t i = 0; i < text->length; i++) {
        UErrorCode status = U_ZERO_ERROR;
        UChar decomposition[2];
        UChar unit = text->current.items[i];
        if (unit >= 0xFF01 && unit <= 0xFFDC &&
            unorm2_getRawDecomposition(unorm2_getNFKCInstance(&status), unit, decomposition, 2,
                                       &status) == 1) {
            text->current.items[i] = decomposition[0];
        }
    }
}

static bool is_disallowed(UChar32 c) {
    return c >= 0x80 && !is_in_profile(c);
}

/* Returns the nearest character that is not a mark, from `index` in `direction`, or 0. */
static UChar32 find_base(const utf16_text *text, int32_t index, int32_t direction) {
    for (index += direction; index >= 0 && index < text->length; index += direction) {
        if (!is_mark(text->current.items[index])) {
            return text->current.items[index];
        }
    }
    return 0;
}

/* The contexts of UTS #39, section 3.1.1.1: after a virama, or breaking a cursive connection. */
static bool is_joiner_allowed(const utf16_text *text, int32_t index) {
    UChar32 previous_base = find_base(text, index, -1);
    UChar32 next = index + 1 < text->length ? text->current.items[index + 1] : 0;
    bool follows_virama = u_isalpha(previous_base) &&
                          u_getCombiningClass(text->current.items[index - 1]) == VIRAMA_CLASS;
    if (text->current.items[index] == ZERO_WIDTH_JOINER) {
        return follows_virama && !is_mark(next);
    }
    int left = u_getIntPropertyValue(previous_base, UCHAR_JOINING_TYPE);
    int right = u_getIntPropertyValue(find_base(text, index, 1), UCHAR_JOINING_TYPE);
    return (follows_virama && u_isalpha(next)) ||
           ((left == U_JT_DUAL_JOINING || left == U_JT_LEFT_JOINING) &&
            (right == U_JT_DUAL_JOINING || right == U_JT_RIGHT_JOINING));
}

static bool is_joiner(UChar32 c) {
    return c == ZERO_WIDTH_JOINER || c == ZERO_WIDTH_NON_JOINER;
}

static bool has_disallowed_character(const utf16_text *text) {
    for (int32_t i = 0; i < text->length;) {
        UChar32 c = 0;
        U16_NEXT_UNSAFE(text->current.items, i, c);
        if (is_joiner(c) ? !is_joiner_allowed(text, i - 1) : is_disallowed(c)) {
            return true;
        }
    }
    return false;
}

static void utf16_remove_if(utf16_text *text, bool (*predicate)(UChar32 c)) {
    int32_t kept_count = 0;
    for (int32_t i = 0; i < text->length;) {
        UChar32 c = 0;
        U16_NEXT_UNSAFE(text->current.items, i, c);
        if (!predicate(c)) {
            U16_APPEND_UNSAFE(text->current.items, kept_count, c);
        }
    }
    text->length = kept_count;
}

static void utf16_transform(utf16_text *text, unsigned transforms) {
    if (transforms & UNICODE_COMPOSE) {
        fold_width(text);
        utf16_normalize(text, unorm2_getNFCInstance);
    }
    if (transforms & UNICODE_UPPERCASE_I) {
        utf16_normalize(text, unorm2_getNFKCInstance);
        for (int32_t i = 0; i < text->length; i++) {
            text->current.items[i] = text->current.items[i] == 'I' ? 'l' : text->current.items[i];
        }
    }
    if (transforms & UNICODE_CASEFOLD) {
        /* Marks must be in order first, since folding turns a Greek iota below into a letter. */
        utf16_normalize(text, unorm2_getNFKDInstance);
        utf16_normalize(text, unorm2_getNFKCCasefoldInstance);
        text->has_case_variants = fold_case_variants(text);
    }
    if (transforms & UNICODE_REMOVE_SEPARATORS) {
        utf16_remove_if(text, ascii_is_separator);
    }
    if (transforms & UNICODE_SKELETON) {
        utf16_normalize(text, NULL);
        utf16_normalize(text, unorm2_getNFKCCasefoldInstance);
        utf16_normalize(text, unorm2_getNFDInstance);
    }
    if (transforms & UNICODE_REMOVE_MARKS) {
        utf16_normalize(text, unorm2_getNFKDInstance);
        utf16_remove_if(text, is_mark);
    }
    /* Allowed text is kept as typed: NFKC would respell the keyboard letters. */
    if ((transforms & UNICODE_REMOVE_DISALLOWED) && has_disallowed_character(text)) {
        utf16_normalize(text, unorm2_getNFKCInstance);
        utf16_remove_if(text, is_disallowed);
    }
}

dibs_status unicode_transform(dibs_text text, unsigned transforms, buffer *output,
                              dibs_error *error) {
    utf16_text utf16 = utf16_create(text);
    utf16_transform(&utf16, transforms);
    int32_t capacity = 3 * utf16.length;
    char *bytes = buffer_extend(output, (size_t)capacity);
    if (bytes) {
        int32_t length = 0;
        u_strToUTF8(bytes, capacity, &length, utf16.current.items, utf16.length, &utf16.status);
        output->length -= (size_t)(capacity - length);
    }
    TRY(utf16_finish(&utf16, error));
    return bytes ? DIBS_OK : FAIL_MEMORY(error);
}

bool name_has_revised_buckets(dibs_text name) {
    dibs_error error;
    utf16_text utf16 = utf16_create(name);
    utf16_transform(&utf16, UNICODE_CASEFOLD);
    return utf16_finish(&utf16, &error) != DIBS_OK || utf16.has_case_variants;
}

bool unicode_has_too_many_marks(dibs_text text) {
    size_t mark_count = 0;
    for (size_t i = 0; i < text.length && mark_count <= MAX_CONSECUTIVE_MARKS;) {
        UChar32 c = 0;
        U8_NEXT_UNSAFE((const uint8_t *)text.bytes, i, c);
        /* Case folding removes ignorables, and turns the half-width voicing signs into marks. */
        bool is_transparent = u_hasBinaryProperty(c, UCHAR_DEFAULT_IGNORABLE_CODE_POINT) ||
                              c == 0xFF9E || c == 0xFF9F;
        mark_count = is_mark(c) || is_transparent ? mark_count + 1 : 0;
    }
    return mark_count > MAX_CONSECUTIVE_MARKS;
}

dibs_text unicode_truncate(dibs_text text, int32_t max_units) {
    size_t length = 0;
    for (size_t i = 0; i < text.length; length = i) {
        UChar32 c = 0;
        U8_NEXT_UNSAFE((const uint8_t *)text.bytes, i, c);
        UErrorCode status = U_ZERO_ERROR;
        int32_t count =
            unorm2_getDecomposition(unorm2_getNFKDInstance(&status), c, NULL, 0, &status);
        max_units -= count > 0 ? count : U16_LENGTH(c);
        if (max_units < 0) {
            break;
        }
    }
    return (dibs_text){text.bytes, length};
}

static bool is_syllable_or_ideograph(UChar32 c) {
    return (c >= 0xAC00 && c <= 0xD7A3) || u_hasBinaryProperty(c, UCHAR_IDEOGRAPHIC);
}

static void analyze_characters(const utf16_text *text, name_analysis *analysis) {
    UChar32 previous = '.';
    for (int32_t i = 0; i < text->length;) {
        UChar32 c = 0;
        U16_NEXT_UNSAFE(text->current.items, i, c);
        if (is_joiner(c)) {
            analysis->has_bad_character |= !is_joiner_allowed(text, i - 1);
            continue;
        }
        if (ascii_is_separator(c)) {
            analysis->has_bad_separator |= ascii_is_separator(previous) || i == text->length;
        } else if (!is_in_profile(c)) {
            analysis->has_bad_character = true;
        } else if (is_mark(c)) {
            /* A tone mark after nikhahit would be a second spelling of a tone mark before am. */
            analysis->has_bad_character |=
                ascii_is_separator(previous) || u_isdigit(previous) ||
                ((previous == THAI_NIKHAHIT || previous == LAO_NIGGAHITA) && i < text->length &&
                 (text->current.items[i] | 0x80) == 0xEB2);
        } else {
            analysis->has_letter |= !u_isdigit(c);
        }
        analysis->character_count++;
        analysis->wide_count += is_syllable_or_ideograph(c);
        previous = c;
    }
}

dibs_status unicode_analyze(dibs_text name, name_analysis *analysis, dibs_error *error) {
    if (unicode_has_too_many_marks(name)) {
        *analysis = (name_analysis){.has_bad_character = true};
        return DIBS_OK;
    }
    utf16_text utf16 = utf16_create(name);
    utf16_transform(&utf16, UNICODE_COMPOSE);
    int32_t failed_checks =
        uspoof_check2(get_checker(), utf16.current.items, utf16.length, NULL, &utf16.status);
    *analysis = (name_analysis){
        .has_bad_character = failed_checks & (USPOOF_INVISIBLE | USPOOF_HIDDEN_OVERLAY),
        .has_mixed_script = failed_checks & (USPOOF_RESTRICTION_LEVEL | USPOOF_MIXED_NUMBERS),
    };
    analyze_characters(&utf16, analysis);
    return utf16_finish(&utf16, error);
}
