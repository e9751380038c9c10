/* A progress line on standard error, shown only if that is a terminal. */
#ifndef DIBS_CLI_IO_PROGRESS_H
#define DIBS_CLI_IO_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct progress {
    bool is_terminal;
    bool is_visible;
    int64_t next_update_ms;
} progress;

progress progress_start(void);

/* `total` is 0 if unknown. Updates are throttled, so it can be called often. */
void progress_show(progress *line, const char *step, uint64_t done, uint64_t total);

/* Call it before printing anything else. */
void progress_clear(progress *line);

#endif
