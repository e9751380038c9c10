#include "base/text_list.h"

#include "base/text.h"

bool text_list_append(text_list *list, dibs_text text) {
    list->failed |= !arena_copy_text(&list->storage, &text) || !ARRAY_PUSH(&list->texts, text);
    return !list->failed;
}

bool text_list_append_all(text_list *list, const text_list *source) {
    for (size_t i = 0; i < source->texts.count; i++) {
        text_list_append(list, source->texts.items[i]);
    }
    return !list->failed;
}

static int compare_texts(const void *a, const void *b) {
    return text_compare(*(const dibs_text *)a, *(const dibs_text *)b);
}

void text_list_sort_unique(text_list *list) {
    dibs_text *texts = list->texts.items;
    if (list->texts.count < 2) {
        return;
    }
    qsort(texts, list->texts.count, sizeof *texts, compare_texts);
    size_t unique_count = 1;
    for (size_t i = 1; i < list->texts.count; i++) {
        if (!text_equal(texts[unique_count - 1], texts[i])) {
            texts[unique_count++] = texts[i];
        }
    }
    list->texts.count = unique_count;
}

bool text_list_contains(const text_list *list, dibs_text text) {
    return list->texts.count > 0 &&
           bsearch(&text, list->texts.items, list->texts.count, sizeof text, compare_texts);
}

void text_list_free(text_list *list) {
    ARRAY_FREE(&list->texts);
    arena_free(&list->storage);
}
