/*
 * A growable array of one type. A zero-initialized array is empty.
 *
 *     typedef ARRAY(dibs_text) text_array;
 *     text_array names = {0};
 *     if (!ARRAY_PUSH(&names, name)) { ... out of memory ... }
 *     ARRAY_FREE(&names);
 *
 * The macros evaluate `array` more than once. Growth invalidates pointers into `items`.
 */
#ifndef DIBS_BASE_ARRAY_H
#define DIBS_BASE_ARRAY_H

#include <stdbool.h>
#include <stdlib.h>

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Reallocates the pointer at `items_address` to hold at least `min_capacity` items. On failure it
 * returns false and changes nothing. */
bool array_grow(void *items_address, size_t *capacity, size_t min_capacity, size_t item_size);

/* Ensures capacity for `extra_count` more items. Evaluates to false if out of memory. */
#define ARRAY_RESERVE(array, extra_count)                                                          \
    ((extra_count) <= (array)->capacity - (array)->count ||                                        \
     array_grow(&(array)->items, &(array)->capacity, (array)->count + (extra_count),               \
                sizeof(__typeof__(*(array)->items))))

/* Appends one item. Evaluates to false if out of memory. */
#define ARRAY_PUSH(array, ...)                                                                     \
    (ARRAY_RESERVE(array, 1) && ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

#define ARRAY_FREE(array) (free((array)->items), *(array) = (__typeof__(*(array))){0})

#endif
