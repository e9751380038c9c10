/* Every route of the API is described, with its actual access level. */
#include "server/router.h"
#include "signup/signup.h"

#include <ctype.h>
#include <jansson.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <string.h>

extern const dibs_text embedded_openapi_json;

static void assert_described(json_t *document, const route *entry) {
    char method[8] = {0};
    for (size_t i = 0; entry->method[i]; i++) {
        method[i] = (char)tolower(entry->method[i]);
    }
    json_t *path = json_object_get(json_object_get(document, "paths"), entry->path);
    json_t *operation = json_object_get(path, method);
    if (!operation) {
        fail_msg("%s %s is not described", entry->method, entry->path);
    }
    assert_int_equal(json_object_get(operation, "security") == NULL, entry->access == ACCESS_TOKEN);
}

static void describes_every_route(void **state) {
    (void)state;
    json_t *document = json_loadb(embedded_openapi_json.bytes, embedded_openapi_json.length,
                                  JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(document);
    for (const route *entry = api_routes; entry->path; entry++) {
        assert_described(document, entry);
    }
    for (const route *entry = signup_routes; entry->path; entry++) {
        if (strcmp(entry->method, "GET") != 0) {
            assert_described(document, entry);
        }
    }
    json_decref(document);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_every_route),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
