/*
 * The serialized format, specified in docs/filter-format.md:
 *
 *     header | layer header | blocks | ... more layers ... | checksum of all preceding bytes
 *
 * Each header occupies one block, so that blocks stay aligned in a mapped file. Each has its own
 * checksum, so that a corrupt size is detected before it is used.
 */
#ifndef DIBS_FILTER_FORMAT_H
#define DIBS_FILTER_FORMAT_H

#include "filter/handle.h"

#define FORMAT_MAGIC "\211DIBSBF\n"
#define UNKNOWN_SIZE UINT64_MAX

enum {
    FORMAT_VERSION = 1,
    MAGIC_SIZE = 8,
    HEADER_SIZE = 64,
    CHECKSUM_SIZE = 8
};

/* A header is eight little-endian words. */
enum {
    HEADER_MAGIC,
    HEADER_VERSION,
    HEADER_KIND,
    HEADER_SEED,
    HEADER_CAPACITY,
    HEADER_RATE,
    HEADER_LAYER_COUNT
};
enum {
    LAYER_BITS,
    LAYER_HASHES,
    LAYER_CAPACITY,
    LAYER_RATE,
    LAYER_ITEMS,
    LAYER_RESERVED
};
enum {
    HEADER_CHECKSUM = 7,
    HEADER_WORDS
};

/* Small enough that a chunk is still in the CPU cache when it is checksummed. */
enum {
    TRANSFER_SIZE = 256 << 10
};

ALWAYS_INLINE uint64_t get_header_checksum(const uint64_t header[HEADER_WORDS]) {
    return XXH3_64bits(header, HEADER_SIZE - CHECKSUM_SIZE);
}

/* A rate is saved as the bits of its IEEE 754 double. */
typedef union rate_bits {
    double rate;
    uint64_t word;
} rate_bits;

/* Loads from a source of exactly `size` bytes, or of UNKNOWN_SIZE. */
dibs_filter_status load_from_reader(dibs_filter **filter, dibs_filter_reader *reader, void *context,
                                    uint64_t size);

/* Validates a mapped file and uses it without copying. On success the filter owns `mapping`. */
dibs_filter_status load_from_mapping(dibs_filter **filter, void *mapping, size_t size);

#endif
