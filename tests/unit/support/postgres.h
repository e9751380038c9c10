/* Databases on the PostgreSQL that CTest starts for a run. */
#ifndef DIBS_TESTS_SUPPORT_POSTGRES_H
#define DIBS_TESTS_SUPPORT_POSTGRES_H

#include <stdbool.h>

#define POSTGRES_URL_BYTES 256

/* Returns true if the test is running against PostgreSQL. */
bool postgres_is_under_test(void);

/* Creates an empty database, and stores its URL in `url`. */
void postgres_create_database(char url[POSTGRES_URL_BYTES]);
void postgres_drop_database(const char *url);

/* Fails the test unless the script succeeds. */
void postgres_run_script(const char *url, const char *script);

#endif
