/*
 * The fast path: validates a short ASCII name and folds it to its bucket in one 16-byte vector.
 * A byte loop would mispredict its exit, which costs more than this whole file.
 *
 * The vector extensions compile to SSE2 or NEON, which every 64-bit x86 or Arm processor has.
 * A mask has 0xFF in each selected byte and 0 in the others.
 */
#ifndef DIBS_NAMES_ASCII_SIMD_H
#define DIBS_NAMES_ASCII_SIMD_H

#include <dibs/types.h>

#include <endian.h>
#include <string.h>

#define VECTOR_BYTES 16

typedef uint8_t byte_vector __attribute__((vector_size(VECTOR_BYTES)));

/* The same vector as two little-endian words. */
typedef uint64_t word_vector __attribute__((vector_size(VECTOR_BYTES)));

/* Loads 4 to 8 bytes with two 4-byte loads, which may overlap. */
static inline uint64_t simd_load_word(const char *bytes, size_t length) {
    uint32_t first;
    uint32_t last;
    memcpy(&first, bytes, sizeof first);
    memcpy(&last, bytes + length - sizeof last, sizeof last);
    return le32toh(first) | (uint64_t)le32toh(last) << 8 * (length - sizeof last);
}

static inline bool simd_can_load(dibs_text name) {
    return name.length >= 4 && name.length <= VECTOR_BYTES;
}

/* Returns a mask of the first `name.length` bytes. */
static inline byte_vector simd_get_length_mask(dibs_text name) {
    const byte_vector indexes = (byte_vector)(word_vector){0x0706050403020100, 0x0F0E0D0C0B0A0908};
    return (byte_vector)(indexes < (uint8_t)name.length);
}

/* Loads `name` without reading past its end, and pads it with zeros. Requires simd_can_load. */
static inline byte_vector simd_load(dibs_text name) {
    size_t load_length = name.length < 8 ? name.length : 8;
    uint64_t end = simd_load_word(name.bytes + name.length - load_length, load_length);
    size_t shift = 4 * (VECTOR_BYTES - name.length); /* shifts twice: 64 is undefined */
    return (byte_vector)(word_vector){simd_load_word(name.bytes, load_length),
                                      end >> shift >> shift};
}

static inline bool simd_test_any(byte_vector mask) {
    return (((word_vector)mask)[0] | ((word_vector)mask)[1]) != 0;
}

/* Moves each byte to the next lower index. */
static inline byte_vector simd_shift_down(byte_vector bytes) {
    word_vector words = (word_vector)bytes;
    return (byte_vector)(words >> 8 | (word_vector){words[1], 0} << 56);
}

static inline byte_vector simd_shift_up(byte_vector bytes) {
    word_vector words = (word_vector)bytes;
    return (byte_vector)(words << 8 | (word_vector){0, words[0]} >> 56);
}

/* Returns a mask of the first selected byte and all later bytes. */
static inline byte_vector simd_extend_mask(byte_vector mask) {
    word_vector tail_mask = (word_vector)mask | -(word_vector)mask;
    return (byte_vector)(tail_mask | -((word_vector){0, tail_mask[0]} >> 63));
}

/* Removes the first byte that `tail_mask` selects, and shifts the later bytes down. */
static inline byte_vector simd_remove_byte(byte_vector bytes, byte_vector tail_mask) {
    return (bytes & ~tail_mask) | (simd_shift_down(bytes) & tail_mask);
}

static inline byte_vector simd_find_rn(byte_vector bytes) {
    return (byte_vector)((bytes == 'r') & (simd_shift_down(bytes) == 'n'));
}

/* Writes the FOLD_BUCKET of a lowercase name to `bucket` and returns its length. */
static inline size_t simd_fold(byte_vector bytes, byte_vector separators, size_t length,
                               char *bucket) {
    bytes ^= (byte_vector)(bytes == 'i') & ('i' ^ 'l');
    bytes ^= (byte_vector)(bytes == '1') & ('1' ^ 'l');
    bytes ^= (byte_vector)(bytes == '0') & ('0' ^ 'o');
    do { /* one unconditional iteration is cheaper than a mispredicted branch */
        byte_vector tail_mask = simd_extend_mask(separators);
        length -= ((word_vector)tail_mask)[1] >> 63;
        bytes = simd_remove_byte(bytes, tail_mask);
        separators = simd_remove_byte(separators, tail_mask);
    } while (simd_test_any(separators));
    for (byte_vector rn_mask = simd_find_rn(bytes); simd_test_any(rn_mask);
         rn_mask = simd_find_rn(bytes), length--) {
        byte_vector tail_mask = simd_extend_mask(rn_mask);
        byte_vector first = tail_mask & ~simd_shift_up(tail_mask);
        bytes = simd_remove_byte(bytes, tail_mask) ^ (first & ('n' ^ 'm'));
    }
    word_vector stored = {htole64(((word_vector)bytes)[0]), htole64(((word_vector)bytes)[1])};
    memcpy(bucket, &stored, sizeof stored);
    return length;
}

/* If `name` is 4 to 16 ASCII letters, digits and single inner separators, and has a letter, writes
 * 16 bytes that start with its bucket and returns the bucket's length. Otherwise returns 0. */
__attribute__((always_inline)) static inline size_t simd_compute_bucket(dibs_text name,
                                                                        char *bucket) {
    if (!simd_can_load(name)) {
        return 0;
    }
    byte_vector bytes = simd_load(name);
    byte_vector letters = (byte_vector)((bytes | 0x20) - 'a' < 26);
    byte_vector alphanumerics = letters | (byte_vector)(bytes - '0' < 10);
    byte_vector separators =
        (byte_vector)(bytes == '.') | (byte_vector)(bytes == '-') | (byte_vector)(bytes == '_');
    byte_vector allowed = alphanumerics | (separators & simd_shift_down(alphanumerics) &
                                           simd_shift_up(alphanumerics));
    if (simd_test_any(~allowed & simd_get_length_mask(name)) || !simd_test_any(letters)) {
        return 0;
    }
    return simd_fold(bytes | (letters & 0x20), separators, name.length, bucket);
}

#endif
