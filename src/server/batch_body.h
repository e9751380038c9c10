/* Splits the body of a batch check into names without copying them. */
#ifndef DIBS_SERVER_BATCH_BODY_H
#define DIBS_SERVER_BATCH_BODY_H

#include <dibs/types.h>

/* Returns an upper bound on the number of names that the functions below write. */
size_t count_max_names(dibs_text body, char delimiter);

/* Returns the number of lines. */
size_t split_lines(dibs_text body, dibs_text *names);

/* Parses {"names": ["a", "b"]} if every string is ASCII without escapes, as in nearly all batches.
 * Returns the number of names, or 0 for any other input, which then needs a JSON parser. */
size_t split_plain_json(dibs_text body, dibs_text *names);

#endif
