/* A filter operand: a file, or a key in Redis. */
#ifndef DIBS_CLI_FILTER_LOCATION_H
#define DIBS_CLI_FILTER_LOCATION_H

#include "cli/filter/options.h"
#include "redis/remote_filter.h"

/* Zero-initialized means closed. After location_open, `remote` or `local` is set. */
typedef struct filter_location {
    const char *operand; /* may contain a password, so messages use `name` */
    const char *name;
    bool is_remote;
    const dibs_filter_shape *raw_shape; /* NULL unless it is a raw bitmap */
    remote_filter *remote;
    dibs_filter *local;
    bool is_loaded; /* `local` is a writable copy, not a mapping */
    bool is_locked;
    int lock_fd;
} filter_location;

/* Opens an existing filter. Close `location` even after a failure. */
dibs_status location_open(filter_location *location, const filter_options *options,
                          size_t operand_index, dibs_error *error);

/* Opens a destination for location_save. Rejects a non-empty file that is not a filter. */
dibs_status location_open_target(filter_location *location, const filter_options *options,
                                 size_t operand_index, dibs_error *error);

/* Returns true only if a target is known to hold nothing. */
bool location_is_empty(const filter_location *location);

/* Excludes other writers of a file until location_close. Readers need no lock. */
dibs_status location_lock(filter_location *location, dibs_error *error);

/* Makes `local` a writable copy of the filter. */
dibs_status location_load(filter_location *location, dibs_error *error);

/* Replaces the filter atomically. */
dibs_status location_save(filter_location *location, const dibs_filter *filter, dibs_error *error);

dibs_filter_shape location_get_shape(const filter_location *location);
dibs_status location_measure(filter_location *location, dibs_filter_info *info, dibs_error *error);
void location_close(filter_location *location);

#endif
