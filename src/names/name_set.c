/*
 * An open-addressing hash table from match keys to members. Duplicate keys are not inserted, so
 * probe sequences stay short however many members are similar to each other.
 */
#include "names/name_set.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "names/match_keys.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define MIN_SLOT_COUNT 16

typedef struct set_entry {
    uint64_t hash;
    match_key key;
    buffer_span name;
} set_entry;

struct name_set {
    dibs_policy policy;
    buffer storage; /* the bytes of members and their keys */
    ARRAY(set_entry) entries;
    ARRAY(size_t) slots; /* 0, or an entry's index + 1; the count is a power of two */
    buffer scratch;
};

/* Iterates over the entries that have one key. */
typedef struct key_probe {
    const name_set *set;
    match_rule rule;
    dibs_text text;
    uint64_t hash;
    uint64_t distance;
} key_probe;

static size_t *get_slot(const name_set *set, uint64_t position) {
    return &set->slots.items[position & (set->slots.count - 1)];
}

static key_probe start_probe(const name_set *set, const buffer *storage, const match_key *key) {
    dibs_text text = span_get_text(storage, key->text);
    /* Clients cannot know the set's address, so seeding with it prevents hash flooding. */
    uint64_t hash = XXH3_64bits_withSeed(text.bytes, text.length, (uintptr_t)set + key->rule);
    return (key_probe){set, key->rule, text, hash, 0};
}

static const set_entry *find_next_entry(key_probe *probe) {
    for (size_t slot; (slot = *get_slot(probe->set, probe->hash + probe->distance++));) {
        const set_entry *entry = &probe->set->entries.items[slot - 1];
        if (entry->hash == probe->hash && entry->key.rule == probe->rule &&
            text_equal(span_get_text(&probe->set->storage, entry->key.text), probe->text)) {
            return entry;
        }
    }
    return NULL;
}

static void insert_slot(name_set *set, size_t entry_index) {
    uint64_t position = set->entries.items[entry_index].hash;
    while (*get_slot(set, position)) {
        position++;
    }
    *get_slot(set, position) = entry_index + 1;
}

/* Reserves the entries and slots for one more name, at a load factor of at most one half. */
static bool reserve_capacity(name_set *set) {
    if (2 * (set->entries.count + MAX_MATCH_KEYS) <= set->slots.count) {
        return true;
    }
    size_t extra_count = set->slots.count ? set->slots.count : MIN_SLOT_COUNT;
    size_t slot_count = set->slots.count + extra_count;
    if (!ARRAY_RESERVE(&set->slots, extra_count) ||
        !ARRAY_RESERVE(&set->entries, slot_count / 2 - set->entries.count)) {
        return false;
    }
    set->slots.count = slot_count;
    memset(set->slots.items, 0, slot_count * sizeof *set->slots.items);
    for (size_t i = 0; i < set->entries.count; i++) {
        insert_slot(set, i);
    }
    return true;
}

static bool has_same_non_ascii_form(const name_set *set, const set_entry *entry,
                                    const buffer *storage, const match_key *key) {
    return text_equal(span_get_text(&set->storage, entry->key.non_ascii_form),
                      span_get_text(storage, key->non_ascii_form));
}

/* Two entries with different non_ascii_form suffice per key: any name differs from one of them. */
static void insert_key(name_set *set, const match_key *key, buffer_span name) {
    key_probe probe = start_probe(set, &set->storage, key);
    const set_entry *first = find_next_entry(&probe);
    if (!first ||
        !(has_same_non_ascii_form(set, first, &set->storage, key) || find_next_entry(&probe))) {
        set->entries.items[set->entries.count] = (set_entry){probe.hash, *key, name};
        insert_slot(set, set->entries.count++);
    }
}

name_set *name_set_create(const dibs_policy *policy) {
    name_set *set = calloc(1, sizeof *set);
    if (set) {
        set->policy = *policy;
    }
    return set;
}

void name_set_free(name_set *set) {
    if (set) {
        buffer_free(&set->storage);
        ARRAY_FREE(&set->entries);
        ARRAY_FREE(&set->slots);
        buffer_free(&set->scratch);
        free(set);
    }
}

void name_set_clear(name_set *set) {
    set->storage.length = 0;
    set->entries.count = 0;
    set->slots.count = 0;
}

dibs_status name_set_add(name_set *set, dibs_text name, dibs_error *error) {
    buffer_span copy = {set->storage.length, name.length};
    if (!reserve_capacity(set) || !buffer_append_text(&set->storage, name)) {
        return FAIL_MEMORY(error);
    }
    match_keys keys;
    TRY(match_keys_compute(&set->policy, name, &set->storage, &keys, error));
    for (size_t i = 0; i < keys.count; i++) {
        insert_key(set, &keys.items[i], copy);
    }
    return DIBS_OK;
}

dibs_status name_set_match_shared(const name_set *set, dibs_text name, buffer *scratch,
                                  name_match *match, dibs_error *error) {
    *match = (name_match){DIBS_AVAILABLE, NO_TEXT};
    if (set->entries.count == 0) {
        return DIBS_OK;
    }
    match_keys keys;
    scratch->length = 0;
    TRY(match_keys_compute(&set->policy, name, scratch, &keys, error));
    for (const match_key *key = keys.items; key < keys.items + keys.count; key++) {
        key_probe probe = start_probe(set, scratch, key);
        const set_entry *entry = find_next_entry(&probe);
        if (entry && key->rule == RULE_SKELETON &&
            has_same_non_ascii_form(set, entry, scratch, key)) {
            entry = find_next_entry(&probe);
        }
        if (entry) {
            match->verdict = key->rule == RULE_EQUAL ? DIBS_TAKEN : DIBS_SIMILAR;
            match->name = span_get_text(&set->storage, entry->name);
            break;
        }
    }
    return DIBS_OK;
}

dibs_status name_set_match(name_set *set, dibs_text name, name_match *match, dibs_error *error) {
    return name_set_match_shared(set, name, &set->scratch, match, error);
}
