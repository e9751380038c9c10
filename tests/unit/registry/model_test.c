/* Random histories, run on a real store and on the naive model, must never differ. */
#include "names/policy.h"
#include "registry/fixture.h"
#include "registry/model.h"
#include "registry/row_list.h"

/* Time moves in whole hours, and everything expires on a half hour or after ten minutes, so the
 * seconds that the test really takes cannot matter. */
#define HOUR INT64_C(3600)

#define STEPS 1000
#define CHECKS_A_STEP 12

static const char *const owners[] = {"ann", "bo", "cy", "di", "ed", "42"};
static const char *const originals[] = {"lion", "mil0",  "Ion", "oil.mill",
                                        "lo",   "kim@x", "101", "pilot"};
static const char *const entries[] = {"pilot", "oil*", "*on"};

typedef struct history {
    test_rng rng;
    const char *location;
    dibs_registry *registries[2]; /* two processes, in effect */
    model model;
    int step;
    size_t effects[DIBS_PRECONDITION_FAILED + 1];
    size_t verdicts[DIBS_AVAILABLE + 1];
} history;

static dibs_registry *choose_registry(history *run) {
    return RNG_PICK(&run->rng, run->registries);
}

static const char *get_optional_owner(history *run) {
    return rng_next_below(&run->rng, 3) ? RNG_PICK(&run->rng, owners) : NULL;
}

/* Often identical to a stored name. */
static void choose_name(history *run, char name[TEST_NAME_BYTES]) {
    if (run->model.count && rng_next_below(&run->rng, 3) == 0) {
        memcpy(name, run->model.names[rng_next_below(&run->rng, run->model.count)].name,
               TEST_NAME_BYTES);
    } else {
        generate_near_match(&run->rng, RNG_PICK(&run->rng, originals), name);
    }
}

/* Often the name's current or previous owner. */
static const char *choose_owner(history *run, const char *name) {
    for (size_t i = 0; i < run->model.count; i++) {
        const model_name *each = &run->model.names[i];
        if (each->owner && strcmp(each->name, name) == 0 && rng_next_below(&run->rng, 3) == 0) {
            return each->owner;
        }
    }
    return RNG_PICK(&run->rng, owners);
}

static dibs_change choose_change(history *run, const char *name) {
    static const dibs_action actions[] = {DIBS_CLAIM,    DIBS_CLAIM,   DIBS_CLAIM,  DIBS_CLAIM,
                                          DIBS_CLAIM,    DIBS_CLAIM,   DIBS_CLAIM,  DIBS_CLAIM,
                                          DIBS_CLAIM,    DIBS_HOLD,    DIBS_HOLD,   DIBS_HOLD,
                                          DIBS_END_HOLD, DIBS_RELEASE, DIBS_FORGET, DIBS_ERASE};
    static const int64_t holds[] = {0, HOUR / 2, 5 * HOUR / 2, 49 * HOUR / 2};
    dibs_change change = {.action = RNG_PICK(&run->rng, actions), .name = dibs_text_of(name)};
    change.owner = dibs_text_of(choose_owner(run, name));
    if (change.action == DIBS_CLAIM) {
        change.force = rng_next_below(&run->rng, 4) == 0;
        change.from = dibs_text_of(rng_next_below(&run->rng, 2) ? get_optional_owner(run) : NULL);
    } else if (change.action == DIBS_HOLD) {
        change.seconds = RNG_PICK(&run->rng, holds);
    } else if (change.action == DIBS_END_HOLD || rng_next_below(&run->rng, 2)) {
        change.name = NO_TEXT;
    } else {
        change.owner = NO_TEXT;
    }
    return change;
}

static bool is_same_answer(dibs_answer a, dibs_answer b) {
    return a.verdict == b.verdict && a.reason == b.reason;
}

static void make_change(history *run) {
    char name[TEST_NAME_BYTES];
    choose_name(run, name);
    dibs_change change = choose_change(run, name);
    char expected_name[TEST_NAME_BYTES] = "";
    if (change.action != DIBS_HOLD && change.action != DIBS_END_HOLD &&
        rng_next_below(&run->rng, 5) == 0) {
        for (size_t i = 0; i < run->model.count; i++) {
            const model_name *each = &run->model.names[i];
            if (each->owner == change.owner.bytes && rng_next_below(&run->rng, 2)) {
                memcpy(expected_name, each->name, TEST_NAME_BYTES);
            }
        }
        change.expected_name = dibs_text_of(expected_name);
    }
    dibs_outcome expected;
    dibs_outcome actual;
    dibs_error error;
    dibs_status status = model_change(&run->model, &change, &expected);
    assert_int_equal(dibs_registry_change(choose_registry(run), &change, &actual, &error), status);
    if (status != DIBS_OK) {
        return;
    }
    /* The model has no expired rows, which erasing an id also removes. */
    if (change.action >= DIBS_FORGET && expected.effect == DIBS_NOT_FOUND &&
        actual.effect == DIBS_REMOVED && !actual.name[0]) {
        return;
    }
    if (actual.effect != expected.effect || !is_same_answer(actual.answer, expected.answer) ||
        (expected.name[0] && strcmp(actual.name, expected.name) != 0)) {
        fail_msg("step %d: action %d on \"%s\" had effect %d (%s, \"%s\"), not %d (%s, \"%s\")",
                 run->step, change.action, name, actual.effect,
                 dibs_verdict_name(actual.answer.verdict), actual.name, expected.effect,
                 dibs_verdict_name(expected.answer.verdict), expected.name);
    }
    run->effects[actual.effect]++;
}

static void import_names(history *run) {
    dibs_import *import = NULL;
    MUST(dibs_import_begin(run->location, NULL, &import, &error));
    char name[TEST_NAME_BYTES];
    choose_name(run, name);
    const char *owner = get_optional_owner(run);
    dibs_record record = {.name = dibs_text_of(name), .owner = dibs_text_of(owner)};
    MUST(dibs_import_add(import, &record, 1, &error));
    dibs_import_summary summary;
    MUST(dibs_import_commit(import, &summary, &error));
    dibs_import_free(import);
    model_import(&run->model, name, owner);
}

static void change_policy(history *run) {
    static const dibs_setting settings[] = {
        {"separators", "ignore"}, {"separators", "distinct"}, {"lookalikes", "block"},
        {"lookalikes", "allow"},  {"cooldown", "0"},          {"cooldown", "150m"},
        {"cooldown", "750m"},     {"cooldown", "forever"},    {"min_length", "2"},
        {"min_length", "4"},      {"max_length", "7"},        {"max_length", "30"},
        {"max_hold", "1h"},       {"max_hold", "2d"},         {"unicode", "on"},
        {"unicode", "off"},       {"filter_kind", "classic"}, {"filter_kind", "blocked"},
    };
    dibs_setting setting = RNG_PICK(&run->rng, settings);
    MUST(dibs_registry_set_policy(choose_registry(run), &setting, 1, &error));
    MUST(policy_set(&run->model.policy, setting, &error));
}

static void change_reserved(history *run) {
    size_t index = rng_next_below(&run->rng, COUNT_OF(entries));
    bool reserve = rng_next_below(&run->rng, 3) == 0;
    dibs_text entry = dibs_text_of(entries[index]);
    size_t changed = 0;
    MUST((reserve ? dibs_registry_reserve : dibs_registry_unreserve)(choose_registry(run), &entry,
                                                                     1, &changed, &error));
    assert_int_equal(changed, reserve != (run->model.reserved[index] != NULL));
    run->model.reserved[index] = reserve ? entries[index] : NULL;
}

static bool list_row(void *context, size_t key_index, const store_row *row) {
    return row_list_add(context, row, key_index);
}

/* Moving every row's times back is equivalent to advancing the store's clock. */
static void advance_clock(history *run) {
    int64_t seconds = HOUR * (int64_t)(1 + rng_next_below(&run->rng, 4));
    store *connection = NULL;
    store_head head;
    row_list rows = {0};
    MUST(store_open(run->location, STORE_OPEN_EXISTING, &connection, &error));
    MUST(store_begin(connection, STORE_WRITE, &head, &error));
    MUST(store_scan(connection, STORE_ALL_ROWS, list_row, &rows, &error));
    for (size_t i = 0; i < rows.rows.count; i++) {
        store_row *row = row_list_get(&rows, i);
        row->record.expires -= row->record.expires == DIBS_FOREVER ? 0 : seconds * 1000;
        row->record.since -= row->record.since ? seconds * 1000 : 0;
        MUST(store_put(connection, row, &error));
    }
    MUST(store_commit(connection, &error));
    store_close(connection);
    row_list_free(&rows);
    model_advance_clock(&run->model, seconds);
}

static void compare_checks(history *run) {
    char names[CHECKS_A_STEP][TEST_NAME_BYTES];
    dibs_text texts[CHECKS_A_STEP];
    for (size_t i = 0; i < CHECKS_A_STEP; i++) {
        choose_name(run, names[i]);
        texts[i] = dibs_text_of(names[i]);
    }
    const char *owner = get_optional_owner(run);
    dibs_answer answers[CHECKS_A_STEP];
    MUST(dibs_registry_check(choose_registry(run), texts, CHECKS_A_STEP, dibs_text_of(owner),
                             answers, &error));
    for (size_t i = 0; i < CHECKS_A_STEP; i++) {
        dibs_answer expected = model_check(&run->model, names[i], owner);
        if (!is_same_answer(answers[i], expected)) {
            fail_msg("step %d: \"%s\" is %s, not %s", run->step, names[i],
                     dibs_verdict_name(answers[i].verdict), dibs_verdict_name(expected.verdict));
        }
        run->verdicts[expected.verdict]++;
    }
}

/* The expected names that the registry has not yet listed. */
typedef struct checklist {
    int step;
    size_t count;
    model_name names[MODEL_MAX_NAMES];
} checklist;

static bool mark_visited(void *context, const dibs_record *record) {
    checklist *list = context;
    for (model_name *each = list->names; each < list->names + list->count; each++) {
        if (text_equal(record->name, dibs_text_of(each->name)) && record->state == each->state &&
            text_equal(record->owner, dibs_text_of(each->owner))) {
            *each = list->names[--list->count];
            return true;
        }
    }
    fail_msg("step %d: \"%.*s\" should not be %s", list->step, TEXT_ARGUMENTS(record->name),
             dibs_state_name(record->state));
    return false;
}

static void assert_all_visited(const checklist *list) {
    if (list->count) {
        fail_msg("step %d: \"%s\" should be %s", list->step, list->names->name,
                 dibs_state_name(list->names->state));
    }
}

static bool skip_setting(void *context, dibs_setting setting) {
    return context && setting.key;
}

static bool skip_entry(void *context, dibs_text entry) {
    return context && entry.length;
}

static void compare_lists(history *run) {
    static checklist list;
    list.step = run->step;
    list.count = run->model.count;
    memcpy(list.names, run->model.names, list.count * sizeof *list.names);
    dibs_exporter exporter = {skip_setting, skip_entry, mark_visited, .context = &list};
    MUST(dibs_registry_export(choose_registry(run), &exporter, &error));
    assert_all_visited(&list);

    char name[TEST_NAME_BYTES];
    choose_name(run, name);
    list.count = model_lookup(&run->model, name, list.names);
    MUST(dibs_registry_lookup(choose_registry(run), dibs_text_of(name), mark_visited, &list,
                              &error));
    assert_all_visited(&list);

    const char *owner = RNG_PICK(&run->rng, owners);
    for (size_t i = 0; i < run->model.count; i++) {
        list.names[list.count] = run->model.names[i];
        list.count += run->model.names[i].owner == owner;
    }
    MUST(dibs_registry_names_of(choose_registry(run), dibs_text_of(owner), mark_visited, &list,
                                &error));
    assert_all_visited(&list);
}

static void run_step(history *run) {
    static void (*const rare_steps[])(history *) = {import_names,  import_names,    change_policy,
                                                    change_policy, change_reserved, advance_clock};
    size_t choice = rng_next_below(&run->rng, 6 * COUNT_OF(rare_steps));
    (choice < COUNT_OF(rare_steps) ? rare_steps[choice] : make_change)(run);
    compare_lists(run);
    compare_checks(run);
}

static void run_history(const fixture *self, uint64_t seed) {
    static history run;
    run = (history){
        .rng = {.seed = seed}, .location = self->location, .model.policy = policy_get_default()};
    /* On PostgreSQL, a background registry may briefly lag behind the other one. */
    run.registries[0] = self->registry;
    run.registries[1] = fixture_open(self, !store_is_remote(self->location));
    for (run.step = 1; run.step <= STEPS; run.step++) {
        run_step(&run);
    }
    dibs_registry_close(run.registries[1]);
    assert_verifies(self->registry);

    /* The random histories must cover every outcome. */
    for (dibs_effect effect = DIBS_REFUSED; effect <= DIBS_PRECONDITION_FAILED; effect++) {
        assert_true(run.effects[effect] >= 5);
    }
    for (dibs_verdict verdict = DIBS_INVALID; verdict <= DIBS_AVAILABLE; verdict++) {
        assert_true(run.verdicts[verdict] >= 50);
    }
}

/* To search further, set DIBS_TEST_SEED. */
static void histories_follow_the_model(void **state) {
    static uint64_t runs;
    const char *seed = getenv("DIBS_TEST_SEED");
    run_history(*state, (seed ? strtoull(seed, NULL, 10) << 32 : 0) + runs++);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REGISTRY_TEST(histories_follow_the_model),
        REGISTRY_TEST(histories_follow_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
