/* The registry as docs/names.md describes it: a list of ASCII names, searched from end to end. */
#ifndef DIBS_TESTS_REGISTRY_MODEL_H
#define DIBS_TESTS_REGISTRY_MODEL_H

#include "names/support.h"

#include <dibs/registry.h>

#define MODEL_MAX_NAMES 1024
#define MODEL_MAX_RESERVED 8

typedef struct model_name {
    char name[TEST_NAME_BYTES];
    const char *owner; /* NULL for none. Owners are compared by address. */
    dibs_state state;
    int64_t seconds_left; /* or DIBS_FOREVER */
    bool imported;
} model_name;

/* Names are in the order in which they entered their state. Expired ones are dropped at once. */
typedef struct model {
    dibs_policy policy;
    const char *reserved[MODEL_MAX_RESERVED]; /* NULL in unused entries */
    size_t count;
    model_name names[MODEL_MAX_NAMES];
} model;

dibs_answer model_check(const model *self, const char *name, const char *owner);

/* The change's texts must be C strings. `expires` is left out of the outcome. */
dibs_status model_change(model *self, const dibs_change *change, dibs_outcome *outcome);

/* Fills `found`, which must be large enough for every name, and returns the count. */
size_t model_lookup(const model *self, const char *name, model_name *found);

void model_import(model *self, const char *name, const char *owner);
void model_advance_clock(model *self, int64_t seconds);

#endif
