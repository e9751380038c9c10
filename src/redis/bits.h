/* Reading and setting single bits, with one command for each part that they fall in. */
#ifndef DIBS_REDIS_BITS_H
#define DIBS_REDIS_BITS_H

#include "redis/bitmap.h"

/* A call with this many bits blocks the server for a few milliseconds. */
#define BITS_PER_CALL 16384

/* Unless `cursors` is NULL, appends each distinct cursor that a part had when it was read. */
dibs_status bits_read(redis_client *client, const bitmap *map, const uint64_t *positions,
                      size_t count, bool *set, cursor_array *cursors, dibs_error *error);

/* Checks that every part exists, and collects the cursors in the same way. */
dibs_status bits_read_cursors(redis_client *client, const bitmap *map, cursor_array *cursors,
                              dibs_error *error);

/* In each part whose cursor is `from`, atomically sets the bits that belong to it and changes the
 * cursor to `to`. Other parts are unchanged. */
dibs_status bits_advance(redis_client *client, const bitmap *map, const uint64_t *positions,
                         size_t count, bitmap_cursor from, bitmap_cursor to, dibs_error *error);

/* Counts the set bits. */
dibs_status bits_count(redis_client *client, const bitmap *map, uint64_t *total, dibs_error *error);

typedef ARRAY(uint64_t) position_array;

/* Appends the bit positions of `keys`, which are slices. Returns false if out of memory. */
bool bits_append_positions(const dibs_filter_shape *shape, dibs_filter_keys keys,
                           position_array *positions);

/* For batches too small to justify transferring the whole filter. `cursors` is as in bits_read. */
dibs_status bits_add_keys(redis_client *client, const bitmap *map, dibs_filter_keys keys,
                          dibs_error *error);
dibs_status bits_check_keys(redis_client *client, const bitmap *map, dibs_filter_keys keys,
                            bool *maybe, cursor_array *cursors, dibs_error *error);

#endif
