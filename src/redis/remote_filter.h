/*
 * A blocked or classic filter whose bits live in Redis, at redis://[USER:PASSWORD@]HOST[:PORT]/KEY.
 *
 * A handle is for one thread at a time. Any number of processes may add, check and replace at
 * once: a handle follows a replacement by itself, so its shape can change between calls. A lost key
 * is an error, never an empty filter. Messages name the filter, and never hold its password.
 */
#ifndef DIBS_REDIS_REMOTE_FILTER_H
#define DIBS_REDIS_REMOTE_FILTER_H

#include <dibs/filter.h>
#include <dibs/types.h>

typedef struct remote_filter remote_filter;

/* Returns true for any Redis scheme, including rediss://, which the other functions reject. */
bool remote_filter_is_url(const char *location);

/* Returns DIBS_ERROR_NO_STORE if the key does not exist. `raw_shape` is the classic shape of
 * another program's raw bitmap, or NULL. */
dibs_status remote_filter_open(const char *url, const dibs_filter_shape *raw_shape,
                               remote_filter **filter, dibs_error *error);

/* Accepts NULL. */
void remote_filter_close(remote_filter *filter);

/* Returns the URL without its credentials, for messages. */
const char *remote_filter_get_name(const remote_filter *filter);

dibs_filter_shape remote_filter_get_shape(const remote_filter *filter);

/* The server counts the bits of a large filter, which is not downloaded. */
dibs_status remote_filter_measure(remote_filter *filter, dibs_filter_info *info, dibs_error *error);

/* Keys are slices. Pass large batches: a call transfers the whole bitmap when that is cheaper than
 * individual bits. After a failure, some keys may have been added. */
dibs_status remote_filter_add(remote_filter *filter, dibs_filter_keys keys, dibs_error *error);
dibs_status remote_filter_check(remote_filter *filter, dibs_filter_keys keys, bool *maybe,
                                dibs_error *error);

/* Reads the bits at `positions`, such as those from dibs_filter_positions. */
dibs_status remote_filter_read_bits(remote_filter *filter, const uint64_t *positions, size_t count,
                                    bool *set, dibs_error *error);

/* The caller frees the copy. */
dibs_status remote_filter_download(remote_filter *filter, dibs_filter **copy, dibs_error *error);

/* Creates or atomically replaces the filter at `url`. Rejects counting and growing filters, and a
 * key that holds other data. */
dibs_status remote_filter_upload(const char *url, const dibs_filter *source, bool is_raw,
                                 dibs_error *error);

#endif
