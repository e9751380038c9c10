/* The private definition of dibs_filter and its layers. */
#ifndef DIBS_FILTER_HANDLE_H
#define DIBS_FILTER_HANDLE_H

#include "filter/layout.h"

#include <pthread.h>
#include <stdatomic.h>

/* A bit array and its shape. A growing filter has several; the other kinds have one. */
typedef struct layer {
    uint64_t *words; /* block-aligned */
    uint64_t block_count;
    dibs_filter_shape shape;
    uint64_t items;     /* counted only in a growing filter */
    void *memory;       /* the allocation; NULL if `words` points into a mapped file */
    size_t mapped_size; /* of `memory`; 0 if it is heap-allocated */
} layer;

/* Sets the shape; allocates nothing. */
void init_layer(layer *self, const dibs_filter_shape *shape);

/* Allocates zeroed `words`. */
dibs_filter_status allocate_layer(layer *self);

ALWAYS_INLINE size_t get_layer_size(const layer *self) {
    return self->block_count * BLOCK_BYTES;
}

ALWAYS_INLINE size_t get_word_count(const layer *self) {
    return self->block_count * BLOCK_LANES;
}

ALWAYS_INLINE unsigned get_probe_count(const layer *self) {
    return self->shape.hashes / BLOCK_LANES;
}

ALWAYS_INLINE uint64_t *get_block(const layer *self, uint64_t probe) {
    return self->words + get_block_index(probe, self->block_count) * BLOCK_LANES;
}

/* Readers run concurrently with the writer, so word accesses must not tear. Relaxed atomics compile
 * to plain loads and stores. */
ALWAYS_INLINE uint64_t load_word(const uint64_t *word) {
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it
ALWAYS_INLINE void store_word(uint64_t *word, uint64_t value) {
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
}

enum {
    MAX_LAYERS = 32
};

/* The result per key is, in order: may be present; none; was absent; may have been present. */
typedef enum operation {
    CHECK,
    ADD,
    ADD_IF_NEW,
    REMOVE
} operation;

typedef bool may_contain_function(const dibs_filter *filter, const void *key, size_t length);
typedef dibs_filter_status add_function(dibs_filter *filter, const void *key, size_t length);

struct dibs_filter {
    /* Single-key entry points. For a single-probe blocked filter these are the kernel's functions.
     */
    may_contain_function *may_contain;
    add_function *add;

    dibs_filter_shape shape;
    const struct kernel *kernel;
    bool shared;
    pthread_mutex_t write_mutex; /* used only if shared */
    void *mapping;               /* the mapped file; the filter is read-only if not NULL */
    size_t mapping_size;
    atomic_uint layer_count; /* incremented only after the new layer is initialized */
    layer layers[];
};

/* Creates a filter with no layers. */
dibs_filter_status create_filter_handle(dibs_filter **filter, const dibs_filter_shape *shape);

/* Appends an empty layer. */
dibs_filter_status append_layer(dibs_filter *filter, const dibs_filter_shape *shape);

/* Sets `may_contain` and `add`. Must be called after any change of `shared` or `mapping`. */
void select_entry_points(dibs_filter *filter);

/* These enclose every modification. Do not call end_filter_write() if begin_filter_write() fails.
 */
dibs_filter_status begin_filter_write(dibs_filter *filter);
void end_filter_write(dibs_filter *filter);

#endif
