/* Predicates and trimming for the text of a line or a cell. */
#ifndef DIBS_FORMATS_CELL_H
#define DIBS_FORMATS_CELL_H

#include "base/text.h"

/* The arguments for a "%.*s" that quotes a cell in a message, truncated to 60 bytes. */
#define CELL_ARGUMENTS(cell) (int)((cell).length < 60 ? (cell).length : 60), (cell).bytes

static inline dibs_text cell_trim(dibs_text cell) {
    while (cell.length && (cell.bytes[0] == ' ' || cell.bytes[0] == '\t')) {
        cell = text_slice_from(cell, 1);
    }
    while (cell.length &&
           (cell.bytes[cell.length - 1] == ' ' || cell.bytes[cell.length - 1] == '\t')) {
        cell.length--;
    }
    return cell;
}

static inline bool cell_is_blank(dibs_text cell) {
    return !cell_trim(cell).length;
}

/* Returns true for several words, as in a title or a full name but seldom in a username. */
static inline bool cell_is_phrase(dibs_text cell) {
    return text_contains(cell_trim(cell), ' ');
}

static inline size_t count_leading_digits(dibs_text text) {
    size_t count = 0;
    while (count < text.length && text.bytes[count] >= '0' && text.bytes[count] <= '9') {
        count++;
    }
    return count;
}

static inline bool cell_is_number(dibs_text cell) {
    cell = cell_trim(cell);
    return cell.length && count_leading_digits(cell) == cell.length;
}

#endif
