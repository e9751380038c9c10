/* Macros and functions that set and propagate a dibs_error. */
#ifndef DIBS_BASE_ERROR_H
#define DIBS_BASE_ERROR_H

#include <dibs/types.h>

__attribute__((format(printf, 3, 4))) void error_set(dibs_error *error, dibs_status status,
                                                     const char *format, ...);

/* Inserts the formatted text and ": " before the message. */
__attribute__((format(printf, 2, 3))) void error_prepend(dibs_error *error, const char *format,
                                                         ...);

/* Sets `error` and evaluates to `status`. A macro, so that static analysis sees the value. */
#define FAIL(error, status, ...) (error_set(error, status, __VA_ARGS__), status)
#define FAIL_MEMORY(error) FAIL(error, DIBS_ERROR_MEMORY, "out of memory")

/* Returns from the caller on failure. Only for functions with nothing to release. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        dibs_status tried = (call);                                                                \
        if (tried != DIBS_OK) {                                                                    \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

#endif
