/* Table-driven ASCII folds: ICU would cost many times the rest of a check. FOLD_BUCKET is a stored
 * format, specified in docs/names.md. */
#include "names/ascii.h"

/* Each replacement applies only if its `required_fold` is requested. */
static const struct {
    unsigned char required_fold;
    char text[FOLD_MAX_EXPANSION + 1];
} replacements[256] = {
    ['.'] = {FOLD_SEPARATORS, ""},     ['_'] = {FOLD_SEPARATORS, ""},
    ['-'] = {FOLD_SEPARATORS, ""},     ['I'] = {FOLD_LOOKALIKES, "l"},
    ['1'] = {FOLD_LOOKALIKES, "l"},    ['0'] = {FOLD_LOOKALIKES, "o"},
    ['i'] = {FOLD_LOWERCASE_I, "l"},   ['|'] = {FOLD_CONFUSABLES, "l"},
    ['`'] = {FOLD_CONFUSABLES, "'"},   ['"'] = {FOLD_CONFUSABLES, "''"},
    ['%'] = {FOLD_CONFUSABLES, "o/o"},
};

size_t ascii_fold(dibs_text text, unsigned folds, char *output) {
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.bytes[i];
        char lower = ascii_to_lower(text.bytes[i]);
        if (replacements[byte].required_fold & folds) {
            for (const char *c = replacements[byte].text; *c; c++) {
                output[length++] = *c;
            }
        } else if (lower == 'n' && (folds & FOLD_CONFUSABLES) && length &&
                   output[length - 1] == 'r') {
            output[length - 1] = 'm';
        } else {
            output[length++] = lower;
        }
    }
    return length;
}

bool ascii_append_fold(dibs_text text, unsigned folds, buffer *output) {
    size_t capacity = text.length * FOLD_MAX_EXPANSION;
    char *folded = buffer_extend(output, capacity);
    if (folded) {
        output->length -= capacity - ascii_fold(text, folds, folded);
    }
    return folded != NULL;
}
