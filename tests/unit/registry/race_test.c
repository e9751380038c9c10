/* Threads on several registries race to claim equal or similar names. */
#include "base/text.h"
#include "fixture.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    REGISTRIES = 3,
    RACERS = 12,
    ROUNDS = 100
};

typedef struct racer {
    dibs_registry *registry;
    int number;
    atomic_int *winners;
    int faults;
} racer;

static void *race(void *context) {
    static const char *const spellings[] = {"lotus", "Iotus", "lo.tus", "l0tus", "@lotus"};
    racer *self = context;
    for (int round = 0; round < ROUNDS; round++) {
        char name[32];
        char owner[32];
        snprintf(name, sizeof name, "%s%d", spellings[self->number % COUNT_OF(spellings)], round);
        snprintf(owner, sizeof owner, "%d/%d", self->number, round);
        dibs_change change = {DIBS_CLAIM, dibs_text_of(name), .owner = dibs_text_of(owner)};
        dibs_outcome outcome;
        dibs_answer after;
        dibs_error error;
        self->faults += dibs_registry_change(self->registry, &change, &outcome, &error) != DIBS_OK;
        atomic_fetch_add(&self->winners[round], outcome.effect == DIBS_GRANTED);
        /* Whichever thread won, this process must now report the name as unavailable. */
        self->faults += dibs_registry_check(self->registry, &change.name, 1, NO_TEXT, &after,
                                            &error) != DIBS_OK;
        self->faults += after.verdict == DIBS_AVAILABLE;
    }
    return NULL;
}

static void each_name_has_one_winner(void **state) {
    fixture *self = *state;
    dibs_registry *registries[REGISTRIES];
    pthread_t threads[RACERS];
    racer racers[RACERS];
    atomic_int winners[ROUNDS] = {0};
    for (int i = 0; i < REGISTRIES; i++) {
        registries[i] = fixture_open(self, i > 0);
    }
    for (int i = 0; i < RACERS; i++) {
        racers[i] = (racer){registries[i % REGISTRIES], i, winners, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, race, &racers[i]), 0);
    }
    for (int i = 0; i < RACERS; i++) {
        pthread_join(threads[i], NULL);
    }
    for (int i = 0; i < RACERS; i++) {
        assert_int_equal(racers[i].faults, 0);
    }
    for (int round = 0; round < ROUNDS; round++) {
        assert_int_equal(winners[round], 1);
    }
    for (int i = 0; i < REGISTRIES; i++) {
        dibs_registry_close(registries[i]);
    }
    assert_verifies(self->registry);
}

int main(void) {
    const struct CMUnitTest tests[] = {REGISTRY_TEST(each_name_has_one_winner)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
