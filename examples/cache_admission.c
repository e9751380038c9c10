/* Caches a page only on its second request, so that pages requested once never evict popular ones.
 * The number of pages is unknown, so the filter is of the growing kind. */
#include <dibs/filter.h>
#include <stdio.h>
#include <string.h>

int main(void) {
    const char *requests[] = {"/", "/about", "/", "/archive/1997", "/about"};
    dibs_filter *seen = NULL;
    dibs_filter_shape shape;
    dibs_filter_status status = dibs_filter_plan(&shape, DIBS_FILTER_GROWING, 1000, 0.01);
    if (status == DIBS_FILTER_OK) {
        status = dibs_filter_create_shaped(&seen, &shape);
    }
    for (size_t i = 0; i < sizeof requests / sizeof *requests && status == DIBS_FILTER_OK; i++) {
        bool is_first_request;
        status = dibs_filter_add_if_new(seen, requests[i], strlen(requests[i]), &is_first_request);
        printf("%s %s\n", is_first_request ? "pass " : "cache", requests[i]);
    }
    dibs_filter_free(seen);
    if (status != DIBS_FILTER_OK) {
        fprintf(stderr, "%s\n", dibs_filter_status_text(status));
    }
    return status != DIBS_FILTER_OK;
}
