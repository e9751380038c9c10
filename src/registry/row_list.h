/* Rows copied out of the store, or waiting to be written. A zero-initialized list is empty. */
#ifndef DIBS_REGISTRY_ROW_LIST_H
#define DIBS_REGISTRY_ROW_LIST_H

#include "base/arena.h"
#include "base/array.h"
#include "store/store.h"

typedef struct listed_row {
    store_row row;
    uint64_t number;      /* the index of the key that found it, or its line in an import */
    dibs_text first_name; /* in an import: the other name that this row's owner keeps, if any */
} listed_row;

typedef struct row_list {
    ARRAY(listed_row) rows;
    arena storage;
    bool failed; /* an allocation failed */
} row_list;

static inline store_row *row_list_get(const row_list *list, size_t index) {
    return &list->rows.items[index].row;
}

/* Copies the row's text. Returns false if out of memory. */
bool row_list_add(row_list *list, const store_row *row, uint64_t number);

/* Replaces the list with each key's rows, ordered by key, name and state. */
dibs_status row_list_find(row_list *list, store *connection, const store_key *keys, size_t count,
                          dibs_error *error);

/* Replaces the list with one batch of expired rows. */
dibs_status row_list_find_expired(row_list *list, store *connection, dibs_error *error);

void row_list_clear(row_list *list);
void row_list_free(row_list *list);

#endif
