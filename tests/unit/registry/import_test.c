/* What an import keeps, skips and reports. */
#include "base/text.h"
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct user {
    const char *name;
    const char *owner;
} user;

/* One entry per input line, as "finding:other". */
typedef char findings[16][64];

static bool record_note(void *context, const dibs_import_note *note) {
    char *slot = (*(findings *)context)[note->line];
    snprintf(slot, sizeof(findings) / 16, "%s:%.*s", dibs_finding_name(note->finding),
             (int)note->other.length, note->other.bytes ? note->other.bytes : "");
    return true;
}

static dibs_import_summary import_users(const fixture *self, const user *users, size_t count,
                                        bool dry_run, findings *found) {
    dibs_import_options options = {dry_run, record_note, .context = found};
    dibs_import *import;
    dibs_import_summary summary;
    memset(found, 0, sizeof *found);
    MUST(dibs_import_begin(self->location, &options, &import, &error));
    for (size_t i = 0; i < count; i++) {
        dibs_record record = {dibs_text_of(users[i].name), .owner = dibs_text_of(users[i].owner)};
        MUST(dibs_import_add(import, &record, i, &error));
    }
    MUST(dibs_import_commit(import, &summary, &error));
    dibs_import_free(import);
    assert_int_equal(summary.added + summary.adopted + summary.unchanged + summary.skipped, count);
    return summary;
}

static bool copy_name(void *name, const dibs_record *record) {
    snprintf(name, 64, "%.*s", TEXT_ARGUMENTS(record->name));
    return false;
}

static void assert_owns(dibs_registry *registry, const char *owner, const char *expected) {
    char name[64] = "";
    MUST(dibs_registry_names_of(registry, dibs_text_of(owner), copy_name, name, &error));
    assert_string_equal(name, expected);
}

static void assert_no_store(const fixture *self) {
    dibs_registry *registry;
    dibs_error error;
    assert_int_equal(dibs_registry_open(self->location, NULL, &registry, &error),
                     DIBS_ERROR_NO_STORE);
}

static const user messy[] = {
    {"Batman", "1"}, {"batman", "2"}, {"kim@example.com", "3"}, {"admin", "4"},  {"Batman", "5"},
    {"Batman", "1"}, {"robin", "1"},  {"Iotus", NULL},          {"lotus", NULL}, {"...", NULL},
};

static const char *const messy_findings[] = {
    "",           "equal:Batman",       "invalid:", "reserved:",     "conflict:1",
    "duplicate:", "second_name:Batman", "",         "similar:Iotus", "invalid:",
};

static void keeps_and_reports_what_breaks_the_rules(void **state) {
    fixture *self = *state;
    findings found;
    for (int dry_run = 1; dry_run >= 0; dry_run--) {
        assert_no_store(self);
        dibs_import_summary summary = import_users(self, messy, COUNT_OF(messy), dry_run, &found);
        assert_true(summary.created);
        assert_int_equal(summary.added, 8);
        for (size_t i = 0; i < COUNT_OF(messy); i++) {
            assert_string_equal(found[i], messy_findings[i]);
        }
    }
    assert_int_equal(import_users(self, messy, COUNT_OF(messy), false, &found).unchanged, 8);
    self->registry = fixture_open(self, false);
    assert_owns(self->registry, "1", "Batman");
    assert_owns(self->registry, "3", "kim@example.com");
    assert_owns(self->registry, "5", "");
    assert_int_equal(get_verdict(self->registry, "robin"), DIBS_TAKEN);
    assert_verifies(self->registry);
}

static void never_undoes_a_later_change(void **state) {
    fixture *self = *state;
    static const user users[] = {{"alpha", "1"}, {"bravo", "2"}, {"charlie", "3"}, {"echo", NULL}};
    findings found;
    import_users(self, users, COUNT_OF(users), false, &found);
    dibs_change release = {DIBS_RELEASE, .owner = TEXT("2")};
    dibs_outcome outcome;
    MUST(dibs_registry_change(self->registry, &release, &outcome, &error));
    release = (dibs_change){DIBS_ERASE, .owner = TEXT("3")};
    MUST(dibs_registry_change(self->registry, &release, &outcome, &error));
    release = (dibs_change){DIBS_RELEASE, .name = TEXT("echo")};
    MUST(dibs_registry_change(self->registry, &release, &outcome, &error));
    set_policy(self->registry, "cooldown", "0");
    claim(self->registry, "delta", "1");

    assert_int_equal(import_users(self, users, COUNT_OF(users), false, &found).added, 0);
    assert_string_equal(found[0], "superseded:delta");
    assert_string_equal(found[1], "superseded:bravo");
    assert_string_equal(found[2], "superseded:charlie");
    assert_string_equal(found[3], "superseded:echo");
    assert_owns(self->registry, "3", "");
    assert_owns(self->registry, "1", "delta");
    assert_int_equal(get_verdict(self->registry, "alpha"), DIBS_AVAILABLE);
}

static void gives_owners_to_names_that_had_none(void **state) {
    fixture *self = *state;
    findings found;
    import_users(self, &(user){"alpha", NULL}, 1, false, &found);
    assert_int_equal(import_users(self, &(user){"alpha", "1"}, 1, true, &found).adopted, 1);
    assert_owns(self->registry, "1", "");
    assert_int_equal(import_users(self, &(user){"alpha", "1"}, 1, false, &found).adopted, 1);
    assert_int_equal(import_users(self, &(user){"alpha", NULL}, 1, false, &found).unchanged, 1);
    assert_owns(self->registry, "1", "alpha");
}

static bool reject_note(void *context, const dibs_import_note *note) {
    (void)context, (void)note;
    return false;
}

static void one_that_fails_leaves_no_store(void **state) {
    fixture *self = *state;
    dibs_import *import;
    dibs_import_summary summary;
    dibs_error failure;
    MUST(dibs_import_begin(self->location, &(dibs_import_options){.note = reject_note}, &import,
                           &error));
    MUST(dibs_import_add(import, &(dibs_record){.name = TEXT("x")}, 1, &error));
    assert_int_equal(dibs_import_commit(import, &summary, &failure), DIBS_ERROR_IO);
    dibs_import_free(import);
    assert_no_store(self);
}

static void accepts_a_very_large_bucket(void **state) {
    fixture *self = *state;
    enum {
        BITS = 16
    };
    dibs_import *import;
    dibs_import_summary summary;
    MUST(dibs_import_begin(self->location, NULL, &import, &error));
    for (unsigned i = 1; i < 1U << BITS; i++) {
        char name[BITS];
        for (unsigned bit = 0; bit < BITS; bit++) {
            name[bit] = i >> bit & 1 ? 'i' : 'l';
        }
        MUST(dibs_import_add(import, &(dibs_record){.name = {name, BITS}}, i, &error));
    }
    MUST(dibs_import_commit(import, &summary, &error));
    dibs_import_free(import);
    assert_int_equal(summary.added, (1U << BITS) - 1);
    assert_int_equal(get_verdict(self->registry, "iiiiiiiiiiiiiiii"), DIBS_TAKEN);
    assert_int_equal(get_verdict(self->registry, "llllllllllllllll"), DIBS_SIMILAR);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BARE_TEST(keeps_and_reports_what_breaks_the_rules),
        REGISTRY_TEST(never_undoes_a_later_change),
        REGISTRY_TEST(gives_owners_to_names_that_had_none),
        BARE_TEST(one_that_fails_leaves_no_store),
        REGISTRY_TEST(accepts_a_very_large_bucket),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
