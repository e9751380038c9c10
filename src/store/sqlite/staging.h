/* A new database file that is written under a temporary name and then renamed into place, so that a
 * failed import leaves no empty store in which every name is free. */
#ifndef DIBS_STORE_SQLITE_STAGING_H
#define DIBS_STORE_SQLITE_STAGING_H

#include <dibs/types.h>

#include <limits.h>

typedef struct staging_file {
    bool is_active;
    bool is_private; /* it holds password hashes, so its mode is 0600 in any case */
    int lock;        /* a descriptor of the directory */
    char target[PATH_MAX];
    char directory[PATH_MAX + 16];
    char path[PATH_MAX + 32];
} staging_file;

/* Waits for any other process that is creating `target`, which may therefore exist afterwards. */
dibs_status staging_begin(staging_file *self, const char *target, dibs_error *error);

/* The file must be closed. It gets the mode and owner of the file that it replaces, or mode 0600.
 */
dibs_status staging_publish(const staging_file *self, dibs_error *error);

/* Removes whatever was not published. Accepts an inactive staging file. */
void staging_end(staging_file *self);

#endif
