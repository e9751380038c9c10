#include "registry/row_list.h"

#include "base/error.h"
#include "base/text.h"

#include <stdlib.h>

bool row_list_add(row_list *list, const store_row *row, uint64_t number) {
    if (!ARRAY_PUSH(&list->rows, (listed_row){*row, .number = number})) {
        list->failed = true;
        return false;
    }
    store_row *copy = &list->rows.items[list->rows.count - 1].row;
    if (!arena_copy_text(&list->storage, &copy->bucket) ||
        !arena_copy_text(&list->storage, &copy->record.name) ||
        !arena_copy_text(&list->storage, &copy->record.owner)) {
        list->rows.count--;
        list->failed = true;
    }
    return !list->failed;
}

static bool append_row(void *context, size_t key_index, const store_row *row) {
    return row_list_add(context, row, key_index);
}

static int compare_rows(const void *left, const void *right) {
    const listed_row *a = left;
    const listed_row *b = right;
    if (a->number != b->number) {
        return a->number < b->number ? -1 : 1;
    }
    int order = text_compare(a->row.record.name, b->row.record.name);
    return order ? order : (int)a->row.record.state - (int)b->row.record.state;
}

dibs_status row_list_find(row_list *list, store *connection, const store_key *keys, size_t count,
                          dibs_error *error) {
    row_list_clear(list);
    TRY(store_find(connection, keys, count, append_row, list, error));
    if (list->rows.count > 1) {
        qsort(list->rows.items, list->rows.count, sizeof(listed_row), compare_rows);
    }
    return list->failed ? FAIL_MEMORY(error) : DIBS_OK;
}

dibs_status row_list_find_expired(row_list *list, store *connection, dibs_error *error) {
    row_list_clear(list);
    TRY(store_scan(connection, STORE_SOME_EXPIRED, append_row, list, error));
    return list->failed ? FAIL_MEMORY(error) : DIBS_OK;
}

void row_list_clear(row_list *list) {
    list->rows.count = 0;
    list->failed = false;
    arena_clear(&list->storage);
}

void row_list_free(row_list *list) {
    ARRAY_FREE(&list->rows);
    arena_free(&list->storage);
}
