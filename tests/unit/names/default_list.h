/* The reserved list of a new store, with a test's own entries. */
#ifndef DIBS_TESTS_NAMES_DEFAULT_LIST_H
#define DIBS_TESTS_NAMES_DEFAULT_LIST_H

#include "names/reserved.h"
#include "names/support.h"

static inline reserved_list *create_default_list(const dibs_policy *policy,
                                                 const char *const *extra, size_t extra_count) {
    size_t count = 0;
    const char *const *defaults = reserved_get_defaults(&count);
    dibs_text entries[200];
    assert_true(count + extra_count <= COUNT_OF(entries));
    for (size_t i = 0; i < count + extra_count; i++) {
        entries[i] = dibs_text_of(i < count ? defaults[i] : extra[i - count]);
    }
    reserved_list *list = NULL;
    ASSERT_CALL_OK(reserved_list_create, policy, entries, count + extra_count, &list);
    return list;
}

static inline bool is_reserved(const reserved_list *list, const char *name) {
    name_buckets buckets;
    bool reserved = false;
    ASSERT_CALL_OK(name_compute_buckets, dibs_text_of(name), &buckets);
    ASSERT_CALL_OK(reserved_list_match, list, dibs_text_of(name), &buckets, &reserved);
    return reserved;
}

#endif
