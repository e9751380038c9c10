#include "base/array.h"

#include <string.h>

bool array_grow(void *items_address, size_t *capacity, size_t min_capacity, size_t item_size) {
    size_t doubled = *capacity * 2 + 8;
    size_t new_capacity = min_capacity > doubled ? min_capacity : doubled;
    /* memcpy, because the caller's pointer has another type than void *. */
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = reallocarray(items, new_capacity, item_size);
    if (!items) {
        return false;
    }
    memcpy(items_address, &items, sizeof items);
    *capacity = new_capacity;
    return true;
}
