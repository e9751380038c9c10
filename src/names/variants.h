/* Generates the candidates for suggestions. The registry then checks which are available. */
#ifndef DIBS_NAMES_VARIANTS_H
#define DIBS_NAMES_VARIANTS_H

#include "base/text_list.h"
#include "names/reserved.h"

typedef struct variant_request {
    dibs_text name; /* any bytes */
    size_t count;
    unsigned
        rarity; /* 0 gives the shortest and most often taken variants; each step adds a digit */
    uint64_t seed;
} variant_request;

/* Appends up to `request.count` valid names to `variants`, in mixed styles and possibly with
 * duplicates. Appends none if the name has no usable character. */
dibs_status variants_generate(const dibs_policy *policy, variant_request request,
                              text_list *variants, dibs_error *error);

/* Sets `is_reserved` if the variants of `name` would derive from a reserved name, as for `admin7`.
 */
dibs_status variants_match_reserved(const dibs_policy *policy, const reserved_list *list,
                                    dibs_text name, bool *is_reserved, dibs_error *error);

#endif
