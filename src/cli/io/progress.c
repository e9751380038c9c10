/* A progress line on standard error, shown only if that is a terminal. */
#include "cli/io/progress.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum {
    UPDATE_INTERVAL_MS = 100
};

progress progress_start(void) {
    return (progress){.is_terminal = isatty(STDERR_FILENO)};
}

void progress_show(progress *line, const char *step, uint64_t done, uint64_t total) {
    if (!line->is_terminal || clock_monotonic_ms() < line->next_update_ms) {
        return;
    }
    line->is_visible = true;
    line->next_update_ms = clock_monotonic_ms() + UPDATE_INTERVAL_MS;
    if (total) {
        fprintf(stderr, ERASE_LINE "%s: %" PRIu64 "%%", step, 100 * done / total);
    } else {
        fprintf(stderr, ERASE_LINE "%s: %" PRIu64, step, done);
    }
}

void progress_clear(progress *line) {
    if (line->is_visible) {
        fputs(ERASE_LINE, stderr);
        line->is_visible = false;
    }
}
