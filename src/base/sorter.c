/* External merge sort: runs are radix-sorted in memory, spilled to a file and merged with a heap.
 */
#include "base/sorter.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A record is this header, its key and its value. */
typedef struct record_header {
    uint16_t key_length;
    uint16_t value_length;
} record_header;

static inline record_header record_header_at(const char *record) {
    record_header header;
    memcpy(&header, record, sizeof header);
    return header;
}

static inline dibs_text record_key(const char *record) {
    return (dibs_text){record + sizeof(record_header), record_header_at(record).key_length};
}

static inline size_t record_size(const char *record) {
    record_header header = record_header_at(record);
    return sizeof header + header.key_length + header.value_length;
}

/* Below this, counting 256 values eight times costs more than comparing. */
#define MIN_RADIX_COUNT 64

typedef struct item {
    uint64_t word;
    const char *record;
} item;

typedef struct item_range {
    item *items;
    size_t count;
    size_t depth;
} item_range;

typedef ARRAY(item_range) range_array;

/* Sorts by `word`, which holds eight bytes of each key. */
static void radix_sort(item *items, item *temporary, size_t count) {
    uint32_t starts[8][256] = {0};
    for (size_t i = 0; i < count; i++) {
        for (int digit = 0; digit < 8; digit++) {
            starts[digit][(uint8_t)(items[i].word >> 8 * digit)]++;
        }
    }
    item *from = items;
    item *to = temporary;
    for (int digit = 0; digit < 8; digit++) {
        uint32_t *start = starts[digit];
        if (start[(uint8_t)(from[0].word >> 8 * digit)] == count) {
            continue;
        }
        for (uint32_t value = 0, total = 0; value < 256; value++) {
            total += start[value];
            start[value] = total - start[value];
        }
        for (size_t i = 0; i < count; i++) {
            to[start[(uint8_t)(from[i].word >> 8 * digit)]++] = from[i];
        }
        item *filled = to;
        to = from;
        from = filled;
    }
    if (from != items) {
        memcpy(items, from, count * sizeof *items);
    }
}

static bool is_greater(const item *a, const item *b) {
    return a->word != b->word ? a->word > b->word
                              : text_compare(record_key(a->record), record_key(b->record)) > 0;
}

static void insertion_sort(item *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        item moving = items[i];
        size_t index = i;
        for (; index > 0 && is_greater(&items[index - 1], &moving); index--) {
            items[index] = items[index - 1];
        }
        items[index] = moving;
    }
}

/* Sorts by the next word, and appends the ranges that are still equal to `pending`. */
static bool sort_range(item_range group, item *temporary, range_array *pending) {
    bool exhausted = true;
    for (size_t i = 0; i < group.count; i++) {
        dibs_text key = record_key(group.items[i].record);
        group.items[i].word = text_load_be64(key, group.depth);
        exhausted &= key.length <= group.depth;
    }
    if (group.count < MIN_RADIX_COUNT) {
        insertion_sort(group.items, group.count);
        return true;
    }
    /* Keys that have all ended differ at most in trailing NULs. */
    for (size_t i = 0; exhausted && i < group.count; i++) {
        group.items[i].word = record_key(group.items[i].record).length;
    }
    radix_sort(group.items, temporary, group.count);
    for (size_t first = 0, end = 1; !exhausted && first < group.count; first = end++) {
        while (end < group.count && group.items[end].word == group.items[first].word) {
            end++;
        }
        item_range next = {group.items + first, end - first, group.depth + sizeof(uint64_t)};
        if (next.count > 1 && !ARRAY_PUSH(pending, next)) {
            return false;
        }
    }
    return true;
}

/* Replaces `sorted` with the `count` records in key order. */
static bool run_sort(const buffer *records, size_t count, buffer *sorted, buffer *scratch) {
    scratch->length = sorted->length = 0;
    item *items = buffer_extend(scratch, 2 * count * sizeof *items);
    char *out = buffer_extend(sorted, records->length);
    if (!items || !out) {
        return false;
    }
    const char *record = records->bytes;
    for (size_t i = 0; i < count; i++, record += record_size(record)) {
        items[i].record = record;
    }
    range_array pending = {0};
    bool is_sorted = sort_range((item_range){items, count, 0}, items + count, &pending);
    while (is_sorted && pending.count) {
        is_sorted = sort_range(pending.items[--pending.count], items + count, &pending);
    }
    ARRAY_FREE(&pending);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(items[i + 16 < count ? i + 16 : i].record);
        out = mempcpy(out, items[i].record, record_size(items[i].record));
    }
    return is_sorted;
}

enum {
    RUN_BYTES = 12 << 20,
    SLOTS = 3, /* one run fills while two are sorted */
    WINDOW_BYTES = 32 << 10,
};

typedef struct slot {
    buffer records;
    size_t count;
    buffer sorted;
    buffer scratch;
    int file;
    off_t offset;
    pthread_t thread;
    bool has_thread;
    dibs_error error;
} slot;

/* A sorted run being read back. */
typedef struct run {
    off_t offset; /* of the part not yet read */
    off_t end;
    char *window;
    const char *record;
    const char *window_end;
} run;

typedef struct heap_entry {
    uint64_t words[2];
    run *source;
} heap_entry;

struct sorter {
    slot slots[SLOTS];
    size_t filling;
    int file;
    off_t file_size;
    ARRAY(run) runs;
    bool merging;
    heap_entry *heap; /* each run's next record, the least first */
    size_t heap_size;
};

static const char *get_temp_directory(void) {
    const char *directory = secure_getenv("TMPDIR");
    return directory && *directory ? directory : "/var/tmp"; /* /tmp is often memory */
}

static dibs_status fail_file_io(dibs_error *error) {
    return FAIL(error, DIBS_ERROR_IO, "cannot sort in %s (set TMPDIR to use another directory): %s",
                get_temp_directory(), strerror(errno));
}

sorter *sorter_create(void) {
    sorter *self = calloc(1, sizeof *self);
    if (self) {
        self->file = -1;
    }
    return self;
}

static dibs_status sort_and_write(slot *full) {
    if (!run_sort(&full->records, full->count, &full->sorted, &full->scratch)) {
        return FAIL_MEMORY(&full->error);
    }
    for (size_t done = 0; done < full->sorted.length;) {
        ssize_t written = pwrite(full->file, full->sorted.bytes + done, full->sorted.length - done,
                                 full->offset + (off_t)done);
        if (written < 0) {
            return fail_file_io(&full->error);
        }
        done += (size_t)written;
    }
    return DIBS_OK;
}

static void *run_sort_thread(void *context) {
    slot *full = context;
    full->error.status = sort_and_write(full);
    full->records.length = full->count = 0;
    return NULL;
}

static dibs_status join_slot(slot *busy, dibs_error *error) {
    if (busy->has_thread) {
        pthread_join(busy->thread, NULL);
        busy->has_thread = false;
    }
    if (busy->error.status != DIBS_OK) {
        *error = busy->error;
    }
    return busy->error.status;
}

static dibs_status open_file(sorter *self, dibs_error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/dibs-sort-XXXXXX", get_temp_directory());
    self->file = mkostemp(path, O_CLOEXEC);
    return self->file >= 0 && unlink(path) == 0 ? DIBS_OK : fail_file_io(error);
}

static dibs_status spill(sorter *self, dibs_error *error) {
    if (self->file < 0) {
        TRY(open_file(self, error));
    }
    slot *full = &self->slots[self->filling];
    run spilled = {.offset = self->file_size, .end = self->file_size + (off_t)full->records.length};
    if (!ARRAY_PUSH(&self->runs, spilled)) {
        return FAIL_MEMORY(error);
    }
    full->file = self->file;
    full->offset = spilled.offset;
    self->file_size = spilled.end;
    TRY(thread_start(&full->thread, run_sort_thread, full, error));
    full->has_thread = true;
    self->filling = (self->filling + 1) % SLOTS;
    return join_slot(&self->slots[self->filling], error);
}

dibs_status sorter_add(sorter *self, dibs_text key, dibs_text value, dibs_error *error) {
    record_header header = {(uint16_t)key.length, (uint16_t)value.length};
    size_t size = sizeof header + key.length + value.length;
    if (self->slots[self->filling].records.length + size > RUN_BYTES) {
        TRY(spill(self, error));
    }
    slot *filling = &self->slots[self->filling];
    char *record = buffer_extend(&filling->records, size);
    if (!record) {
        return FAIL_MEMORY(error);
    }
    record = mempcpy(record, &header, sizeof header);
    record = mempcpy(record, key.bytes, key.length);
    memcpy(record, value.bytes, value.length);
    filling->count++;
    return DIBS_OK;
}

/* Ensures that the window contains the run's entire next record, if there is one. */
static dibs_status refill(const sorter *self, run *source, dibs_error *error) {
    size_t buffered_size = (size_t)(source->window_end - source->record);
    if (source->offset == source->end ||
        buffered_size >= SORTER_RECORD_BYTES + sizeof(record_header)) {
        return DIBS_OK;
    }
    memmove(source->window, source->record, buffered_size);
    size_t unread = (size_t)(source->end - source->offset);
    size_t read_size =
        unread < WINDOW_BYTES - buffered_size ? unread : WINDOW_BYTES - buffered_size;
    errno = EIO; /* for a short read */
    if (pread(self->file, source->window + buffered_size, read_size, source->offset) !=
        (ssize_t)read_size) {
        return fail_file_io(error);
    }
    source->offset += (off_t)read_size;
    source->record = source->window;
    source->window_end = source->window + buffered_size + read_size;
    return DIBS_OK;
}

static heap_entry create_heap_entry(run *source) {
    dibs_text key = record_key(source->record);
    return (heap_entry){{text_load_be64(key, 0), text_load_be64(key, 8)}, source};
}

static bool precedes(const heap_entry *a, const heap_entry *b) {
    if (a->words[0] == b->words[0] && a->words[1] == b->words[1]) {
        return text_compare(record_key(a->source->record), record_key(b->source->record)) < 0;
    }
    return (a->words[0] < b->words[0]) |
           ((a->words[0] == b->words[0]) & (a->words[1] < b->words[1]));
}

static void sift_down(sorter *self, size_t index, heap_entry entry) {
    heap_entry *heap = self->heap;
    for (size_t child; (child = 2 * index + 1) < self->heap_size; index = child) {
        child += child + 1 < self->heap_size && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &entry)) {
            break;
        }
        heap[index] = heap[child];
    }
    heap[index] = entry;
}

/* The last run is not written to a file: its window is the entire run. */
static dibs_status finish_runs(sorter *self, dibs_error *error) {
    slot *last = &self->slots[self->filling];
    if (last->count) {
        buffer sorted = {0};
        bool is_sorted = run_sort(&last->records, last->count, &sorted, &last->scratch);
        run memory_run = {.window = sorted.bytes, .record = sorted.bytes};
        memory_run.window_end = buffer_text(&sorted).bytes + sorted.length;
        if (!is_sorted || !ARRAY_PUSH(&self->runs, memory_run)) {
            buffer_free(&sorted);
            return FAIL_MEMORY(error);
        }
    }
    for (size_t i = 0; i < SLOTS; i++) {
        TRY(join_slot(&self->slots[i], error));
    }
    return DIBS_OK;
}

static void free_slots(sorter *self) {
    for (slot *each = self->slots; each < self->slots + SLOTS; each++) {
        dibs_error ignored;
        join_slot(each, &ignored);
        buffer_free(&each->records);
        buffer_free(&each->sorted);
        buffer_free(&each->scratch);
    }
}

static dibs_status start_merging(sorter *self, dibs_error *error) {
    self->merging = true;
    TRY(finish_runs(self, error));
    free_slots(self);
    run *runs = self->runs.items;
    size_t count = self->runs.count;
    self->heap = malloc((count + 1) * sizeof *self->heap);
    if (!self->heap) {
        return FAIL_MEMORY(error);
    }
    for (size_t i = 0; i < count; i++) {
        if (!runs[i].window) {
            runs[i].record = runs[i].window_end = runs[i].window = malloc(WINDOW_BYTES);
        }
        TRY(runs[i].window ? refill(self, &runs[i], error) : FAIL_MEMORY(error));
    }
    self->heap_size = count;
    for (size_t i = count; i-- > 0;) {
        sift_down(self, i, create_heap_entry(&runs[i]));
    }
    return DIBS_OK;
}

static dibs_status pop_minimum(sorter *self, dibs_error *error) {
    run *source = self->heap[0].source;
    source->record += record_size(source->record);
    TRY(refill(self, source, error));
    bool ended = source->record == source->window_end;
    sift_down(self, 0, ended ? self->heap[--self->heap_size] : create_heap_entry(source));
    return DIBS_OK;
}

dibs_status sorter_next(sorter *self, dibs_text *key, dibs_text *value, dibs_error *error) {
    *key = *value = NO_TEXT;
    if (!self->merging) {
        TRY(start_merging(self, error));
    } else if (self->heap_size) {
        TRY(pop_minimum(self, error));
    }
    if (self->heap_size) {
        const char *record = self->heap[0].source->record;
        *key = record_key(record);
        *value = (dibs_text){key->bytes + key->length, record_header_at(record).value_length};
    }
    return DIBS_OK;
}

void sorter_free(sorter *self) {
    if (!self) {
        return;
    }
    free_slots(self);
    for (size_t i = 0; i < self->runs.count; i++) {
        free(self->runs.items[i].window);
    }
    if (self->file >= 0) {
        close(self->file);
    }
    ARRAY_FREE(&self->runs);
    free(self->heap);
    free(self);
}
