/* Adds, checks and removes keys: the implementation of each kind, then the public functions. */
#include "filter/kernel.h"
#include "filter/sizing.h"

#include <string.h>

/* Keys per chunk, where hashes are buffered on the stack. */
enum {
    CHUNK_SIZE = 1024
};

/* ---- Blocked: multi-probe batches are built on the kernel's single-probe loop ---- */

static void apply_probes(const kernel *cpu_kernel, const layer *target, operation op,
                         const uint64_t *probes, size_t count, bool *answers) {
    dibs_filter_keys keys = dibs_filter_hashes(probes, count);
    cpu_kernel->apply_many(target, op, &keys, answers);
}

/* Most absent keys fail their first probe, so each round probes only the keys that still match. */
static void check_in_rounds(const kernel *cpu_kernel, const layer *target, const uint64_t *hashes,
                            size_t count, bool *maybe) {
    uint64_t probes[CHUNK_SIZE];
    uint16_t key_indexes[CHUNK_SIZE];
    bool matched[CHUNK_SIZE];
    apply_probes(cpu_kernel, target, CHECK, hashes, count, maybe);
    size_t remaining = 0;
    for (size_t i = 0; i < count; i++) {
        probes[remaining] = hashes[i];
        key_indexes[remaining] = (uint16_t)i;
        remaining += maybe[i];
    }
    for (unsigned round = 1; round < get_probe_count(target) && remaining > 0; round++) {
        count = remaining;
        for (size_t i = 0; i < count; i++) {
            probes[i] = get_next_probe(probes[i]);
        }
        apply_probes(cpu_kernel, target, CHECK, probes, count, matched);
        remaining = 0;
        for (size_t i = 0; i < count; i++) {
            maybe[key_indexes[i]] = matched[i];
            probes[remaining] = probes[i];
            key_indexes[remaining] = key_indexes[i];
            remaining += matched[i];
        }
    }
}

/* Keeps each key's probes adjacent, so that ADD_IF_NEW has the same results as single-key calls. */
static void add_in_order(const kernel *cpu_kernel, const layer *target, operation op,
                         const uint64_t *hashes, size_t count, bool *added) {
    enum {
        MAX_PROBES = 2 * CHUNK_SIZE
    };
    uint64_t probes[MAX_PROBES];
    bool changed[MAX_PROBES];
    size_t probes_per_key = get_probe_count(target);
    for (size_t first = 0; first < count; first += MAX_PROBES / probes_per_key) {
        size_t key_count = min_size(MAX_PROBES / probes_per_key, count - first);
        for (size_t i = 0; i < key_count; i++) {
            uint64_t probe = hashes[first + i];
            for (size_t j = 0; j < probes_per_key; j++, probe = get_next_probe(probe)) {
                probes[i * probes_per_key + j] = probe;
            }
        }
        apply_probes(cpu_kernel, target, op, probes, key_count * probes_per_key, changed);
        for (size_t i = 0; op == ADD_IF_NEW && i < key_count; i++) {
            bool any_changed = false;
            for (size_t j = 0; j < probes_per_key; j++) {
                any_changed |= changed[i * probes_per_key + j];
            }
            added[first + i] = any_changed;
        }
    }
}

/* Applies `op` to at most CHUNK_SIZE hashes in a blocked layer. */
static void apply_to_layer(const kernel *cpu_kernel, const layer *target, operation op,
                           const uint64_t *hashes, size_t count, bool *answers) {
    if (get_probe_count(target) == 1) {
        apply_probes(cpu_kernel, target, op, hashes, count, answers);
    } else if (op == CHECK) {
        check_in_rounds(cpu_kernel, target, hashes, count, answers);
    } else {
        add_in_order(cpu_kernel, target, op, hashes, count, answers);
    }
}

static dibs_filter_status apply_blocked_key(dibs_filter *filter, operation op, const void *key,
                                            size_t length, bool *answer) {
    uint64_t hash = hash_key(filter->shape.seed, key, length);
    *answer = filter->kernel->apply_one(filter->layers, op, hash);
    return DIBS_FILTER_OK;
}

static dibs_filter_status apply_blocked_batch(dibs_filter *filter, operation op,
                                              const dibs_filter_keys *keys, bool *answers) {
    if (get_probe_count(filter->layers) == 1) {
        filter->kernel->apply_many(filter->layers, op, keys, answers);
        return DIBS_FILTER_OK;
    }
    uint64_t hashes[CHUNK_SIZE];
    for (size_t first = 0; first < keys->count; first += CHUNK_SIZE) {
        dibs_filter_keys batch = slice_keys(keys, first, CHUNK_SIZE);
        filter->kernel->hash_many(filter->shape.seed, &batch, hashes);
        apply_to_layer(filter->kernel, filter->layers, op, hashes, batch.count,
                       op == ADD ? NULL : answers + first);
    }
    return DIBS_FILTER_OK;
}

/* ---- Classic: k bits anywhere among m, at the positions of Bitcoin's BIP 37 ---- */

ALWAYS_INLINE bool apply_positions(uint64_t *words, operation op, const uint32_t *positions,
                                   size_t count) {
    uint64_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t *word = &words[positions[i] / 64];
        uint64_t bit = UINT64_C(1) << positions[i] % 64;
        uint64_t before = load_word(word);
        missing |= bit & ~before;
        if (op != CHECK) {
            store_word(word, before | bit);
        }
    }
    return op == CHECK ? missing == 0 : missing != 0;
}

static dibs_filter_status apply_classic_key(dibs_filter *filter, operation op, const void *key,
                                            size_t length, bool *answer) {
    uint32_t positions[DIBS_FILTER_MAX_HASHES];
    filter->kernel->get_classic_positions(&filter->shape, key, length, positions);
    *answer = apply_positions(filter->layers->words, op, positions, filter->shape.hashes);
    return DIBS_FILTER_OK;
}

/* A key's words are prefetched PREFETCH_DELAY keys after it is hashed, and accessed PROBE_DELAY
 * keys after. */
static dibs_filter_status apply_classic_batch(dibs_filter *filter, operation op,
                                              const dibs_filter_keys *keys, bool *answers) {
    if (keys->form == DIBS_FILTER_HASHES) {
        return DIBS_FILTER_UNSUPPORTED;
    }
    enum {
        PREFETCH_DELAY = 2,
        PROBE_DELAY = 32
    };
    uint32_t ring[PROBE_DELAY][DIBS_FILTER_MAX_HASHES];
    uint64_t *words = filter->layers->words;
    size_t hash_count = filter->shape.hashes;
    for (size_t i = 0; i < keys->count + PROBE_DELAY; i++) {
        uint32_t *positions = ring[i % PROBE_DELAY];
        if (i >= PROBE_DELAY) {
            bool answer = apply_positions(words, op, positions, hash_count);
            if (answers) {
                answers[i - PROBE_DELAY] = answer;
            }
        }
        if (i < keys->count) {
            size_t length;
            const uint8_t *key = get_key(keys, i, &length);
            filter->kernel->get_classic_positions(&filter->shape, key, length, positions);
        }
        for (size_t j = 0;
             i >= PREFETCH_DELAY && i - PREFETCH_DELAY < keys->count && j < hash_count; j++) {
            __builtin_prefetch(&words[ring[(i - PREFETCH_DELAY) % PROBE_DELAY][j] / 64]);
        }
    }
    return DIBS_FILTER_OK;
}

/* ---- Counting: the blocked layout, with sixteen 4-bit counters per lane ---- */

static dibs_filter_status apply_counting_key(dibs_filter *filter, operation op, const void *key,
                                             size_t length, bool *answer) {
    *answer = filter->kernel->apply_counting(filter->layers, op,
                                             hash_key(filter->shape.seed, key, length));
    return DIBS_FILTER_OK;
}

static void prefetch_blocks(const layer *target, uint64_t probe) {
    for (unsigned i = 0; i < get_probe_count(target); i++, probe = get_next_probe(probe)) {
        __builtin_prefetch(get_block(target, probe));
    }
}

static dibs_filter_status apply_counting_batch(dibs_filter *filter, operation op,
                                               const dibs_filter_keys *keys, bool *answers) {
    enum {
        PREFETCH_DISTANCE = 64
    };
    uint64_t hashes[CHUNK_SIZE];
    for (size_t first = 0; first < keys->count; first += CHUNK_SIZE) {
        dibs_filter_keys batch = slice_keys(keys, first, CHUNK_SIZE);
        filter->kernel->hash_many(filter->shape.seed, &batch, hashes);
        for (size_t i = 0; i < min_size(PREFETCH_DISTANCE, batch.count); i++) {
            prefetch_blocks(filter->layers, hashes[i]);
        }
        for (size_t i = 0; i < batch.count; i++) {
            if (i + PREFETCH_DISTANCE < batch.count) {
                prefetch_blocks(filter->layers, hashes[i + PREFETCH_DISTANCE]);
            }
            bool answer = filter->kernel->apply_counting(filter->layers, op, hashes[i]);
            if (answers) {
                answers[first + i] = answer;
            }
        }
    }
    return DIBS_FILTER_OK;
}

/*
 * ---- Growing: blocked layers of increasing capacity and decreasing rate ----
 * A key is added to the newest layer only if no layer matches it, so duplicates use no capacity.
 * Every layer except the newest is full.
 */

/* Indexes [first, end) hold the keys of a chunk that no layer has matched or stored yet. */
typedef struct pending_keys {
    uint64_t hashes[CHUNK_SIZE];
    uint16_t key_indexes[CHUNK_SIZE];
    size_t first, end;
} pending_keys;

static dibs_filter_status grow_filter(dibs_filter *filter) {
    if (filter->layer_count == MAX_LAYERS) {
        return DIBS_FILTER_TOO_LARGE;
    }
    dibs_filter_shape shape;
    dibs_filter_status status =
        plan_next_layer(&shape, &filter->layers[filter->layer_count - 1].shape);
    return status == DIBS_FILTER_OK ? append_layer(filter, &shape) : status;
}

static uint64_t get_free_capacity(const layer *target) {
    return target->shape.capacity - target->items;
}

static dibs_filter_status apply_growing_key(dibs_filter *filter, operation op, const void *key,
                                            size_t length, bool *answer) {
    uint64_t hash = hash_key(filter->shape.seed, key, length);
    layer *newest = &filter->layers[filter->layer_count - 1];
    for (const layer *current = filter->layers; current <= newest; current++) {
        __builtin_prefetch(get_block(current, hash));
    }
    bool found = false;
    for (const layer *current = filter->layers; current <= newest && !found; current++) {
        found = filter->kernel->apply_one(current, CHECK, hash);
    }
    *answer = op == CHECK && found;
    if (op == CHECK || found) {
        return DIBS_FILTER_OK;
    }
    if (get_free_capacity(newest) == 0) {
        dibs_filter_status status = grow_filter(filter);
        if (status != DIBS_FILTER_OK) {
            return status;
        }
        newest++;
    }
    *answer = filter->kernel->apply_one(newest, ADD_IF_NEW, hash);
    store_word(&newest->items, newest->items + *answer);
    return DIBS_FILTER_OK;
}

/* Adds keys until the layer is full. */
static void fill_layer(const kernel *cpu_kernel, layer *target, pending_keys *keys, bool *absent) {
    bool added[CHUNK_SIZE];
    while (keys->first < keys->end && get_free_capacity(target) > 0) {
        size_t count = min_size(keys->end - keys->first, get_free_capacity(target));
        apply_to_layer(cpu_kernel, target, ADD_IF_NEW, keys->hashes + keys->first, count, added);
        uint64_t items = target->items;
        for (size_t i = 0; i < count; i++) {
            // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): all `count` are written
            absent[keys->key_indexes[keys->first + i]] = added[i];
            items += added[i];
        }
        store_word(&target->items, items);
        keys->first += count;
    }
}

static void drop_matching_keys(const kernel *cpu_kernel, const layer *target, pending_keys *keys,
                               bool *absent) {
    bool maybe[CHUNK_SIZE];
    size_t first = keys->first;
    size_t count = keys->end - first;
    apply_to_layer(cpu_kernel, target, CHECK, keys->hashes + first, count, maybe);
    const bool *match = memchr(maybe, true, count);
    if (!match) {
        return;
    }
    size_t end = first + (size_t)(match - maybe);
    for (size_t i = end; i < first + count; i++) {
        absent[keys->key_indexes[i]] = !maybe[i - first];
        keys->hashes[end] = keys->hashes[i];
        keys->key_indexes[end] = keys->key_indexes[i];
        end += !maybe[i - first];
    }
    keys->end = end;
}

static dibs_filter_status apply_to_all_layers(dibs_filter *filter, operation op, pending_keys *keys,
                                              bool *absent) {
    for (unsigned index = 0; keys->first < keys->end; index++) {
        if (index == filter->layer_count && op == CHECK) {
            break;
        }
        if (op != CHECK) {
            dibs_filter_status status =
                index < filter->layer_count ? DIBS_FILTER_OK : grow_filter(filter);
            if (status != DIBS_FILTER_OK) {
                return status;
            }
            fill_layer(filter->kernel, &filter->layers[index], keys, absent);
        }
        drop_matching_keys(filter->kernel, &filter->layers[index], keys, absent);
    }
    return DIBS_FILTER_OK;
}

static dibs_filter_status apply_growing_batch(dibs_filter *filter, operation op,
                                              const dibs_filter_keys *keys, bool *answers) {
    pending_keys chunk;
    bool absent[CHUNK_SIZE];
    for (size_t first = 0; first < keys->count; first += CHUNK_SIZE) {
        dibs_filter_keys batch = slice_keys(keys, first, CHUNK_SIZE);
        filter->kernel->hash_many(filter->shape.seed, &batch, chunk.hashes);
        chunk.first = 0;
        chunk.end = batch.count;
        for (size_t i = 0; i < batch.count; i++) {
            chunk.key_indexes[i] = (uint16_t)i;
            absent[i] = true;
        }
        dibs_filter_status status = apply_to_all_layers(filter, op, &chunk, absent);
        if (status != DIBS_FILTER_OK) {
            return status;
        }
        for (size_t i = 0; answers && i < batch.count; i++) {
            answers[first + i] = op == CHECK ? !absent[i] : absent[i];
        }
    }
    return DIBS_FILTER_OK;
}

/* ---- Dispatch by kind ---- */

/* CHECK does not modify the filter. `answers` is NULL for ADD, and may be NULL for REMOVE. */
static const struct {
    dibs_filter_status (*apply_key)(dibs_filter *filter, operation op, const void *key,
                                    size_t length, bool *answer);
    dibs_filter_status (*apply_batch)(dibs_filter *filter, operation op,
                                      const dibs_filter_keys *keys, bool *answers);
} KINDS[] = {
    [DIBS_FILTER_BLOCKED] = {apply_blocked_key, apply_blocked_batch},
    [DIBS_FILTER_CLASSIC] = {apply_classic_key, apply_classic_batch},
    [DIBS_FILTER_COUNTING] = {apply_counting_key, apply_counting_batch},
    [DIBS_FILTER_GROWING] = {apply_growing_key, apply_growing_batch},
};

static dibs_filter_status begin_operation(dibs_filter *filter, operation op) {
    if (op == REMOVE && filter->shape.kind != DIBS_FILTER_COUNTING) {
        return DIBS_FILTER_UNSUPPORTED;
    }
    return begin_filter_write(filter);
}

static dibs_filter_status modify_key(dibs_filter *filter, operation op, const void *key,
                                     size_t length, bool *answer) {
    bool result = false;
    dibs_filter_status status = begin_operation(filter, op);
    if (status == DIBS_FILTER_OK) {
        status = KINDS[filter->shape.kind].apply_key(filter, op, key, length, &result);
        end_filter_write(filter);
    }
    if (answer) {
        *answer = result;
    }
    return status;
}

static dibs_filter_status modify_batch(dibs_filter *filter, operation op,
                                       const dibs_filter_keys *keys, bool *answers) {
    dibs_filter_status status = begin_operation(filter, op);
    if (status == DIBS_FILTER_OK) {
        status = KINDS[filter->shape.kind].apply_batch(filter, op, keys, answers);
        end_filter_write(filter);
    }
    return status;
}

static dibs_filter_status add_to_any_kind(dibs_filter *filter, const void *key, size_t length) {
    return modify_key(filter, ADD, key, length, NULL);
}

static bool check_any_kind(const dibs_filter *filter, const void *key, size_t length) {
    bool maybe = true;
    KINDS[filter->shape.kind].apply_key((dibs_filter *)filter, CHECK, key, length, &maybe);
    return maybe;
}

void select_entry_points(dibs_filter *filter) {
    bool direct = filter->shape.kind == DIBS_FILTER_BLOCKED && filter->shape.hashes == BLOCK_LANES;
    filter->may_contain = direct ? filter->kernel->may_contain : check_any_kind;
    filter->add =
        direct && !filter->shared && !filter->mapping ? filter->kernel->add : add_to_any_kind;
}

dibs_filter_status dibs_filter_add(dibs_filter *filter, const void *key, size_t length) {
    return filter->add(filter, key, length);
}

bool dibs_filter_may_contain(const dibs_filter *filter, const void *key, size_t length) {
    return filter->may_contain(filter, key, length);
}

dibs_filter_status dibs_filter_add_if_new(dibs_filter *filter, const void *key, size_t length,
                                          bool *added) {
    return modify_key(filter, ADD_IF_NEW, key, length, added);
}

dibs_filter_status dibs_filter_remove(dibs_filter *filter, const void *key, size_t length,
                                      bool *removed) {
    return modify_key(filter, REMOVE, key, length, removed);
}

dibs_filter_status dibs_filter_add_many(dibs_filter *filter, dibs_filter_keys keys) {
    return modify_batch(filter, ADD, &keys, NULL);
}

dibs_filter_status dibs_filter_may_contain_many(const dibs_filter *filter, dibs_filter_keys keys,
                                                bool *maybe) {
    return KINDS[filter->shape.kind].apply_batch((dibs_filter *)filter, CHECK, &keys, maybe);
}

dibs_filter_status dibs_filter_add_if_new_many(dibs_filter *filter, dibs_filter_keys keys,
                                               bool *added) {
    return modify_batch(filter, ADD_IF_NEW, &keys, added);
}

dibs_filter_status dibs_filter_remove_many(dibs_filter *filter, dibs_filter_keys keys,
                                           bool *removed) {
    return modify_batch(filter, REMOVE, &keys, removed);
}
