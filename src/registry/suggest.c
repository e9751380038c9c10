/* Generates suggestions in rounds of increasingly rare variants. Each round is checked as one
 * batch. */
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "names/name_set.h"
#include "names/variants.h"
#include "registry/state_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define ROUNDS 6
#define SPARE_VARIANTS 6
#define MAX_VARIANTS (2 * DIBS_MOST_SUGGESTIONS + SPARE_VARIANTS)

typedef struct suggester {
    dibs_registry *registry;
    dibs_text name;
    size_t remaining_count;
    dibs_text_visitor *visit;
    void *context;
    name_set *suggested;
    text_list variants;
} suggester;

/* The first round is deterministic, so a form shows the same suggestions for the same name. Later
 * rounds are random, or a popular name would exhaust them. */
static uint64_t compute_seed(dibs_text name, unsigned round) {
    uint64_t now_ns = round ? (uint64_t)clock_nanoseconds(CLOCK_REALTIME) : 0;
    return XXH3_64bits_withSeed(name.bytes, name.length, now_ns + round);
}

/* Passes an available name to the visitor, unless it is similar to an earlier suggestion. */
static dibs_status offer_name(suggester *self, dibs_text name, dibs_error *error) {
    name_match match;
    TRY(name_set_match(self->suggested, name, &match, error));
    if (match.verdict != DIBS_AVAILABLE) {
        return DIBS_OK;
    }
    TRY(name_set_add(self->suggested, name, error));
    self->remaining_count = self->visit(self->context, name) ? self->remaining_count - 1 : 0;
    return DIBS_OK;
}

/* Variants of `admin`, or of the words in `admin7`, would help someone impersonate the site. */
static dibs_status stop_if_reserved(suggester *self, dibs_error *error) {
    rule_set *rules = state_cache_get(registry_get_state_cache(self->registry)).rules;
    bool is_reserved = false;
    dibs_status status = variants_match_reserved(&rules->config.policy, rules->reserved, self->name,
                                                 &is_reserved, error);
    rules_release(rules);
    self->remaining_count = is_reserved ? 0 : self->remaining_count;
    return status;
}

static dibs_status run_round(suggester *self, unsigned round, dibs_error *error) {
    dibs_policy policy = dibs_registry_get_cached_policy(self->registry);
    /* A non-ASCII variant is about ten times as expensive to check. */
    size_t oversampling = policy.unicode && !name_is_ascii(self->name) ? 1 : 2;
    variant_request request = {.name = self->name,
                               .count = oversampling * self->remaining_count + SPARE_VARIANTS,
                               .rarity = round,
                               .seed = compute_seed(self->name, round)};
    self->variants.texts.count = 0;
    TRY(variants_generate(&policy, request, &self->variants, error));
    const dibs_text *names = self->variants.texts.items;
    size_t count = self->variants.texts.count;
    dibs_answer answers[MAX_VARIANTS];
    TRY(dibs_registry_check(self->registry, names, count, NO_TEXT, answers, error));
    /* After the check, which has brought the rules up to date. */
    TRY(count ? stop_if_reserved(self, error) : DIBS_OK);
    for (size_t i = 0; i < count && self->remaining_count; i++) {
        if (answers[i].verdict == DIBS_AVAILABLE) {
            TRY(offer_name(self, names[i], error));
        }
    }
    return DIBS_OK;
}

dibs_status dibs_registry_suggest(dibs_registry *registry, dibs_text name, size_t count,
                                  dibs_text_visitor *visit, void *context, dibs_error *error) {
    if (count > DIBS_MOST_SUGGESTIONS) {
        return FAIL(error, DIBS_ERROR_ARGUMENT, "at most %d suggestions can be asked for, not %zu",
                    DIBS_MOST_SUGGESTIONS, count);
    }
    /* Suggestions must not resemble each other, even if the policy would allow both. */
    const dibs_policy strictest = {
        .ignore_separators = true, .block_lookalikes = true, .unicode = true};
    suggester self = {.registry = registry,
                      .name = name,
                      .remaining_count = count,
                      .visit = visit,
                      .context = context,
                      .suggested = name_set_create(&strictest)};
    dibs_status status = self.suggested ? DIBS_OK : FAIL_MEMORY(error);
    for (unsigned round = 0; status == DIBS_OK && self.remaining_count && round < ROUNDS; round++) {
        status = run_round(&self, round, error);
    }
    name_set_free(self.suggested);
    text_list_free(&self.variants);
    return status;
}
