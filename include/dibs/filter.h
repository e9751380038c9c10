/*
 * Bloom filters: sets that answer "certainly absent" or "maybe present" in about 10 bits per key.
 *
 *     dibs_filter *names;
 *     if (dibs_filter_create(&names, 1000000, 0.01) == DIBS_FILTER_OK) {
 *         dibs_filter_add(names, "batman", 6);
 *         bool maybe = dibs_filter_may_contain(names, "robin", 5);
 *         dibs_filter_free(names);
 *     }
 *
 * Caveats
 * - There are no false negatives. False positives occur at the planned rate up to the filter's
 *   capacity, and more often beyond it: adding to a full filter does not fail.
 * - One writer (add, remove, unite, intersect) may run concurrently with any number of readers (the
 *   functions that accept a const filter), without locking. For more, see dibs_filter_share().
 * - The classic kind exceeds its rate on millions of keys that differ in only four bytes, such as
 *   32-bit integers. This is a weakness of MurmurHash3; the other kinds are unaffected.
 * - If keys come from untrusted users, use a random seed and keep it secret.
 *
 * Keys are byte strings of any length, and are not stored. A function that fails to create a filter
 * sets *filter to NULL. Link with -ldibs-filter -lm.
 */
#ifndef DIBS_FILTER_H
#define DIBS_FILTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct dibs_filter dibs_filter;

typedef enum dibs_filter_status {
    DIBS_FILTER_OK,
    DIBS_FILTER_BAD_KIND,
    DIBS_FILTER_BAD_RATE,      /* not between 0 and 1 */
    DIBS_FILTER_BAD_SHAPE,     /* `bits` or `hashes` is invalid for the kind */
    DIBS_FILTER_BAD_CPU,       /* DIBS_CPU names an unknown or unsupported kernel */
    DIBS_FILTER_TOO_LARGE,     /* 2^41 bits or more, or a rate too low for 64-bit hashes */
    DIBS_FILTER_NEEDS_BLOCKED, /* too large for the classic kind's 32-bit hashes */
    DIBS_FILTER_NO_MEMORY,
    DIBS_FILTER_UNSUPPORTED, /* this kind does not support the operation */
    DIBS_FILTER_READ_ONLY,
    DIBS_FILTER_MISMATCH, /* see dibs_filter_difference() */
    DIBS_FILTER_IO,       /* see errno */
    DIBS_FILTER_NOT_A_FILTER,
    DIBS_FILTER_NEWER_VERSION,
    DIBS_FILTER_TRUNCATED,
    DIBS_FILTER_DAMAGED,
} dibs_filter_status;

/* Returns a static message, such as "not a dibs filter". */
const char *dibs_filter_status_text(dibs_filter_status status);

/* ---- Creating ---- */

typedef enum dibs_filter_kind {
    DIBS_FILTER_BLOCKED,  /* the fastest: eight bits of a key share a cache line */
    DIBS_FILTER_CLASSIC,  /* the textbook filter on MurmurHash3, and the smallest */
    DIBS_FILTER_COUNTING, /* supports removal; about five times the size */
    DIBS_FILTER_GROWING,  /* adds layers to maintain its rate for any number of keys */
} dibs_filter_kind;

enum {
    DIBS_FILTER_MAX_HASHES = 128
};

/* A filter's parameters. */
typedef struct dibs_filter_shape {
    dibs_filter_kind kind;
    uint32_t hashes;   /* positions per key: a multiple of 8, unless classic */
    uint64_t bits;     /* a multiple of 512; or, if classic, any number up to 2^32 */
    uint64_t seed;     /* classic uses the low 32 bits */
    uint64_t capacity; /* the planned number of keys; may be 0 */
    double rate;       /* the false-positive rate at capacity; 0 if unspecified */
} dibs_filter_shape;

/* Creates an empty blocked filter that holds `items` keys at a false-positive `rate`. */
dibs_filter_status dibs_filter_create(dibs_filter **filter, uint64_t items, double rate);

/* Computes a shape with seed 0, without allocating. For a growing filter, `items` is the initial
 * capacity. */
dibs_filter_status dibs_filter_plan(dibs_filter_shape *shape, dibs_filter_kind kind, uint64_t items,
                                    double rate);

/* Creates an empty filter from a planned or custom shape. {.kind, .bits, .hashes} is sufficient,
 * except that a growing filter needs a shape from dibs_filter_plan(). */
dibs_filter_status dibs_filter_create_shaped(dibs_filter **filter, const dibs_filter_shape *shape);

/* Allows multiple writer threads, serialized by a mutex. Call it before they start. */
void dibs_filter_share(dibs_filter *filter);

/* Accepts NULL. */
void dibs_filter_free(dibs_filter *filter);

/* ---- One key ---- */

/* Fails only if the filter is read-only, or is growing and cannot allocate a layer. */
dibs_filter_status dibs_filter_add(dibs_filter *filter, const void *key, size_t length);

bool dibs_filter_may_contain(const dibs_filter *filter, const void *key, size_t length);

/* Adds the key if it is certainly absent, and sets *added to whether it was. */
dibs_filter_status dibs_filter_add_if_new(dibs_filter *filter, const void *key, size_t length,
                                          bool *added);

/* Reverses one add to a counting filter; does nothing if the key is certainly absent. Remove only
 * keys that were added: removing a false positive can cause false negatives. `removed` may be NULL.
 */
dibs_filter_status dibs_filter_remove(dibs_filter *filter, const void *key, size_t length,
                                      bool *removed);

/* ---- Batches: several times faster, with 1,000 or more keys per call ---- */

/* A non-owning view of the caller's keys, created by one of the next four functions. */
typedef struct dibs_filter_keys {
    enum {
        DIBS_FILTER_SLICES,
        DIBS_FILTER_INTEGERS,
        DIBS_FILTER_HASHES
    } form;
    size_t count;
    const void *data;
    size_t size;
    const uint32_t *starts, *ends;
} dibs_filter_keys;

/* Key i is bytes [offsets[i], offsets[i + 1]), so there are count + 1 offsets. */
dibs_filter_keys dibs_filter_strings(const void *bytes, const uint32_t *offsets, size_t count);

/* Key i is bytes [starts[i], ends[i]) of a buffer with `size` readable bytes. */
dibs_filter_keys dibs_filter_slices(const void *bytes, size_t size, const uint32_t *starts,
                                    const uint32_t *ends, size_t count);

/* An integer is the same key as its eight little-endian bytes. */
dibs_filter_keys dibs_filter_integers(const uint64_t *integers, size_t count);

/* Hashes precomputed with the filter's seed. The classic kind does not support them. */
dibs_filter_keys dibs_filter_hashes(const uint64_t *hashes, size_t count);

/* Both compute XXH3-64, the hash that dibs_filter_hashes() expects. */
uint64_t dibs_filter_hash(uint64_t seed, const void *key, size_t length);
void dibs_filter_hash_many(uint64_t seed, dibs_filter_keys keys, uint64_t *hashes);

/* Each is equivalent to its single-key function applied to every key in order, with one result per
 * key. If a growing filter cannot grow, some keys may have been added. `removed` may be NULL. */
dibs_filter_status dibs_filter_add_many(dibs_filter *filter, dibs_filter_keys keys);
dibs_filter_status dibs_filter_may_contain_many(const dibs_filter *filter, dibs_filter_keys keys,
                                                bool *maybe);
dibs_filter_status dibs_filter_add_if_new_many(dibs_filter *filter, dibs_filter_keys keys,
                                               bool *added);
dibs_filter_status dibs_filter_remove_many(dibs_filter *filter, dibs_filter_keys keys,
                                           bool *removed);

/* ---- Two filters ---- */

/* Replaces `filter` with the union or the intersection. Growing filters are not supported. */
dibs_filter_status dibs_filter_unite(dibs_filter *filter, const dibs_filter *other);
dibs_filter_status dibs_filter_intersect(dibs_filter *filter, const dibs_filter *other);

/* Returns the first of "kind", "bits", "hashes" and "seed" that differs, or NULL if the shapes can
 * be merged. */
const char *dibs_filter_difference(const dibs_filter_shape *left, const dibs_filter_shape *right);

/* ---- Saving and loading: the same bytes on every machine, checksummed ---- */

/* Replaces the file atomically and durably, preserving its permissions and following symlinks. */
dibs_filter_status dibs_filter_save(const dibs_filter *filter, const char *path);
dibs_filter_status dibs_filter_load(dibs_filter **filter, const char *path);

/* Maps a file read-only. While it is open the file may be replaced, but not written in place. */
dibs_filter_status dibs_filter_map(dibs_filter **filter, const char *path);

/* Saving to a buffer smaller than dibs_filter_saved_size() returns DIBS_FILTER_TRUNCATED. */
uint64_t dibs_filter_saved_size(const dibs_filter *filter);
dibs_filter_status dibs_filter_save_buffer(const dibs_filter *filter, void *buffer, size_t size);
dibs_filter_status dibs_filter_load_buffer(dibs_filter **filter, const void *buffer, size_t size);

/* A callback transfers exactly `size` bytes, at most 1 MiB, or returns an error status, which
 * aborts the operation: DIBS_FILTER_TRUNCATED at end of input. Loading never reads past the
 * filter's last byte. */
typedef dibs_filter_status dibs_filter_writer(void *context, const void *bytes, size_t size);
typedef dibs_filter_status dibs_filter_reader(void *context, void *bytes, size_t size);
dibs_filter_status dibs_filter_save_stream(const dibs_filter *filter, dibs_filter_writer *writer,
                                           void *context);
dibs_filter_status dibs_filter_load_stream(dibs_filter **filter, dibs_filter_reader *reader,
                                           void *context);

/* ---- Inspection ---- */

/* The minimum `fill` of a saturated filter. */
#define DIBS_FILTER_SATURATED_FILL 0.9999

typedef struct dibs_filter_info {
    dibs_filter_shape shape; /* if growing: all layers' bits and capacity, the newest's hashes */
    uint32_t layers;         /* 1, unless growing */
    uint64_t bytes;          /* size of the bit arrays */
    double fill;             /* the fraction of positions that are set */
    uint64_t estimated_items;
    double current_rate;
    bool saturated; /* fill >= DIBS_FILTER_SATURATED_FILL: `estimated_items` is a lower bound */
} dibs_filter_info;

/* Reads every bit of the filter. */
dibs_filter_info dibs_filter_measure(const dibs_filter *filter);

/* Returns the shape that the filter was created with. */
dibs_filter_shape dibs_filter_shape_of(const dibs_filter *filter);

/* Position p is bit p % 8 (0 is least significant) of bytes[p / 8]. In a counting filter it is the
 * low (p even) or high nibble of bytes[p / 2]. The writer may modify the bytes of a blocked or
 * classic filter that is not mapped; bits beyond shape.bits must stay zero. */
typedef struct dibs_filter_layer {
    dibs_filter_shape shape; /* a growing filter's layers are blocked */
    uint8_t *bytes;          /* owned by the filter; valid until it is freed */
    size_t size;
} dibs_filter_layer;

/* Sets *view to layer `index`, counted from 0. Returns false if there is no such layer. */
bool dibs_filter_layer_at(const dibs_filter *filter, uint32_t index, dibs_filter_layer *view);

/* Validates a shape. The next two functions require a valid one. */
dibs_filter_status dibs_filter_check_shape(const dibs_filter_shape *shape);

/* Writes the key's shape->hashes positions. Unless classic, each group of 8 is in one block. */
void dibs_filter_positions(const dibs_filter_shape *shape, const void *key, size_t length,
                           uint64_t *positions);

/* Returns the expected false-positive rate of one layer of this shape with `items` keys. */
double dibs_filter_expected_rate(const dibs_filter_shape *shape, uint64_t items);

/* Returns "blocked", "classic", "counting" or "growing"; NULL for an invalid kind. */
const char *dibs_filter_kind_name(dibs_filter_kind kind);

/* Returns "avx512", "avx2" or "portable": the fastest kernel that the CPU supports, or the one
 * named by the environment variable DIBS_CPU. Returns NULL if that one is unknown or unsupported.
 */
const char *dibs_filter_kernel_name(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
