/* Status messages and kind names. */
#include "dibs/filter.h"

const char *dibs_filter_status_text(dibs_filter_status status) {
    switch (status) {
    case DIBS_FILTER_OK:
        return "no error";
    case DIBS_FILTER_BAD_KIND:
        return "the kind must be blocked, classic, counting or growing";
    case DIBS_FILTER_BAD_RATE:
        return "the rate must be above 0 and below 1";
    case DIBS_FILTER_BAD_SHAPE:
        return "a classic filter accepts 1 to 2^32 bits and 1 to 128 hashes; the others require "
               "bits in multiples of 512 and hashes in multiples of 8, and a growing filter also "
               "requires a capacity and a rate";
    case DIBS_FILTER_BAD_CPU:
        return "DIBS_CPU must be portable, avx2 or avx512, and supported by this CPU";
    case DIBS_FILTER_TOO_LARGE:
        return "the filter would be too large: over 256 GiB, or too many keys for 64-bit hashes at "
               "that rate";
    case DIBS_FILTER_NEEDS_BLOCKED:
        return "too large for a classic filter, whose 32-bit hashes address at most 2^32 bits; use "
               "the blocked kind";
    case DIBS_FILTER_NO_MEMORY:
        return "not enough memory for the filter";
    case DIBS_FILTER_UNSUPPORTED:
        return "this kind of filter does not support the operation";
    case DIBS_FILTER_READ_ONLY:
        return "the filter is open read-only";
    case DIBS_FILTER_MISMATCH:
        return "the filters differ in kind, bits, hashes or seed";
    case DIBS_FILTER_IO:
        return "reading or writing the filter failed";
    case DIBS_FILTER_NOT_A_FILTER:
        return "not a dibs filter";
    case DIBS_FILTER_NEWER_VERSION:
        return "the filter was saved by a newer version of dibs";
    case DIBS_FILTER_TRUNCATED:
        return "the filter is truncated";
    case DIBS_FILTER_DAMAGED:
        return "the filter is damaged";
    }
    return "unknown status";
}

const char *dibs_filter_kind_name(dibs_filter_kind kind) {
    static const char *const names[] = {"blocked", "classic", "counting", "growing"};
    return (size_t)kind < sizeof names / sizeof *names ? names[kind] : NULL;
}
