/* Transfers whole filters to and from Redis, one part at a time. */
#ifndef DIBS_REDIS_TRANSFER_H
#define DIBS_REDIS_TRANSFER_H

#include "redis/bitmap.h"

/* Fills `copy`, an empty filter of the bitmap's shape. */
dibs_status transfer_download(redis_client *client, const bitmap *map, dibs_filter *copy,
                              dibs_error *error);

/* Returns true if transfer_merge supports the bitmap. */
bool transfer_can_merge(const redis_client *client, const bitmap *map);

/* Sets every bit that is set in `source`, which has the bitmap's shape. */
dibs_status transfer_merge(redis_client *client, const bitmap *map, const dibs_filter *source,
                           dibs_error *error);

/* Creates or atomically replaces the key's filter, with `cursor` in every part. Sets `map`. */
dibs_status transfer_replace(redis_client *client, const dibs_filter *source, bitmap_cursor cursor,
                             bitmap *map, dibs_error *error);

/* The same for a raw bitmap. `source` must be classic. */
dibs_status transfer_replace_raw(redis_client *client, const dibs_filter *source,
                                 dibs_error *error);

/* Deletes the parts of an unused build. A failure only wastes memory, and is ignored. */
void transfer_discard(redis_client *client, const bitmap *map);

#endif
