/*
 * Detects that Redis may have lost adds. A restart from a snapshot, or a failover to a replica,
 * silently returns to an older state, in which added keys read as certainly absent. So writers
 * record which server process holds each part, and readers compare that with the process that
 * replies.
 */
#ifndef DIBS_REDIS_CONTINUITY_H
#define DIBS_REDIS_CONTINUITY_H

#include "redis/bitmap.h"

/* Fails if a part's server has changed in a way that can lose writes. A part without a record
 * passes. With `is_write`, also updates the records. Does nothing if the URL allows data loss. */
dibs_status continuity_verify(redis_client *client, const bitmap *map, bool is_write,
                              dibs_error *error);

/* Appends the records for a bitmap that is about to be uploaded. If the URL allows data loss, a
 * server that denies INFO gets no record; otherwise that is an error. */
dibs_status continuity_create_records(redis_client *client, const bitmap *map,
                                      server_record_array *records, dibs_error *error);

/* Stores one record, unless the filter has been replaced or deleted. */
dibs_status continuity_write_record(redis_client *client, const bitmap *map,
                                    const server_record *record, dibs_error *error);

#endif
