/* A URL blocklist. One program builds and distributes the filter file; each client maps it, and
 * queries the exact list only for the few URLs that match. */
#include <dibs/filter.h>
#include <stdio.h>
#include <string.h>

static const char *const BLOCKED[] = {"https://prize.example/claim",
                                      "https://bank.example.invalid/"};
enum {
    BLOCKED_COUNT = sizeof BLOCKED / sizeof *BLOCKED
};

/* Represents a slow remote lookup. */
static bool is_on_exact_list(const char *url) {
    for (size_t i = 0; i < BLOCKED_COUNT; i++) {
        if (strcmp(url, BLOCKED[i]) == 0) {
            return true;
        }
    }
    return false;
}

static dibs_filter_status save_blocklist(const char *path) {
    dibs_filter *filter;
    dibs_filter_status status = dibs_filter_create(&filter, BLOCKED_COUNT, 1e-4);
    for (size_t i = 0; i < BLOCKED_COUNT && status == DIBS_FILTER_OK; i++) {
        status = dibs_filter_add(filter, BLOCKED[i], strlen(BLOCKED[i]));
    }
    if (status == DIBS_FILTER_OK) {
        status = dibs_filter_save(filter, path);
    }
    dibs_filter_free(filter);
    return status;
}

static dibs_filter_status check_urls(const char *path) {
    const char *urls[] = {"https://news.example/today", "https://prize.example/claim",
                          "https://shop.example/"};
    dibs_filter *filter;
    dibs_filter_status status = dibs_filter_map(&filter, path);
    for (size_t i = 0; i < sizeof urls / sizeof *urls && status == DIBS_FILTER_OK; i++) {
        bool block =
            dibs_filter_may_contain(filter, urls[i], strlen(urls[i])) && is_on_exact_list(urls[i]);
        printf("%s %s\n", block ? "block" : "allow", urls[i]);
    }
    dibs_filter_free(filter);
    return status;
}

int main(void) {
    const char *path = "blocklist.filter";
    dibs_filter_status status = save_blocklist(path);
    if (status == DIBS_FILTER_OK) {
        status = check_urls(path);
    }
    if (status != DIBS_FILTER_OK) {
        fprintf(stderr, "%s: %s\n", path, dibs_filter_status_text(status));
    }
    return status != DIBS_FILTER_OK;
}
