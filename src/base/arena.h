/* Copies of text that never move, and are freed together. All zeros is an empty arena. */
#ifndef DIBS_BASE_ARENA_H
#define DIBS_BASE_ARENA_H

#include <dibs/types.h>

#include <string.h>

typedef struct arena {
    struct arena_block *blocks;
    char *free_start;
    size_t free_size;
} arena;

bool arena_grow(arena *texts, size_t length);

/* Frees the copies, but retains some memory for reuse. */
void arena_clear(arena *texts);
void arena_free(arena *texts);

/* Points `text` at a copy of its bytes. NO_TEXT is unchanged. */
static inline bool arena_copy_text(arena *texts, dibs_text *text) {
    if (!text->bytes) {
        return true;
    }
    if (text->length >= texts->free_size && !arena_grow(texts, text->length)) {
        return false;
    }
    text->bytes = memcpy(texts->free_start, text->bytes, text->length);
    texts->free_start += text->length;
    texts->free_size -= text->length;
    return true;
}

#endif
