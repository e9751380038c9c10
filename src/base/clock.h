/* The two clocks. */
#ifndef DIBS_BASE_CLOCK_H
#define DIBS_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t clock_nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Milliseconds since 1970. It can jump. */
static inline int64_t clock_wall_ms(void) {
    return clock_nanoseconds(CLOCK_REALTIME) / 1000000;
}

/* Milliseconds for measuring. It never jumps, and counts the time that a machine was suspended. */
static inline int64_t clock_monotonic_ms(void) {
    return clock_nanoseconds(CLOCK_BOOTTIME) / 1000000;
}

/* Returns the CLOCK_MONOTONIC time `milliseconds` from now, for pthread_cond_clockwait. */
static inline struct timespec clock_get_deadline(int64_t milliseconds) {
    int64_t deadline = clock_nanoseconds(CLOCK_MONOTONIC) + milliseconds * 1000000;
    return (struct timespec){deadline / 1000000000, deadline % 1000000000};
}

#endif
