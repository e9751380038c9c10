/* A new store for each test, and helpers for its registry. */
#ifndef DIBS_TESTS_REGISTRY_FIXTURE_H
#define DIBS_TESTS_REGISTRY_FIXTURE_H

#include <dibs/registry.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

typedef struct fixture {
    char directory[256];
    char location[512];
    dibs_registry *registry;
} fixture;

/* For cmocka: the state is a fixture. The first leaves the location without a store. */
int fixture_set_up_bare(void **state);
int fixture_set_up(void **state);
int fixture_tear_down(void **state);

#define REGISTRY_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)
#define BARE_TEST(test)                                                                            \
    cmocka_unit_test_setup_teardown(test, fixture_set_up_bare, fixture_tear_down)

/* Runs a call that takes `&error`, and fails the test with its message. */
#define MUST(call)                                                                                 \
    do {                                                                                           \
        dibs_error error;                                                                          \
        if ((call) != DIBS_OK) {                                                                   \
            fail_msg("%s", error.message);                                                         \
        }                                                                                          \
    } while (0)

dibs_registry *fixture_open(const fixture *self, bool background);

dibs_verdict get_verdict(dibs_registry *registry, const char *name);
dibs_outcome claim(dibs_registry *registry, const char *name, const char *owner);
void set_policy(dibs_registry *registry, const char *key, const char *value);
void assert_verifies(dibs_registry *registry);

#endif
