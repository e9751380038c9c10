/* Constructors of key batches, and hashing without a filter. */
#include "filter/kernel.h"

dibs_filter_keys dibs_filter_slices(const void *bytes, size_t size, const uint32_t *starts,
                                    const uint32_t *ends, size_t count) {
    /* `bytes` may be NULL if every key is empty, and pointer arithmetic on NULL is undefined. */
    return (dibs_filter_keys){DIBS_FILTER_SLICES, count, bytes ? bytes : "", size, starts, ends};
}

dibs_filter_keys dibs_filter_strings(const void *bytes, const uint32_t *offsets, size_t count) {
    if (count == 0) {
        return dibs_filter_slices(bytes, 0, offsets, offsets, 0);
    }
    return dibs_filter_slices(bytes, offsets[count], offsets, offsets + 1, count);
}

dibs_filter_keys dibs_filter_integers(const uint64_t *integers, size_t count) {
    return (dibs_filter_keys){.form = DIBS_FILTER_INTEGERS, .count = count, .data = integers};
}

dibs_filter_keys dibs_filter_hashes(const uint64_t *hashes, size_t count) {
    return (dibs_filter_keys){.form = DIBS_FILTER_HASHES, .count = count, .data = hashes};
}

uint64_t dibs_filter_hash(uint64_t seed, const void *key, size_t length) {
    return hash_key(seed, key, length);
}

void dibs_filter_hash_many(uint64_t seed, dibs_filter_keys keys, uint64_t *hashes) {
    const kernel *selected = select_kernel();
    (selected ? selected : &PORTABLE_KERNEL)->hash_many(seed, &keys, hashes);
}
