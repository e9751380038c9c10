/* Converts milliseconds since 1970 to and from "2027-01-04T21:00:00.000Z" or "forever". */
#ifndef DIBS_BASE_TIMESTAMP_H
#define DIBS_BASE_TIMESTAMP_H

#include <dibs/types.h>

#define TIMESTAMP_BYTES 48

/* Returns a string constant or `output`. */
const char *timestamp_format(int64_t timestamp_ms, char output[TIMESTAMP_BYTES]);

/* Accepts only the output of timestamp_format. `text` may be NULL. */
bool timestamp_parse(const char *text, int64_t *timestamp_ms);

#endif
