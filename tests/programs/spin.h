/* The test programs' clocks, and a way to spend a known amount of the calling thread's CPU time in the calling
 * function, however loaded the machine is. */
#pragma once

#include <time.h>

#define NOINLINE __attribute__((noinline))

static inline double clock_s(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline double thread_cpu_s(void) {
    return clock_s(CLOCK_THREAD_CPUTIME_ID);
}

static inline double now_s(void) {
    return clock_s(CLOCK_MONOTONIC);
}

#define SPIN_FOR(seconds)                                                                                              \
    for (double until_s = thread_cpu_s() + (seconds); thread_cpu_s() < until_s;)                                       \
        for (volatile int step = 0; step < 30000; step++) {                                                            \
        }
