/* A private temporary directory that is removed however the process ends. */
#ifndef DIBS_CLI_IO_TEMP_DIRECTORY_H
#define DIBS_CLI_IO_TEMP_DIRECTORY_H

#include <dibs/types.h>

#include <limits.h>
#include <sys/types.h>

typedef struct temp_directory {
    char path[PATH_MAX];
    pid_t cleanup_pid; /* a child that removes the directory when `pipe_fd` is closed */
    int pipe_fd;
} temp_directory;

/* Creates it in $TMPDIR, or /tmp. This forks, so call it before starting any thread. */
dibs_status temp_directory_create(temp_directory *directory, dibs_error *error);

/* Returns after the directory has been removed. */
void temp_directory_remove(temp_directory *directory);

#endif
