/* RFC 3339 timestamps. */
#include "base/timestamp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TO_THE_SECOND "%Y-%m-%dT%H:%M:%S."

const char *timestamp_format(int64_t timestamp_ms, char output[TIMESTAMP_BYTES]) {
    time_t seconds = timestamp_ms / 1000;
    struct tm parts;
    if (timestamp_ms == DIBS_FOREVER || !gmtime_r(&seconds, &parts)) {
        return "forever";
    }
    size_t length = strftime(output, TIMESTAMP_BYTES, TO_THE_SECOND, &parts);
    snprintf(output + length, TIMESTAMP_BYTES - length, "%03dZ", (int)(timestamp_ms % 1000));
    return output;
}

bool timestamp_parse(const char *text, int64_t *timestamp_ms) {
    if (!text) {
        return false;
    }
    struct tm parts = {0};
    const char *rest = strptime(text, TO_THE_SECOND, &parts);
    *timestamp_ms =
        rest ? timegm(&parts) * INT64_C(1000) + strtol(rest, NULL, 10) % 1000 : DIBS_FOREVER;
    char output[TIMESTAMP_BYTES];
    return strcmp(text, timestamp_format(*timestamp_ms, output)) == 0;
}
