/* Checks whether a username is free. "Absent" is certain; "maybe present" needs a database lookup.
 */
#include <dibs/filter.h>
#include <stdio.h>
#include <string.h>

static void print_availability(const dibs_filter *taken, const char *name) {
    bool maybe = dibs_filter_may_contain(taken, name, strlen(name));
    printf("%s %s\n", name, maybe ? "may be taken" : "is free");
}

int main(void) {
    dibs_filter *taken;
    dibs_filter_status status = dibs_filter_create(&taken, 1000000, 0.01);
    if (status != DIBS_FILTER_OK) {
        fprintf(stderr, "%s\n", dibs_filter_status_text(status));
        return 1;
    }
    /* Adding to a filter from dibs_filter_create() cannot fail. */
    dibs_filter_add(taken, "@batman", strlen("@batman"));
    dibs_filter_add(taken, "@superman", strlen("@superman"));

    print_availability(taken, "@batman");
    print_availability(taken, "@wonderwoman");
    dibs_filter_free(taken);
    return 0;
}
