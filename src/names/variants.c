/*
 * Reduces the requested name to a stem of allowed characters, then adds prefixes and suffixes to
 * it. The styles rotate, so that even a few variants differ in kind.
 */
#include "names/variants.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "names/ascii.h"
#include "names/unicode.h"

/* Every non-ASCII variant is normalized several times, so this bounds the cost of suggestions. */
#define MAX_DECOMPOSED_STEM_UNITS 24
/* Bounds the retries, since a style can always fail: an English word makes a Greek name invalid. */
#define ATTEMPTS_PER_VARIANT 8
/* A name that is further than this below min_length is padded with words instead of digits. */
#define MAX_PADDING_DIGITS 4

typedef enum variant_style {
    STYLE_REARRANGED, /* smith.mary, m.smith, mary.s; Иван.Иван, 27.Иван */
    STYLE_SUFFIX,     /* mary.writes */
    STYLE_GREETING,   /* heymary */
    STYLE_NUMBER,     /* mary27 */
    STYLE_ADJECTIVE,  /* sunny_mary */
    STYLE_COUNT,
} variant_style;

/* No word implies authenticity ("real", "official"), which would aid impersonation. */
/* clang-format off */
static const char *const greetings[] = {"hey", "its", "iam", "just", "hello", "meet", "simply"};
static const char *const adjectives[] = {
    "amber", "bold", "brave", "breezy", "bright", "calm", "clever", "cosmic", "cozy", "daily",
    "epic", "golden", "happy", "jolly", "keen", "lively", "lucky", "lunar", "mellow", "merry",
    "mighty", "neon", "nimble", "noble", "polar", "quiet", "retro", "silver", "solar", "sunny",
    "swift", "urban", "vivid", "witty",
};
static const char *const suffix_words[] = {
    "builds", "cloud", "comet", "corner", "creates", "daily", "days", "draws", "here", "ideas",
    "lab", "land", "live", "makes", "notes", "now", "online", "orbit", "pixel", "place", "plays",
    "reads", "says", "sky", "space", "spark", "star", "studio", "today", "vibes", "wave", "works",
    "world", "writes", "zone",
};

/* Offensive or unlucky in some culture. No generated number contains one as a substring. */
static const char *const blocked_numbers[] = {
    "13", "14", "18", "28", "69", "88", "250", "311", "420", "455", "666", "911", "8008",
};
/* clang-format on */

/* ASCII transliterations of the Latin letters that NFKD does not decompose. */
static const char *const transliterations[][2] = {
    {"ß", "ss"}, {"ẞ", "SS"}, {"æ", "ae"}, {"Æ", "Ae"}, {"œ", "oe"}, {"Œ", "Oe"}, {"ø", "o"},
    {"Ø", "O"},  {"ł", "l"},  {"Ł", "L"},  {"đ", "d"},  {"Đ", "D"},  {"ð", "d"},  {"Ð", "D"},
    {"þ", "th"}, {"Þ", "Th"}, {"ħ", "h"},  {"Ħ", "H"},  {"ə", "e"},  {"Ə", "E"},  {"ı", "i"},
};

/* The examples are for `Mary Smith 84`. */
typedef struct name_stem {
    buffer storage;
    dibs_text whole; /* `Mary.Smith.84`; may be empty */
    dibs_text words; /* `Mary.Smith`; equals `whole` if that has no letter */
    dibs_text first; /* `Mary`; empty for a single word */
    dibs_text rest;  /* `Smith`; empty for a single word */
    char separator;  /* the last one in `whole`, or 0 */
} name_stem;

typedef struct variant_generator {
    const dibs_policy *policy;
    variant_request request;
    name_stem stem;
    uint64_t random_counter;
    buffer prefix; /* what the current variant adds to the stem */
    buffer suffix;
    buffer candidate;
    text_list *variants;
    dibs_error *error;
} variant_generator;

static size_t get_random(variant_generator *generator, size_t bound) {
    return hash_uint64(generator->random_counter++, generator->request.seed) % bound;
}

#define PICK_WORD(generator, words) dibs_text_of((words)[get_random(generator, COUNT_OF(words))])

static bool is_lead_byte(char byte) {
    return (byte & 0xC0) != 0x80;
}

static size_t count_characters(dibs_text text) {
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++) {
        count += is_lead_byte(text.bytes[i]);
    }
    return count;
}

/* Returns at most the first `count` characters, without a trailing separator. */
static dibs_text truncate_text(dibs_text text, size_t count) {
    size_t length = 0;
    while (length < text.length && (!is_lead_byte(text.bytes[length]) || count-- > 0)) {
        length++;
    }
    length -= length && ascii_is_separator(text.bytes[length - 1]);
    return (dibs_text){text.bytes, length};
}

/* Returns the stem's text for the byte at `offset`, which is empty if the byte is disallowed. */
static dibs_text get_replacement(dibs_text name, size_t offset, bool unicode) {
    char c = name.bytes[offset];
    bool is_non_ascii = (unsigned char)c >= 0x80;
    for (size_t i = 0; is_non_ascii && !unicode && i < COUNT_OF(transliterations); i++) {
        size_t length = strlen(transliterations[i][0]);
        if (length <= name.length - offset &&
            memcmp(name.bytes + offset, transliterations[i][0], length) == 0) {
            return dibs_text_of(transliterations[i][1]);
        }
    }
    bool is_allowed = ascii_is_letter(c) || ascii_is_digit(c) || (unicode && is_non_ascii);
    return (dibs_text){name.bytes + offset, is_allowed};
}

/* Replaces each run of separators or punctuation with one separator, and stops at an inner `@`. */
static void copy_allowed_characters(dibs_text name, bool unicode, name_stem *stem) {
    char pending_separator = 0;
    for (size_t i = 0; i < name.length; i++) {
        char c = name.bytes[i];
        dibs_text kept = get_replacement(name, i, unicode);
        if (kept.length) {
            if (pending_separator && stem->storage.length) {
                buffer_append(&stem->storage, &pending_separator, 1);
                stem->separator = pending_separator;
            }
            buffer_append_text(&stem->storage, kept);
            pending_separator = 0;
        } else if (c == '@' && stem->storage.length) {
            break;
        } else if (ascii_is_separator(c)) {
            pending_separator = c;
        } else if ((unsigned char)c < 0x80 && c != '\'' && !pending_separator) {
            /* Apostrophes and disallowed non-ASCII characters do not separate words. */
            pending_separator = '.';
        }
    }
}

static dibs_text strip_trailing_number(dibs_text whole) {
    size_t length = whole.length;
    while (length && (ascii_is_digit(whole.bytes[length - 1]) ||
                      ascii_is_separator(whole.bytes[length - 1]))) {
        length--;
    }
    return length ? (dibs_text){whole.bytes, length} : whole;
}

/* A word ends at a separator, or between a lowercase and an uppercase letter. */
static void split_words(name_stem *stem) {
    const char *bytes = stem->words.bytes;
    for (size_t i = 1; i < stem->words.length; i++) {
        bool separator = ascii_is_separator(bytes[i]);
        bool follows_lowercase = ascii_is_letter(bytes[i - 1]) && !ascii_is_upper(bytes[i - 1]);
        if (separator || (follows_lowercase && ascii_is_upper(bytes[i]))) {
            stem->first = (dibs_text){bytes, i};
            stem->rest = (dibs_text){bytes + i + separator, stem->words.length - i - separator};
            return;
        }
    }
}

/* Accepts any bytes. The caller frees `stem->storage`, even on failure. */
static dibs_status extract_stem(const dibs_policy *policy, dibs_text name, name_stem *stem,
                                dibs_error *error) {
    *stem = (name_stem){.whole = TEXT(""), .words = TEXT("")};
    name = dibs_name_trim(name);
    if (name_check_storable(name) != DIBS_REASON_NONE || unicode_has_too_many_marks(name)) {
        return DIBS_OK;
    }
    buffer normalized = {0};
    unsigned transforms =
        policy->unicode ? UNICODE_COMPOSE | UNICODE_REMOVE_DISALLOWED : UNICODE_REMOVE_MARKS;
    name = name_is_ascii(name) ? name : unicode_truncate(name, MAX_DECOMPOSED_STEM_UNITS);
    dibs_status status = unicode_transform(name, transforms, &normalized, error);
    copy_allowed_characters(buffer_text(&normalized), policy->unicode, stem);
    buffer_free(&normalized);
    stem->whole = buffer_text(&stem->storage);
    stem->words = strip_trailing_number(stem->whole);
    split_words(stem);
    return stem->storage.failed ? FAIL_MEMORY(error) : status;
}

static bool has_blocked_number(dibs_text text) {
    for (size_t i = 0; i < COUNT_OF(blocked_numbers); i++) {
        if (text_find(text, dibs_text_of(blocked_numbers[i]))) {
            return true;
        }
    }
    return false;
}

static void append_separator(variant_generator *generator, buffer *output) {
    buffer_append(output,
                  generator->stem.separator ? &generator->stem.separator
                                            : &"._"[get_random(generator, 2)],
                  1);
}

static void add_suffix_word(variant_generator *generator, dibs_text word) {
    append_separator(generator, &generator->suffix);
    buffer_append_text(&generator->suffix, word);
}

static void add_prefix_word(variant_generator *generator, dibs_text word) {
    buffer_append_text(&generator->prefix, word);
    append_separator(generator, &generator->prefix);
}

/* Never starts with 0 or 1, which look like letters. */
static void append_number(variant_generator *generator, size_t digit_count, buffer *output) {
    for (size_t i = 0; i < digit_count; i++) {
        char digit = (char)(i ? '0' + get_random(generator, 10) : '2' + get_random(generator, 8));
        buffer_append(output, &digit, 1);
        if (!output->failed && has_blocked_number(buffer_text(output))) {
            output->bytes[output->length - 1] = '7'; /* no blocked number ends in 7 */
        }
    }
}

static dibs_text rearrange_words(variant_generator *generator) {
    const name_stem *stem = &generator->stem;
    switch (get_random(generator, 3)) {
    case 0:
        add_suffix_word(generator, stem->first);
        return stem->rest;
    case 1:
        add_prefix_word(generator, truncate_text(stem->first, 1));
        return stem->rest;
    default:
        add_suffix_word(generator, truncate_text(stem->rest, 1));
        return stem->first;
    }
}

/* Repeats a non-ASCII word or prefixes a number, since its script may not mix with English. */
static dibs_text vary_non_ascii_word(variant_generator *generator) {
    dibs_text word = generator->stem.words;
    if (name_is_ascii(truncate_text(word, 1))) {
        return NO_TEXT;
    }
    if (get_random(generator, 2)) {
        add_suffix_word(generator, word);
    } else {
        append_number(generator, 2, &generator->prefix);
        append_separator(generator, &generator->prefix);
    }
    return word;
}

/* Sets the prefix and suffix, and returns the part of the stem between them, which may be empty. */
static dibs_text apply_style(variant_generator *generator, variant_style style) {
    const name_stem *stem = &generator->stem;
    switch (style) {
    case STYLE_REARRANGED:
        return stem->first.length ? rearrange_words(generator) : vary_non_ascii_word(generator);
    case STYLE_SUFFIX:
        add_suffix_word(generator, PICK_WORD(generator, suffix_words));
        return stem->words;
    case STYLE_GREETING:
        buffer_append_text(&generator->prefix, PICK_WORD(generator, greetings));
        break;
    case STYLE_ADJECTIVE:
        add_prefix_word(generator, PICK_WORD(generator, adjectives));
        break;
    default:
        return stem->words;
    }
    /* Keeps the requested name's own number, unless another will be appended. */
    return generator->request.rarity || has_blocked_number(stem->whole) ? stem->words : stem->whole;
}

/* Appends the digits that the style and rarity require, and pads the variant to min_length. */
static void add_padding(variant_generator *generator, variant_style style, dibs_text middle) {
    size_t digit_count =
        generator->request.rarity + (style == STYLE_NUMBER ? 2 : generator->request.rarity > 0);
    size_t max_digit_count = (size_t)generator->policy->max_length / 2;
    digit_count = digit_count < max_digit_count ? digit_count : max_digit_count;

    size_t min_length = (size_t)generator->policy->min_length;
    size_t fixed_length =
        count_characters(buffer_text(&generator->prefix)) + count_characters(middle);
    size_t length = fixed_length + count_characters(buffer_text(&generator->suffix));
    while (style != STYLE_NUMBER && length + MAX_PADDING_DIGITS < min_length &&
           !generator->suffix.failed) {
        add_suffix_word(generator, PICK_WORD(generator, suffix_words));
        length = fixed_length + count_characters(buffer_text(&generator->suffix));
    }
    digit_count = length + digit_count < min_length ? min_length - length : digit_count;
    dibs_text end = generator->suffix.length ? buffer_text(&generator->suffix) : middle;
    if (digit_count && ascii_is_digit(end.bytes[end.length - 1])) {
        append_separator(generator, &generator->suffix);
    }
    append_number(generator, digit_count, &generator->suffix);
}

/* Adds prefix + `middle` + suffix if it is valid and differs from the requested name. Truncates
 * `middle` to fit max_length, provided that half of max_length remains for it. */
static dibs_status add_variant(variant_generator *generator, dibs_text middle) {
    size_t max_length = (size_t)generator->policy->max_length;
    size_t affix_length = count_characters(buffer_text(&generator->prefix)) +
                          count_characters(buffer_text(&generator->suffix));
    if (affix_length + count_characters(middle) > max_length && affix_length > max_length / 2) {
        return DIBS_OK;
    }
    dibs_text kept = truncate_text(middle, max_length - affix_length);
    while (kept.length < middle.length && kept.length &&
           ascii_is_digit(kept.bytes[kept.length - 1])) {
        kept.length--; /* a truncated number could merge with the appended one */
    }
    generator->candidate.length = 0;
    buffer_append_text(&generator->candidate, buffer_text(&generator->prefix));
    buffer_append_text(&generator->candidate, kept);
    buffer_append_text(&generator->candidate, buffer_text(&generator->suffix));

    dibs_text variant = buffer_text(&generator->candidate);
    dibs_reason reason;
    TRY(name_validate(generator->policy, variant, &reason, generator->error));
    if (reason == DIBS_REASON_NONE &&
        !text_equal(variant, dibs_name_trim(generator->request.name))) {
        text_list_append(generator->variants, variant);
    }
    bool has_failed = generator->prefix.failed || generator->suffix.failed ||
                      generator->candidate.failed || generator->variants->failed;
    return has_failed ? FAIL_MEMORY(generator->error) : DIBS_OK;
}

static dibs_status add_variants(variant_generator *generator) {
    size_t count = generator->request.count;
    size_t final_count = generator->variants->texts.count + count;
    /* The stem itself is the best variant of an invalid name. */
    TRY(generator->request.rarity == 0 ? add_variant(generator, generator->stem.whole) : DIBS_OK);
    for (size_t i = 0;
         generator->variants->texts.count < final_count && i < count * ATTEMPTS_PER_VARIANT; i++) {
        variant_style style = (variant_style)(i % STYLE_COUNT);
        generator->prefix.length = 0;
        generator->suffix.length = 0;
        dibs_text middle = apply_style(generator, style);
        if (middle.length) {
            add_padding(generator, style, middle);
            TRY(add_variant(generator, middle));
        }
    }
    return DIBS_OK;
}

dibs_status variants_generate(const dibs_policy *policy, variant_request request,
                              text_list *variants, dibs_error *error) {
    variant_generator generator = {
        .policy = policy, .request = request, .variants = variants, .error = error};
    dibs_status status = extract_stem(policy, request.name, &generator.stem, error);
    if (status == DIBS_OK && generator.stem.whole.length && request.count) {
        status = add_variants(&generator);
    }
    buffer_free(&generator.stem.storage);
    buffer_free(&generator.prefix);
    buffer_free(&generator.suffix);
    buffer_free(&generator.candidate);
    return status;
}

dibs_status variants_match_reserved(const dibs_policy *policy, const reserved_list *list,
                                    dibs_text name, bool *is_reserved, dibs_error *error) {
    name_stem stem;
    dibs_status status = extract_stem(policy, name, &stem, error);
    const dibs_text forms[] = {stem.whole, stem.words};
    *is_reserved = false;
    for (size_t i = 0; status == DIBS_OK && !*is_reserved && i < COUNT_OF(forms); i++) {
        name_buckets buckets;
        status = name_compute_buckets(forms[i], &buckets, error);
        if (status == DIBS_OK) {
            status = reserved_list_match(list, forms[i], &buckets, is_reserved, error);
        }
    }
    buffer_free(&stem.storage);
    return status;
}
