/* Suggestions can be claimed as shown, and finding them takes bounded work. */
#include "names/support.h"
#include "registry/fixture.h"
#include <dibs/registry.h>

typedef struct suggestions {
    size_t count;
    size_t stop_at; /* 0 for never */
    char names[DIBS_MOST_SUGGESTIONS][DIBS_NAME_BYTES + 1];
} suggestions;

static bool collect(void *context, dibs_text name) {
    suggestions *list = context;
    assert_true(list->count < DIBS_MOST_SUGGESTIONS);
    snprintf(list->names[list->count++], sizeof *list->names, "%.*s", TEXT_ARGUMENTS(name));
    return list->count != list->stop_at;
}

static suggestions suggest(dibs_registry *registry, const char *name, size_t count) {
    suggestions list = {0};
    MUST(dibs_registry_suggest(registry, dibs_text_of(name), count, collect, &list, &error));
    return list;
}

/* Each has a separate owner, so the second of two similar names would be refused. */
static void claim_all_suggestions(dibs_registry *registry, const char *name, size_t count) {
    suggestions list = suggest(registry, name, count);
    assert_int_equal(list.count, count);
    for (size_t i = 0; i < count; i++) {
        dibs_outcome outcome = claim(registry, list.names[i], list.names[i]);
        assert_int_equal(outcome.effect, DIBS_GRANTED);
        assert_string_equal(outcome.name, list.names[i]);
    }
}

static void each_can_be_claimed_as_shown(void **state) {
    dibs_registry *registry = ((fixture *)*state)->registry;
    static const char *const names[] = {
        "batman", "@Bat.Man",  "admin_kim",       "123456",
        "x",      "José Díaz", "kim@example.com", "abcdefghijklmnopqrstuvwxyz.abc"};
    claim(registry, "batman", "bruce");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        claim_all_suggestions(registry, names[i], DIBS_MOST_SUGGESTIONS);
    }
}

static void they_follow_the_policy(void **state) {
    dibs_registry *registry = ((fixture *)*state)->registry;
    set_policy(registry, "unicode", "on");
    claim_all_suggestions(registry, "Дмитрий", 5);
    set_policy(registry, "max_length", "6");
    claim_all_suggestions(registry, "batman", 5);
    set_policy(registry, "max_length", "40");
    set_policy(registry, "min_length", "25");
    claim_all_suggestions(registry, "batman", 5);
}

static void they_are_varied_and_repeat(void **state) {
    dibs_registry *registry = ((fixture *)*state)->registry;
    claim(registry, "batman", "bruce");
    suggestions list = suggest(registry, "batman", 5);
    suggestions again = suggest(registry, "batman", 5);
    size_t numbered = 0;
    size_t led = 0;
    for (size_t i = 0; i < list.count; i++) {
        assert_string_equal(list.names[i], again.names[i]);
        assert_non_null(strstr(list.names[i], "batman"));
        numbered += strpbrk(list.names[i], "0123456789") != NULL;
        led += strstr(list.names[i], "batman") != list.names[i];
    }
    assert_in_range(numbered, 1, 2);
    assert_in_range(led, 1, 3);
}

static void a_popular_name_does_not_run_out(void **state) {
    for (int i = 0; i < 20; i++) {
        claim_all_suggestions(((fixture *)*state)->registry, "john", DIBS_MOST_SUGGESTIONS);
    }
}

static void work_is_bounded_when_every_number_is_taken(void **state) {
    fixture *self = *state;
    dibs_import *import = NULL;
    MUST(dibs_import_begin(self->location, NULL, &import, &error));
    for (uint64_t number = 1; number <= 99999; number++) {
        char name[TEST_NAME_BYTES];
        snprintf(name, sizeof name, "john%d", (int)number);
        MUST(dibs_import_add(import, &(dibs_record){.name = dibs_text_of(name)}, number, &error));
    }
    dibs_import_summary summary;
    MUST(dibs_import_commit(import, &summary, &error));
    dibs_import_free(import);

    claim_all_suggestions(self->registry, "john", 5);
    assert_in_range(dibs_registry_get_metrics(self->registry).checks, 5, 50);
}

static void work_is_bounded_when_patterns_reserve_nearly_everything(void **state) {
    dibs_registry *registry = ((fixture *)*state)->registry;
    size_t changed = 0;
    /* Nothing may be put before "qux", or after it. */
    for (const char *c = "abcdefghijklmnopqrstuvwxyz0123456789"; *c; c++) {
        dibs_text start = {(char[]){*c, '*'}, 2};
        dibs_text end = {(char[]){'*', *c}, 2};
        MUST(dibs_registry_reserve(registry, &start, *c != 'q', &changed, &error));
        MUST(dibs_registry_reserve(registry, &end, *c != 'x', &changed, &error));
    }
    claim(registry, "qux", "kim");
    assert_int_equal(suggest(registry, "qux", 5).count, 0);
    assert_in_range(dibs_registry_get_metrics(registry).checks, 50, 200);
}

static void none_builds_on_a_reserved_name(void **state) {
    dibs_registry *registry = ((fixture *)*state)->registry;
    static const char *const names[] = {"staff-kim", "admin",  "@Adm1n",           "sup port",
                                        "admin!",    "admin7", "admin@example.com"};
    size_t changed = 0;
    MUST(dibs_registry_reserve(registry, &TEXT("staff-*"), 1, &changed, &error));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(suggest(registry, names[i], 5).count, 0);
    }
    claim_all_suggestions(registry, "badminton", 5);
}

static void handles_count_limits_and_unusual_names(void **state) {
    dibs_registry *registry = ((fixture *)*state)->registry;
    assert_int_equal(suggest(registry, "batman", 0).count, 0);
    assert_int_equal(suggest(registry, NULL, 5).count, 0);
    assert_int_equal(suggest(registry, "\xFF", 5).count, 0);

    suggestions list = {.stop_at = 2};
    MUST(dibs_registry_suggest(registry, TEXT("batman"), 5, collect, &list, &error));
    assert_int_equal(list.count, 2);
    dibs_error error;
    assert_int_equal(dibs_registry_suggest(registry, TEXT("batman"), DIBS_MOST_SUGGESTIONS + 1,
                                           collect, &list, &error),
                     DIBS_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REGISTRY_TEST(each_can_be_claimed_as_shown),
        REGISTRY_TEST(they_follow_the_policy),
        REGISTRY_TEST(they_are_varied_and_repeat),
        REGISTRY_TEST(a_popular_name_does_not_run_out),
        REGISTRY_TEST(work_is_bounded_when_every_number_is_taken),
        REGISTRY_TEST(work_is_bounded_when_patterns_reserve_nearly_everything),
        REGISTRY_TEST(none_builds_on_a_reserved_name),
        REGISTRY_TEST(handles_count_limits_and_unusual_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
