/*
 * Validates reserved entries and matches names against them. Names are in a name_set, behind a
 * bitmap of their buckets that excludes almost every other name with one bit test. Patterns are in
 * a sorted array in which none extends another, so one binary search per anchor finds a match.
 */
#include "names/reserved.h"

#include "base/error.h"
#include "base/text.h"
#include "base/text_list.h"
#include "names/ascii.h"
#include "names/name_set.h"

#define BITMAP_BITS_PER_ENTRY 256
#define MAX_QUOTED_BYTES 100

/* Each of a name's first digits `1` is tried as both `1` and `i`; the rest follow the last. */
#define MAX_INDEPENDENT_ONES 6

typedef enum pattern_anchor {
    ANCHOR_START,
    ANCHOR_END
} pattern_anchor;

typedef struct name_pattern {
    dibs_text text; /* without the wildcard */
    pattern_anchor anchor;
} name_pattern;

struct reserved_list {
    uint8_t *bitmap;
    int bitmap_shift; /* reduces a 64-bit hash to a bit index */
    ARRAY(name_pattern) patterns;
    arena pattern_storage;
    bool is_anchor_byte[2][256]; /* per anchor: whether any pattern has this outermost byte */
    name_set *names;
    text_list buckets; /* of `names`, sorted */
};

/* Roles that could be impersonated, routes that could be shadowed, and standard mailboxes. */
/* clang-format off */
static const char *const defaults[] = {
    "about", "abuse", "account", "accounts", "admin", "administrator", "admins", "api", "app",
    "apps", "assets", "auth", "billing", "blog", "careers", "cdn", "checkout", "config", "contact",
    "cookies", "dashboard", "developer", "developers", "dns", "docs", "download", "downloads",
    "email", "everyone", "explore", "faq", "favicon", "feedback", "ftp", "graphql", "health",
    "help", "helpdesk", "home", "hostmaster", "imap", "info", "jobs", "legal", "localhost", "login",
    "logout", "mail", "mailer-daemon", "marketing", "moderator", "moderators", "news", "newsletter",
    "no-reply", "nobody", "noc", "notifications", "null", "oauth", "official", "password",
    "payment", "payments", "policy", "pop3", "postmaster", "press", "pricing", "privacy", "profile",
    "register", "reset", "robots", "root", "sales", "search", "security", "settings", "signin",
    "signout", "signup", "sitemap", "smtp", "ssl-admin", "staff", "static", "status", "superuser",
    "support", "sysadmin", "system", "terms", "undefined", "unsubscribe", "usenet", "username",
    "users", "uucp", "verify", "webmail", "webmaster", "well-known", "www",
};
/* clang-format on */

const char *const *reserved_get_defaults(size_t *count) {
    *count = COUNT_OF(defaults);
    return defaults;
}

/* Returns why a case-folded entry is malformed, or NULL. */
static const char *find_syntax_error(dibs_text entry) {
    size_t wildcard_count = 0;
    for (size_t i = 0; i < entry.length; i++) {
        if ((unsigned char)entry.bytes[i] < ' ' || entry.bytes[i] == 0x7F) {
            return "has a control character";
        }
        wildcard_count += entry.bytes[i] == '*';
    }
    if (wildcard_count == entry.length) {
        return wildcard_count ? "would reserve every name" : "is empty";
    }
    if (wildcard_count > 1 ||
        (wildcard_count && entry.bytes[0] != '*' && entry.bytes[entry.length - 1] != '*')) {
        return "may have only one *, at its start or its end";
    }
    if (dibs_name_trim(entry).length != entry.length) {
        return "has an extra leading or trailing space or @";
    }
    return entry.length > DIBS_NAME_BYTES ? "is too long" : NULL;
}

static int get_quoted_length(dibs_text entry) {
    return entry.length < MAX_QUOTED_BYTES ? (int)entry.length : MAX_QUOTED_BYTES;
}

dibs_status reserved_normalize_entry(dibs_text entry, buffer *output, dibs_error *error) {
    if (entry.length > DIBS_NAME_BYTES || !text_is_valid_utf8(entry)) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "a reserved entry must be UTF-8 without NUL, of at most %d bytes",
                    DIBS_NAME_BYTES);
    }
    size_t start = output->length;
    dibs_text trimmed = dibs_name_trim(entry);
    TRY(name_append_casefold(trimmed, output, error));
    dibs_text folded = text_slice_from(buffer_text(output), start);
    const char *syntax_error = find_syntax_error(folded);
    if (syntax_error) {
        output->length = start;
        return FAIL(error, DIBS_ERROR_ARGUMENT, "the reserved entry \"%.*s\" %s",
                    get_quoted_length(entry), entry.bytes ? entry.bytes : "", syntax_error);
    }
    /* In ASCII, only I has a look-alike that its lowercase lacks. */
    if (text_contains(folded, '*') || (name_is_ascii(trimmed) && !text_contains(trimmed, 'I'))) {
        return DIBS_OK;
    }
    output->length = start;
    return buffer_append_text(output, trimmed) ? DIBS_OK : FAIL_MEMORY(error);
}

/* Validates the simplest name that matches `entry`: its case fold, with a letter for `*`. */
static dibs_status validate_example(dibs_text entry, buffer *example, dibs_reason *reason,
                                    dibs_error *error) {
    static const dibs_policy most_permissive = {
        .min_length = 1, .max_length = 255, .unicode = true};
    TRY(name_append_casefold(entry, example, error));
    for (size_t i = 0; i < example->length; i++) {
        uint8_t *bytes = (uint8_t *)example->bytes + i;
        if (bytes[0] == '*') {
            bytes[0] = 'x';
        } else if (bytes[0] == 0xE1 && (bytes[1] & 0xFC) == 0x84) {
            /* Folding maps the valid standalone jamo to U+1100..U+11FF, which are invalid. */
            memcpy(bytes, (const uint8_t[]){0xE3, 0x84, 0xB1}, 3);
        }
    }
    return name_validate(&most_permissive, buffer_text(example), reason, error);
}

dibs_status reserved_check_matchable(dibs_text entry, dibs_error *error) {
    buffer example = {0};
    dibs_reason reason = DIBS_REASON_NONE;
    dibs_status status = validate_example(entry, &example, &reason, error);
    buffer_free(&example);
    name_buckets buckets;
    TRY(status == DIBS_OK ? name_compute_buckets(entry, &buckets, error) : status);
    /* Comparison can ignore a name's misplaced separator, unless the name has nothing else. */
    bool is_separator_fatal = reason == DIBS_REASON_BAD_SEPARATOR &&
                              (text_contains(entry, '*') || buckets.lengths[0] == 0);
    if (reason == DIBS_REASON_BAD_CHARACTER || reason == DIBS_REASON_TOO_LONG ||
        is_separator_fatal) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "no valid name could match the reserved entry '%.*s' (%s)",
                    get_quoted_length(entry), entry.bytes, dibs_reason_name(reason));
    }
    return DIBS_OK;
}

/* Returns the lowercased byte at `offset` from the anchored end. */
static unsigned char get_anchored_byte(const name_pattern *pattern, size_t offset) {
    size_t index = pattern->anchor == ANCHOR_START ? offset : pattern->text.length - 1 - offset;
    return (unsigned char)ascii_to_lower(pattern->text.bytes[index]);
}

/* The bsearch comparator: returns 0 if the name `left` matches the pattern `right`. */
static int compare_name_to_pattern(const void *left, const void *right) {
    const name_pattern *name = left;
    const name_pattern *pattern = right;
    int order = (int)name->anchor - (int)pattern->anchor;
    for (size_t i = 0; !order && i < pattern->text.length; i++) {
        order =
            i < name->text.length ? get_anchored_byte(name, i) - get_anchored_byte(pattern, i) : -1;
    }
    return order;
}

static int compare_patterns(const void *left, const void *right) {
    const name_pattern *a = left;
    const name_pattern *b = right;
    int order = compare_name_to_pattern(a, b);
    return order ? order : a->text.length > b->text.length;
}

/* Sorts the patterns, and removes each one that a shorter pattern covers. */
static void sort_patterns(reserved_list *list) {
    name_pattern *patterns = list->patterns.items;
    size_t kept_count = 0;
    if (list->patterns.count) {
        qsort(patterns, list->patterns.count, sizeof *patterns, compare_patterns);
    }
    for (size_t i = 0; i < list->patterns.count; i++) {
        if (kept_count == 0 ||
            compare_name_to_pattern(&patterns[i], &patterns[kept_count - 1]) != 0) {
            patterns[kept_count++] = patterns[i];
        }
    }
    list->patterns.count = kept_count;
}

static dibs_status add_pattern(reserved_list *list, dibs_text entry, buffer *scratch,
                               dibs_error *error) {
    bool is_suffix = entry.bytes[0] == '*';
    name_pattern pattern = {{entry.bytes + is_suffix, entry.length - 1},
                            is_suffix ? ANCHOR_END : ANCHOR_START};
    /* An earlier release may have stored it with a less complete case folding. */
    scratch->length = 0;
    TRY(name_append_casefold(pattern.text, scratch, error));
    pattern.text = scratch->length ? buffer_text(scratch) : pattern.text;
    list->is_anchor_byte[pattern.anchor][get_anchored_byte(&pattern, 0)] = true;
    return arena_copy_text(&list->pattern_storage, &pattern.text) &&
                   ARRAY_PUSH(&list->patterns, pattern)
               ? DIBS_OK
               : FAIL_MEMORY(error);
}

static bool has_matching_pattern(const reserved_list *list, dibs_text name, pattern_anchor anchor) {
    name_pattern key = {name, anchor};
    return name.length && list->is_anchor_byte[anchor][get_anchored_byte(&key, 0)] &&
           bsearch(&key, list->patterns.items, list->patterns.count, sizeof key,
                   compare_name_to_pattern);
}

/* Loads 8 bytes and zeroes those past `length`. */
static inline uint64_t load_word(const char *bytes, size_t length) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    unsigned half_shift = 4 * (length < sizeof word ? length : sizeof word);
    return le64toh(word) & ~(UINT64_MAX << half_shift << half_shift);
}

/* Hashes a bucket's first 8 bytes, last byte and length, without branching on the length. */
static inline uint64_t get_bit_index(const reserved_list *list, const name_buckets *buckets,
                                     size_t index) {
    dibs_text bucket = name_get_bucket(buckets, index);
    uint64_t hash = load_word(bucket.bytes, bucket.length) * UINT64_C(0x9E3779B97F4A7C15);
    uint64_t last_byte = bucket.length ? (unsigned char)bucket.bytes[bucket.length - 1] : 0;
    hash += (bucket.length << 8 | last_byte) * UINT64_C(0xD6E8FEB86659FD93);
    return hash >> list->bitmap_shift;
}

static dibs_status add_name(reserved_list *list, dibs_text name, dibs_error *error) {
    name_buckets buckets = {0};
    TRY(name_compute_buckets(name, &buckets, error));
    for (size_t i = 0; i < buckets.count; i++) {
        uint64_t bit = get_bit_index(list, &buckets, i);
        list->bitmap[bit / 8] |= 1U << bit % 8;
        text_list_append(&list->buckets, name_get_bucket(&buckets, i));
    }
    return list->buckets.failed ? FAIL_MEMORY(error) : name_set_add(list->names, name, error);
}

dibs_status reserved_list_create(const dibs_policy *policy, const dibs_text *entries, size_t count,
                                 reserved_list **list, dibs_error *error) {
    reserved_list *created = calloc(1, sizeof *created);
    TRY(created ? DIBS_OK : FAIL_MEMORY(error));
    created->bitmap_shift = __builtin_clzll((count + 1) * BITMAP_BITS_PER_ENTRY);
    created->bitmap = calloc((UINT64_MAX >> created->bitmap_shift) / 8 + 1, 1);
    created->names = name_set_create(policy);
    dibs_status status = created->bitmap && created->names ? DIBS_OK : FAIL_MEMORY(error);
    buffer scratch = {0};
    for (const dibs_text *entry = entries; status == DIBS_OK && count-- > 0; entry++) {
        bool is_pattern =
            entry->length > 1 && (entry->bytes[0] == '*' || entry->bytes[entry->length - 1] == '*');
        status = is_pattern ? add_pattern(created, *entry, &scratch, error)
                            : add_name(created, *entry, error);
    }
    buffer_free(&scratch);
    if (status != DIBS_OK) {
        reserved_list_free(created);
        return status;
    }
    text_list_sort_unique(&created->buckets);
    sort_patterns(created);
    *list = created;
    return DIBS_OK;
}

void reserved_list_free(reserved_list *list) {
    if (list) {
        free(list->bitmap);
        ARRAY_FREE(&list->patterns);
        arena_free(&list->pattern_storage);
        name_set_free(list->names);
        text_list_free(&list->buckets);
        free(list);
    }
}

/* Copies `name`, replacing each `1` that `mask` selects with `i`. Returns the number of masks. */
static unsigned substitute_ones(dibs_text name, unsigned mask, char *output) {
    unsigned one_count = 0;
    for (size_t i = 0; i < name.length; i++) {
        output[i] = name.bytes[i];
        if (output[i] == '1') {
            one_count += one_count < MAX_INDEPENDENT_ONES;
            output[i] = mask >> (one_count - 1) & 1 ? 'i' : '1';
        }
    }
    return 1U << one_count;
}

static dibs_status match_names(const reserved_list *list, dibs_text name, bool *is_reserved,
                               dibs_error *error) {
    buffer candidate = {0};
    buffer scratch = {0};
    dibs_status status = buffer_extend(&candidate, name.length) ? DIBS_OK : FAIL_MEMORY(error);
    for (unsigned mask = 0, mask_count = 1; status == DIBS_OK && !*is_reserved && mask < mask_count;
         mask++) {
        mask_count = substitute_ones(name, mask, candidate.bytes);
        name_match match;
        status =
            name_set_match_shared(list->names, buffer_text(&candidate), &scratch, &match, error);
        *is_reserved = match.verdict != DIBS_AVAILABLE;
    }
    buffer_free(&candidate);
    buffer_free(&scratch);
    return status;
}

/* Not inlined, so that the fast path does not save registers for it. */
__attribute__((noinline)) static dibs_status
match_patterns(const reserved_list *list, dibs_text name, bool *is_reserved, dibs_error *error) {
    buffer folded = {0};
    dibs_status status = DIBS_OK;
    name = dibs_name_trim(name);
    if (!name_is_ascii(name)) {
        status = name_append_casefold(name, &folded, error);
        name = buffer_text(&folded);
    }
    *is_reserved = has_matching_pattern(list, name, ANCHOR_START) ||
                   has_matching_pattern(list, name, ANCHOR_END);
    buffer_free(&folded);
    return status;
}

__attribute__((noinline)) static dibs_status
match_all_entries(const reserved_list *list, dibs_text name, const name_buckets *buckets,
                  bool *is_reserved, dibs_error *error) {
    TRY(list->patterns.count ? match_patterns(list, name, is_reserved, error) : DIBS_OK);
    /* Excludes the bitmap's false positives, for which match_names could normalize 64 candidates.
     */
    bool shares_bucket =
        text_list_contains(&list->buckets, name_get_bucket(buckets, 0)) ||
        text_list_contains(&list->buckets, name_get_bucket(buckets, buckets->count - 1));
    return shares_bucket ? match_names(list, name, is_reserved, error) : DIBS_OK;
}

dibs_status reserved_list_match(const reserved_list *list, dibs_text name,
                                const name_buckets *buckets, bool *is_reserved, dibs_error *error) {
    *is_reserved = false;
    uint64_t bit = get_bit_index(list, buckets, 0);
    /* A name with two buckets is non-ASCII, and its normalization has cost far more than a search.
     */
    if ((list->bitmap[bit / 8] >> bit % 8 & 1) || buckets->count > 1) {
        return match_all_entries(list, name, buckets, is_reserved, error);
    }
    return list->patterns.count ? match_patterns(list, name, is_reserved, error) : DIBS_OK;
}
