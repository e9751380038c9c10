/* Interface of a lookup method. A method's state is static and is never freed. */
#ifndef DIBS_BENCH_LOOKUPS_METHOD_H
#define DIBS_BENCH_LOOKUPS_METHOD_H

#include <dibs/types.h>

enum {
    MAX_BATCH_SIZE = 1000
};

/* Each function exits the process on failure. */
typedef struct method {
    const char *name;
    void (*open)(const char *source);
    /* Each name is NUL-terminated. */
    void (*check_names)(const dibs_text *names, size_t count, bool *taken);
    /* Returns the number of names looked up in a database so far. */
    uint64_t (*get_read_count)(void);
} method;

extern const method sqlite_method;
extern const method hash_map_method;
extern const method dibs_method;

/* Returns a private, writable mapping of the file at `path`. */
char *map_file(const char *path, size_t *size);

#endif
