/* Cryptographically secure random numbers. */
#ifndef DIBS_BASE_RANDOM_H
#define DIBS_BASE_RANDOM_H

#include "base/error.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

static inline dibs_status random_generate(int64_t *number, dibs_error *error) {
    return getentropy(number, sizeof *number) == 0
               ? DIBS_OK
               : FAIL(error, DIBS_ERROR_IO, "cannot get a random number: %s", strerror(errno));
}

#endif
