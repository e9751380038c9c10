/* No buckets, filter, log or database: only the rules. */
#include "registry/model.h"

#include "names/naive.h"

#define USUAL_HOLD_SECONDS 600

/* A search. An owner or name of NULL matches any. */
typedef struct name_pattern {
    dibs_state state;
    const char *owner;
    const char *name;
} name_pattern;

static const model_name *find(const model *self, name_pattern pattern) {
    for (const model_name *each = self->names; each < self->names + self->count; each++) {
        if (each->state == pattern.state && (!pattern.owner || each->owner == pattern.owner) &&
            (!pattern.name || strcmp(each->name, pattern.name) == 0)) {
            return each;
        }
    }
    return NULL;
}

static const model_name *find_owner_name(const model *self, dibs_state state, const char *owner) {
    return owner ? find(self, (name_pattern){state, owner, NULL}) : NULL;
}

/* Accepts NULL. */
static void remove_name(model *self, const model_name *name) {
    if (name) {
        size_t index = (size_t)(name - self->names);
        memmove(&self->names[index], name + 1, (--self->count - index) * sizeof *name);
    }
}

/* The same bytes are never in one state twice. */
static void add(model *self, const char *name, const char *owner, dibs_state state,
                int64_t seconds) {
    model_name added = {.owner = owner, .state = state, .seconds_left = seconds};
    snprintf(added.name, sizeof added.name, "%.*s", TEST_NAME_BYTES - 1, name);
    remove_name(self, find(self, (name_pattern){state, NULL, added.name}));
    assert_true(self->count < MODEL_MAX_NAMES);
    self->names[self->count++] = added;
}

static bool are_equal(const char *a, const char *b) {
    return naive_equal(naive_trim(a), naive_trim(b));
}

static bool is_same_when_trimmed(const char *a, const char *b) {
    return strcmp(naive_trim(a).text, naive_trim(b).text) == 0;
}

static void report(dibs_outcome *outcome, dibs_effect effect, const char *name) {
    outcome->effect = effect;
    snprintf(outcome->name, sizeof outcome->name, "%.*s", TEST_NAME_BYTES, name);
}

static bool is_retry(const model *self, const dibs_change *change) {
    const model_name *owned = find_owner_name(self, DIBS_OWNED, change->owner.bytes);
    return owned && (change->force ? strcmp(owned->name, change->name.bytes) == 0
                                   : is_same_when_trimmed(owned->name, change->name.bytes));
}

static bool is_exempt(const model_name *other, const dibs_change *change) {
    if (other->owner && other->owner == change->owner.bytes) {
        return true;
    }
    if (other->owner && other->owner == change->from.bytes && other->state == DIBS_HELD) {
        return true;
    }
    return change->force && strcmp(other->name, change->name.bytes) == 0 &&
           (other->state != DIBS_OWNED || !other->owner);
}

static dibs_answer compute_answer(const model *self, const dibs_change *change) {
    const char *name = change->name.bytes;
    if (is_retry(self, change)) {
        return (dibs_answer){DIBS_AVAILABLE, DIBS_REASON_NONE};
    }
    dibs_answer answer = {DIBS_AVAILABLE, naive_validate(&self->policy, name)};
    if (answer.reason != DIBS_REASON_NONE) {
        return (dibs_answer){DIBS_INVALID, answer.reason};
    }
    for (size_t i = 0; i < MODEL_MAX_RESERVED; i++) {
        if (self->reserved[i] && naive_is_reserved(&self->policy, self->reserved[i], name)) {
            return (dibs_answer){DIBS_RESERVED, DIBS_REASON_NONE};
        }
    }
    for (size_t i = 0; i < self->count; i++) {
        dibs_verdict verdict = naive_compare(&self->policy, name, self->names[i].name);
        if (verdict < answer.verdict && !is_exempt(&self->names[i], change)) {
            answer.verdict = verdict;
        }
    }
    return answer;
}

dibs_answer model_check(const model *self, const char *name, const char *owner) {
    return compute_answer(self,
                          &(dibs_change){.name = dibs_text_of(name), .owner = dibs_text_of(owner)});
}

static void start_cooldown(model *self, const model_name *owned) {
    model_name old = *owned;
    remove_name(self, owned);
    if (self->policy.cooldown == 0) {
        return;
    }
    add(self, old.name, old.owner, DIBS_COOLING, self->policy.cooldown);
}

static void end_holds(model *self, const dibs_change *change) {
    remove_name(self, find_owner_name(self, DIBS_HELD, change->owner.bytes));
    remove_name(self, find_owner_name(self, DIBS_HELD, change->from.bytes));
}

static void grant(model *self, const dibs_change *change, dibs_outcome *outcome) {
    const char *owner = change->owner.bytes;
    naive_name trimmed = naive_trim(change->name.bytes);
    const char *name = change->force ? change->name.bytes : trimmed.text;
    end_holds(self, change);
    for (size_t i = self->count; i-- > 0;) {
        const model_name *each = &self->names[i];
        bool taken_back =
            each->state == DIBS_COOLING && each->owner == owner && are_equal(each->name, name);
        if (taken_back || (change->force && strcmp(each->name, name) == 0)) {
            remove_name(self, each);
        }
    }
    const model_name *owned = find_owner_name(self, DIBS_OWNED, owner);
    report(outcome, owned ? DIBS_RENAMED : DIBS_GRANTED, name);
    if (owned && !are_equal(owned->name, name)) {
        start_cooldown(self, owned);
    } else {
        remove_name(self, owned);
    }
    add(self, name, owner, DIBS_OWNED, DIBS_FOREVER);
}

static bool fails_precondition(const model_name *owned, const dibs_change *change,
                               dibs_outcome *outcome) {
    const char *expected = change->expected_name.bytes;
    if (!expected || (*expected ? owned && is_same_when_trimmed(owned->name, expected) : !owned)) {
        return false;
    }
    *outcome = (dibs_outcome){0};
    report(outcome, DIBS_PRECONDITION_FAILED, owned ? owned->name : "");
    return true;
}

static bool would_duplicate(const model *self, const dibs_change *change) {
    const model_name *same = find(self, (name_pattern){DIBS_OWNED, NULL, change->name.bytes});
    for (const model_name *each = self->names; !same && each < self->names + self->count; each++) {
        if (each->state == DIBS_OWNED && each->owner != change->owner.bytes &&
            are_equal(each->name, change->name.bytes)) {
            return true;
        }
    }
    return same && same->owner;
}

static void claim(model *self, const dibs_change *change, dibs_outcome *outcome) {
    outcome->answer = compute_answer(self, change);
    if (is_retry(self, change)) {
        report(outcome, DIBS_RETRIED, find_owner_name(self, DIBS_OWNED, change->owner.bytes)->name);
        end_holds(self, change);
    } else if (fails_precondition(find_owner_name(self, DIBS_OWNED, change->owner.bytes), change,
                                  outcome)) {
        return;
    } else if (change->force && would_duplicate(self, change)) {
        outcome->answer = (dibs_answer){DIBS_TAKEN, DIBS_REASON_NONE};
    } else if (change->force || outcome->answer.verdict == DIBS_AVAILABLE) {
        grant(self, change, outcome);
    }
}

static dibs_status hold(model *self, const dibs_change *change, dibs_outcome *outcome) {
    if (change->seconds > self->policy.max_hold) {
        return DIBS_ERROR_ARGUMENT;
    }
    outcome->answer = compute_answer(self, change);
    if (outcome->answer.verdict == DIBS_AVAILABLE) {
        const char *owner = change->owner.bytes;
        naive_name trimmed = naive_trim(change->name.bytes);
        report(outcome, DIBS_GRANTED,
               is_retry(self, change) ? find_owner_name(self, DIBS_OWNED, owner)->name
                                      : trimmed.text);
        end_holds(self, change);
        add(self, outcome->name, owner, DIBS_HELD,
            change->seconds ? change->seconds : USUAL_HOLD_SECONDS);
    }
    return DIBS_OK;
}

/* Lists the closest spellings among the names that are owned, or else among those that are not. */
static size_t look_up(const model *self, const char *name, bool owned, model_name *found) {
    size_t count = 0;
    for (int closeness = 3; closeness > 0 && count == 0; closeness--) {
        for (size_t i = 0; i < self->count; i++) {
            const char *other = self->names[i].name;
            int shared = are_equal(name, other) + is_same_when_trimmed(name, other) +
                         (strcmp(name, other) == 0);
            if (shared == closeness && (self->names[i].state == DIBS_OWNED) == owned) {
                found[count++] = self->names[i];
            }
        }
    }
    return count;
}

size_t model_lookup(const model *self, const char *name, model_name *found) {
    return look_up(self, name, true, found);
}

static void release_owner(model *self, dibs_action action, const char *owner,
                          dibs_outcome *outcome) {
    const model_name *owned = find_owner_name(self, DIBS_OWNED, owner);
    const model_name *held = find_owner_name(self, DIBS_HELD, owner);
    bool erases = action == DIBS_FORGET || action == DIBS_ERASE;
    if (owned && action != DIBS_END_HOLD) {
        report(outcome, DIBS_REMOVED, owned->name);
    } else if (held) {
        report(outcome, DIBS_REMOVED, held->name);
    } else if (erases && find_owner_name(self, DIBS_COOLING, owner)) {
        outcome->effect = DIBS_REMOVED;
    }
    remove_name(self, held);
    owned = find_owner_name(self, DIBS_OWNED, owner);
    if (owned && (action == DIBS_RELEASE || action == DIBS_ERASE)) {
        start_cooldown(self, owned);
    }
    for (size_t i = self->count; erases && i-- > 0;) {
        if (self->names[i].owner == owner) {
            self->names[i].owner = NULL;
            remove_name(self, action == DIBS_FORGET ? &self->names[i] : NULL);
        }
    }
}

static dibs_status release_name(model *self, const dibs_change *change, dibs_outcome *outcome) {
    static model_name found[MODEL_MAX_NAMES];
    size_t count = look_up(self, change->name.bytes, true, found);
    if (count > 1) {
        return DIBS_ERROR_ARGUMENT;
    }
    if (fails_precondition(count ? found : NULL, change, outcome)) {
        return DIBS_OK;
    }
    if (count && found->owner) {
        release_owner(self, change->action, found->owner, outcome);
    } else if (change->action == DIBS_FORGET) {
        count = count ? count : look_up(self, change->name.bytes, false, found);
        for (size_t i = 0; i < count; i++) {
            outcome->effect = DIBS_REMOVED;
            remove_name(self, find(self, (name_pattern){found[i].state, NULL, found[i].name}));
        }
    } else if (count) {
        report(outcome, DIBS_REMOVED, found->name);
        start_cooldown(self, find(self, (name_pattern){DIBS_OWNED, NULL, found->name}));
    }
    return DIBS_OK;
}

dibs_status model_change(model *self, const dibs_change *change, dibs_outcome *outcome) {
    *outcome = (dibs_outcome){.effect = DIBS_REFUSED};
    if (change->action == DIBS_CLAIM) {
        claim(self, change, outcome);
        return DIBS_OK;
    }
    if (change->action == DIBS_HOLD) {
        return hold(self, change, outcome);
    }
    outcome->effect = DIBS_NOT_FOUND;
    if (!change->owner.bytes) {
        return release_name(self, change, outcome);
    }
    if (!fails_precondition(find_owner_name(self, DIBS_OWNED, change->owner.bytes), change,
                            outcome)) {
        release_owner(self, change->action, change->owner.bytes, outcome);
    }
    return DIBS_OK;
}

void model_import(model *self, const char *name, const char *owner) {
    const model_name *owned = find_owner_name(self, DIBS_OWNED, owner);
    bool released = owner && find(self, (name_pattern){DIBS_COOLING, owner, name});
    if (released || (owned && !owned->imported)) {
        return;
    }
    const model_name *same = find(self, (name_pattern){DIBS_OWNED, NULL, name});
    for (const model_name *each = self->names; !same && each < self->names + self->count; each++) {
        bool is_own = owner && each->owner == owner;
        if (!each->imported && !is_own &&
            naive_compare(&self->policy, name, each->name) != DIBS_AVAILABLE) {
            return;
        }
    }
    owner = owned ? NULL : owner; /* a second name is kept without an owner */
    if (!same) {
        remove_name(self, find(self, (name_pattern){DIBS_HELD, NULL, name}));
        remove_name(self, find(self, (name_pattern){DIBS_COOLING, NULL, name}));
    }
    if (!same || (owner && !same->owner)) {
        add(self, name, owner, DIBS_OWNED, DIBS_FOREVER);
        self->names[self->count - 1].imported = true;
    }
}

void model_advance_clock(model *self, int64_t seconds) {
    for (size_t i = self->count; i-- > 0;) {
        model_name *each = &self->names[i];
        each->seconds_left -= each->seconds_left == DIBS_FOREVER ? 0 : seconds;
        remove_name(self, each->seconds_left <= 0 ? each : NULL);
    }
}
