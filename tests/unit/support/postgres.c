#include "support/postgres.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>
#include <libpq-fe.h>

bool postgres_is_under_test(void) {
    return getenv("DIBS_TEST_POSTGRES") != NULL;
}

static void read_server_url(char url[POSTGRES_URL_BYTES]) {
    const char *path = getenv("DIBS_TEST_POSTGRES");
    FILE *file = fopen(path ? path : "", "r");
    if (!file) {
        fail_msg("DIBS_TEST_POSTGRES names no readable file: run this test through ctest");
    }
    assert_non_null(fgets(url, POSTGRES_URL_BYTES, file));
    url[strcspn(url, "\n")] = '\0';
    fclose(file);
}

void postgres_run_script(const char *url, const char *script) {
    PGconn *connection = PQconnectdb(url);
    PQclear(PQexec(connection, script));
    assert_string_equal(PQerrorMessage(connection), "");
    PQfinish(connection);
}

void postgres_create_database(char url[POSTGRES_URL_BYTES]) {
    static unsigned database_count;
    char name[40];
    char script[80];
    snprintf(name, sizeof name, "test_%d_%u", getpid(), database_count++);
    snprintf(script, sizeof script, "CREATE DATABASE %s", name);
    read_server_url(url);
    postgres_run_script(url, script);
    char *path = strrchr(url, '/') + 1;
    snprintf(path, POSTGRES_URL_BYTES - (size_t)(path - url), "%s", name);
}

void postgres_drop_database(const char *url) {
    char server[POSTGRES_URL_BYTES];
    char script[80];
    read_server_url(server);
    snprintf(script, sizeof script, "DROP DATABASE %s WITH (FORCE)", strrchr(url, '/') + 1);
    postgres_run_script(server, script);
}
