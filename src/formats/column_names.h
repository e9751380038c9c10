/* Ranks and matches column names, which are a table's header cells or JSON keys. */
#ifndef DIBS_FORMATS_COLUMN_NAMES_H
#define DIBS_FORMATS_COLUMN_NAMES_H

#include <dibs/types.h>

typedef enum column_rank {
    COLUMN_UNKNOWN,
    COLUMN_OTHER,    /* common in a table of users: "email" */
    COLUMN_POSSIBLE, /* may hold usernames: "name" */
    COLUMN_LIKELY,   /* "login" */
    COLUMN_CERTAIN,  /* "username" */
} column_rank;

#define NO_COLUMN SIZE_MAX

column_rank get_column_rank(dibs_text name);

/* Returns true if they differ only in case, spaces and punctuation. */
bool column_names_match(dibs_text a, dibs_text b);

/* Returns the index of the best match for `requested` or, if that is NULL, of the name with the
 * highest rank. Returns NO_COLUMN for no match or a tie. */
size_t column_names_choose(const dibs_text *names, size_t count, const char *requested);

/* Returns the error for an `option` that column_names_choose could not resolve. It lists `names`.
 */
dibs_status column_names_fail(const dibs_text *names, size_t count, const char *option,
                              const char *requested, dibs_error *error);

#endif
