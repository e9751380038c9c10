#include "fixture.h"

#include "support/postgres.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

int fixture_set_up_bare(void **state) {
    fixture *self = calloc(1, sizeof *self);
    assert_non_null(self);
    snprintf(self->directory, sizeof self->directory, "%s/dibs-test-XXXXXX", P_tmpdir);
    assert_non_null(mkdtemp(self->directory));
    snprintf(self->location, sizeof self->location, "%s/dibs.db", self->directory);
    if (postgres_is_under_test()) {
        postgres_create_database(self->location);
    }
    *state = self;
    return 0;
}

int fixture_set_up(void **state) {
    fixture_set_up_bare(state);
    fixture *self = *state;
    bool created;
    MUST(dibs_registry_create(self->location, &created, &error));
    assert_true(created);
    self->registry = fixture_open(self, false);
    return 0;
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk) {
    (void)file, (void)type, (void)walk;
    return remove(path);
}

int fixture_tear_down(void **state) {
    fixture *self = *state;
    dibs_registry_close(self->registry);
    if (postgres_is_under_test()) {
        postgres_drop_database(self->location);
    }
    int removed = nftw(self->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(self);
    return removed;
}

dibs_registry *fixture_open(const fixture *self, bool background) {
    dibs_registry *registry;
    dibs_registry_options options = {.background = background};
    MUST(dibs_registry_open(self->location, &options, &registry, &error));
    return registry;
}

dibs_verdict get_verdict(dibs_registry *registry, const char *name) {
    dibs_text text = dibs_text_of(name);
    dibs_answer answer;
    MUST(dibs_registry_check(registry, &text, 1, dibs_text_of(NULL), &answer, &error));
    return answer.verdict;
}

dibs_outcome claim(dibs_registry *registry, const char *name, const char *owner) {
    dibs_change change = {DIBS_CLAIM, dibs_text_of(name), .owner = dibs_text_of(owner)};
    dibs_outcome outcome;
    MUST(dibs_registry_change(registry, &change, &outcome, &error));
    return outcome;
}

void set_policy(dibs_registry *registry, const char *key, const char *value) {
    dibs_setting setting = {key, value};
    MUST(dibs_registry_set_policy(registry, &setting, 1, &error));
}

static bool print_problem(void *context, dibs_text problem) {
    (void)context;
    print_error("%.*s\n", (int)problem.length, problem.bytes);
    return true;
}

void assert_verifies(dibs_registry *registry) {
    dibs_verification result;
    MUST(dibs_registry_verify(registry, false, print_problem, NULL, &result, &error));
    assert_int_equal(result.problems, 0);
}
