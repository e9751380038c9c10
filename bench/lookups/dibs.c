/* The registry, opened as in a long-lived process, with all name rules applied. */
#include "method.h"
#include <dibs/registry.h>

#include <err.h>
#include <unistd.h>

static dibs_registry *registry;

static void open_registry(const char *location) {
    dibs_registry_options options = {.background = true};
    dibs_error error;
    if (dibs_registry_open(location, &options, &registry, &error) != DIBS_OK) {
        errx(2, "%s", error.message);
    }
    for (int waited_ms = 0; !dibs_registry_get_metrics(registry).filter_ready; waited_ms++) {
        if (waited_ms > 60000) {
            errx(2, "the filter did not load within 60 s");
        }
        usleep(1000);
    }
}

static void check_names(const dibs_text *names, size_t count, bool *taken) {
    dibs_answer answers[MAX_BATCH_SIZE];
    dibs_error error;
    if (dibs_registry_check(registry, names, count, (dibs_text){0}, answers, &error) != DIBS_OK) {
        errx(2, "%s", error.message);
    }
    for (size_t i = 0; i < count; i++) {
        taken[i] = answers[i].verdict != DIBS_AVAILABLE;
    }
}

static uint64_t get_read_count(void) {
    return dibs_registry_get_metrics(registry).store_checks;
}

const method dibs_method = {"dibs", open_registry, check_names, get_read_count};
