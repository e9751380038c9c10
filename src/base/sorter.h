/*
 * Sorts any number of records by their keys' bytes, in bounded memory. Runs are sorted on other
 * threads, kept in a unlinked file in $TMPDIR or /var/tmp, and merged as they are read back.
 */
#ifndef DIBS_BASE_SORTER_H
#define DIBS_BASE_SORTER_H

#include <dibs/types.h>

/* Of a key and its value together. */
#define SORTER_RECORD_BYTES 4096

typedef struct sorter sorter;

/* NULL if memory runs out. */
sorter *sorter_create(void);
void sorter_free(sorter *self);

dibs_status sorter_add(sorter *self, dibs_text key, dibs_text value, dibs_error *error);

/* Returns the next record, valid until the next call; at the end, `key->bytes` is NULL. sorter_add
 * must not be called afterwards. */
dibs_status sorter_next(sorter *self, dibs_text *key, dibs_text *value, dibs_error *error);

#endif
