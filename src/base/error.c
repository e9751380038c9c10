#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(dibs_error *error, dibs_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
}

void error_prepend(dibs_error *error, const char *format, ...) {
    dibs_error cause = *error;
    char prefix[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    error_set(error, cause.status, "%s: %s", prefix, cause.message);
}
