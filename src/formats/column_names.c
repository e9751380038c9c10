/* Ranks and matches column names, which are a table's header cells or JSON keys. */
#include "formats/column_names.h"

#include "base/error.h"
#include "formats/cell.h"

#include <stdio.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

static const char *const *const known_names[] = {
    [COLUMN_OTHER] =
        (const char *const[]){"id", "user id", "uid", "uuid", "owner", "owner id", "account id",
                              "email", "email address", "full name", "first name", "last name",
                              "display name", "created", "created at", NULL},
    [COLUMN_POSSIBLE] = (const char *const[]){"name", "names", "user", "users", "account", "nick",
                                              "nickname", NULL},
    [COLUMN_LIKELY] = (const char *const[]){"login", "handle", NULL},
    [COLUMN_CERTAIN] = (const char *const[]){"username", "usernames", "user login", "login name",
                                             "screen name", NULL},
};

/* Returns the next letter or digit, case-folded, or 0 at the end. */
static UChar32 read_folded_letter(dibs_text text, size_t *offset) {
    while (*offset < text.length) {
        UChar32 character;
        U8_NEXT((const uint8_t *)text.bytes, *offset, text.length, character);
        if (character > 0 && u_isalnum(character)) {
            return u_foldCase(character, U_FOLD_CASE_DEFAULT);
        }
    }
    return 0;
}

bool column_names_match(dibs_text a, dibs_text b) {
    size_t offset_a = 0;
    size_t offset_b = 0;
    for (bool has_letters = false;; has_letters = true) {
        UChar32 letter = read_folded_letter(a, &offset_a);
        if (letter != read_folded_letter(b, &offset_b)) {
            return false;
        }
        if (!letter) {
            return has_letters || text_equal(cell_trim(a), cell_trim(b));
        }
    }
}

column_rank get_column_rank(dibs_text name) {
    for (column_rank rank = COLUMN_CERTAIN; rank != COLUMN_UNKNOWN; rank--) {
        for (const char *const *known = known_names[rank]; *known; known++) {
            if (column_names_match(name, dibs_text_of(*known))) {
                return rank;
            }
        }
    }
    return COLUMN_UNKNOWN;
}

static int score_column(dibs_text name, const char *requested) {
    if (!requested) {
        /* A nested JSON key ranks by its last component, below the same key at the top level. */
        const char *dot = name.length ? memrchr(name.bytes, '.', name.length) : NULL;
        int nested_rank = dot ? (int)get_column_rank(text_slice_from(name, dot - name.bytes + 1)) -
                                    COLUMN_POSSIBLE
                              : 0;
        int whole_rank = (int)get_column_rank(name) - COLUMN_OTHER;
        return 2 * whole_rank > 2 * nested_rank + 1 || nested_rank <= 0 ? 2 * whole_rank
                                                                        : 2 * nested_rank + 1;
    }
    return column_names_match(name, dibs_text_of(requested)) +
           text_equal(cell_trim(name), dibs_text_of(requested));
}

size_t column_names_choose(const dibs_text *names, size_t count, const char *requested) {
    size_t best_index = NO_COLUMN;
    int best_score = 0;
    for (size_t i = 0; i < count; i++) {
        int score = score_column(names[i], requested);
        if (score >= best_score) {
            best_index = score > best_score ? i : NO_COLUMN;
            best_score = score;
        }
    }
    return best_index;
}

dibs_status column_names_fail(const dibs_text *names, size_t count, const char *option,
                              const char *requested, dibs_error *error) {
    char list[sizeof error->message] = "";
    for (size_t i = 0, length = 0; i < count && length < sizeof list; i++) {
        dibs_text name = cell_trim(names[i]);
        length += (size_t)snprintf(list + length, sizeof list - length, "%s%zu '%.*s'",
                                   i ? ", " : "", i + 1, CELL_ARGUMENTS(name));
    }
    if (requested) {
        return FAIL(error, DIBS_ERROR_ARGUMENT,
                    "--%s '%s' matches no single column; the columns are %s", option, requested,
                    list);
    }
    return FAIL(error, DIBS_ERROR_ARGUMENT,
                "select the column of usernames with --%s (or give --format lines for one name per "
                "line); the columns are %s",
                option, list);
}
