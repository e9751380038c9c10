/* A growable list of texts that owns their bytes. A zero-initialized list is empty. */
#ifndef DIBS_BASE_TEXT_LIST_H
#define DIBS_BASE_TEXT_LIST_H

#include "base/arena.h"
#include "base/array.h"

typedef ARRAY(dibs_text) text_array;

typedef struct text_list {
    text_array texts;
    arena storage;
    bool failed; /* an allocation failed; stays set, so that many appends need one check */
} text_list;

/* These copy the bytes, and return false if out of memory. */
bool text_list_append(text_list *list, dibs_text text);
bool text_list_append_all(text_list *list, const text_list *source);

/* Sorts in byte order and removes duplicates. */
void text_list_sort_unique(text_list *list);

/* The list must be sorted. */
bool text_list_contains(const text_list *list, dibs_text text);

void text_list_free(text_list *list);

#endif
